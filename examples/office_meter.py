"""Prints what the meter of a simulated office sends in two years: a line of JSON each hour.

    python examples/office_meter.py > office.jsonl

`kwh` is the meter's running total. From the start of 2024 the office uses 8% less energy.
"""

import json

import numpy as np

random = np.random.default_rng(1)
times = np.arange("2023-01-01T00", "2025-01-01T01", dtype="datetime64[h]")
hours = np.arange(len(times))


def by_day(spread):
    """A random amount that moves smoothly from one day to the next."""
    return np.interp(hours / 24, np.arange(733), random.normal(0, spread, 733))


season = -22 * np.cos(2 * np.pi * (hours / 24 - 15) / 365)
temp_f = 57 + season - 6 * np.cos(2 * np.pi * (hours - 3) / 24) + by_day(6)
is_open = np.is_busday(times.astype("datetime64[D]")) & np.isin(hours % 24, range(8, 18))

kw = 25 + 30 * is_open + 0.9 * np.maximum(52 - temp_f, 0) + 1.4 * np.maximum(temp_f - 66, 0)
kw *= np.where(times < np.datetime64("2024"), 1, 0.92)
kw += by_day(2) + random.normal(0, 1.5, len(hours))
kw[times == np.datetime64("2024-03-10T02")] += 25  # something runs in the night

kwh = 50_000 + np.cumsum(kw) - kw  # each hour's use shows in the next reading
kwh[times == np.datetime64("2023-01-04T12")] = 0  # the meter sends one false reading

for time, temperature, total in zip(times, temp_f.round(1), kwh.round(1), strict=True):
    print(json.dumps({"time": f"{time}:00", "temp_f": temperature, "kwh": total}))
