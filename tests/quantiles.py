"""Simulated laws and the measure of a quantile's error, which the tests and the manual share."""

import numpy as np

LAWS = {
    "normal": lambda rng, n: rng.normal(size=n),
    "uniform": lambda rng, n: rng.random(n),
    "exponential": lambda rng, n: rng.exponential(size=n),
    "gamma": lambda rng, n: rng.gamma(2, 80, n),
    "lognormal": lambda rng, n: rng.lognormal(0, 1.5, n),
    "Pareto": lambda rng, n: rng.pareto(2, n),
    "Student": lambda rng, n: rng.standard_t(3, n),
    "two peaks": lambda rng, n: np.where(
        rng.random(n) < 0.4, rng.normal(10, 1, n), rng.normal(30, 5, n)
    ),
    "offset": lambda rng, n: 1e9 + rng.normal(size=n),
    "error codes": lambda rng, n: np.where(rng.random(n) < 0.001, -9999, rng.normal(20, 2, n)),
}
TIED = {
    "whole": lambda rng, n: rng.lognormal(4.5, 1.2, n).round(),
    "cents": lambda rng, n: rng.lognormal(2, 1, n).round(2),
    "zeros": lambda rng, n: rng.exponential(50, n) * (rng.random(n) < 0.5),
    "timeout": lambda rng, n: np.minimum(rng.exponential(10, n), 17.123456),
    "default": lambda rng, n: np.where(rng.random(n) < 0.2, 30, rng.lognormal(3, 1, n)),
}
SHARES = np.arange(1, 100) / 100


def rank_errors(x, quantiles):
    """In points: how far each of SHARES is from the ranks that its quantile has among the
    values.
    """
    x = np.sort(x)
    below, through = (np.searchsorted(x, quantiles, side) / len(x) for side in ("left", "right"))
    return 100 * np.maximum(np.maximum(below - SHARES, SHARES - through), 0)
