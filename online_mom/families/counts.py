"""Families of whole numbers."""

import math
from functools import partial
from typing import Any, ClassVar

import numpy as np
import scipy

from online_mom.accumulators.summaries import Summary
from online_mom.errors import NoFit
from online_mom.families.family import POSITIVE, UNIT, Family, count_among
from online_mom.families.laws import Law, YesOrNo
from online_mom.inference.estimate import Estimate, Interval, Limits
from online_mom.inference.scores import score_interval
from online_mom.settings import whole_number


class Counts(Family):
    support = POSITIVE
    whole = True
    _fills_support = True

    def _variance_function(self, *params: Any) -> tuple[Any, Any]:
        """The variance's terms in the mean and in its square, which fix all higher moments."""
        raise NotImplementedError

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        (mean, var) = self.to_moments(*params)
        (linear, quadratic) = self._variance_function(*params)
        skew = (linear + 2 * quadratic * mean) / np.sqrt(var)
        return skew, skew * skew + 2 * quadratic


class CountsByMean(Counts):
    """One parameter, and a variance of `_linear * mean + _quadratic * mean**2`.

    The parameter can lie at the end of its range, with a standard error of 0. So it has a
    score interval.
    """

    _attains_ends = True
    _linear = 1.0
    _quadratic = 0.0

    def _variance_function(self, *params: Any) -> tuple[Any, Any]:
        return self._linear, self._quadratic

    def _limits(self, summary: Summary, estimate: Estimate) -> Limits:
        implied = self.to_moments(*estimate.params.values())[1]
        dispersion = max(summary.var / implied, 1.0) if implied else 1.0
        n = summary.n_eff / dispersion / max(estimate.inflation.values()) ** 2
        return partial(self.clone()._score_interval, summary.mean, n, estimate.dof)

    def _score_interval(
        self, mean: float, n: float, dof: float, level: float
    ) -> dict[str, Interval]:
        means = score_interval(mean, n, dof, level, self._linear, self._quadratic)
        ((name, within),) = self.parameters.items()
        ends = [self.from_moments(m)[0] for m in means]
        return {name: (float(max(min(ends), within[0])), float(min(max(ends), within[1])))}


class Binomial(CountsByMean):
    """Successes in a known number of `trials`. `p` is the chance of each.

    >>> g = om.Binomial(10)
    >>> g.update_many([3, 1, 2, 4])
    >>> g.params
    {'p': 0.25}
    """

    parameters: ClassVar = {"p": UNIT}
    trials: int
    _advice = ": the counts are too dispersed for independent trials"

    def __init__(
        self,
        trials: int,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
    ) -> None:
        self.trials = whole_number("trials", trials, 1, 2**53)
        self.support, self._quadratic = (0.0, float(trials)), -1 / self.trials
        super().__init__(weights, seed, independent)

    def to_moments(self, p: Any) -> Any:
        return self.trials * p, self.trials * p * (1 - p)

    def from_moments(self, mean: Any) -> Any:
        return (mean / self.trials,)

    def to_scipy(self, p: Any) -> Any:
        return scipy.stats.binom, self.trials, p

    def to_mode(self, p: Any) -> int:
        return min(math.floor((self.trials + 1) * p), self.trials)


class Bernoulli(CountsByMean):
    """Yes or no, as 1 or 0. `p` is the chance of a yes.

    >>> g = om.Bernoulli()
    >>> g.update_many([True, False, True, True])
    >>> g.params
    {'p': 0.75}
    """

    parameters: ClassVar = {"p": UNIT}
    support = UNIT
    _quadratic = -1.0

    def to_moments(self, p: Any) -> Any:
        return p, p * (1 - p)

    def from_moments(self, mean: Any) -> Any:
        return (mean,)

    def to_scipy(self, p: Any) -> Any:
        return scipy.stats.bernoulli, p

    def to_mode(self, p: Any) -> int:
        return int(p > 0.5)

    def _law(self, *params: Any) -> Law:
        return YesOrNo.of(self.to_scipy(*params))


count_among("BinaryDistribution", Bernoulli)


class Poisson(CountsByMean):
    """Counts of independent arrivals. `rate` is the mean count.

    >>> g = om.Poisson()
    >>> g.update_many([3, 1, 0, 4])
    >>> g.params, round(g(0), 4)
    ({'rate': 2.0}, 0.1353)
    """

    parameters: ClassVar = {"rate": POSITIVE}
    _advice = ": the counts are too dispersed for a Poisson, so try NegativeBinomial"

    def to_moments(self, rate: Any) -> Any:
        return rate, rate

    def from_moments(self, mean: Any) -> Any:
        return (mean,)

    def to_scipy(self, rate: Any) -> Any:
        return scipy.stats.poisson, rate

    def to_mode(self, rate: Any) -> int:
        return math.floor(rate)


class Geometric(CountsByMean):
    """Attempts up to and including the first success: 1, 2, and so on.

    >>> g = om.Geometric()
    >>> g.update_many([1, 2, 9])
    >>> g.params
    {'p': 0.25}
    """

    parameters: ClassVar = {"p": UNIT}
    support = (1.0, math.inf)
    _linear, _quadratic = -1.0, 1.0

    def to_moments(self, p: Any) -> Any:
        return 1 / p, (1 - p) / (p * p)

    def from_moments(self, mean: Any) -> Any:
        return (1 / mean,)

    def to_scipy(self, p: Any) -> Any:
        # At p = 1 scipy's geometric takes the logarithm of 0, and gives quantiles of 0.
        return scipy.stats.geom if p < 1 else scipy.stats.bernoulli, p

    def to_mode(self, p: Any) -> int:
        return 1


class NegativeBinomial(Counts):
    """Counts more dispersed than a Poisson's: failures before `r` successes of chance `p`.

    >>> g = om.NegativeBinomial()
    >>> g.update_many([0, 4])
    >>> g.params
    {'r': 2.0, 'p': 0.5}
    """

    parameters: ClassVar = {"r": POSITIVE, "p": UNIT}

    def __init__(
        self,
        r: float | None = None,
        p: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
    ) -> None:
        super().__init__(weights, seed, independent, r=r, p=p)
        self._infeasible = (
            "every count is 0"
            if self._fixed
            else "the counts are under-dispersed: their variance must exceed their mean"
        )

    def to_moments(self, r: Any, p: Any) -> Any:
        return r * (1 - p) / p, r * (1 - p) / (p * p)

    def from_moments(self, mean: Any, var: Any) -> Any:
        excess = var - mean
        return mean * mean / excess * (excess.real > 1e-15 * var.real), mean / var

    def given_r(self, r: float, mean: Any) -> Any:
        return r / (r + mean)

    def given_p(self, p: float, mean: Any) -> Any:
        return mean * p / (1 - p)

    def to_scipy(self, r: Any, p: Any) -> Any:
        return scipy.stats.nbinom, r, p

    def _variance_function(self, *params: Any) -> tuple[Any, Any]:
        return 1.0, 1 / params[0]

    def to_mode(self, r: Any, p: Any) -> int:
        return math.floor(max(r - 1, 0) * (1 - p) / p)

    def _limit(self, reason: NoFit) -> Any:
        if str(reason) == self._infeasible and not self._fixed:
            return Law.of((scipy.stats.poisson, self.moments.mean))
        return super()._limit(reason)
