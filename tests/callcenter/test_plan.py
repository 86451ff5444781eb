import math

import numpy as np
import pandas as pd
import pytest

import online_mom as om
from benchmarks.backtest import backtest, by_averages, by_plan
from online_mom.callcenter import Calls, plan, staffing
from tests import data
from tests.callcenter.simulation import queue, replayed, shape_of_day, simulated_weeks

MONDAY, WEEK = 4 * 86400, 7 * 86400


def history(t, handle=None, abandoned=0, **settings):
    handle = np.random.default_rng(0).exponential(180, len(t)) if handle is None else handle
    calls = om.Tumbling(Calls(), **{"period": 1800} | settings)
    calls.update_many(np.zeros(len(t)), handle, np.zeros(len(t)) + abandoned, t=t)
    return calls


def evenly(starts, calls):
    return (np.array(starts)[:, None] + np.arange(calls) * 1800 / calls).ravel()


def test_the_replay_is_the_plain_queue_when_agents_are_constant():
    wait, abandoned = queue(7, 1 / 30, 200, 300, 3000)
    rng = np.random.default_rng(0)
    arrivals = rng.exponential(30, 3000).cumsum()
    found = replayed(arrivals, *rng.exponential([200, 300], (3000, 2)).T, [7])
    assert found == pytest.approx(np.where(abandoned, np.inf, wait))


@pytest.mark.parametrize("peak", [8, 100])
def test_a_plan_delivers_on_simulated_weeks(peak):
    t = simulated_weeks(9, peak)
    rows = plan(history(t[t < MONDAY + 3 * WEEK]))
    assert len(rows) == 100 and (rows.service_level >= 0.8).all()
    agents = np.zeros((7, 48), int)
    agents[:5, 16:36] = rows.agents.to_numpy().reshape(5, 20)
    agents[:5, 36] = agents[:5, 35]  # who stay for the last callers
    later = t[t >= MONDAY + 3 * WEEK] - MONDAY
    handle = np.random.default_rng(1).exponential(180, len(later))
    level = np.mean(replayed(later, handle, later * 0 + 3600, agents.ravel()) <= 20)
    assert 0.8 < level < np.average(rows.service_level, weights=rows.calls) + 0.06


def test_thin_intervals_gain_from_pooling():
    t = simulated_weeks(2, 6, cv=0.01)
    truth = np.tile(6 * shape_of_day(np.arange(16, 36)), (7, 1))[:5]
    own = np.bincount(((t - MONDAY) % WEEK // 1800).astype(int), minlength=336).reshape(7, 48) / 2
    rows = plan(history(t))
    clock = pd.to_timedelta(rows.interval + ":00").dt.seconds // 1800
    error = np.mean((rows.calls - 6 * shape_of_day(clock)) ** 2)
    assert error < 0.5 * np.mean((own[:5, 16:36] - truth) ** 2)


def test_a_weekly_peak_stays_and_an_incident_goes():
    t, nine = simulated_weeks(3, 30), MONDAY + 9 * 3600
    extra = evenly(nine + WEEK * np.arange(3), 100), evenly([nine + 86400], 300)
    calls = plan(history(np.concatenate([t, *extra]))).set_index(["weekday", "interval"]).calls
    usual = 30 * shape_of_day(18)
    assert calls["Monday", "09:00"] == pytest.approx(100 + usual, rel=0.1)
    assert calls["Tuesday", "09:00"] == pytest.approx(usual, rel=0.4)


def test_holidays_and_the_ends_of_the_log_are_not_quiet_days():
    starts = MONDAY + (WEEK * np.array([0, 1, 3, 4])[:, None] + 1800 * np.arange(18, 24)).ravel()
    rows = plan(history(evenly(starts, 60)[150:-200]))
    assert rows.calls.tolist() == pytest.approx([60] * 6)


def test_a_quiet_start_is_chance_and_an_early_close_is_not():
    t = simulated_weeks(1, 10)
    day, hour = np.divmod((t - MONDAY) / 3600, 24)
    kept = ~((day == 0) & (hour < 8.5) | (day == 4) & (hour >= 13))
    ends = plan(history(t[kept])).groupby("weekday").interval.agg(["min", "max"])
    assert (ends["min"] == "08:00").all()
    assert ends["max"][["Thursday", "Friday"]].tolist() == ["17:30", "12:30"]


def test_a_long_steady_history_gives_erlang_c():
    t = evenly(MONDAY + WEEK * np.arange(100), 60)
    for lost in [], t[::2] + 1:  # hang-ups that never queue need no agent
        times = np.concatenate([t, lost])
        rows = plan(history(times, times * 0 + 180, np.arange(len(times)) >= len(t)))
        expected = staffing(60, 180, per=1800)
        assert rows.agents.item() == expected.agents
        assert rows.service_level.item() == pytest.approx(expected.service_level, abs=0.005)


def test_occupancy_and_shrinkage():
    t = evenly(MONDAY + WEEK * np.arange(8), 990)
    calls = history(t, t * 0 + 180)
    row = plan(calls, shrinkage=0.3, max_occupancy=0.7, backend="polars").row(0, named=True)
    assert (row["on_phones"], row["agents"]) == (math.ceil(99 / 0.7), math.ceil(142 / 0.7))
    assert row["occupancy"] == pytest.approx(99 / 142)


def test_it_follows_the_local_clock_across_a_change():
    mondays = pd.date_range("2026-03-16 09:00", periods=4, freq="7D", tz="Europe/Paris")
    rows = plan(history(evenly([m.timestamp() for m in mondays], 60), tz="Europe/Paris"))
    assert rows[["weekday", "interval", "calls"]].to_numpy().tolist() == [["Monday", "09:00", 60]]


def test_the_backtest_on_the_bank():
    calls = data.frame("bank_calls.csv").query("queue == 'PS'")
    calls = calls.assign(arrived=pd.to_datetime(calls.arrived))
    promised, delivered, hours = backtest(calls, by_plan, 2)
    assert delivered > max(0.8, promised - 0.03)
    assert hours < 1.2 * backtest(calls, by_averages, 1)[2]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"history": Calls()}, "must be a Tumbling"),
        ({"history": om.Tumbling(om.Moments(), 1800)}, "must be a Tumbling"),
        ({"history": om.Tumbling(Calls(), 1800)}, "no calls"),
        ({"history": history([0], period=7000)}, "divide a day"),
        ({"history": history([0], period="month")}, "not by month"),
        ({"history": history([0], [0])}, "no call has a handle time"),
        ({"target": 80}, "such as 0.8"),
        ({"shrinkage": 30}, "such as 0.3"),
        ({"max_occupancy": 0}, "max_occupancy must be"),
        ({"backend": "excel"}, "backend must be"),
    ],
)
def test_bad_arguments(wrong, cause):
    with pytest.raises(om.Error, match=cause):
        plan(**{"history": history([0, 5])} | wrong)


