"""Several families on one stream, ranked by their likelihood."""

import copy
import math
from collections.abc import Callable, Collection, Iterable
from functools import cache
from typing import Any, NamedTuple

from online_mom._kernels import (
    TINY,
    Composite,
    Layout,
    Logarithm,
    Reciprocal,
    Smallness,
    State,
    chosen_layout,
    composite_state,
    empty_sums,
)
from online_mom.accumulators.feeding import OfNumbers, power_sums
from online_mom.accumulators.moments import Moments
from online_mom.errors import InfeasibleMoments, NotEnoughData
from online_mom.families.family import Family
from online_mom.families.location import Normal
from online_mom.families.positive import Exponential, Gamma, InverseGaussian, LogNormal
from online_mom.inference.estimate import Estimate
from online_mom.settings import counts_from

FADED_SHARE = 1e-6  # of the weight, below which a zero or a negative value is forgotten


class Averages(NamedTuple):
    """What the likelihoods need of positive data, with r = x / mean."""

    log_mean: float
    log: float  # the mean of log r
    log_var: float
    reciprocal: float  # the mean of 1 / r, less 1


def _averages(state: Any, x: Moments) -> Averages:
    mean = x.mean
    c2, c3, c4 = (x.central(k) / mean / mean ** (k - 1) for k in (2, 3, 4))
    if c4 < 1e-14:
        # Far from 0 the logarithms have rounded the spread away, and its series has not.
        log_var = c2 - c3 + 11 / 12 * c4 - c2 * c2 / 4
        return Averages(math.log(mean), -c2 / 2 + c3 / 3 - c4 / 4, log_var, c2 - c3 + c4)
    return Averages(
        math.log(mean),
        Moments._on(state["log"]).mean - math.log(mean),
        Moments._on(state["log"]).var,
        Moments._on(state["reciprocal"]).mean * mean - 1,
    )


def _exponential(_: Averages | None, rate: float) -> float:
    return math.log(rate) - 1


def _normal(_: Averages | None, mu: float, sigma: float) -> float:
    return -math.log(sigma) - math.log(math.tau * math.e) / 2


def _gamma(data: Averages, shape: float, scale: float) -> float:
    if shape < 1e3:
        constant = shape * math.log(shape) - shape - math.lgamma(shape)
    else:  # Stirling's series, where those terms cancel
        constant = math.log(shape / math.tau) / 2 - 1 / (12 * shape) + 1 / (360 * shape**3)
    return constant + (shape - 1) * data.log - data.log_mean


def _lognormal(data: Averages, mu: float, sigma: float) -> float:
    square = (data.log_var + (data.log + sigma**2 / 2) ** 2) / sigma**2
    return -(math.log(math.tau * sigma**2) + square) / 2 - data.log - data.log_mean


def _inverse_gaussian(data: Averages, mu: float, lam: float) -> float:
    exponent = lam / mu * data.reciprocal
    return (math.log(lam / math.tau) - 3 * (data.log + data.log_mean) - exponent) / 2


# Each family's mean log likelihood at its moment estimates, and the values that rule it out.
CANDIDATES: dict[type[Family], tuple[Any, tuple[str, ...]]] = {
    Exponential: (_exponential, ("negative",)),
    Gamma: (_gamma, ("negative", "zero")),
    LogNormal: (_lognormal, ("negative", "zero")),
    Normal: (_normal, ()),
    InverseGaussian: (_inverse_gaussian, ("negative", "zero", "tiny")),
}
OBSTACLES = {"zero": "zero", "negative": "negative", "tiny": f"below {TINY:g}"}


@cache
def _flags(counts: bool) -> Layout:
    return chosen_layout(len(OBSTACLES), [], counts)


