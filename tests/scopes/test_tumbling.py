from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import online_mom as om


def counts(b):
    return b.to_frame()["n"].tolist()


def test_event_time_not_arrival_order(served):
    finished = served.assign(end=served.arrived + pd.to_timedelta(served.wait + served.handle, "s"))
    b = om.Tumbling(om.Moments(), period=timedelta(minutes=30))
    for row in finished.sort_values("end").itertuples():
        b.update(row.handle, t=row.arrived)
    truth = served.set_index("arrived").handle.resample("30min")
    frame = b.to_frame()
    assert (
        frame["key"].tolist() == truth.size().index.tolist() and counts(b) == truth.size().tolist()
    )
    np.testing.assert_allclose(frame["mean"], truth.mean(), rtol=1e-14)
    assert b.total().mean == pytest.approx(176.9065997) and {*frame.status} == {"ok", "no data"}


@pytest.mark.parametrize(
    "zone",
    [
        "America/New_York",
        "Europe/London",
        "Asia/Kathmandu",
        "America/Sao_Paulo",
        "Australia/Lord_Howe",
    ],
)
@pytest.mark.parametrize("period", [1800, 6 * 3600, 86400])
def test_local_time_through_clock_changes(zone, period):
    times = pd.date_range("2017-02-01", "2017-11-20", freq="15min", tz="UTC").tz_convert(zone)
    wall = times.tz_localize(None).floor(f"{period}s")
    # A repeated hour makes half-hours of its own, but belongs to one day.
    labels = [wall, times.tz_localize(None) - times.tz_convert(None)] if period == 1800 else wall
    truth = pd.Series(times).groupby(labels).agg(["first", "size"]).sort_values("first")[1:]
    one, many = (om.Tumbling(om.Moments(1), period=period, tz=ZoneInfo(zone)) for _ in range(2))
    many.update_many(np.ones(len(times)), t=times)
    for t in times.to_pydatetime():
        one.update(1, t=t)
    for b in one, many:
        assert counts(b)[1:] == truth["size"].tolist()
        assert [t.timestamp() for t in b][1:] == [t.timestamp() for t in truth["first"]]
    sparse = one.clone()
    sparse.update_many([1, 1], t=times[[0, -1]])
    assert len(sparse.to_frame()) == len(one)


@pytest.mark.parametrize(
    "make",
    [list, pd.Series, pd.DatetimeIndex, pl.Series, pa.array, lambda t: pa.chunked_array([t])],
)
@pytest.mark.parametrize("zone", [None, ZoneInfo("Asia/Tokyo")])
def test_every_kind_of_time_column(make, zone):
    times = [datetime(2024, 1, 1, hour, 30, tzinfo=zone) if hour else None for hour in (1, 3, 0, 1)]
    b = om.Tumbling(om.Moments(), period=3600)
    b.update_many([1, 2, 3, 4], t=make(times))
    assert b.keys() == [datetime(2024, 1, 1, hour, tzinfo=zone) for hour in (1, 3)]
    assert (b[times[0]].mean, b.n_missing, counts(b)) == (2.5, 1, [2, 0, 1])


def test_naive_and_aware_do_not_mix():
    naive, aware = om.Tumbling(om.Moments(), period=60), om.Tumbling(om.Moments(), period=60)
    naive.update(1, t=datetime(2024, 1, 1))
    aware.update(1, t=datetime(2024, 1, 1, tzinfo=UTC))
    for attempt in (
        lambda: naive.update(1, t=datetime.now(UTC)),
        lambda: aware.update_many([1], t=np.array(["2024-01-01"], "M8[s]")),
        lambda: naive + aware,
        lambda: aware[datetime(2024, 1, 1)],
        lambda: om.Tumbling(om.Moments(), period=60, tz="UTC").update(1, t=datetime(2024, 1, 1)),
    ):
        with pytest.raises(om.Error, match="naive"):
            attempt()


def test_keep():
    times = [0, 25, 5, 35, 9, 15, 31]
    one, many = (om.Tumbling(om.Moments(), period=10, keep=3) for _ in range(2))
    many.update_many(times, t=times)
    for t in times:
        one.update(t, t=t)
    for b in one, many:
        assert (b.keys(), b.n, b.n_late) == ([10, 20, 30], 4, 1)
        b.advance(45)
        assert counts(b) == [1, 2, 0] and b[40].n == 0
        with pytest.raises(KeyError):
            b[10]


def test_wild_times_take_no_memory():
    b = om.Tumbling(om.Moments(), period=1)
    b.update_many([1, 2, 3], t=[0, 1.7e9, 1.7e9 + 2])
    with pytest.raises(om.InvalidObservation, match="9999"):
        b.update(1, t=datetime(9999, 1, 1))
    frame = b.to_frame()
    assert frame["n"].tolist() == [1, 0, 1, 0, 1] and "1,699,999,999 empty" in frame["status"][1]


