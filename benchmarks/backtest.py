"""Promised against delivered service levels: `python -m benchmarks.backtest`.

A plan is made from three weeks of the bank's log. The fourth week's calls are replayed through a
simulated queue with those agents. The last table is of `staffing` on simulated counts.
"""

import numpy as np
import pandas as pd

import online_mom as om
from online_mom.callcenter import Calls, plan, staffing
from online_mom.callcenter.roster import WEEKDAYS
from tests import data
from tests.callcenter.simulation import from_few_days, replayed

FOURTH_WEEK = pd.Timestamp("1999-02-22")  # a Monday
HALF_HOUR = pd.Timedelta("30min")
COLUMNS = ["wait", "handle", "abandoned"]


def by_plan(history):
    """The calls, agents and promised service level of each half-hour of the week."""
    rows = plan(om.aggregate(history, om.Tumbling(Calls(), period=1800), x=COLUMNS, t="arrived"))
    slots = (
        rows.weekday.map(WEEKDAYS.index) * 48 + pd.to_timedelta(rows.interval + ":00") // HALF_HOUR
    )
    return rows.set_index(slots).select_dtypes("number").reindex(range(336), fill_value=0)


def by_averages(history):
    """Erlang C on each half-hour's mean count of the calls that `plan` serves too."""
    at = history.arrived.dt
    slots = (at.day_of_week * 48 + at.hour * 2 + at.minute // 30)[queued(history)]
    calls, aht = np.bincount(slots, minlength=336) / 3, handle_times(history).mean()
    return pd.DataFrame([staffing(own, aht, per=1800) for own in calls]).assign(calls=calls)


def queued(calls):
    return ~calls.abandoned | (calls.wait > 0)


def handle_times(calls):
    return calls.handle[~calls.abandoned & (calls.handle > 0)]


def delivered(week, agents, repeats):
    """Arrivals and handle times are real. Patience, and a lost call's handle time, are drawn."""
    week = week[queued(week)].sort_values("arrived")
    arrivals = (week.arrived - FOURTH_WEEK).dt.total_seconds()
    rng, levels = np.random.default_rng(0), []
    for _ in range(repeats):
        handle = np.where(week.abandoned, rng.choice(handle_times(week), len(week)), week.handle)
        patience = rng.exponential(week.wait.sum() / week.abandoned.sum(), len(week))
        levels.append(np.mean(replayed(arrivals, handle, patience, [*agents]) <= 20))
    return np.mean(levels)


def backtest(calls, method, repeats=20):
    """The service level promised and delivered, and the hours of agents in the week."""
    calls = calls.assign(abandoned=calls.outcome == "HANG").query("outcome != 'PHANTOM'")
    rows = method(calls[calls.arrived < FOURTH_WEEK])
    promised = np.average(rows.service_level, weights=rows.calls)
    week = calls[calls.arrived >= FOURTH_WEEK]
    return promised, delivered(week, rows.agents, repeats), rows.agents.sum() / 2


if __name__ == "__main__":
    log = data.frame("bank_calls.csv").assign(arrived=lambda own: pd.to_datetime(own.arrived))
    print("| Queue | Method | Promised | Delivered | Agent hours |\n" + "| --- " * 5 + "|")
    for queue in "PS", "NW", "NE", "All as one":
        own = log if queue.startswith("All") else log[log.queue == queue]
        for name, method in ("`plan`", by_plan), ("Erlang C on the averages", by_averages):
            print(
                "| {} | {} | {:.3f} | {:.3f} | {:.0f} |".format(queue, name, *backtest(own, method))
            )
    print("\n| Daily CV | 3 days | 4 days | 8 days |\n" + "| --- " * 4 + "|")
    for cv in 0.05, 0.15, 0.3:
        cells = ("{:.2f}, {:.2f}".format(*from_few_days(days, 1000, cv)) for days in (3, 4, 8))
        print(f"| {cv:.0%} | {' | '.join(cells)} |")
