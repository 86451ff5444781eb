"""Where a file is cut into blocks changes nothing that is read, refused or counted."""

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from online_mom._kernels import count_lines
from online_mom.cli.cells import ReadError
from online_mom.cli.reading import text

GOOD = ["1", "25", "-3", "2.5", "0.125", "1e3"]
ODD = [
    "", " ", "NA", "nan", "inf", "+7", " 4", "4 ", "1.", ".5", "1.234", "007", "0x1f", "1_0", "y",
    "9007199254740993", "-9223372036854775808", "1e400", "é", "\ufeff1", "a b", "1,5", "1;5", "\t",
    "\n", "\r", "#",
]  # fmt: skip
QUOTED = [
    '"8"', '""', '"', '"a,b"', '"a', 'a"', '"a"b', ' "a"', '"a""b"', '"a\nb"', '"a "b" c"',
    '"1"2"3"', r'"a \"b\""', '"""',
]  # fmt: skip
CHANGES = [*ODD, *QUOTED, None]


@pytest.fixture
def cut(monkeypatch):
    return lambda size: monkeypatch.setattr(text, "BLOCK", size)


def outcome(read, content, **options):
    try:
        got = read(content, ["x"], keys=["k"], decimal=".", **options)
    except ReadError as error:
        return str(error)
    return got.x, got.k, got.lines, got.tally


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    order=st.permutations(["k", "x", "other"]),
    changes=st.lists(st.tuples(st.integers(90, 179), st.sampled_from(CHANGES)), max_size=3),
    mark=st.sampled_from(",;\t"),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    size=st.integers(60, 200),
    skip_bad=st.booleans(),
)
def test_any_cells(read, cut, order, changes, mark, end, size, skip_bad):
    cells = [GOOD[i * i // 7 % 6] for i in range(210)]
    for at, cell in changes:
        cells[at] = cell
    rows = [order, *([c for c in cells[i : i + 3] if c is not None] for i in range(0, 210, 3))]
    content = "".join(mark.join(row) + end for row in rows)
    cut(10**6)
    whole = outcome(read, content, skip_bad=skip_bad)
    cut(size)
    assert outcome(read, content, skip_bad=skip_bad) == whole


@given(st.lists(st.sampled_from(b"\n\ra"), max_size=40).map(bytes), st.sampled_from([0, 1, 700]))
def test_counting_lines(piece, times):
    assert count_lines(piece * times) == piece.count(b"\n") * times


@pytest.mark.parametrize("footer", ["Total,777\n\n", "Total,777\nAverage,3\n\n"])
def test_a_footer_is_found_wherever_the_cut_falls(read, cut, footer):
    cut(64)
    for count in range(20, 40):
        assert read("k,x\n" + "a,1\n" * count + footer, skip_bad=True).x == [1] * count


def test_a_footer_above_blocks_of_blank_rows(read, cut):
    cut(64)
    assert read("k,x\n" + "a,1\n" * 20 + "Total,777\n" + ",\n" * 200, skip_bad=True).x == [1] * 20
