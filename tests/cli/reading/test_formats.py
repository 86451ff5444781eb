import io
import sys
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pyarrow.parquet
import pytest

from online_mom.cli.reading import Ambiguous, Reader, ReadError


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def parquet(**columns):
    pyarrow.parquet.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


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
