"""Families of durations and sizes. A 0 is accepted, as a small value that was rounded."""

from typing import Any, ClassVar

from river.proba.base import ContinuousDistribution
from scipy import stats

from online_mom.families.base import POSITIVE, Family
from online_mom.families.twins import Twin


class Positive(Family, ContinuousDistribution):
    _support = POSITIVE
    _infeasible = "the mean is 0, or too small for the fixed parameter"


class Exponential(Positive):
    """Waiting times with no memory. `rate` is one over the mean.

    >>> g = om.Exponential()
    >>> g.update_many([3, 1, 20, 6, 5])
    >>> g.params == {"rate": 1 / 7}, round(g.var, 9)
    (True, 49.0)
    """

    _parameters: ClassVar = {"rate": POSITIVE}
    _fit_order = 1
    _infeasible = "every value is 0, so the rate has no bound"

    def _moments(self, rate: Any) -> Any:
        return 1 / rate, (1 / rate) ** 2

    def _invert(self, mean: Any) -> Any:
        return (1 / mean,)

    def _twin(self, rate: Any) -> Twin:
        return Twin(stats.expon, (), 0.0, 1 / rate)

    def _mode(self, rate: float) -> float:
        return 0.0


class ShapeScale(Positive):
    _parameters: ClassVar = {"shape": POSITIVE, "scale": POSITIVE}

    def __init__(
        self,
        shape: float | None = None,
        scale: float | None = None,
        weights: str = "relative",
        seed: int | None = None,
    ) -> None:
        self._start(weights, seed, shape=shape, scale=scale)


class Gamma(ShapeScale):
    """The gamma distribution, with mean `shape * scale`.

    >>> g = om.Gamma()
    >>> g.update_many([2, 3, 7])
    >>> g
    <Gamma(): n=3, shape=3.42857, scale=1.16667>
    >>> om.Gamma.of(g.moments, shape=2).params
    {'shape': 2.0, 'scale': 2.0}
    """

    def _moments(self, shape: Any, scale: Any) -> Any:
        return shape * scale, shape * scale * scale

    def _invert(self, mean: Any, var: Any) -> Any:
        return mean * mean / var, var / mean

    def _given_shape(self, shape: float, mean: Any) -> Any:
        return mean / shape

    def _given_scale(self, scale: float, mean: Any) -> Any:
        return mean / scale

    def _twin(self, shape: Any, scale: Any) -> Twin:
        return Twin(stats.gamma, (shape,), 0.0, scale)

    def _mode(self, shape: float, scale: float) -> float:
        return max(shape - 1, 0.0) * scale
