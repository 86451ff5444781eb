"""Intervals for quantiles that assume no family: they run between two of the data's own values."""

import math
from bisect import bisect_left
from functools import partial
from typing import Any

import numpy as np

from online_mom._kernels import Empirical, beta_cdf, cells_of, t_tails
from online_mom.errors import NoFit
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import DEPENDENT, FEW_STRETCHES, Estimate, Interval, t_quantile


def estimate_quantiles(model: str, local: Any, shares: dict[str, float]) -> Estimate:
    """Of a `LocalMoments` that will not change."""
    law, moments = local._empirical(), local.moments
    q, n = np.array([*shares.values()]), moments.n_eff
    factor, dof, notes = _dependence(moments)
    # Events beyond a far quantile come in shorter runs than those above the mean.
    factors = np.maximum(factor * (4 * q * (1 - q)) ** 0.15, min(factor, 1 + (factor - 1) / 3))
    sizes = dict(zip(shares, (n / factors).tolist(), strict=True))
    limits = partial(_limits, local, shares, sizes, dof, 0.0 if moments.min >= 0 else -math.inf)
    thin = [name for name, ends in limits(0.95).items() if np.isinf(ends).any()]
    errors = np.array(
        [math.nan if name in thin else _error(law, shares[name], sizes[name]) for name in shares]
    )
    odds = q / (1 - q)
    correlations = np.sqrt(np.minimum.outer(odds, odds) / np.maximum.outer(odds, odds))
    if thin:
        notes.append(
            f"too few independent events lie beyond {', '.join(thin)} to close the interval"
        )
    estimate = Estimate(
        model,
        {name: law.ppf(share) for name, share in shares.items()},
        correlations * np.outer(errors, errors),
        moments.n,
        dof=dof,
        notes=notes,
        limits=limits,
    )
    return estimate._with(_widening=(factors, np.full(len(q), dof)))


def _dependence(moments: Any) -> tuple[float, float, list[str]]:
    """The largest factor of a few statistics' variances, its freedom, and the notes on it."""
    try:
        found = [moments.estimate(), *_of_leanings(moments)]
    except NoFit:
        return 1.0, math.inf, []
    pairs = [(each, name) for each in found for name in each.params]
    estimate, name = max(pairs, key=lambda pair: pair[0].inflation[pair[1]])
    factor = estimate.inflation[name] ** 2
    notes = [note for note in estimate.notes if note.startswith((DEPENDENT, FEW_STRETCHES))]
    return factor, estimate._dofs[name] if factor > 1 else math.inf, notes


@np.errstate(all="ignore")
def _of_leanings(moments: Any) -> list[Estimate]:
    """Of each block's lean from the middle, in its own spread, which no wild value can hide."""
    cells = None if moments.independent else cells_of(moments._sums, moments._sums)
    if cells is None or not len(cells[3]):
        return []
    _, _, terms, cosines, size = cells
    weights, means, squares = terms[:, 0], terms[:, 1] / terms[:, 0], terms[:, 2] / terms[:, 0]
    gaps = means - np.nanmedian(means)
    leanings = np.nan_to_num(gaps / np.sqrt(np.maximum(squares - means**2, 0) + gaps**2))
    waves, own = cosines @ (leanings * weights) / moments.weight, np.array([[1 / moments.n_eff]])
    return [
        Estimate("", {"leaning": 0}, own, moments.n, dependence=Dependence(waves[None], own, size))
    ]


def _quantile(law: Empirical, q: float, side: int) -> float:
    """The end of an interval, which allows for what the bins cannot tell."""
    return law.bound(q, side) if law.is_crowded_at(q) else law.ppf(q)


def _error(law: Empirical, q: float, n: float) -> float:
    """The error of the share below the quantile, times the slope of the data's quantiles there."""
    error = math.sqrt(q * (1 - q) / n)
    low, high = max(q - 2 * error, 0.0), min(q + 2 * error, 1.0)
    return (
        error * (_quantile(law, high, 1) - _quantile(law, low, -1)) / (high - low)
        if n > 1
        else math.nan
    )


def _limits(
    local: Any,
    shares: dict[str, float],
    sizes: dict[str, float],
    dof: float,
    floor: float,
    level: float,
) -> dict[Any, Interval]:
    """The number of events below the feed's quantile is binomial, which gives the two ranks."""
    tail = max(t_tails(t_quantile(level, dof), math.inf) / 2, 1e-100)
    law, limits = local._empirical(), {}
    for name, q in shares.items():
        n = sizes[name]
        below, above = (_fewest(tail, n, share) for share in (q, 1 - q))
        limits[name] = (
            _quantile(law, min((below - 0.5) / n, q), -1) if below else floor,
            _quantile(law, max(1 - (above - 0.5) / n, q), 1) if above else math.inf,
        )
    return limits


def _fewest(tail: float, n: float, share: float) -> int:
    """The count that a binomial falls short of with a chance of at most `tail`."""

    def falls_short_too_often(count: int) -> bool:
        return count >= n or beta_cdf(n - count, count + 1, 1 - share, share) > tail

    spread = 25 * math.sqrt(n * share * (1 - share)) + 250  # beyond any tail
    low, high = max(int(n * share - spread), 0), int(n * share) + 2
    return low + bisect_left(range(low, high), True, key=falls_short_too_often)
