"""The short cut through large files changes nothing that is read, refused or counted."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_mom._kernels import count_of
from online_mom.cli.cells import ReadError
from online_mom.cli.reading import delimited

GOOD = ["1", "25", "-3", "2.5", "0.125", "1e3"]
ODD = [
    "", " ", "NA", "nan", "inf", "+7", " 4", "4 ", "1.", ".5", "1.234", "007", "0x1f", "1_0", "y",
    "9007199254740993", "-9223372036854775808", "1e400", "é", "\ufeff1", "a b", "1,5", "1;5", "\t",
    "\n", "\r", "\0", "#",
]  # fmt: skip
QUOTED = [
    '"8"', '""', '"', '"a,b"', '"a', 'a"', '"a"b', ' "a"', '"a""b"', '"a\nb"', '"a "b" c"',
    '"1"2"3"', r'"a \"b\""', '"""',
]  # fmt: skip
CHANGES = [*ODD, *QUOTED, None]


def outcome(read, content, **options):
    try:
        got = read(content, ["x"], keys=["k"], **options)
    except ReadError as error:
        return str(error)
    return got.x, got.k, got.lines, got.tally


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    order=st.permutations(["k", "x", "other"]),
    changes=st.lists(st.tuples(st.integers(90, 179), st.sampled_from(CHANGES)), max_size=3),
    mark=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n"]),
    variety=st.sampled_from([3, 6]),
    skip_bad=st.booleans(),
)
def test_any_cells(read, small_blocks, monkeypatch, order, changes, mark, end, variety, skip_bad):
    cells = [GOOD[i * i // 7 % variety] for i in range(210)]
    for at, cell in changes:
        cells[at] = cell
    rows = [order, *([c for c in cells[i : i + 3] if c is not None] for i in range(0, 210, 3))]
    content = "".join(mark.join(row) + end for row in rows)
    results = []
    for large in 10**9, 0:
        monkeypatch.setattr(delimited, "LARGE", large)
        results.append(outcome(read, content, skip_bad=skip_bad))
    assert results[0] == results[1]


@pytest.mark.parametrize("cell", QUOTED)
@pytest.mark.parametrize("row", ["{},1,z", "a,{},z", "a,1,{}"])
def test_any_quotes(read, small_blocks, monkeypatch, row, cell):
    content = "k,x,other\n" + "a,2,z\n" * 40 + row.format(cell) + "\n" + "b,3,z\n" * 40
    expected = outcome(read, content)
    monkeypatch.setattr(delimited, "LARGE", 0)
    assert outcome(read, content) == expected


@pytest.mark.parametrize("row", ["a,1.5,z", '"a",1.5,', "a,NA,z"])
def test_plain_blocks_do_take_the_short_cut(read, small_blocks, monkeypatch, row):
    parsed, parse = [], delimited.Table.parse
    monkeypatch.setattr(delimited, "LARGE", 0)
    monkeypatch.setattr(delimited.Table, "parse", lambda *own: parsed.append(own) or parse(*own))
    assert len(read("k,x,other\r\n" + f"{row}\r\n" * 200, keys=["k"]).x) == 200
    assert len(parsed) == 1


@given(st.binary(max_size=40), st.sampled_from([0, 1, 700]), st.sampled_from([b"\0", b"\0\1"]))
def test_counting_bytes(piece, times, pattern):
    assert count_of((piece + b"\0") * times, pattern) == ((piece + b"\0") * times).count(pattern)
