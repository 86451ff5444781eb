"""The report on each queue of a log of calls, and its agents for each half-hour. Needs pandas.

    python examples/staffing.py [CALLS.csv]

The log has the columns arrived, queue, outcome (AGENT or HANG), wait and handle, in seconds.
Without a file it reads calls.csv, which is simulated.
"""

import sys
from pathlib import Path

import pandas as pd

import online_mom as om
from online_mom.callcenter import Calls, plan

path = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("calls.csv")
calls = pd.read_csv(path, parse_dates=["arrived"]).query("outcome in ('AGENT', 'HANG')")
calls["abandoned"] = calls.outcome == "HANG"

history = om.aggregate(
    calls,
    om.Tumbling(Calls(within=20), period=1800),
    x=["wait", "handle", "abandoned"],
    by="queue",
    t="arrived",
)
print(history.total().total().estimate())

agents = pd.DataFrame(
    {
        queue: plan(own, target=0.8).set_index(["weekday", "interval"]).agents
        for queue, own in history.items()
    }
)
print("\nAgents on Mondays, to answer 80% of calls within 20 s:")
print(agents.loc["Monday"].fillna(0).astype(int).to_string())
