from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from online_mom.cli.cells import Ambiguous, Options, ReadError, Times
from tests.cli.reading.writers import parquet, workbook

seeded = settings(derandomize=True, deadline=None, database=None)
moments = st.datetimes(datetime(1970, 1, 1), datetime(2068, 1, 1))


@pytest.fixture
def times(read):
    return lambda *cells, **options: read("\n".join(["t", *cells]), [], times=["t"], **options).t


@pytest.mark.parametrize(
    "cells",
    [
        ["23/05/17", "23/05/18", "23/06/02"],
        ["23.05.17", "23.05.18"],
        ["23-05-17"],
        [f"{year}/{month:02}/01" for year in (22, 23) for month in range(1, 13)],
        ["230517", "230518"],
        ["17052023", "18052023"],
    ],
)
def test_a_year_that_could_be_at_either_end_is_not_guessed(times, cells):
    with pytest.raises(Ambiguous, match="--date-order"):
        times(*cells, skip_bad=True)


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        (["17/05/23", "18/05/23"], None),
        (["17-05-23", "18-05-23"], None),
        (["23/05/17", "23/05/18"], "ymd"),
        (["23-May-17", "23-May-18"], "ymd"),
        (["230517", "230518"], "ymd"),
        (["51723", "51823"], "mdy"),
        (["17052023", "18052023"], "dmy"),
        (["202305170000", "202305180000"], None),
        (["20230517T000000", "20230517 24:00"], None),
    ],
)
def test_short_and_compact_dates(times, cells, order):
    assert times(*cells, date_order=order) == [datetime(2023, 5, 17), datetime(2023, 5, 18)]


@seeded
@given(moments, st.integers(4, 10))
def test_a_serial_that_was_rounded_gives_back_its_minute(moment, decimals):
    minute = moment.replace(second=0, microsecond=0)
    serial = f"{(minute - datetime(1899, 12, 30)) / timedelta(days=1):.{decimals}f}"
    assert Times(Options(time_unit="excel")).one(serial) == minute.replace(tzinfo=UTC).timestamp()


@seeded
@given(moments, st.sampled_from(["America/Chicago", "Asia/Kolkata", "Europe/Berlin"]))
def test_letters_mean_what_they_do_in_the_source_zone(moment, zone):
    instant = moment.replace(microsecond=0, tzinfo=UTC)
    text = instant.astimezone(ZoneInfo(zone)).strftime("%d %b %Y %I:%M:%S %p %Z")
    assert Times(Options(source_tz=zone)).one(text) == instant.timestamp()


def test_zones_without_a_source_zone(times):
    cells = "2024-07-01 05:00 PDT", "2024-07-01 14:00 CEST", "2024-07-01 17:30 GMT+5:30"
    assert times(*cells) == [datetime(2024, 7, 1, 12)] * 3
    with pytest.raises(Ambiguous, match="IST is not one zone: give --source-tz"):
        times("2024-07-01 17:30 IST")
    assert times("2024-07-01 24:30", "2024-07-01 17:30 lost", skip_bad=True) == []


@pytest.mark.parametrize("step", [15, 60])
@pytest.mark.parametrize("direction", [1, -1])
@pytest.mark.parametrize("day", [datetime(2024, 3, 30, 20), datetime(2024, 10, 26, 20)])
def test_local_times_through_a_change_of_the_clocks(read, small_blocks, day, direction, step):
    instants = [day + timedelta(minutes=step * at) for at in range(40)][::direction]
    walls = [t.replace(tzinfo=UTC).astimezone(ZoneInfo("Europe/Paris")) for t in instants]
    rows = [f"{key},{wall:%F %R}" for wall in walls for key in "ab"]
    got = read("\n".join(["k,t", *rows]), [], ["k"], ["t"], source_tz="Europe/Paris")
    assert got.t[::2] == got.t[1::2] == instants


def test_local_times_that_cannot_be_placed(times):
    with pytest.raises(ReadError, match=r"line 2.*skip this time"):
        times("2024-03-31 02:30", source_tz="Europe/Paris")
    with pytest.raises(Ambiguous, match="comes twice"):
        times(*(f"2024-10-27 02:{m}" for m in (20, 10, 50, 30, 40, 45)), source_tz="Europe/Paris")


@pytest.mark.parametrize(
    "write",
    [
        lambda: "d,c\n2024-02-28,00:15:00\n2024-02-28,24:00\n2024-02-29,\n",
        lambda: "d,c\n28/02/2024 00:00,12:15 AM\n29/02/2024 00:00,12:00 AM\n,1:00 PM\n",
        lambda: "d,c\n20240228,15\n20240228,2400\n20240229,NA\n",
        lambda: "d,c\n2024-02-28,0.01042\n2024-02-29,0\n2024-02-29,\n",
        lambda: "d,c\n2024-02-28,01:15+01:00\n2024-02-29,00:00Z\n2024-02-29,\n",
        lambda: parquet(d=[date(2024, 2, n) for n in (28, 29, 29)], c=[time(0, 15), time(0), None]),
        lambda: workbook(
            a=[
                ["d", "c"],
                [date(2024, 2, 28), time(0, 15)],
                [date(2024, 2, 28), timedelta(1)],
                [date(2024, 2, 29)],
            ]
        ),
    ],
)
def test_a_date_and_a_time_of_day(read, write):
    got = read(write(), [], times=["d"], clock="c")
    assert got.d == [datetime(2024, 2, 28, 0, 15), datetime(2024, 2, 29), None]


def test_a_bad_time_of_day_names_its_column(read):
    with pytest.raises(ReadError, match="line 3, column 'c': 'noon' is not a time of day"):
        read("d,c\n2024-02-28,7:00\n2024-02-28,noon\n", [], times=["d"], clock="c")
