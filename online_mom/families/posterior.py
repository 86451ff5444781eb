"""The true value behind noisy readings."""

import copy
import math
from numbers import Real
from typing import Any

from scipy import stats

from online_mom.accumulators.moments import Moments
from online_mom.errors import Error, IncompatibleState, NotEnoughData
from online_mom.families.family import REAL, checked_bounds
from online_mom.families.mended import truncnorm


def location_posterior(m: Moments, noise_std: float, bounds: tuple[float, float] = REAL) -> Any:
    """What readings with normal noise say of the true value, under a flat prior within `bounds`.

    The result is a frozen scipy distribution. With no readings it is the prior.

    >>> m = om.Moments()
    >>> m.update(57)
    >>> round(float(om.location_posterior(m, noise_std=1, bounds=(50, 60)).mean()), 6)
    56.995562
    """
    if not isinstance(m, Moments):
        raise IncompatibleState(f"the readings must be a Moments, not a {type(m).__name__}")
    if not (isinstance(noise_std, Real) and 0 < float(noise_std) < math.inf):
        raise Error(f"noise_std must be a positive number, not {noise_std!r}")
    low, high = checked_bounds(bounds, finite=False)
    readings = copy.copy(m)  # the mean and the count of one instant
    if readings.weight:
        mean, error = readings.mean, noise_std / math.sqrt(readings.n_eff)
        return truncnorm((low - mean) / error, (high - mean) / error, mean, error)
    if high - low == math.inf:
        raise NotEnoughData("there are no readings, and the prior has no bounds")
    return stats.uniform(low, high - low)