class BestFit(OfNumbers):
    """Exponential, gamma, lognormal, normal and inverse Gaussian fits of one stream, ranked by AIC.

    A family that cannot have produced a zero, or a negative value, is left out, and `notes` says
    so. No value is ever moved or dropped, so all the AICs are of the same data.

    >>> fit = om.BestFit()
    >>> fit.update_many([3, 1, 20, 6, 5, 0])
    >>> [(type(family).__name__, round(aic, 2)) for family, aic in fit.ranking()]
    [('Exponential', 35.16), ('Normal', 43.8)]
    >>> fit.notes
    ('Gamma, LogNormal, InverseGaussian left out: 1 of 6 values are zero',)
    """

    __slots__ = ()
    _state: Composite

    def __init__(self, weights: str = "relative", independent: bool = False) -> None:
        self._use(self._new_state(4, weights, independent))

    def _new_state(self, order: int, weights: str, independent: bool) -> State:
        return composite_state(
            x=(None, power_sums(4, weights, independent)),
            log=(Logarithm(), power_sums(2, weights, True)),
            reciprocal=(Reciprocal(), power_sums(1, weights, True)),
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

    def _contest(self) -> tuple[list[tuple[Family, float]], list[str]]:
        state: Any = self._state.copy()
        x = Moments._on(state["x"])
        if not x.weight or state.worth() < 2:
            raise NotEnoughData("comparing families needs at least 2 events")
        flags = {kind: Moments._on(state["small"].single(v)) for v, kind in enumerate(OBSTACLES)}
        least = FADED_SHARE * x.weight if state["x"].has_faded() else 0
        found = {
            kind: flag.power_sum(1)
            for kind, flag in flags.items()
            if flag.weight > least and flag.mean * flag.weight > least
        }
        data = None if found.keys() & {"negative", "zero"} else _averages(state, x)
        ranking, left_out = [], dict[str, list[str]]()
        for cls, (likelihood, obstacles) in CANDIDATES.items():
            family = cls.of(
                Moments._on(x._state.copy() if "negative" in found else x._state.from_0())
            )
            try:
                for kind in (kind for kind in obstacles if kind in found):
                    share = f"{found[kind]:,.10g} of {x.weight:,.10g}"
                    raise InfeasibleMoments(f"{share} values are {OBSTACLES[kind]}")
                params = family.params
            except InfeasibleMoments as reason:
                left_out.setdefault(str(reason), []).append(cls.__name__)
            else:
                ranking.append((family, 2 * (len(params) - x.n_eff * likelihood(data, **params))))
        notes = [f"{', '.join(names)} left out: {reason}" for reason, names in left_out.items()]
        return sorted(ranking, key=lambda entry: entry[1]), notes

    def ranking(self) -> list[tuple[Family, float]]:
        """Each family that applies, fitted to a copy of the state, with its AIC: best first."""
        ranking, notes = self._contest()
        if not ranking:
            raise InfeasibleMoments(f"no family fits. {'. '.join(notes)}")
        return ranking

    @property
    def best(self) -> Family:
        """The family with the lowest AIC."""
        return self.ranking()[0][0]

    @property
    def notes(self) -> tuple[str, ...]:
        """Which families are left out, and why."""
        return tuple(self._contest()[1])

    def estimate(self) -> Estimate:
        """The best family's estimate, with the AIC of each family that applies as `aic_<name>`.

        >>> fit = om.BestFit()
        >>> fit.update_many([3, 1, 20, 6, 5])
        >>> fit.estimate().model, round(fit.estimate().aic_Gamma, 1)
        ('Exponential', 33.4)
        """
        fit = copy.copy(self)
        ranking = fit.ranking()
        aics = {f"aic_{type(family).__name__}": aic for family, aic in ranking}
        best = ranking[0][0].estimate()
        return best._with(notes=fit.notes + best.notes, _statistics=aics)

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        params = dict.fromkeys(name for cls in CANDIDATES for name in cls.parameters)
        return params, {"model": str} | {f"aic_{cls.__name__}": float for cls in CANDIDATES}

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
