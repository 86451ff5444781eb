"""How often intervals, tests and drift alarms keep their promise on simulated dependent feeds.

Run as `python -m benchmarks.dependence`. It prints the tables of docs/dependence.md and
docs/alarms.md.
"""

import numpy as np
import statsmodels.api as sm

import online_mom as om
from tests import dependent as trials
from tests.dependent import ar, intervals, rejections

RUNS, SEED = 2000, 1
RHOS = 0, 0.2, 0.5, 0.9, 0.99


def row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def covered(trial, n, rho, runs=RUNS, **settings):
    return f"{100 * intervals(trial, n, rho, runs, SEED, **settings)[0]:.0f}"


def newey_west(n, rho):
    rng, lags = np.random.default_rng(SEED), {"maxlags": int(4 * (n / 100) ** (2 / 9))}
    fits = (sm.OLS(ar(rng, n, rho), np.ones(n)).fit("pinv", "HAC", lags) for _ in range(RUNS))
    return f"{100 * np.mean([fit.pvalues[0] > 0.05 for fit in fits]):.0f}"


def coverage():
    row(
        "Mean, `independent=True`", *(covered(trials.mean, 1000, r, independent=True) for r in RHOS)
    )
    row("Mean, statsmodels' Newey-West", *(newey_west(1000, rho) for rho in RHOS))
    plain = {
        "Mean": trials.mean,
        "Gamma shape": trials.gamma_shape,
        "Slope": trials.slope,
        "IV coefficient": trials.iv_coefficient,
    }
    for n, runs in (1000, RUNS), (100_000, RUNS // 2):
        for name, trial in plain.items():
            row(f"{name}, n = {n:,}", *(covered(trial, n, rho, runs) for rho in RHOS))
    row("Mean, in a `Rolling`", *(covered(trials.window, 1000, rho) for rho in RHOS))
    row("Mean, in a `Decayed`", *(covered(trials.decay, 1000, rho) for rho in RHOS))
    for timed, name in (True, "with"), (False, "without"):
        shards = (covered(trials.interleaved, 1000, rho, timed=timed) for rho in RHOS)
        row(f"Mean, 8 interleaved shards {name} `t=`", *shards)
    row("Mean, n = 100", *(covered(trials.mean, 100, rho) for rho in RHOS))
    print(
        "28 days, whole and merged:",
        *(covered(t, 0, 0) for t in (trials.days_whole, trials.days_merged)),
    )
    for n in 30, 1000:
        widths = (
            [intervals(t, n, 0, RUNS, SEED, independent=i)[1] for i in (0, 1)]
            for t in plain.values()
        )
        print(
            f"Width over the textbook's, independent, n = {n}:",
            *(f"{a / b:.3f}" for a, b in widths),
        )
    ideal = {rho: 2 * 1.96 * np.sqrt((1 + rho) / (1 - rho) / 1e5) for rho in RHOS}
    ratios = (intervals(trials.mean, 100_000, rho, 500, SEED)[1] / ideal[rho] for rho in RHOS)
    print("Width over the ideal, n = 100,000:", *(f"{ratio:.2f}" for ratio in ratios))


def sizes():
    for test in trials.f_test, trials.j_test:
        rates = [
            rejections(test, 1000, rho, m, RUNS, SEED) for rho in (0.5, 0.9) for m in range(1, 5)
        ]
        print(f"{test.__name__} rejects {min(rates):.1%} to {max(rates):.1%}")


def false_alarms():
    rng = np.random.default_rng(SEED)
    feeds = {f"AR(1), ρ = {rho}": lambda n, rho=rho: ar(rng, n, rho) for rho in RHOS}
    feeds["A slow level (ρ = 0.999) under as much noise"] = lambda n: (
        ar(rng, n, 0.999) + ar(rng, n, 0)
    )
    feeds["Log-normal, ρ = 0.9"] = lambda n: np.exp(ar(rng, n, 0.9))
    for name, feed in feeds.items():
        early, later = 0, 0
        for _ in range(100):
            detector, x = om.MomentDrift(), feed(105_000)
            detector.update_many(x[:5000])
            first = detector.n_drifts
            detector.update_many(x[5000:])
            early, later = early + first, later + detector.n_drifts - first
        row(name, f"{early / 100:.1f}", f"{round(1e7 / later, -2):,.0f}")


if __name__ == "__main__":
    coverage()
    sizes()
    false_alarms()
