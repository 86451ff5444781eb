"""The one built-in family whose moment equations have no closed inverse."""

from functools import reduce
from typing import Any

import numpy as np
import scipy

from online_mom.families.narrow import log1p
from online_mom.families.positive import ShapeScale
from online_mom.families.schemes import GUMBEL_SKEW, WeibullLogs

_SMALL = 0.02  # below this power the two log gammas cancel, and their series takes over
_SERIES = np.array(
    [*((-1) ** k * scipy.special.zeta(k) * (2**k - 2) / k for k in range(13, 1, -1)), 0, 0]
)
_START = np.array([0.27714, 0.73768, _SERIES[-3] ** -0.5])


def _polynomial(coefficients: np.ndarray, x: Any) -> Any:
    """numpy's `polyval` would make an array of x, which cannot be recorded."""
    return reduce(lambda total, coefficient: total * x + coefficient, coefficients)


def _spread(power: Any) -> tuple[Any, Any]:
    """log(1 + var / mean²) at shape 1 / power, and its derivative."""
    value = scipy.special.gammaln(1 + 2 * power) - 2 * scipy.special.gammaln(1 + power)
    slope = 2 * (scipy.special.psi(1 + 2 * power) - scipy.special.psi(1 + power))
    small = np.less(power, _SMALL)
    if np.any(small):
        value = np.where(small, _polynomial(_SERIES, power), value)
        slope = np.where(small, _polynomial(np.polyder(_SERIES), power), slope)
    return value, slope


def _power(mean: Any, var: Any) -> Any:
    """1 / shape, by Newton's method, from a fitted curve that is everywhere within 0.07% of it."""
    target = log1p(var / (mean * mean))
    root = target.real**0.5
    power = root * _polynomial(_START, root) / (1 + 0.38411 * root)
    # A derivative, which is asked for by a complex number, settles one step after the value.
    for _ in range(2 if target is target.real else 3):
        value, slope = _spread(power.real)
        power = power.real + (target - value) / slope
    return power


class Weibull(ShapeScale):
    """Lifetimes whose hazard falls (`shape` below 1) or rises with age.

    `match="logs"` matches the mean and the variance of log x.

    >>> g = om.Weibull()
    >>> g.update_many([0, 4])
    >>> g
    <Weibull(): n=2, shape=1, scale=2>
    """

    _logs = WeibullLogs()

    def to_moments(self, shape: Any, scale: Any) -> Any:
        mean = scale * scipy.special.gamma(1 + 1 / shape)
        return mean, mean * mean * np.expm1(_spread(1 / shape)[0])

    def from_moments(self, mean: Any, var: Any) -> Any:
        power = _power(mean, var)
        return 1 / power, mean / scipy.special.gamma(1 + power)

    def given_shape(self, shape: float, mean: Any) -> Any:
        return mean / float(scipy.special.gamma(1 + 1 / shape))

    def given_scale(self, scale: float, mean: Any, var: Any) -> Any:
        # The mean alone would leave two shapes, or none.
        return self.from_moments(mean, var)[0]

    def to_scipy(self, shape: Any, scale: Any) -> Any:
        return scipy.stats.weibull_min, shape, 0.0, scale

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        # Past this shape the formulas give rounding noise, and both run straight to their limits.
        power, share = 1 / np.minimum(params[0], 500), np.minimum(500 / params[0], 1)
        second, third, fourth = (
            np.expm1(scipy.special.gammaln(1 + k * power) - k * scipy.special.gammaln(1 + power))
            for k in (2, 3, 4)
        )
        skew = (third - 3 * second) / second**1.5
        kurtosis = (fourth - 4 * third + 6 * second) / second**2 - 3
        return share * skew - (1 - share) * GUMBEL_SKEW, share * kurtosis + (1 - share) * 2.4

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        return np.expm1(np.log(-np.log1p(-q)) / params[0])

    def to_mode(self, shape: Any, scale: Any) -> float:
        return scale * max(1 - 1 / shape, 0.0) ** (1 / shape)
