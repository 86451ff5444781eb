"""Families of durations and sizes. A 0 is accepted, as a small value that was rounded."""

import math
from typing import Any, ClassVar

import numpy as np
import scipy

from online_mom.errors import NoFit
from online_mom.families.family import POSITIVE, REAL, Family
from online_mom.families.matching import Matching
from online_mom.families.narrow import NARROW, is_narrow, log1p, mended_law
from online_mom.families.schemes import GammaLogs, InverseGaussianReciprocals, LogNormalLogs, Scheme
from online_mom.settings import overridden


class Positive(Family):
    support = POSITIVE
    _fills_support = True
    _infeasible = "the mean is 0, or too small for the fixed parameter"


class Exponential(Positive):
    """Waiting times with no memory. `rate` is one over the mean.

    >>> g = om.Exponential()
    >>> g.update_many([3, 1, 20, 6, 5])
    >>> g.params == {"rate": 1 / 7}, round(g.var, 9)
    (True, 49.0)
    """

    parameters: ClassVar = {"rate": POSITIVE}
    _infeasible = "every value is 0, so the rate has no bound"

    def to_moments(self, rate: Any) -> Any:
        return 1 / rate, (1 / rate) ** 2

    def from_moments(self, mean: Any) -> Any:
        return (1 / mean,)

    def to_scipy(self, rate: Any) -> Any:
        return scipy.stats.expon, 0.0, 1 / rate

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        return 2.0, 6.0

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        return -np.log1p(-q)

    def to_mode(self, rate: Any) -> float:
        return 0.0


class ShapeScale(Positive, Matching):
    _logs: ClassVar[Scheme]
    parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}

    def __init__(
        self,
        shape: float | None = None,
        scale: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
        match: str = "powers",
    ) -> None:
        self._choose(match, logs=self._logs)
        super().__init__(weights, seed, independent, shape=shape, scale=scale)


class Gamma(ShapeScale):
    """The gamma distribution, with mean `shape * scale`.

    `match="logs"` matches the means of x and of log x, which gives the maximum likelihood fit.

    >>> g = om.Gamma()
    >>> g.update_many([2, 3, 7])
    >>> g
    <Gamma(): n=3, shape=3.42857, scale=1.16667>
    >>> om.Gamma.of(g.moments, shape=2).params
    {'shape': 2.0, 'scale': 2.0}
    """

    _logs = GammaLogs()

    def to_moments(self, shape: Any, scale: Any) -> Any:
        return shape * scale, shape * scale * scale

    def from_moments(self, mean: Any, var: Any) -> Any:
        return mean * mean / var, var / mean

    def given_shape(self, shape: float, mean: Any) -> Any:
        return mean / shape

    def given_scale(self, scale: float, mean: Any) -> Any:
        return mean / scale

    def to_scipy(self, shape: Any, scale: Any) -> Any:
        law = mended_law("gamma") if is_narrow(1 / shape) else scipy.stats.gamma
        return law, shape, 0.0, scale

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        return 2 / np.sqrt(params[0]), 6 / params[0]

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        return scipy.special.gammaincinv(min(params[0], 1 / NARROW), q)

    def to_mode(self, shape: Any, scale: Any) -> float:
        return max(shape - 1, 0.0) * scale


class LogNormal(Positive, Matching):
    """log x is normal with `mu` and `sigma`.

    The fit matches the mean and variance of x itself or, with `match="logs"`, those of log x.

    >>> g = om.LogNormal()
    >>> g.update_many([3, 1, 20, 6, 5])
    >>> g
    <LogNormal(): n=5, mu=1.61911, sigma=0.808455>
    """

    parameters: ClassVar = {"mu": REAL, "sigma": POSITIVE}

    def __init__(
        self,
        mu: float | None = None,
        sigma: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
        match: str = "powers",
    ) -> None:
        self._choose(match, logs=LogNormalLogs())
        super().__init__(weights, seed, independent, mu=mu, sigma=sigma)

    def to_moments(self, mu: Any, sigma: Any) -> Any:
        mean = np.exp(mu + sigma * sigma / 2)
        return mean, mean * mean * np.expm1(sigma * sigma)

    def from_moments(self, mean: Any, var: Any) -> Any:
        spread = log1p(var / (mean * mean))
        return np.log(mean) - spread / 2, spread**0.5

    def given_mu(self, mu: float, mean: Any) -> Any:
        return (2 * (np.log(mean) - mu)) ** 0.5

    def given_sigma(self, sigma: float, mean: Any) -> Any:
        return np.log(mean) - sigma * sigma / 2

    def to_scipy(self, mu: Any, sigma: Any) -> Any:
        return mended_law("lognorm"), sigma, 0.0, np.exp(mu)

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        cv2 = np.expm1(np.square(params[1]))
        return (cv2 + 3) * np.sqrt(cv2), cv2 * (16 + cv2 * (15 + cv2 * (6 + cv2)))

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        return np.expm1(params[1] * scipy.special.ndtri(q))

    def to_mode(self, mu: Any, sigma: Any) -> float:
        return math.exp(mu - sigma * sigma)


class InverseGaussian(Positive, Matching):
    """First passage times, with mean `mu` and variance `mu**3 / lam`.

    `match="reciprocals"` matches the means of x and of 1 / x, which is maximum likelihood.

    >>> g = om.InverseGaussian()
    >>> g.update_many([2, 6])
    >>> g.params
    {'mu': 4.0, 'lam': 16.0}
    """

    parameters: ClassVar = {"mu": POSITIVE, "lam": POSITIVE}

    def __init__(
        self,
        mu: float | None = None,
        lam: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
        match: str = "powers",
    ) -> None:
        self._choose(match, reciprocals=InverseGaussianReciprocals())
        super().__init__(weights, seed, independent, mu=mu, lam=lam)

    def to_moments(self, mu: Any, lam: Any) -> Any:
        return mu, mu * mu * mu / lam

    def from_moments(self, mean: Any, var: Any) -> Any:
        return mean, mean * mean * mean / var

    def given_mu(self, mu: float, mean: Any, var: Any) -> Any:
        return mu**3 / (var + (mean - mu) * (mean - mu))

    def given_lam(self, lam: float, mean: Any) -> Any:
        return mean

    def to_scipy(self, mu: Any, lam: Any) -> Any:
        law = mended_law("invgauss") if is_narrow(mu / lam) else scipy.stats.invgauss
        return law, mu / lam, 0.0, lam

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        cv2 = params[0] / params[1]
        return 3 * np.sqrt(cv2), 15 * cv2

    def to_mode(self, mu: Any, lam: Any) -> float:
        lean = 1.5 * mu / lam
        return mu / (math.hypot(1, lean) + lean)

    def sample(self) -> float:
        """One random value. Where the values are all equal, it is that value."""
        if overridden(type(self), "ppf", "to_scipy"):
            return super().sample()
        try:
            mu, lam = self._fitted()
        except NoFit:
            return super().sample()
        # The method of Michael, Schucany and Haas, as the quantiles have no closed form.
        lean = mu / lam * self._uniform.__self__.gauss(0.0, 1.0) ** 2 / 2
        ratio = 1 + lean + math.sqrt(lean * (2 + lean))
        return mu / ratio if self._uniform() * (1 + ratio) < ratio else mu * ratio
