"""A family of distributions: its public hooks, its settings and its readings."""

import copy
import inspect
import math
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from importlib import import_module
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from river.base import Base

from online_mom._kernels import MAX_ORDER, MAX_PARAMETERS, SUMMARY, Field, State, largest_value
from online_mom.accumulators.moments import Moments
from online_mom.accumulators.summaries import Summary, on_outlier
from online_mom.errors import BadCall, Error, IncompatibleState, NoFit
from online_mom.families import notes
from online_mom.families.laws import Law, TwoPoints
from online_mom.families.quantiles import estimate_quantile
from online_mom.families.quick import formulas_of
from online_mom.families.shapes import shape_misfit
from online_mom.families.solving import Solving
from online_mom.inference.delta import larger_of
from online_mom.inference.estimate import Estimate, Interval, Limits
from online_mom.settings import Process, is_users, overridden, parameters_of, takes_any_keyword

REAL = (-math.inf, math.inf)
POSITIVE = (0.0, math.inf)
UNIT = (0.0, 1.0)

_HOOKS = ("from_moments", "to_moments", "to_scipy")
_OF_THE_LAW = {
    "to_moments",
    "to_mode",
    "_law",
    "_skew_and_kurtosis",
    "_shape_quantiles",
    "_fitted_range",
    "_fills_support",
}


def count_among(kind: str, cls: type) -> None:
    """Make a class one of river.proba's kinds of distribution, which takes a second to import."""
    if not Process.is_command:
        getattr(import_module("river.proba.base"), kind).register(cls)


