"""Agents for each queue and half-hour, from a log of calls. Needs pandas.

    python examples/staffing.py [CALLS.csv]

The log has the columns arrived, queue, outcome (AGENT or HANG), wait and handle, in seconds.
Without a file it reads calls.csv, which is simulated.
"""

import sys
from pathlib import Path

import pandas as pd

import online_mom as om
from online_mom.callcenter import Patience, staffing

path = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("calls.csv")
calls = pd.read_csv(path, parse_dates=["arrived"]).query("outcome in ('AGENT', 'HANG')")
calls["day"] = calls.arrived.dt.date
calls["slot"] = calls.arrived.dt.floor("30min").dt.strftime("%H:%M")
calls["abandoned"] = calls.outcome == "HANG"

# Plan for working days: weekends and holidays need a plan of their own.
volume = calls.groupby("day").queue.transform("size")
calls = calls[volume >= volume.max() / 2]

patience = om.aggregate(calls.query("wait > 0"), Patience(), x="wait", y="abandoned")
handle = om.aggregate(
    calls.query("handle > 0 and not abandoned"), om.Moments(), x="handle", by="queue"
)

# A day with no calls in a half-hour counts as 0.
daily = calls.groupby(["queue", "slot", "day"]).size().unstack(fill_value=0).stack()
counts = om.aggregate(daily.reset_index(name="n"), om.Moments(), x="n", by=["queue", "slot"])

plan = pd.Series(
    {
        (queue, slot): staffing(arrivals, handle[queue], per=1800, patience=patience).agents
        for (queue, slot), arrivals in counts.items()
        if queue in handle
    }
)
print(f"Callers wait {patience.mean:.0f} s on average before they hang up.")
print("Agents to answer 80% of calls within 20 s:")
print(plan.unstack(0, fill_value=0).to_string())
