"""Whether the data's skew or kurtosis is more than a sample of the fitted family could show.

A sample of a long-tailed law mostly falls short of the law's own figures, and now and then far
exceeds them. So the limits are those of the law cut off where n events end, with a far value or
without.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from online_mom.accumulators.summaries import Summary
from online_mom.errors import Error

FEWEST = 50
SURE = 3.5  # standard errors
RARE = 0.001  # the chance that a sample has a value beyond the far one
SLIGHT = np.array([0.15, 0.4])  # a misfit of skew, or of kurtosis, that is worth no note
_STEPS = np.linspace(-1, 1, 61)


def shape_misfit(family: Any, summary: Summary, params: Sequence[float], inflation: float) -> str:
    """A note, or nothing. Dependence has made errors `inflation` times as large."""
    n = summary.n_eff / inflation**2
    if not (summary.order >= 4 and n >= FEWEST and summary.var > 0):
        return ""
    seen = np.array([summary.skew, summary.kurtosis])
    try:
        implied = np.array(family._skew_and_kurtosis(*params), float)
        slight = SLIGHT + 0.1 * abs(implied)
        doubted = abs(seen - implied) > np.maximum(slight, 2 * np.sqrt(np.array([6, 24]) / n))
        if not doubted.any():
            return ""
        low, high = _limits(family, params, n, summary.n_eff)
    except Error:  # the family has no law to compare with
        return ""
    for i in np.flatnonzero(doubted & ((seen < low) | (seen > high))):
        return (
            f"the data's {('skew', 'kurtosis')[i]} is {seen[i]:.3g}, and the family's "
            f"{implied[i]:.3g}, so its percentiles may be far out: LocalMoments "
            "gives the data's own"
        )
    return ""


def _limits(
    family: Any, params: Sequence[float], n: float, events: float
) -> tuple[np.ndarray, np.ndarray]:
    """The `events` are worth `n`, so a far value comes with its neighbours."""
    extremes = np.clip([RARE / events, 1 - RARE / events], 1e-15, 1 - 1e-15)
    logits = np.outer(np.log(1 / np.maximum([6 / n, 0.5 / n], 1e-15) - 1), _STEPS)
    quantiles = family._shape_quantiles(np.append(extremes, 1 / (1 + np.exp(-logits))), *params)
    far, points = quantiles[:2], quantiles[2:].reshape(logits.shape)
    (x, chances), (usual_x, usual_chances) = (
        _cut_off(family, params, *own) for own in zip(points, logits, strict=True)
    )
    samples = [(x, chances), (usual_x, usual_chances)]
    samples += [(np.append(x, end), np.append(chances, 1 / n)) for end in far]
    samples += [(np.append(x, end), np.append(chances, 1 / events)) for end in far]
    figures, errors = np.array([_shape(*sample) for sample in samples]).swapaxes(0, 1)
    reach = SURE / math.sqrt(n) * errors[:2]
    return (
        np.min([*figures[:2] - reach, *figures[2:] - reach[0]], axis=0),
        np.max([*figures[:2] + reach, *figures[2:] + reach[0]], axis=0),
    )


def _cut_off(
    family: Any, params: Sequence[float], x: np.ndarray, logits: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Weighted points that stand for the law: its quantiles, with the values beyond drawn in."""
    edges = 1 / (1 + np.exp(-(logits[1:] + logits[:-1]) / 2))
    if family.whole:
        x = np.unique(x)
        edges = family._law(*params).at("cdf", (x[1:] + x[:-1]) / 2)
    return x, np.diff(edges, prepend=0, append=1)


def _shape(x: np.ndarray, chances: np.ndarray) -> tuple[Any, Any]:
    """The skew and the kurtosis, and the standard deviation of one event's influence on each."""
    chances = chances / chances.sum()
    gaps = x - chances @ x
    z = gaps / np.sqrt(chances @ gaps**2)
    skew, fourth = chances @ z**3, chances @ z**4
    influence = np.array(
        [
            z**3 - skew - 3 * z - 1.5 * skew * (z * z - 1),
            z**4 - fourth - 4 * skew * z - 2 * fourth * (z * z - 1),
        ]
    )
    return (skew, fourth - 3), np.sqrt(influence**2 @ chances)
