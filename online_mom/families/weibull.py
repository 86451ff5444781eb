"""The one built-in family whose moment equations have no closed inverse."""

from typing import Any

import numpy as np
from scipy import special, stats

from online_mom._kernels import log1p_of
from online_mom.families.positive import ShapeScale
from online_mom.families.twins import Twin

_SMALL = 0.02  # below this power the two log gammas cancel, and their series takes over
_SERIES = np.array(
    [*((-1) ** k * special.zeta(k) * (2**k - 2) / k for k in range(13, 1, -1)), 0, 0]
)


def _spread(power: Any) -> tuple[Any, Any]:
    """log(1 + var / mean²) at shape 1 / power, and its derivative."""
    value = special.gammaln(1 + 2 * power) - 2 * special.gammaln(1 + power)
    slope = 2 * (special.psi(1 + 2 * power) - special.psi(1 + power))
    small = np.less(power, _SMALL)
    if small.any():
        value = np.where(small, np.polyval(_SERIES, power), value)
        slope = np.where(small, np.polyval(np.polyder(_SERIES), power), slope)
    return value, slope


def _power(mean: Any, var: Any) -> Any:
    """1 / shape, by Newton's method, which on this convex curve needs four steps from here."""
    target = log1p_of(var / (mean * mean))
    power = (target.real / _SERIES[-3]) ** 0.5 + 0.5 * target.real
    for _ in range(4):
        value, slope = _spread(power.real)
        power = power.real + (target - value) / slope
    return power


def _plain(value: Any) -> Any:
    return value if value.ndim else float(value)


class Weibull(ShapeScale):
    """Lifetimes whose hazard falls (`shape` below 1) or rises with age.

    >>> g = om.Weibull()
    >>> g.update_many([0, 4])
    >>> g
    <Weibull(): n=2, shape=1, scale=2>
    """

    def _moments(self, shape: Any, scale: Any) -> Any:
        mean = scale * special.gamma(1 + 1 / shape)
        return mean, mean * mean * np.expm1(_spread(1 / shape)[0])

    @np.errstate(all="ignore")
    def _invert(self, mean: Any, var: Any) -> Any:
        power = _power(mean, var)
        return _plain(1 / power), _plain(mean / special.gamma(1 + power))

    def _given_shape(self, shape: float, mean: Any) -> Any:
        return mean / float(special.gamma(1 + 1 / shape))

    def _given_scale(self, scale: float, mean: Any, var: Any) -> Any:
        # The mean alone would leave two shapes, or none.
        return self._invert(mean, var)[0]

    def _twin(self, shape: Any, scale: Any) -> Twin:
        return Twin(stats.weibull_min, (shape,), 0.0, scale)

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        # Past this shape both have all but reached their limits, and scipy's are rounding noise.
        return super()._skew_and_kurtosis(np.minimum(params[0], 500), 1.0)

    def _mode(self, shape: Any, scale: Any) -> float:
        return scale * max(1 - 1 / shape, 0.0) ** (1 / shape)