class Family(Solving, Base):
    """The base of every family. One of your own states its parameters, and how to find them.

    The hooks take floats, and must depend on nothing but their arguments and the settings.

    >>> from scipy import stats
    >>> class Rayleigh(om.Family):
    ...     parameters = {"scale": (0, np.inf)}
    ...     support = (0, np.inf)
    ...     def from_moments(self, mean):
    ...         return (mean / np.sqrt(np.pi / 2),)
    ...     def to_scipy(self, scale):
    ...         return stats.rayleigh, 0, scale
    >>> g = Rayleigh()
    >>> g.update_many([2, 3, 7])
    >>> round(g.scale, 4), round(g.cdf(4), 4), round(g.estimate().std_errors["scale"], 3)
    (3.1915, 0.5441, 0.995)
    """

    parameters: ClassVar[dict[str, Interval]] = {}  # the (low, high) of each, in their order
    support: Interval = REAL  # the least and the greatest value that an event may have
    whole: ClassVar[bool] = False  # whether events are whole numbers

    seed: int | None = None
    _fills_support: ClassVar[bool] = False  # whether each member can give any value in it
    _advice: ClassVar[str] = ""  # for data more dispersed than the family

    def from_moments(self, *moments: Any) -> Sequence[Any]:
        """The parameters, given the mean and as many of the central moments as this names.

        Where no member has those moments, any parameter may be NaN or out of its range. A method
        `given_<name>(value, *moments)` gives the other of two parameters, and lets users fix one.
        """
        raise NotImplementedError

    def to_scipy(self, *params: Any) -> Any:
        """A tuple of a scipy distribution and its arguments: the shapes, loc and scale."""
        raise Error(f"{type(self).__name__} has no to_scipy, so it gives no density or quantiles")

    def to_moments(self, *params: Any) -> Sequence[Any]:
        """The mean and the variance. By default they are scipy's."""
        law = self._law(*params)
        return law.scipy.stats(*law.arguments)

    def to_mode(self, *params: Any) -> float:
        """The most likely value. By default it is searched for."""
        return self._law(*params).mode()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if not (isinstance(cls.parameters, dict) and all(map(_is_range, cls.parameters.values()))):
            raise Error(f"parameters must be a dict of (low, high), not {cls.parameters!r}")
        if is_users(cls) and "to_scipy" in vars(cls):  # an ancestor's would be of another law
            for name in _OF_THE_LAW - vars(cls).keys():
                setattr(cls, name, vars(Family)[name])
        for name in cls.parameters:
            if not (hasattr(cls, name) or name.startswith("_")):
                setattr(cls, name, _reading(name))
        cls._takes_arrays = not overridden(cls, *_HOOKS, *(f"given_{n}" for n in cls.parameters))
        if cls.parameters:
            count_among("DiscreteDistribution" if cls.whole else "ContinuousDistribution", cls)

    def __init__(
        self,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
        **fixed: float | None,
    ) -> None:
        self._fixed = {k: self._checked(k, v) for k, v in fixed.items() if v is not None}
        if not 0 < len(self.parameters) <= MAX_PARAMETERS:
            raise Error(f"a family needs 1 to {MAX_PARAMETERS} names in `parameters`")
        if len(self._fixed) == len(self.parameters):
            raise Error("every parameter is fixed, so there is nothing to estimate")
        self._adapt()
        if not isinstance(seed, Real | str | bytes | None):
            raise Error(f"seed must be a whole number, not {seed!r}")
        self.seed = seed.item() if isinstance(seed, np.generic) else seed
        self._uniform = (random if seed is None else random.Random(self.seed)).random
        own_ppf = bool(overridden(type(self), "ppf"))
        self._read_by(formulas_of(self), self._allowed(), self._quick_order, own_ppf)
        self._use(self._new_state(max(4, 2 * self._fit_order), weights, independent))

    def _checked(self, name: str, value: Any) -> float:
        if len(self.parameters) != 2 or not hasattr(type(self), f"given_{name}"):
            raise BadCall(f"{type(self).__name__} takes no argument {name!r}")
        low, high = self.parameters[name]
        if not (isinstance(value, Real) and low < float(value) < high):
            raise Error(f"{name} must be a number between {low:g} and {high:g}, not {value!r}")
        return float(value)

    def _adapt(self) -> None:
        """Take account of the fixed parameters."""
        self._fit_order = _required(type(self).from_moments)
        for name, value in self._fixed.items():
            method = getattr(type(self), f"given_{name}")
            self._given = method, value, name == next(iter(self.parameters))
            self._fit_order = _required(method) - 1
        if not 1 <= self._fit_order <= MAX_ORDER // 2:
            raise Error(f"from_moments must name 1 to {MAX_ORDER // 2} moments, as in (mean, var)")

    @property
    def _quick_order(self) -> int:
        """How many moments the compiled half gives to `_solve`, or 0 if it is not to try."""
        return self._fit_order if self._fit_order <= 2 else 0

    def _use(self, state: State) -> None:
        largest = largest_value(state.power_sums().layout.order)
        support = (*self.support, self.whole)
        self._attach(state, Field(largest, support, f"is outside the support: {self._demand}"))

    @property
    def _demand(self) -> str:  # type: ignore[override]
        low, high = self.support
        ends = {"from": low, "up to": high}
        limits = [f"{word} {end:.15g}" for word, end in ends.items() if math.isfinite(end)]
        kind = "whole numbers" if self.whole else "values"
        return " ".join([type(self).__name__, "takes", kind, *limits])

    def _setting(self, name: str) -> Any:
        # An attribute named after a parameter is its fitted value, as in river's Gaussian.
        return self._fixed.get(name) if name in self.parameters else getattr(self, name)

    def _settings(self) -> dict[str, Any]:
        fixes_any = takes_any_keyword(type(self).__init__) and not self._inherited
        return super()._settings() | (self._fixed if fixes_any else {})

    def _description(self) -> dict[str, Any]:
        return super()._description() | (self._fixed if self._inherited else {})

    def __add__(self, other: Self) -> Self:
        total = super().__add__(other)
        return total if total is NotImplemented else total._drawing_apart()

    def __copy__(self) -> Self:
        return super().__copy__()._drawing_apart()

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return super().__deepcopy__(memo)._drawing_apart()

    def _drawing_apart(self) -> Self:
        if self.seed is not None:
            self._uniform = copy.copy(self._uniform.__self__).random
        return self

    def _get_params(self) -> dict[str, Any]:
        return self._settings()

    def _ranges(self) -> dict[str, Interval]:
        return dict(self.parameters)

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return self.parameters, {}

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        points: dict[str, Any] = dict.fromkeys(
            ["__call__", "log_pdf", "cdf", "sf"], (0.3, 1.0, 7.0)
        )
        points |= {"ppf": (0.1, 0.9), "estimate_ppf": (0.9,)}
        return {(name, x): partial(getattr(self, name), x) for name in points for x in points[name]}

    @classmethod
    def of(cls, moments: Moments, *args: Any, **settings: Any) -> Self:
        """A live view of an accumulator. The other arguments are the constructor's.

        >>> m = om.Moments()
        >>> exponential, normal = om.Exponential.of(m), om.Normal.of(m)
        >>> m.update_many([1, 7])
        >>> exponential.params, normal.params
        ({'rate': 0.25}, {'mu': 4.0, 'sigma': 3.0})
        """
        if not isinstance(moments, Moments):
            raise IncompatibleState(f"a family reads a Moments, not a {type(moments).__name__}")
        if settings.setdefault("weights", moments.weights) != moments.weights:
            raise IncompatibleState(f"the accumulator's weights are {moments.weights!r}")
        view = cls(*args, **settings)
        view._textbook = view.independent
        view._use(moments._state)
        view._require(view._fit_order, "parameters")
        return view

    @property
    def moments(self) -> Moments:
        """The accumulator that this reads."""
        return Moments._on(self._sums)

    @property
    def n_samples(self) -> float:
        """river's name for the sum of the weights."""
        return self._sums.weight

    @property
    def mean(self) -> float:
        """The mean of the fitted distribution."""
        return float(self.to_moments(*self._fitted())[0])

    @property
    def var(self) -> float:
        """The variance of the fitted distribution."""
        return float(self.to_moments(*self._fitted())[1])

    @property
    def mode(self) -> float:
        """The most likely value. Where the values are all equal, it is that value."""
        try:
            return self.to_mode(*self._fitted())
        except NoFit as reason:
            return self._limit(reason).mode()

    def __gt__(self, other: Any) -> bool:
        """A bandit ranks its arms by this. river compares modes, which are all 0 for some laws."""
        return self._typical() > (other._typical() if isinstance(other, Family) else other.mode)

    def _typical(self) -> float:
        return self.moments.mean if self.n else -math.inf

    def _limit(self, reason: NoFit) -> Any:
        """What the family tends to as it nears data that no member fits. Otherwise this raises."""
        moments = self.moments
        if not moments.weight or self._outside(self._summary(1)).any():
            raise reason
        if moments.min == moments.max or (moments.order > 1 and moments.var == 0):
            return TwoPoints(moments.mean, moments.mean, 0.0)
        raise reason

    @property
    def distribution(self) -> Any:
        """The fit as a frozen scipy distribution."""
        law = self._law(*self._fitted())
        return law.scipy(*law.arguments)

    def _law(self, *params: Any) -> Law:
        return Law.of(self.to_scipy(*params))

    def _read_carefully(self, reading: str, x: Any) -> Any:
        return self._law(*self._fitted()).at(reading, x)

    def _skew_and_kurtosis(self, *params: Any) -> Sequence[Any]:
        law = self._law(*params)
        return law.scipy.stats(*law.shapes, moments="sk")

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        """Quantiles at any location and scale. A formula for them spares importing scipy.stats."""
        return self._law(*params).at("ppf", q)

    def _fitted_range(self, params: Sequence[float]) -> Any:
        if self._fills_support:
            return self.support
        law = self._law(*params)
        return law.scipy.support(*law.arguments)

    @np.errstate(all="ignore")
    def estimate(self) -> Estimate:
        """The parameters with their standard errors, intervals and notes.

        >>> g = om.Exponential()
        >>> g.update_many([3, 1, 20, 6, 5])
        >>> round(g.estimate().std_errors["rate"], 4)
        0.0639
        """
        self._require(2 * self._fit_order, "standard errors")
        row = self._summary(2 * self._fit_order)
        params = self._fit_one(row)
        tables = self._covariances(row, np.array(params)[:, None])
        loadings, observed, implied = (table[..., 0] for table in tables)
        summary = Summary(
            [getattr(row, name)[0] for name in SUMMARY] + [c[0] for c in row.centrals]
        )
        estimate = Estimate(
            type(self).__name__,
            dict(zip(self.parameters, params, strict=True)),
            larger_of(observed, implied),
            int(summary.n),
            dof=self._dof(summary),
            ranges=self._ranges(),
            notes=self._notes(summary, params),
            dependence=self._dependence(loadings, observed * summary.bessel),
        )
        if misfit := shape_misfit(self, summary, params, max(estimate.inflation.values())):
            estimate = estimate._with(notes=(*estimate.notes, misfit))
        limits = self._limits(summary, estimate)
        return estimate._with(_limits=limits) if limits else estimate

    def estimate_ppf(self, q: float) -> Estimate:
        """The estimate of a quantile: at `q=0.95`, the 95th percentile with its interval.

        >>> g = om.Exponential()
        >>> g.update_many([3, 1, 20, 6, 5] * 20)
        >>> [round(limit, 1) for limit in g.estimate_ppf(0.95).conf_int()["ppf(0.95)"]]
        [17.2, 25.6]
        """
        return estimate_quantile(self.clone(), self.estimate(), q, self.support)

    def _dof(self, summary: Summary) -> float:
        """Satterthwaite's degrees of freedom: a variance that a few values make is a rough one."""
        dof = summary.n_eff - 1
        if self._fit_order > 1:
            dof = np.fmin(dof, 2 * summary.n_eff / max(summary.kurtosis + 2, 2))
        return max(float(dof), 1.0)

    def _limits(self, summary: Summary, estimate: Estimate) -> Limits | None:
        """Better intervals than the standard errors give, if the family has any."""
        return None

    @property
    def _matches_variance(self) -> bool:
        return self._fit_order > 1 and not self._fixed

    def _notes(self, summary: Summary, params: Sequence[float]) -> Iterator[str]:
        yield from notes.on_size(summary)
        yield from notes.on_range(summary, *self._fitted_range(params))
        yield from on_outlier(summary) if self._reads_x_alone else ()
        if not self._matches_variance:
            kurtosis = float(self._skew_and_kurtosis(*params)[1])
            yield from notes.on_variance(
                summary, self.to_moments(*params)[1], kurtosis, self._advice
            )


count_among("Distribution", Family)


def checked_bounds(bounds: Any, finite: bool) -> Interval:
    ends = tuple(bounds) if np.iterable(bounds) else ()
    numbers = len(ends) == 2 and all(isinstance(end, Real) for end in ends)
    if not (numbers and ends[0] < ends[1]) or (finite and math.isinf(ends[1] - ends[0])):
        kind = "finite numbers" if finite else "numbers"
        raise Error(f"bounds must be two {kind}, the lower first, not {bounds!r}")
    return float(ends[0]), float(ends[1])


def _reading(name: str) -> property:
    def read(family: Family) -> float:
        return family._fixed[name] if name in family._fixed else family.params[name]

    return property(read, doc=f"The fitted, or fixed, {name}.")


def _required(hook: Callable[..., Any]) -> int:
    return sum(default is inspect.Parameter.empty for default in parameters_of(hook).values())


def _is_range(ends: Any) -> bool:
    return (
        np.shape(ends) == (2,) and all(isinstance(end, Real) for end in ends) and ends[0] < ends[1]
    )
