"""Families of whole numbers."""

import math
from typing import Any, ClassVar

from river.proba.base import BinaryDistribution, DiscreteDistribution
from scipy import stats

from online_mom.families.base import POSITIVE, UNIT, Family
from online_mom.families.twins import Twin


class Counts(Family, DiscreteDistribution):
    _support = POSITIVE
    _whole = True


class Bernoulli(Counts, BinaryDistribution):
    """Yes or no, as 1 or 0. `p` is the chance of a yes.

    >>> g = om.Bernoulli()
    >>> g.update_many([True, False, True, True])
    >>> g.params
    {'p': 0.75}
    """

    _parameters: ClassVar = {"p": UNIT}
    _support = UNIT
    _fit_order = 1
    _attains_ends = True

    def _moments(self, p: Any) -> Any:
        return p, p * (1 - p)

    def _invert(self, mean: Any) -> Any:
        return (mean,)

    def _twin(self, p: Any) -> Twin:
        return Twin(stats.bernoulli, (p,))

    def _mode(self, p: float) -> int:
        return int(p > 0.5)


class Poisson(Counts):
    """Counts of independent arrivals. `rate` is the mean count.

    >>> g = om.Poisson()
    >>> g.update_many([3, 1, 0, 4])
    >>> g.params, round(g(0), 4)
    ({'rate': 2.0}, 0.1353)
    """

    _parameters: ClassVar = {"rate": POSITIVE}
    _fit_order = 1
    _attains_ends = True

    def _moments(self, rate: Any) -> Any:
        return rate, rate

    def _invert(self, mean: Any) -> Any:
        return (mean,)

    def _twin(self, rate: Any) -> Twin:
        return Twin(stats.poisson, (rate,))

    def _mode(self, rate: float) -> int:
        return math.floor(rate)