@pytest.mark.parametrize("weeks", [2, 4])
@pytest.mark.parametrize("kept", [1, 120])
def test_a_holiday_with_stray_calls_or_half_a_day_does_not_lower_a_plan(weeks, kept):
    day = np.arange(9 * 3600, 11 * 3600, 30)  # 60 calls in each of four half-hours
    t = np.concatenate(
        [7 * 86400 * week + (day[:kept] if week == 0 else day) for week in range(weeks)]
    )
    history = om.Tumbling(Calls(within=60), 1800)
    history.update_many([0] * len(t), [180] * len(t), [False] * len(t), t=t)
    assert plan(history).calls.tolist() == pytest.approx([60] * 4)
    assert staffing(60, history, per=1800) == staffing(60, history, within=60, per=1800)


def test_long_intervals_are_refused():
    with pytest.raises(om.Error, match="up to an hour"):
        plan(om.Tumbling(Calls(), "day"))


@pytest.mark.parametrize("weeks", [1, 3])
def test_callers_who_never_queue_change_no_agents(weeks):
    t = simulated_weeks(weeks, 30)
    handle = np.random.default_rng(0).exponential(180, len(t))
    burst = evenly([MONDAY + 2 * 86400 + 13 * 3600], 300)
    strays = MONDAY + np.array([86400 + 3 * 3600, 5 * 86400 + 9 * 3600])  # a night, a Saturday
    lost = np.concatenate([burst, strays])
    flags = np.arange(len(t) + len(lost)) >= len(t)
    rows = plan(history(np.append(t, lost), np.append(handle, 0 * lost), flags))
    columns = ["weekday", "interval", "on_phones"]
    assert rows[columns].equals(plan(history(t, handle))[columns])


def test_each_queue_of_a_grouped_has_its_own_plan():
    times = {"large": simulated_weeks(2, 40), "small": simulated_weeks(2, 5)}
    queues, mixed = om.Grouped(om.Tumbling(Calls(), 1800)), om.Tumbling(om.Grouped(Calls()), 1800)
    for name, t in times.items():
        handle = np.random.default_rng(0).exponential(180, len(t))
        for each in queues, mixed:
            each.update_many([name] * len(t), 0 * t, handle, 0 * t, t=t)
    rows = plan(queues)
    for name, t in times.items():
        assert rows[rows.key == name].agents.tolist() == plan(history(t)).agents.tolist()
    with pytest.raises(om.Error, match="Grouped outside"):
        plan(mixed)
