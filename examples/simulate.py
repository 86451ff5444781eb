"""Writes calls.csv, meter.csv and retrofit.csv beside this file. All are simulated."""

import csv
from datetime import date, datetime, timedelta
from pathlib import Path

import numpy as np

# Calls an hour at the peak, and the shape and scale of the gamma that handle times follow.
QUEUES = {"billing": (30, 2.0, 110.0), "sales": (18, 3.5, 90.0), "support": (42, 1.2, 340.0)}
MEAN_PATIENCE = 300.0


def calls(random):
    """A working week, 08:00 to 18:00. Callers hang up if the wait outlasts their patience."""
    rows = []
    for queue, (peak, shape, scale) in QUEUES.items():
        for day in range(5):
            opening = datetime(2026, 3, 2 + day, 8)
            for hour in random.uniform(0, 10, random.poisson(10 * peak)):
                load = 0.35 + 0.65 * np.sin(np.pi * hour / 10) ** 2
                if random.random() > load:
                    continue
                wait = random.exponential(70) * (random.random() < 0.7 * load)
                patience = random.exponential(MEAN_PATIENCE)
                handle = max(1, round(random.gamma(shape, scale)))
                arrived = opening + timedelta(seconds=int(hour * 3600))
                if wait <= patience:
                    rows.append((arrived, queue, "AGENT", round(wait), handle))
                else:
                    rows.append((arrived, queue, "HANG", round(patience), ""))
    return [("arrived", "queue", "outcome", "wait", "handle"), *sorted(rows, key=lambda r: r[:2])]


def meter(random):
    """A year of days: 800 kWh, plus 22 a degree below 52 °F and 35 a degree above 66 °F."""
    days = np.arange(365)
    temp = (57 - 22 * np.cos(2 * np.pi * (days - 15) / 365) + random.normal(0, 5, 365)).round(1)
    kwh = 800 + 22 * np.maximum(52 - temp, 0) + 35 * np.maximum(temp - 66, 0)
    kwh = (kwh + random.normal(0, 45, 365)).round(1)
    dates = [date(2025, 1, 1) + timedelta(days=day) for day in days.tolist()]
    return [("date", "temp_f", "kwh"), *zip(dates, temp.tolist(), kwh.tolist(), strict=True)]


def retrofit(random):
    """Two years of the same building, which is shut on Sundays, and saves 8% in the second."""
    first, second = meter(random), meter(random)
    rows = [(day, temp, kwh, 1.0) for day, temp, kwh in first[1:]]
    rows += [(day + timedelta(days=365), temp, kwh, 0.92) for day, temp, kwh in second[1:]]
    return [
        first[0],
        *(
            (day, temp, round(share * (kwh - 300 * (day.weekday() == 6)), 1))
            for day, temp, kwh, share in rows
        ),
    ]


if __name__ == "__main__":
    for seed, simulate in enumerate([calls, meter, retrofit]):
        with Path(__file__).with_name(f"{simulate.__name__}.csv").open("w", newline="") as file:
            csv.writer(file, lineterminator="\n").writerows(simulate(np.random.default_rng(seed)))
