import bz2
import io
import lzma
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest

from online_mom.cli.cells import Ambiguous, ReadError
from online_mom.cli.reading import Reader
from tests.cli.reading.writers import parquet, workbook


def test_json_lines(read):
    lines = '{"k": "007", "x": 1.234}\n\n{"K": 7, "x": "2,5"}\n[1]\n{"k": null}\n{"x": \n'
    got = read(lines, keys=["k"], skip_bad=True)
    assert (got.k, got.x, got.lines) == (["007", "7", None], [1.234, 2.5, None], [1, 3, 5])
    assert (got.tally.read, got.tally.bad) == (5, 2)


def test_a_json_field_may_appear_late_but_must_appear(read, small_blocks):
    assert read('{"a": 1}\n' * 50 + '{"x": 2}').x == [None] * 50 + [2]
    with pytest.raises(ReadError, match="no column 'y'; there are 'a', 'x'"):
        read(None, ["y"])


def test_long_json_integers_stay_apart(read):
    lines = '{"k": 9007199254740993}\n{"k": 0.5}\n{"k": "\\ud800"}\n'
    assert read(lines, [], keys=["k"]).k == ["9007199254740993", "0.5", "\\ud800"]


def test_a_json_array_is_refused(read):
    with pytest.raises(ReadError, match="one JSON array"):
        read('[\n {"x": 1},\n {"x": 2}\n]', skip_bad=True)


def test_parquet(read):
    noon = datetime(2026, 4, 13, 12, tzinfo=UTC)
    content = parquet(
        X=[Decimal("1.5"), None],
        span=pa.array([timedelta(minutes=1), None], pa.duration("ns")),
        k=pa.array(["007", None], pa.large_string()).dictionary_encode(),
        t=pa.array([noon, None], pa.timestamp("ns", "Asia/Tokyo")),
    )
    got = read(content, ["x", "span"], ["k"], ["t"])
    assert (got.x, got.span, got.k) == ([1.5, None], [60, None], ["007", None])
    assert (got.t, got.chunks[0].times["t"].kind) == ([noon.replace(tzinfo=None), None], "aware")
    with pytest.raises(ReadError, match="row 2, column 'x': inf is not finite"):
        read(parquet(x=[1, float("inf")]))


def test_workbook(read):
    rows = [
        [],
        [None, "Calls"],
        [None, "K", "X", "T"],
        [None, "007", 1.234, date(2026, 4, 13)],
        [],
        [None, 7, time(0, 3, 25), "14/04/2026"],
    ]
    got = read(workbook(notes=[["Read me"]], calls=rows), keys=["k"], times=["t"], decimal=",")
    assert (got.k, got.x) == (["007", "7"], [1.234, 205])
    assert got.t == [datetime(2026, 4, 13), datetime(2026, 4, 14)]
    assert got.chunks[0].place(1).endswith("sheet 'calls', row 6")


def test_choosing_a_sheet(read):
    with pytest.raises(Ambiguous, match=r"'jan', 'feb'.*--sheet"):
        read(workbook(jan=[["x"], [1]], feb=[["x"], [2]]))
    assert read(None, sheet="Feb").x == [2]
    with pytest.raises(ReadError, match=r"no sheet 'mar'; there are .*'jan'"):
        read(None, sheet="mar")


@pytest.mark.parametrize("write", [lambda: parquet(x=[1]), lambda: workbook(a=[["x"], [1]])])
def test_a_file_cut_short(read, write):
    with pytest.raises(ReadError, match=r"data\.csv"):
        read(write()[:-40])


@pytest.mark.parametrize(
    "write",
    [
        lambda: b"x\n1",
        lambda: b'{"x": 1}',
        lambda: parquet(x=[1]),
        lambda: workbook(a=[["x"], [1]]),
    ],
)
def test_standard_input(monkeypatch, write):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(write())))
    totals = set()
    (chunk,) = Reader(["-"], numbers=["x"], progress=lambda done, total: totals.add(total))
    assert (chunk.numbers["x"].tolist(), totals) == ([1], {None})
    assert chunk.place(0).startswith("standard input")


def test_a_merged_key_holds_for_its_rows_and_a_merged_number_counts_once(read):
    rows = [
        [],
        [None, "k", "x"],
        [None, "a", 1],
        [None, None, 2],
        [None, "b", 3],
        [None, None, None],
    ]
    rows = [[*row, "note"] if row else row for row in [*rows, [None, None, 4]]]
    got = read(workbook(["B3:B4", "B5:B6", "C5:C6"], calls=rows), keys=["k"])
    assert (got.k, got.x) == (["a", "a", "b", "b", None], [1, 2, 3, None, 4])
    assert read(None, where=["k==a"]).x == [1, 2]


def test_units_in_a_sheet(read):
    assert read(workbook(a=[["k", "x"], [None, "kWh"], ["a", 2]])).x == [2]


def ipc(new):
    table = pa.table({"x": [1.5, 2], "k": pa.array(["007", "b"]).dictionary_encode()})
    with new(file := io.BytesIO(), table.schema) as writer:
        writer.write_table(table, max_chunksize=1)
    return file.getvalue()


@pytest.mark.parametrize(
    "pack",
    [
        bytes,
        bz2.compress,
        lzma.compress,
        lambda data: pa.compress(data, "zstd", asbytes=True),
        lambda data: pa.compress(data, "lz4", asbytes=True),
    ],
)
@pytest.mark.parametrize(
    "content", [b"k,x\n007,1.5\nb,2\n", ipc(pa.ipc.new_file), ipc(pa.ipc.new_stream)], ids=len
)
def test_compression_and_arrow(read, pack, content):
    got = read(pack(content), keys=["k"])
    assert (got.k, got.x) == (["007", "b"], [1.5, 2])
    if pack is not bytes:
        with pytest.raises(ReadError, match=r"data\.csv"):
            read(pack(content)[:-6])


def test_a_folder_with_partitions(read, tmp_path):
    table = pa.table({"site": ["007", "a/b", None], "year": [2024, 2025, 2025], "x": [1, 2, 3]})
    pyarrow.parquet.write_to_dataset(table, tmp_path / "lake", ["year", "site"])
    (tmp_path / "lake/_SUCCESS").touch()
    got = read(None, keys=["site"], name="lake")
    assert dict(zip(got.site, got.x, strict=True)) == {"007": 1, "a/b": 2, None: 3}
    assert read(None, ["year"], where=["year>2024"], name="lake").year == [2025, 2025]
    (tmp_path / "lake/_delta_log").mkdir()
    with pytest.raises(ReadError, match="Delta"):
        read(None, name="lake")
    with pytest.raises(ReadError, match="no files"):
        read(None, name="lake/_delta_log")


@pytest.mark.parametrize(
    "write",
    [
        lambda n: f"x\n1\n{n}\n",
        lambda n: f'{{"x": 1.0}}\n{{"x": {n}}}',
        lambda n: parquet(x=[1, n]),
        lambda n: parquet(x=[Decimal(1), Decimal(n)]),
    ],
)
def test_an_integer_that_a_double_cannot_hold_is_bad(read, write):
    assert read(write(2**60)).x == [1, 2**60]
    with pytest.raises(ReadError, match="more digits than a double holds"):
        read(write(-(2**53) - 1))
    assert len(read(write(1_700_000_000_123_456_789), [], times=["x"]).x) == 2
