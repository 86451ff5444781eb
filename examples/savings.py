"""The energy that a retrofit saved, with its interval, from daily readings. Needs pandas.

    python examples/savings.py [METER.csv]

The file has the columns date, temp_f and kwh. Its first year is the baseline, and its last year
the reporting period. Without a file, a building that saves 8% is simulated.
"""

import sys
from datetime import timedelta

import numpy as np
import pandas as pd

import online_mom as om
from online_mom.energy import Baseline, savings


def simulated():
    random, day = np.random.default_rng(1), np.arange(730)
    temp = 57 - 22 * np.cos(2 * np.pi * day / 365) + random.normal(0, 5, 730)
    kwh = 800 + 22 * np.maximum(52 - temp, 0) + 35 * np.maximum(temp - 66, 0)
    kwh = kwh * np.where(day < 365, 1, 0.92) + random.normal(0, 45, 730)
    return pd.DataFrame({"date": pd.date_range("2025", periods=730), "temp_f": temp, "kwh": kwh})


days = pd.read_csv(sys.argv[1], parse_dates=["date"]) if len(sys.argv) > 1 else simulated()
year = timedelta(days=365)
before, after = days.date < days.date.min() + year, days.date > days.date.max() - year
if (before & after).any():
    sys.exit("The file must span two years: a baseline, and a reporting period.")

model = Baseline(on="temp_f")
baseline = om.aggregate(days[before], model, x="temp_f", y="kwh", t="date")
reporting = om.aggregate(days[after], model, x="temp_f", y="kwh", t="date")

result = savings(baseline, reporting)
low, high = result.conf_int()["fraction"]
print(result)
print(f"\nSaved {result.params['fraction']:.1%}, with a 95% interval of {low:.1%} to {high:.1%}.")
