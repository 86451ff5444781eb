from datetime import UTC, datetime

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_mom.cli.cells import (
    Ambiguous,
    Comparison,
    Filter,
    Keys,
    Numbers,
    Options,
    ReadError,
    Times,
)
from online_mom.cli.reading.names import match_column

seeded = settings(derandomize=True, deadline=None, database=None)
APRIL_13 = datetime(2026, 4, 13, tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    ("text", "value"),
    {
        "1.234": 1.234,
        "0,123": 0.123,
        "1234,567": 1234.567,
        "1,234.5": 1234.5,
        "1.234,5": 1234.5,
        "1,234,567": 1234567,
        "1.234.567": 1234567,
        "12,34,567": 1234567,
        "1\u00a0234,567": 1234.567,
        "1'234.5": 1234.5,
        "−2,5e3": -2500,
        "３８．５": 38.5,
        "0:03:25": 205,
        "-26:00:01,5": -93601.5,
        "03:25.5": 205.5,
        "1 day, 0:00:01": 86401,
        "TRUE": 1,
        " n/a ": None,
    }.items(),
)
def test_number(text, value):
    assert Numbers().one(text) == value


@pytest.mark.parametrize(
    "text", ["1_000", "0x10", "1,2,3", "1 2", "10²", "12%", "inf", "1e999", "0:61:00", [1], 10**400]
)
def test_not_a_number(text):
    with pytest.raises(ReadError, match=r"not a number|not finite"):
        Numbers().one(text)


@pytest.mark.parametrize(
    ("rule", "text", "flag", "readings"),
    [
        (Numbers, "1,234", "decimal", {".": 1234, ",": 1.234}),
        (Numbers, "03:25", "duration", {"mm:ss": 205, "hh:mm": 12300}),
        (Times, "02/01/70", "date_order", {"dmy": 86400, "mdy": 31 * 86400}),
        (Times, "13-01-02", "date_order", {"ymd": 15707 * 86400, "dmy": 11700 * 86400}),
        (Times, "25570.5", "time_unit", {"excel": 129600, "s": 25570.5}),
    ],
)
def test_ambiguity_names_the_option_that_settles_it(rule, text, flag, readings):
    with pytest.raises(Ambiguous, match="--" + flag.replace("_", "-")):
        rule().one(text)
    assert {choice: rule(Options(**{flag: choice})).one(text) for choice in readings} == readings


def test_one_slip_in_a_feed_settles_nothing():
    numbers = Numbers()
    assert [numbers.one("1,5"), numbers.one("1.234")] == [1.5, 1.234]


@pytest.mark.parametrize(
    ("text", "seconds", "kind"),
    [
        ("2026/4/13", 0, "naive"),
        ("13.04.26 7:05", 25500, "naive"),
        ("4/13/2026 12:30:00 AM", 1800, "naive"),
        ("April 13th, 2026 1:00 pm", 46800, "naive"),
        ("13-Apr-26", 0, "naive"),
        ("20260413", 0, "naive"),
        ("Mon, 13 Apr 2026 00:00:01 GMT", 1, "aware"),
        ("2026-04-13T02:00:00.250000000+0200", 0.25, "aware"),
        (APRIL_13 * 1000 + 500, 0.5, "seconds"),
    ],
)
def test_time(text, seconds, kind):
    times = Times()
    assert (times.one(text), times.kind) == (APRIL_13 + seconds, kind)


@pytest.mark.parametrize("text", ["2026-02-30", "2026-04-13 13:00 pm", "13 Foo 2026", "soon"])
def test_not_a_time(text):
    with pytest.raises(ReadError, match="is not a"):
        Times().one(text)


@pytest.mark.parametrize(
    ("expression", "passing", "failing"),
    [
        ("x==AGENT", [" AGENT "], ["agent", None]),
        ("x != 'a>b'", ["a", ""], ["a>b"]),
        ("x==7", ["7", "7.0", 7], ["007", "seven", None]),
        ("x==007", ["007"], ["7"]),
        ("x==12345678901234567", [12345678901234567], [12345678901234568]),
        ("x==''", ["", None], ["a"]),
        ("x!=''", ["a"], [None]),
        ("x<=0:01:00", ["60"], ["60,5", "NA"]),
        ("x>=2026-04-13", ["13/04/2026"], ["2026-04-12 23:59"]),
    ],
)
def test_where(expression, passing, failing):
    test = Filter(Comparison.parse(expression))
    assert all(map(test.one, passing))
    assert not any(map(test.one, failing))


@pytest.mark.parametrize("expression", ["x", "x==", "x>len('a')", "x>0 and y<1", "x=>1", "x>1,5"])
def test_not_a_comparison(expression):
    with pytest.raises(ReadError, match="--where"):
        Comparison.parse(expression)


def test_column_names():
    assert match_column("t", ["T", "t"]) == 1
    with pytest.raises(Ambiguous, match=r"columns 1 .* and 2"):
        match_column("x", ["x", "x"])
    with pytest.raises(ReadError, match=r"there are 'a', '\\x1b\[2J'"):
        match_column("x", ["a", "\x1b[2J"])


@seeded
@given(st.integers(-(10**12), 10**12), st.sampled_from([",.", ".,", " ,", "'."]))
def test_grouped_numbers_read_back(cents, marks):
    written = f"{cents / 100:,.2f}".translate(str.maketrans(",.", marks))
    assert Numbers().one(written) == cents / 100


@seeded
@given(
    st.datetimes(datetime(1900, 1, 1), datetime(2100, 1, 1)),
    st.sampled_from(["%d/%m/%Y %H:%M:%S.%f", "%b %d, %Y %I:%M:%S.%f %p", "%Y-%m-%dT%H:%M:%S.%f"]),
)
def test_dates_read_back(moment, form):
    seconds = Times(Options(date_order="dmy")).one(moment.strftime(form))
    assert seconds == moment.replace(tzinfo=UTC).timestamp()


@pytest.mark.parametrize(
    "rule",
    [
        Keys,
        Numbers,
        lambda: Numbers(Options(decimal=",")),
        lambda: Numbers(Options(delimiter=";")),
        lambda: Times(kind="naive"),
        lambda: Filter(Comparison.parse("x!=1")),
        lambda: Filter(Comparison.parse("x==''")),
    ],
)
@seeded
@given(
    st.lists(
        st.text("01.,-e \0", max_size=5)
        | st.sampled_from([None, "NA", "inf", "1.000", "2026-04-13", "2026-04-13T07", "e\u0301"]),
        max_size=3,
    )
)
def test_a_column_reads_as_its_cells_do(rule, cells):
    whole, single = rule(), rule()
    column = pa.array(cells, pa.string())
    whole.learn(column)
    single.learn(column)
    values, faults = whole.many(column)
    for row, cell in enumerate(cells):
        if row in faults:
            with pytest.raises(type(faults[row])):
                single.one(cell)
        else:
            assert values[row].as_py() == single.one(cell)