@pytest.mark.parametrize(
    "settings",
    [{"period": 0}, {"period": "1h"}, {"period": 1, "keep": 0}, {"period": 1, "tz": "Mars/Base"}],
)
def test_settings_are_checked(settings):
    with pytest.raises(om.Error):
        om.Tumbling(om.Moments(), **settings)


def test_kept_intervals_are_listed_though_empty():
    b = om.Tumbling(om.Moments(), period=10, keep=4)
    b.update_many([1, 2], t=[0, 100])
    assert counts(b) == [0, 0, 0, 1]
    b.advance(200)
    assert counts(om.loads(om.dumps(b))) == [0, 0, 0, 0]


@pytest.mark.parametrize("day", ["2024-03-09", "2024-11-02"])
@pytest.mark.parametrize("period", [1800, 5400, 7200, 86400])
@pytest.mark.parametrize("keep", [1, 3])
def test_keep_through_clock_changes(day, period, keep):
    every, last = (om.Tumbling(om.Moments(), period, k, "America/New_York") for k in (None, keep))
    for t in pd.date_range(day, periods=300, freq="15min", tz="UTC"):
        every.update(1, t=t)
        last.update(1, t=t)
        assert last.keys() == every.keys()[-keep:] and last.n_late == 0
    assert len(dict(every.items())) == len(every)
    assert every.to_frame()["key"].dt.tz == ZoneInfo("America/New_York")


def test_an_old_offset_saves_and_loads():
    b = om.Tumbling(om.Moments(), period=86400, tz="Europe/Amsterdam")
    b.update(1, t=datetime(1930, 3, 1, 12, tzinfo=UTC))
    assert om.loads(om.dumps(b))[datetime(1930, 3, 1).date()].n == 1


def test_empty_rows_are_limited_for_the_whole_table():
    q = om.Grouped(om.Tumbling(om.Moments(1), period=1))
    q.update_many(np.repeat(np.arange(60), 2), np.ones(120), t=[0, 99_000] * 60)
    assert len(q.to_frame()) == 180


def test_a_month_is_no_period():
    with pytest.raises(om.Error, match="fixed length"):
        om.Tumbling(om.Moments(), period=np.timedelta64(1, "M"))


@pytest.mark.parametrize("tz", [None, "America/Asuncion", "Australia/Lord_Howe"])
@pytest.mark.parametrize(
    ("period", "origin", "rule", "hours"),
    [
        ("week", None, "W-SUN", 0),
        (timedelta(weeks=1), None, "W-SUN", 0),
        ("week", datetime(2024, 1, 7), "W-SAT", 0),
        ("month", None, "M", 0),
        ("quarter", None, "Q-DEC", 0),
        ("year", None, "Y-DEC", 0),
        ("year", datetime(2031, 4, 1), "Y-MAR", 0),
        ("month", timedelta(hours=6), "M", 6),
        ("day", datetime(2020, 5, 5, 6), "D", 6),
    ],
)
def test_calendar_periods_against_pandas(period, origin, rule, hours, tz):
    seconds = np.sort(np.random.default_rng(0).integers(1.64e9, 1.72e9, 3000))
    wall = pd.to_datetime(seconds, unit="s", utc=True).tz_convert(tz).tz_localize(None)
    periods = (wall - pd.Timedelta(hours=hours)).to_period(rule)
    counts = periods.value_counts().reindex(pd.period_range(periods[0], periods[-1]), fill_value=0)
    whole, last = (om.Tumbling(om.Moments(), period, keep, tz, origin) for keep in (None, 2))
    whole.update_many(seconds, t=seconds)
    for t in seconds.tolist():
        last.update(t, t=t)
    assert om.loads(om.dumps(whole)).to_frame()["n"].tolist() == counts.tolist()
    assert last.to_frame()["n"].tolist() == counts.tolist()[-2:]


def test_months_from_the_31st_and_origins_that_agree():
    bills = om.Tumbling(om.Moments(), "month", origin=datetime(2024, 1, 31))
    bills.update_many([1, 2], t=[datetime(2024, 3, 1), datetime(2024, 4, 30, 5)])
    assert bills.to_frame()["key"].dt.day.tolist() == [29, 31, 30]
    weeks = om.Tumbling(om.Moments(), "week")
    assert (weeks + om.Tumbling(om.Moments(), 604_800, origin=datetime(2025, 3, 3))).n == 0
    with pytest.raises(om.IncompatibleState, match="origin differs"):
        weeks + om.Tumbling(om.Moments(), "week", origin=0)
    with pytest.raises(om.Error, match="month, quarter"):
        om.Tumbling(om.Moments(), "fortnight")
