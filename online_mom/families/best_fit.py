"""Several families on one stream, ranked by their likelihood."""

import math
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any

from online_mom._kernels import (
    AboveZero,
    Composite,
    Layout,
    Smallness,
    State,
    chosen_layout,
    composite_state,
    empty_sums,
    local_sums,
)
from online_mom.accumulators.feeding import OfNumbers, power_sums
from online_mom.accumulators.local_moments import BINS
from online_mom.accumulators.moments import Moments
from online_mom.families.contest import CANDIDATES, OBSTACLES, Contest
from online_mom.families.family import Family
from online_mom.families.matching import part_states
from online_mom.families.schemes import LOG, RECIPROCAL, X_LOG_X
from online_mom.inference.estimate import Estimate
from online_mom.settings import counts_from


@cache
def _flags(counts: bool) -> Layout:
    return chosen_layout(len(OBSTACLES), [], counts)


class BestFit(OfNumbers):
    """Exponential, gamma, lognormal, normal and inverse Gaussian fits of one stream, ranked by AIC.

    Each is at its maximum likelihood. Zeros are counted apart, and the families are fitted to the
    other values. A negative value leaves only the normal. `notes` says what was left out.

    >>> fit = om.BestFit()
    >>> fit.update_many([3, 1, 20, 6, 5, 0])
    >>> [(type(family).__name__, round(aic, 2)) for family, aic in fit.ranking()[:2]]
    [('Exponential', 31.46), ('InverseGaussian', 32.8)]
    >>> fit.notes
    ('1 of 6 values (16.7%) are zero: the families are fitted to the others',)
    """

    __slots__ = ()
    _state: Composite

    def __init__(self, weights: str = "relative", independent: bool = False) -> None:
        self._use(self._new_state(4, weights, independent))

    def _new_state(self, order: int, weights: str, independent: bool) -> State:
        return composite_state(
            x=(None, power_sums(4, weights, independent)),
            positive=(AboveZero(), power_sums(4, weights, independent)),
            **part_states(LOG | X_LOG_X | RECIPROCAL, weights, independent),
            bins=(None, local_sums(BINS)),
            small=(Smallness(), empty_sums(_flags(counts_from(weights)), True)),
        )

    @property
    def moments(self) -> Moments:
        """A copy of the moments of the values."""
        return Moments._on(self._sums.copy())

    @property
    def zeros(self) -> float:
        """How many values were exactly 0 or, with weights, their total weight."""
        return self._state["small"].single(0).power_sum(1)

    @property
    def zero_share(self) -> float:
        """The share of the weight whose values were exactly 0."""
        return self.zeros / self._sums.weight if self._sums.weight else math.nan

    def ranking(self) -> list[tuple[Family, float]]:
        """Each family that applies, fitted to a copy of the state, with its AIC: best first."""
        return Contest(self).ranked()

    @property
    def best(self) -> Family:
        """The family with the lowest AIC."""
        return self.ranking()[0][0]

    @property
    def distance(self) -> float:
        """The largest gap between the best family's cdf and that of the values it is fitted to."""
        return Contest(self).distance()

    @property
    def notes(self) -> tuple[str, ...]:
        """What is left out and why, and whether even the best family is wrong."""
        return Contest(self).notes()

    def estimate(self) -> Estimate:
        """The best family's estimate, with its `distance` and each family's `aic_<name>`.

        >>> fit = om.BestFit()
        >>> fit.update_many([3, 1, 20, 6, 5])
        >>> fit.estimate().model, round(fit.estimate().aic_Gamma, 1)
        ('Exponential', 33.3)
        """
        contest = Contest(self)
        aics = {f"aic_{type(family).__name__}": aic for family, aic in contest.ranked()}
        figures = aics | {"distance": contest.distance(), "zero_share": contest.zero_share}
        return contest.estimate._with(
            notes=contest.notes() + contest.estimate.notes, _statistics=figures
        )

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        params = dict.fromkeys(name for cls in CANDIDATES for name in cls.parameters)
        return params, {"model": str} | dict.fromkeys(
            [*(f"aic_{cls.__name__}" for cls in CANDIDATES), "distance", "zero_share"], float
        )

    def _figures_of(self, estimate: Estimate) -> dict[str, Any]:
        return {"model": estimate.model} | super()._figures_of(estimate)

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        return {"ranking": self.ranking}

    def _named(self, name: Any) -> float:
        return (
            self._values()[name]
            if name in [cls.__name__ for cls in CANDIDATES]
            else super()._named(name)
        )

    def _reading_names(self) -> Collection[Any] | None:
        return [*(cls.__name__ for cls in CANDIDATES), *(super()._reading_names() or ())]

    def _values(self) -> dict[str, float]:
        aics = {type(family): aic for family, aic in self.ranking()}
        return {cls.__name__: aics.get(cls, math.nan) for cls in CANDIDATES}

    def _readings(self) -> dict[str, Any]:
        best = self.best
        return {"best": type(best).__name__, **best.params}
