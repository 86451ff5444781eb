"""Families on the whole line: one shape, moved and stretched."""

import math
from typing import Any, ClassVar

import numpy as np
import scipy

from online_mom.families.family import POSITIVE, REAL, Family
from online_mom.families.schemes import GUMBEL_SKEW

LOC_SCALE = {"loc": REAL, "scale": POSITIVE}


class LocationScale(Family):
    """loc + scale * z, where z has the distribution `_standard`, with this mean and variance."""

    _standard: ClassVar[str]  # its name in scipy.stats
    _standard_shape: ClassVar[tuple[float, float]]  # its skew and kurtosis
    _fills_support = True
    _standard_mean: ClassVar[float] = 0.0
    _standard_var: ClassVar[float] = 1.0
    _infeasible = "the data give no positive scale about the fixed location"

    def __init__(
        self,
        loc: float | None = None,
        scale: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
    ) -> None:
        super().__init__(weights, seed, independent, loc=loc, scale=scale)

    def to_moments(self, loc: Any, scale: Any) -> Any:
        return loc + scale * self._standard_mean, scale * scale * self._standard_var

    def from_moments(self, mean: Any, var: Any) -> Any:
        scale = (var / self._standard_var) ** 0.5
        return self.given_scale(scale, mean), scale

    def given_loc(self, loc: float, mean: Any, var: Any) -> Any:
        return ((var + (mean - loc) * (mean - loc)) / self._standard_var) ** 0.5

    def given_scale(self, scale: float, mean: Any) -> Any:
        return mean - scale * self._standard_mean if self._standard_mean else mean

    def to_scipy(self, loc: Any, scale: Any) -> Any:
        return getattr(scipy.stats, self._standard), loc, scale

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        return self._standard_shape

    def to_mode(self, loc: Any, scale: Any) -> float:
        return loc


class Normal(LocationScale):
    """The normal distribution. `sigma` is the root of the variance, taken over n and not n - 1.

    >>> g = om.Normal()
    >>> g.update_many([1, 7])
    >>> g.params, round(g.cdf(7.0), 4)
    ({'mu': 4.0, 'sigma': 3.0}, 0.8413)
    """

    parameters: ClassVar = {"mu": REAL, "sigma": POSITIVE}
    _standard, _standard_shape = "norm", (0.0, 0.0)
    given_mu, given_sigma = LocationScale.given_loc, LocationScale.given_scale

    def __init__(
        self,
        mu: float | None = None,
        sigma: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
    ) -> None:
        Family.__init__(self, weights, seed, independent, mu=mu, sigma=sigma)

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        return scipy.special.ndtri(q)


class Logistic(LocationScale):
    """The logistic distribution: a bell with exponential tails.

    >>> g = om.Logistic()
    >>> g.update_many([1, 7])
    >>> g
    <Logistic(): n=2, loc=4, scale=1.65399>
    """

    parameters = LOC_SCALE
    _standard, _standard_var, _standard_shape = "logistic", math.pi**2 / 3, (0.0, 1.2)


class Laplace(LocationScale):
    """The double exponential distribution.

    >>> g = om.Laplace(loc=0)
    >>> g.update_many([-2, 0, 1, 2, 1])
    >>> g.params
    {'loc': 0.0, 'scale': 1.0}
    """

    parameters = LOC_SCALE
    _standard, _standard_var, _standard_shape = "laplace", 2.0, (0.0, 3.0)


class Gumbel(LocationScale):
    """The distribution of maxima, with its long tail to the right.

    >>> g = om.Gumbel()
    >>> g.update_many([3, 1, 20, 6, 5])
    >>> g
    <Gumbel(): n=5, loc=3.97425, scale=5.24198>
    """

    parameters = LOC_SCALE
    _standard, _standard_mean, _standard_var = "gumbel_r", np.euler_gamma, math.pi**2 / 6
    _standard_shape = GUMBEL_SKEW, 2.4

    def given_loc(self, loc: float, mean: Any) -> Any:  # type: ignore[override]
        return (mean - loc) / np.euler_gamma


class Uniform(Family):
    """Equally likely values between `low` and `high`, which need not enclose all the data.

    >>> g = om.Uniform(low=0)
    >>> g.update_many([1, 4, 7])
    >>> g.params
    {'low': 0.0, 'high': 8.0}
    """

    parameters: ClassVar = {"low": REAL, "high": REAL}
    _infeasible = "the values leave no room between low and high"

    def __init__(
        self,
        low: float | None = None,
        high: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
    ) -> None:
        super().__init__(weights, seed, independent, low=low, high=high)

    def _adapt(self) -> None:
        super()._adapt()
        self.support = self._fixed.get("low", -math.inf), self._fixed.get("high", math.inf)

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return dict.fromkeys(self.parameters, self.support)

    def to_moments(self, low: Any, high: Any) -> Any:
        return (low + high) / 2, (high - low) ** 2 / 12

    def from_moments(self, mean: Any, var: Any) -> Any:
        return _about(mean, (3 * var) ** 0.5)

    def given_low(self, low: float, mean: Any) -> Any:
        return _about(mean, mean - low)[1]

    def given_high(self, high: float, mean: Any) -> Any:
        return _about(mean, high - mean)[0]

    def to_scipy(self, low: Any, high: Any) -> Any:
        return scipy.stats.uniform, low, high - low

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        return 0.0, -1.2

    def _fitted_range(self, params: Any) -> Any:
        return params

    def to_mode(self, low: Any, high: Any) -> float:
        return (low + high) / 2


def _about(middle: Any, reach: Any) -> Any:
    reach = reach / (reach.real > 0)  # no fit unless it is positive
    return middle - reach, middle + reach
