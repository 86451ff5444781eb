"""How often 95% intervals hold the truth: on simulated data, and on resampled real calls.

python -m benchmarks.coverage
"""

import math

import numpy as np
from scipy import stats

import online_mom as om
from tests import data
from tests.families.cases import CASES, Case, coverage

SAMPLES = 4000
HEAVY = [
    Case(om.Gamma, {"shape": 0.5, "scale": 1}, stats.gamma(0.5)),
    Case(om.Weibull, {"shape": 0.7, "scale": 1}, stats.weibull_min(0.7)),
    Case(om.InverseGaussian, {"mu": 1, "lam": 1}, stats.invgauss(1)),
    Case(om.LogNormal, {"mu": 0, "sigma": 1}, stats.lognorm(1)),
]


def cell(new, samples, truth, **options):
    shares, fitted = coverage(new, samples, truth, **options)
    text = ", ".join(f"{100 * share:.1f}" for share in shares.values())
    return text if fitted == len(samples) else f"{text} ({fitted:,} fitted)"


def table(header, rows):
    print(f"| {' | '.join(header)} |\n|{' --- |' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)
    print()


def simulated(case):
    truth = ", ".join(f"{name} {value:g}" for name, value in case.params.items())
    cells = [cell(case.new, case.draw((SAMPLES, n)), case.params) for n in (30, 1000)]
    percentile = {"ppf(0.95)": case.truth.ppf(0.95)}
    samples = case.draw((SAMPLES, 100))
    tail = cell(case.new, samples, percentile, estimate=lambda fit: fit.estimate_ppf(0.95))
    return [str(case), truth, *cells, tail]


def plain_delta(gamma):
    """The textbook interval for the shape: sandwich error, normal quantile, no change of scale."""
    m = gamma.moments
    by_mean, by_var = 2 * m.mean / m.var, -((m.mean / m.var) ** 2)
    var = by_mean**2 * m.var + 2 * by_mean * by_var * m.central(3)
    var += by_var**2 * (m.central(4) - m.var**2)
    return om.Estimate("Gamma", {"shape": gamma.shape}, var / m.n, m.n, dof=math.inf)


def resampled(handle, family, label=None, only=None, **options):
    whole = family()
    whole.update_many(handle)
    truth = {name: value for name, value in whole.params.items() if only in (None, name)}
    draws = (np.random.default_rng(0).choice(handle, (SAMPLES, n)) for n in (30, 100, 1000))
    cells = [cell(family, samples, truth, **options) for samples in draws]
    return [label or family.__name__, ", ".join(truth), *cells]


def main():
    header = ["Family", "True values", "n = 30", "n = 1,000", "95th percentile, n = 100"]
    table(header, map(simulated, CASES))
    table(header, map(simulated, HEAVY))
    if not (data.FOLDER / "bank_calls.csv").exists():
        print(f"No table of real calls: bank_calls.csv is not in {data.FOLDER}")
        return
    calls = data.frame("bank_calls.csv").query(
        "outcome == 'AGENT' and handle > 0 and queue == 'PS'"
    )
    handle = calls.handle.to_numpy()
    families = om.Exponential, om.Gamma, om.LogNormal, om.Weibull, om.InverseGaussian, om.Normal
    rows = [resampled(handle, family) for family in families]
    rows.append(
        resampled(handle, om.Gamma, "Gamma, plain delta method", "shape", estimate=plain_delta)
    )
    table(["Family", "Parameters", "n = 30", "n = 100", "n = 1,000"], rows)


if __name__ == "__main__":
    main()
