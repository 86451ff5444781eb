"""What thin intervals can share: the shape of a day, the swing between days, and handle times."""

from typing import NamedTuple

import numpy as np

from online_mom.callcenter.demand import likely_spreads


class Volumes(NamedTuple):
    """By weekday and interval, but for `spreads`, which all share."""

    calls: np.ndarray  # expected
    days: np.ndarray  # how many were seen
    noise: np.ndarray  # the squared CV that Poisson chance leaves in `calls`
    spreads: np.ndarray


def pooled_volumes(counts: np.ndarray, weekdays: np.ndarray) -> Volumes:
    """`counts` is by day and interval, with NaN where the lines were closed or not seen."""
    counts = _without_lulls(_without_surges(counts, weekdays), weekdays)
    member = (weekdays == np.arange(7)[:, None]).astype(float)
    seen, filled = member @ ~np.isnan(counts), np.nan_to_num(counts)
    totals = member @ filled
    own = _over(totals, seen)
    common = _level_times_shape(totals, seen)
    # A weekday keeps as much of its own shape as its departures from the common one exceed chance.
    chance = _over(common, seen)
    excess = _over(((own - common) ** 2 - chance).sum(axis=1), (common**2).sum(axis=1))
    real = np.maximum(excess, 0)[:, None] * common**2
    trust = _over(real, real + chance)
    # Moving at most one standard error keeps a peak that only one weekday has.
    reach = np.sqrt(_over(own + _over(1, seen), seen))
    calls = own + np.clip((1 - trust) * (common - own), -reach, reach)
    behind_common = _over(1, totals.sum(axis=0)) + _over(1, totals.sum(axis=1))[:, None]
    behind_own = _over(1, calls * seen)
    noise = np.minimum(trust * behind_own + (1 - trust) * behind_common, behind_own)
    squares = member @ filled**2 - seen * own**2
    return Volumes(calls, seen, np.minimum(noise, 1), _spreads(own, seen, squares, counts))


def _without_surges(counts: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    """A count that dwarfs those of two or more like days is an incident, and no part of a plan."""
    counts = counts.copy()
    for weekday in np.flatnonzero(np.bincount(weekdays) > 2):
        own = counts[weekdays == weekday]
        second = np.sort(np.nan_to_num(own), axis=0)[-2]
        comparable = (~np.isnan(own)).sum(axis=0) > 2
        own[comparable & (own > 3 * second + 5 * np.sqrt(second + 1))] = np.nan
        counts[weekdays == weekday] = own
    return counts


def _without_lulls(counts: np.ndarray, weekdays: np.ndarray) -> np.ndarray:
    """A day or an interval with under a third of like days' calls was a holiday or an outage."""
    kept = counts.copy()
    for day, own in enumerate(counts):
        others = np.ma.masked_invalid(
            counts[(weekdays == weekdays[day]) & (np.arange(len(counts)) != day)]
        )
        if len(others):
            third = np.ma.median(others, axis=0).filled(0) / 3 * ~np.isnan(own)
            shut = np.nansum(own) < third.sum() - 2 * np.sqrt(third.sum())
            kept[day, shut | (own < third - 2 * np.sqrt(third))] = np.nan
    return kept


def _level_times_shape(totals: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """The Poisson fit of a level for each weekday times a share for each interval."""
    shape = np.ones(totals.shape[1])
    for _ in range(30):
        level = _over(totals.sum(axis=1), seen @ shape)
        shape = _over(totals.sum(axis=0), level @ seen)
    return np.outer(level, shape) * (seen > 0)


def _spreads(
    means: np.ndarray, seen: np.ndarray, squares: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The likely squared CVs of a rate between like days, from all intervals together."""
    spare = np.maximum(seen - 1, 0)
    squared_rates = (spare * means**2 - _over(squares, seen)).sum()
    if squared_rates <= 0:
        return likely_spreads(0.0, 1.0, 0)
    excess = 0.0
    for _ in range(30):  # each interval's variance is capped, so that one wild hour cannot set it
        capped = np.minimum(squares, (2 * spare + 4) * (means + excess * means**2))
        excess = max((capped - spare * means).sum() / squared_rates, 0.0)
    # A day's intervals are busy together, so only whole days count as evidence.
    noise = len(counts) / np.nansum(counts)
    return likely_spreads(excess + noise, noise, spare.max(axis=1).sum())


def pooled_means(
    totals: np.ndarray, sizes: np.ndarray, var: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean, drawn to that of all as far as chance explains the gap, and its variance.

    `var` is that of one value.
    """
    whole, own = totals.sum() / sizes.sum(), _over(totals, sizes)
    between = (sizes * (own - whole) ** 2).sum() - var * (np.count_nonzero(sizes) - 1)
    real = max(between, 0) / sizes.sum()
    trust = _over(real * sizes, real * sizes + var)
    return whole + trust * (own - whole), (1 - trust) * real + var / sizes.sum()


def _over(above: np.ndarray | float, below: np.ndarray) -> np.ndarray:
    """The ratio, or 0 where there is nothing to divide by."""
    return above / np.where(below > 0, below, np.inf)
