"""Other moments that a family can match than those of x: of log x, or of 1 / x.

Each scheme matches two. For all but the Weibull, the result is the maximum likelihood estimate.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

import numpy as np
import scipy

from online_mom._kernels import TINY, AboveZero, Logarithm, Product, Reciprocal

Parts = dict[str, tuple[Any, int]]  # by name, a transform of x and the order of its sums
LOG: Parts = {"log": (Logarithm(), 4)}
X_LOG_X: Parts = {"product": (Product(AboveZero(), Logarithm()), 1)}
RECIPROCAL: Parts = {"reciprocal": (Reciprocal(), 2)}
GUMBEL_SKEW = 12 * math.sqrt(6) * 1.2020569031595943 / math.pi**3  # with Apéry's constant


class Scheme:
    """Its methods take the two matched moments, after a fixed parameter if there is one."""

    # Each is a part, and 1 for its mean or 2 for its variance.
    matched: ClassVar[tuple[tuple[str, int], ...]]
    parts: Parts  # beside "x"
    support = math.ulp(0.0), math.inf
    demand = "values above 0, since 0 has no logarithm"

    def __deepcopy__(self, memo: Any) -> "Scheme":
        return self  # it never changes

    def solve(self, a: Any, b: Any) -> Sequence[Any]:
        raise NotImplementedError

    def implied(self, *params: Any) -> Sequence[Any]:
        """Under the model: the variance of the first term, their covariance, the second's."""
        raise NotImplementedError

    def observed(self, parts: dict[str, Any]) -> Sequence[Any]:
        """The same by the data, from the `Summary` of each part."""
        first, second = (parts[name] for name, _ in self.matched)
        if first is second:
            return first.var, first.central(3), first.central(4) - first.var**2
        product = parts["product"].mean if "product" in parts else 1.0
        return first.var, product - first.mean * second.mean, second.var


def _root(step_at: Callable[[Any], Any], x: Any) -> Any:
    """Newton's method for positive numbers. The last step carries any imaginary part through."""
    x = np.real(x)
    for _ in range(60):
        step = step_at(x)
        share = np.real(step) / x
        if not (abs(share) > 1e-8).any():
            break
        x = x * np.exp(-np.minimum(np.maximum(share, -1), 1))
    return x - step


def _trigamma(x: Any) -> Any:
    return scipy.special.zeta(2.0, x)


class GammaLogs(Scheme):
    matched = ("x", 1), ("log", 1)
    parts = LOG | X_LOG_X

    def solve(self, mean: Any, log: Any) -> Sequence[Any]:
        gap = np.log(mean) - log
        start = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)  # Minka's
        shape = _root(
            lambda k: (np.log(k) - scipy.special.psi(k) - gap) / (1 / k - _trigamma(k)), start
        )
        return shape, mean / shape

    def given_shape(self, shape: float, mean: Any, log: Any) -> Any:
        return mean / shape

    def given_scale(self, scale: float, mean: Any, log: Any) -> Any:
        target = log - math.log(scale)
        start = np.where(target.real > -2.22, np.exp(target) + 0.5, -1 / (target + np.euler_gamma))
        return _root(lambda k: (scipy.special.psi(k) - target) / _trigamma(k), start)

    def implied(self, shape: Any, scale: Any) -> Sequence[Any]:  # type: ignore[override]
        return shape * scale * scale, scale, _trigamma(shape)


class LogNormalLogs(Scheme):
    matched = ("log", 1), ("log", 2)
    parts = LOG

    def solve(self, mean: Any, var: Any) -> Sequence[Any]:
        return mean, np.sqrt(var)

    def given_mu(self, mu: float, mean: Any, var: Any) -> Any:
        return np.sqrt(var + (mean - mu) * (mean - mu))

    def given_sigma(self, sigma: float, mean: Any, var: Any) -> Any:
        return mean

    def implied(self, mu: Any, sigma: Any) -> Sequence[Any]:  # type: ignore[override]
        return sigma**2, 0 * sigma, 2 * sigma**4


class WeibullLogs(Scheme):
    """Less the logarithm of a Weibull value has a Gumbel distribution."""

    matched = ("log", 1), ("log", 2)
    parts = LOG

    def solve(self, mean: Any, var: Any) -> Sequence[Any]:
        shape = math.pi / np.sqrt(6 * var)
        return shape, self.given_shape(shape, mean, var)

    def given_shape(self, shape: Any, mean: Any, var: Any) -> Any:
        return np.exp(mean + np.euler_gamma / shape)

    def given_scale(self, scale: float, mean: Any, var: Any) -> Any:
        gap = mean - math.log(scale)
        return np.sqrt((math.pi**2 / 6 + np.euler_gamma**2) / (var + gap * gap))

    def implied(self, shape: Any, scale: Any) -> Sequence[Any]:  # type: ignore[override]
        var = math.pi**2 / 6 / shape**2
        return var, -GUMBEL_SKEW * var**1.5, 4.4 * var**2


class BetaLogs(Scheme):
    matched = ("log", 1), ("log_rest", 1)
    demand = "values strictly within its bounds, since 0 has no logarithm"

    def __init__(self, low: float, high: float) -> None:
        share, rest = Logarithm(low, high - low), Logarithm(high, low - high)
        self.parts = {
            "log": (share, 2),
            "log_rest": (rest, 2),
            "product": (Product(share, rest), 1),
        }
        margin = max((high - low) * 1e-320, math.ulp(0.0))  # a smaller share would round to 0
        self.support = (
            max(math.nextafter(low, high), low + margin),
            min(math.nextafter(high, low), high - margin),
        )

    def solve(self, log: Any, log_rest: Any) -> Sequence[Any]:
        def step_at(params: Any) -> Any:
            first, shared, second = self.implied(*params)
            misses = scipy.special.psi(params) - scipy.special.psi(params[0] + params[1])
            p, q = misses[0] - log, misses[1] - log_rest
            return np.array([second * p - shared * q, first * q - shared * p]) / (
                first * second - shared**2
            )

        means = np.exp([log, log_rest])
        return _root(step_at, 0.5 + means / (2 * (1 - means[0] - means[1])))

    def given_a(self, a: float, log: Any, log_rest: Any) -> Any:
        def step_at(b: Any) -> Any:
            return (scipy.special.psi(b) - scipy.special.psi(a + b) - log_rest) / self.implied(
                a, b
            )[2]

        return _root(step_at, a / np.expm1(-log_rest) + 0.5)

    def given_b(self, b: float, log: Any, log_rest: Any) -> Any:
        return self.given_a(b, log_rest, log)

    def implied(self, a: Any, b: Any) -> Sequence[Any]:  # type: ignore[override]
        whole = _trigamma(a + b)
        return _trigamma(a) - whole, -whole, _trigamma(b) - whole


class InverseGaussianReciprocals(Scheme):
    matched = ("x", 1), ("reciprocal", 1)
    parts = RECIPROCAL
    support = TINY, math.inf
    demand = f"values from {TINY:g} up, since it sums their reciprocals"

    def solve(self, mean: Any, reciprocal: Any) -> Sequence[Any]:
        return mean, self.given_mu(mean, mean, reciprocal)

    def given_mu(self, mu: Any, mean: Any, reciprocal: Any) -> Any:
        return 1 / (reciprocal + (mean / mu - 2) / mu)

    def given_lam(self, lam: float, mean: Any, reciprocal: Any) -> Any:
        return mean

    def implied(self, mu: Any, lam: Any) -> Sequence[Any]:  # type: ignore[override]
        return mu**3 / lam, -mu / lam, (1 / mu + 2 / lam) / lam
