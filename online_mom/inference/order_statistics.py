"""Intervals for quantiles that assume no family: they run between two of the data's own values."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from online_mom.errors import NoFit, PrecisionLost
from online_mom.inference.estimate import DEPENDENT, FEW_STRETCHES, Estimate, Interval, t_quantile

Quantiles = Callable[[float], float]


def estimate_quantiles(
    model: str, ppf: Quantiles, shares: dict[str, float], moments: Any
) -> Estimate:
    """The events' `moments` say how many they are worth, and how far they are dependent."""
    q, n = np.array([*shares.values()]), moments.n_eff
    factor, dof, notes = _dependence(moments)
    # Events beyond a far quantile come in shorter runs than those above the mean.
    factors = np.maximum(factor * (4 * q * (1 - q)) ** 0.15, min(factor, 1 + (factor - 1) / 3))
    sizes = dict(zip(shares, (n / factors).tolist(), strict=True))
    floor = 0.0 if moments.min >= 0 else -math.inf
    limits = partial(_limits, ppf, shares, sizes, dof, floor)
    errors = np.array([_error(ppf, shares[name], sizes[name]) for name in shares])
    odds = q / (1 - q)
    correlations = np.sqrt(np.minimum.outer(odds, odds) / np.maximum.outer(odds, odds))
    if thin := [name for name, ends in limits(0.95).items() if np.isinf(ends).any()]:
        notes.append(f"too few events lie beyond {', '.join(thin)} to close the interval")
    estimate = Estimate(
        model,
        {name: ppf(share) for name, share in shares.items()},
        correlations * np.outer(errors, errors),
        moments.n,
        dof=dof,
        notes=notes,
        limits=limits,
    )
    return estimate._with(_widening=(factors, np.full(len(q), dof)))


def _dependence(moments: Any) -> tuple[float, float, list[str]]:
    """The larger factor of the mean's and the variance's, its freedom, and the notes on it."""
    try:
        estimate = moments.estimate()
    except (NoFit, PrecisionLost):
        return 1.0, math.inf, []
    name = max(("mean", "var"), key=estimate.inflation.__getitem__)
    factor = estimate.inflation[name] ** 2
    notes = [note for note in estimate.notes if note.startswith((DEPENDENT, FEW_STRETCHES))]
    return factor, estimate._dofs[name] if factor > 1 else math.inf, notes


def _error(ppf: Quantiles, q: float, n: float) -> float:
    """The error of the share below the quantile, times the slope of the data's quantiles there."""
    error = math.sqrt(q * (1 - q) / n)
    low, high = max(q - 2 * error, 0.0), min(q + 2 * error, 1.0)
    return error * (ppf(high) - ppf(low)) / (high - low) if n > 1 else math.nan


def _limits(
    ppf: Quantiles,
    shares: dict[str, float],
    sizes: dict[str, float],
    dof: float,
    floor: float,
    level: float,
) -> dict[Any, Interval]:
    """The number of events below the feed's quantile is binomial, which gives the two ranks."""
    from scipy import special

    tail = max(float(special.ndtr(-t_quantile(level, dof))), 1e-100)
    limits = {}
    for name, q in shares.items():
        n = sizes[name]
        below, above = (_fewest(tail, n, share) for share in (q, 1 - q))
        limits[name] = (
            ppf(min((below - 0.5) / n, q)) if below else floor,
            ppf(max(1 - (above - 0.5) / n, q)) if above else math.inf,
        )
    return limits


def _fewest(tail: float, n: float, share: float) -> int:
    """The count that a binomial falls short of with a chance of at most `tail`."""
    from scipy import special

    if (1 - share) ** n > tail:
        return 0
    if n > 1e8:
        return max(
            math.floor(n * share + special.ndtri(tail) * math.sqrt(n * share * (1 - share))), 0
        )
    return math.floor(special.bdtrik(tail, n, share)) + 1
