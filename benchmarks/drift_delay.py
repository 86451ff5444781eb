"""How long `MomentDrift` and river's ADWIN take to find a change, at one false-alarm rate.

Run as `python -m benchmarks.drift_delay`. It prints the tables of docs/alarms.md.
"""

import itertools
from functools import partial

import numpy as np
import pandas as pd
from river import drift
from scipy.optimize import brentq

import online_mom as om
from tests.data import FOLDER

EVERY, QUIET, RUNS, BEFORE, HORIZON = 10_000, 1_000_000, 1000, 2000, 2000


def populations():
    rng = np.random.default_rng(0)
    yield "Simulated gamma, shape 2", rng.gamma(2, 90, 10**6)
    yield "Simulated log-normal, σ = 1", rng.lognormal(5, 1, 10**6)
    if (FOLDER / "bank_calls.csv").exists():
        calls = pd.read_csv(FOLDER / "bank_calls.csv").query("outcome == 'AGENT' and handle > 0")
        yield "Bank handle times", calls.handle.to_numpy(float)


def with_doubled_variance(values):
    """A power of the values, scaled back to their mean, so that they stay positive."""

    def raised(power):
        return values**power * (values.mean() / np.mean(values**power))

    return raised(brentq(lambda power: raised(power).var() - 2 * values.var(), 1, 3))


def alarms(detector, values):
    for i, x in enumerate(values.tolist()):
        detector.update(x)
        if detector.drift_detected:
            yield i


def count(detector, values):
    return sum(1 for _ in alarms(detector, values))


def matched_adwin(clock, quiet, allowed):
    """ADWIN with a `delta` that gives at least as many false alarms as ours, or else with 1."""
    low, high = -40.0, 0.0
    for _ in range(9):
        middle = (low + high) / 2
        enough = count(drift.ADWIN(np.exp(middle), clock), quiet) >= allowed
        low, high = (low, middle) if enough else (middle, high)
    return partial(drift.ADWIN, np.exp(high), clock)


def delay(make, form, before, after):
    """The mean delay, with a miss counted as the horizon, and the share of misses."""
    rng, delays = np.random.default_rng(2), []
    for _ in range(RUNS):
        values = form(np.append(rng.choice(before, BEFORE), rng.choice(after, HORIZON)))
        late = (i + 1 - BEFORE for i in alarms(make(), values) if i >= BEFORE)
        delays.append(next(late, HORIZON))
    error = np.std(delays) / RUNS**0.5
    return np.mean(delays), error, np.mean(np.equal(delays, HORIZON))


def row(name, detector, contenders, values, quiet):
    """For each change, the best of the contenders, which are (make, form) pairs."""
    cells = []
    for after in values * 1.3, with_doubled_variance(values):
        results = [delay(make, form, values, after) for make, form in contenders]
        make, form = contenders[results.index(min(results))]
        mean, error, missed = min(results)
        every = QUIET / max(1, count(make(), form(quiet)))
        cells.append(f"{mean:,.0f} ± {error:.0f} | {missed:.0%} | {every:,.0f}")
    print(f"| {name} | {detector} | {' | '.join(cells)} |", flush=True)


def compare(name, values):
    quiet = np.random.default_rng(1).choice(values, QUIET)
    ours, mean, std = partial(om.MomentDrift, EVERY), values.mean(), values.std()
    allowed = count(ours(), quiet)
    row(name, "`MomentDrift`", [(ours, np.asarray)], values, quiet)
    # ADWIN's bound depends on the scale, so it gets the values as they are and standardised.
    for detector, forms in {
        "ADWIN": [np.asarray, lambda x: x / std],
        "ADWIN on squares": [lambda x: (x - mean) ** 2, lambda x: ((x - mean) / std) ** 2],
    }.items():
        contenders = [
            (matched_adwin(clock, form(quiet), allowed), form)
            for form, clock in itertools.product(forms, (8, 32))
        ]
        row(name, detector, contenders, values, quiet)


if __name__ == "__main__":
    changes = (f"{change} | Missed | False alarm every" for change in ("Mean +30%", "Variance ×2"))
    print(f"| Values | Detector | {' | '.join(changes)} |\n{'| --- ' * 8}|")
    for name, values in populations():
        compare(name, values)
    shuffled = np.random.default_rng(0).permutation(values)
    print(f"\nAlarms on the {len(values):,} shuffled values of: {name}")
    for detector in om.MomentDrift(EVERY), drift.ADWIN(), drift.PageHinkley():
        print(type(detector).__name__, count(detector, shuffled))
