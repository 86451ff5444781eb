"""A family of distributions as a reader of power sums: from moments to parameters and errors."""

import math
from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from online_mom._kernels import SUMMARY, Fitted, Inverse, Sums, largest_value
from online_mom.accumulators.bases import OfNumbers, power_sums
from online_mom.accumulators.moments import Moments
from online_mom.accumulators.summaries import Summary
from online_mom.errors import (
    Error,
    IncompatibleState,
    InfeasibleMoments,
    NotEnoughData,
    PrecisionLost,
)
from online_mom.families import notes
from online_mom.families.quantiles import estimate_quantile
from online_mom.families.twins import Twinned
from online_mom.families.uncertainty import complex_slopes, larger_of, propagated
from online_mom.inference.estimate import Estimate, Interval, Limits

REAL = (-math.inf, math.inf)
POSITIVE = (0.0, math.inf)
UNIT = (0.0, 1.0)

ROWS_AT_ONCE = 1 << 14  # so that a table's temporaries stay in the cache


class Family(Fitted, OfNumbers, Twinned):
    """A family states its support, its moment equations, their inverse and its scipy twin.

    Moments are the mean and then central moments, which keep their digits far from 0. Formulas
    take floats or arrays. `_given_<name>(value, *moments)` is the other parameter when one is
    fixed, and takes only the moments that it needs.
    """

    _parameters: ClassVar[dict[str, Interval]] = {}
    _attains_ends: ClassVar[bool] = False  # whether a parameter may lie at an end of its range
    _infeasible: str = "no member of the family has these moments"
    _advice: ClassVar[str] = ""  # for data more dispersed than the family
    _support: Interval = REAL
    _whole: ClassVar[bool] = False
    _fit_order: int = 2
    _fixed: dict[str, float]
    _given: tuple[Any, float, bool] | None = None  # a method, its value and whether that is first

    def _moments(self, *params: Any) -> Sequence[Any]:
        """The mean and the variance."""
        raise NotImplementedError

    def _invert(self, *moments: Any) -> Sequence[Any]:
        """The parameters. Where there are none, any that are NaN or out of range."""
        raise NotImplementedError

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in cls._parameters:
            if not (hasattr(cls, name) or name.startswith("_")):
                setattr(cls, name, _reading(name))

    def __init__(self, weights: str = "relative", seed: int | None = None) -> None:
        self._start(weights, seed)

    def _start(self, weights: str, seed: int | None, **known: float | None) -> None:
        self._known = known
        self._fixed = {k: self._checked(k, v) for k, v in known.items() if v is not None}
        if len(self._fixed) == len(self._parameters):
            raise Error("every parameter is fixed, so there is nothing to estimate")
        self._adapt()
        self._seed(seed)
        self._use(power_sums(max(4, 2 * self._fit_order), weights))

    def _checked(self, name: str, value: Any) -> float:
        low, high = self._parameters[name]
        if not (isinstance(value, Real) and low < float(value) < high):
            raise Error(f"{name} must be a number between {low:g} and {high:g}, not {value!r}")
        return float(value)

    def _adapt(self) -> None:
        """Take account of the fixed parameters."""
        for name, value in self._fixed.items():
            method = getattr(type(self), f"_given_{name}")
            self._given = method, value, name == next(iter(self._parameters))
            self._fit_order = method.__code__.co_argcount - 2
        if self._fit_order <= 2:
            solve = type(self)._solve if self._fixed else type(self)._invert
            self._invert_by(Inverse(solve, self._fit_order, self._allowed()), not self._fixed)

    def _allowed(self) -> dict[str, Interval]:
        """The least and the greatest value of each parameter."""
        return {
            name: (
                low if self._attains_ends else math.nextafter(low, high),
                high if self._attains_ends and high < math.inf else math.nextafter(high, low),
            )
            for name, (low, high) in self._parameters.items()
        }

    def _use(self, state: Sums) -> None:
        support = (*self._support, self._whole)
        self._attach(state, largest_value(state.layout.order), support, self._demand)

    @property
    def _demand(self) -> str:
        low, high = self._support
        ends = {"from": low, "up to": high}
        limits = [f"{word} {end:.15g}" for word, end in ends.items() if math.isfinite(end)]
        kind = "whole numbers" if self._whole else "values"
        return " ".join([type(self).__name__, "takes", kind, *limits])

    def _settings(self) -> dict[str, Any]:
        # An attribute named after a parameter is its fitted value, as in river's Gaussian.
        return {
            name: self._fixed.get(name) if name in self._known else getattr(self, name)
            for name in self._arguments()
        }

    def _arguments(self) -> Sequence[str]:
        code = type(self).__init__.__code__
        return code.co_varnames[1 : code.co_argcount + code.co_kwonlyargcount]

    def _get_params(self) -> dict[str, Any]:
        return self._settings()

    def _ranges(self) -> dict[str, Interval]:
        return dict(self._parameters)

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
        view._use(moments._state)
        view._require(view._fit_order, "parameters")
        return view

    def _require(self, order: int, purpose: str) -> None:
        if self._state.layout.order < order:
            raise IncompatibleState(
                f"{type(self).__name__} needs moments to order {order} for its {purpose}, "
                f"and the accumulator has order {self._state.layout.order}"
            )

    @property
    def moments(self) -> Moments:
        """The accumulator that this reads."""
        return Moments._on(self._state)

    @property
    def n_samples(self) -> float:
        """river's name for the sum of the weights."""
        return self._state.weight

    @property
    def mean(self) -> float:
        """The mean of the fitted distribution."""
        return float(self._moments(*self._fitted())[0])

    @property
    def var(self) -> float:
        """The variance of the fitted distribution."""
        return float(self._moments(*self._fitted())[1])

    def _fit_carefully(self) -> Sequence[float]:
        return self._fit_one(self._summary(self._fit_order))

    def _summary(self, order: int) -> Summary:
        """The state as a table of one row."""
        self._state.vouch(0, order)
        return Summary(np.array(self._state.summary())[:, None])

    @np.errstate(all="ignore")
    def _fit_one(self, row: Summary) -> list[float]:
        params = self._solve(*self._matched(row))
        for failed, error, reason in self._obstacles(row, params):
            if failed.any():
                raise error(reason)
        return [np.asarray(value).item() for value in params]

    def _matched(self, summary: Summary) -> list[Any]:
        return [summary.mean, *summary.centrals[: self._fit_order - 1]]

    def _solve(self, *moments: Any) -> Sequence[Any]:
        if self._given is None:
            return self._invert(*moments)
        method, value, first = self._given
        other = method(self, value, *moments)
        return (value, other) if first else (other, value)

    def _obstacles(self, s: Summary, params: Any) -> Iterator[tuple[Any, Any, str]]:
        """Which rows cannot be fitted, with the error and its reason, in order of precedence."""
        needed = len(self._parameters) - len(self._fixed)
        yield s.n == 0, NotEnoughData, "there are no events"
        yield ~(s.weight > 0), NotEnoughData, "the events have no weight"
        few = np.fmax(s.n, s.n_eff) < needed  # a counted weight stands for that many events
        yield few, NotEnoughData, f"{needed} parameters need at least {needed} events"
        lost = np.isnan(sum(self._matched(s)))
        yield lost, PrecisionLost, "the sums have lost the digits of the moments"
        yield self._outside(s), InfeasibleMoments, f"the data leave the support: {self._demand}"
        unfit = np.zeros(len(s.mean), bool)
        for value, (low, high) in zip(params, self._allowed().values(), strict=True):
            unfit |= np.logical_not((low <= value) & (value <= high))
        if self._fit_order > 1:
            constant = unfit & (s.var == 0)
            yield constant, InfeasibleMoments, "the values are all equal, so they show no spread"
        yield unfit, InfeasibleMoments, self._infeasible

    def _outside(self, s: Summary) -> Any:
        """An accumulator that is only viewed has had no check of its values."""
        low, high = self._support
        outside = (np.fmin(s.min, s.mean) < low) | (np.fmax(s.max, s.mean) > high)
        if self._whole:
            outside |= (s.min % 1 > 0) | (s.max % 1 > 0)
        if self._whole and s.order > 1:
            part = s.mean % 1  # whole numbers with this mean cannot lie closer together
            outside |= s.var < part * (1 - part) - 1e-9 - 1e-15 * np.abs(s.mean)
        return outside

    def _fit_all(self, rows: Summary) -> tuple[np.ndarray, np.ndarray]:
        """A row of values for each parameter, and each column's place in `_obstacles`, from 1."""
        solved = self._solve(*self._matched(rows))
        params = np.array(np.broadcast_arrays(rows.mean, *solved)[1:])
        failures = [failed for failed, _, _ in self._obstacles(rows, params)]
        causes = np.select(failures, range(1, len(failures) + 1))
        params[:, causes > 0] = np.nan
        return params, causes

    @np.errstate(all="ignore")
    def _read_all(self, summary: Summary, name: str) -> np.ndarray:
        """A parameter, "mean" or "var" for every row: NaN where there is no fit."""
        names = [*self._parameters, "mean", "var"]
        if name not in names:
            raise Error(f"{type(self).__name__} has no reading {name!r}: it has {names}")
        values = np.empty(len(summary.mean))
        for span, rows in _pieces(summary):
            params, _ = self._fit_all(rows)
            readings = params if name in self._parameters else [*params, *self._moments(*params)]
            values[span] = readings[names.index(name)]
        return values

    @np.errstate(all="ignore")
    def _tabulate(self, summary: Summary) -> tuple[dict[str, Any], dict[str, Any], np.ndarray]:
        """The parameters, standard errors and status of every row."""
        self._require(2 * self._fit_order, "standard errors")
        params, errors = np.empty((2, len(self._parameters), len(summary.mean)))
        status = np.empty(len(summary.mean), object)
        for span, rows in _pieces(summary):
            fitted, causes = self._fit_all(rows)
            reasons = ["ok", *(reason for _, _, reason in self._obstacles(rows, fitted))]
            params[:, span], status[span] = fitted, np.array(reasons, object)[causes]
            variances = np.fmax(*(cov.diagonal().T for cov in self._covariances(rows, fitted)))
            errors[:, span] = np.where(causes, np.nan, np.sqrt(np.maximum(variances, 0)))
        names = self._parameters
        return dict(zip(names, params, strict=True)), dict(zip(names, errors, strict=True)), status

    def _slopes(self, moments: list[Any], params: np.ndarray) -> np.ndarray:
        """The derivative of each parameter by each moment, in each row."""
        return complex_slopes(self._solve, moments)

    def _implied(self, params: np.ndarray) -> list[Any]:
        """The model's central moments, from the second to twice the order that is matched."""
        var = self._moments(*params)[1]
        if self._fit_order == 1:
            return [var]
        skew, kurtosis = self._skew_and_kurtosis(*params)
        return [var, skew * var * np.sqrt(var), (kurtosis + 3) * var * var]

    def _covariances(self, rows: Summary, params: np.ndarray) -> list[np.ndarray]:
        """The parameters' covariance by the data's own higher moments, and by the model's."""
        slopes = self._slopes(self._matched(rows), params)
        return [
            propagated(slopes, centrals) / rows.n_eff
            for centrals in (rows.centrals, self._implied(params))
        ]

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
        observed, implied = (c[..., 0] for c in self._covariances(row, np.array(params)[:, None]))
        summary = Summary(
            [getattr(row, name)[0] for name in SUMMARY] + [c[0] for c in row.centrals]
        )
        return Estimate(
            type(self).__name__,
            dict(zip(self._parameters, params, strict=True)),
            larger_of(observed, implied),
            int(summary.n),
            dof=self._dof(summary),
            ranges=self._ranges(),
            notes=self._notes(summary, params),
            limits=self._limits(summary, params),
        )

    def estimate_ppf(self, q: float) -> Estimate:
        """The estimate of a quantile: at `q=0.95`, the 95th percentile with its interval.

        >>> g = om.Exponential()
        >>> g.update_many([3, 1, 20, 6, 5] * 20)
        >>> [round(limit, 1) for limit in g.estimate_ppf(0.95).conf_int()["ppf(0.95)"]]
        [17.2, 25.6]
        """
        return estimate_quantile(self.clone(), self.estimate(), q, self._support)

    def _dof(self, summary: Summary) -> float:
        """Satterthwaite's degrees of freedom: a variance that a few values make is a rough one."""
        dof = summary.n_eff - 1
        if self._fit_order > 1:
            dof = np.fmin(dof, 2 * summary.n_eff / max(summary.kurtosis + 2, 2))
        return max(float(dof), 1.0)

    def _limits(self, summary: Summary, params: Sequence[float]) -> Limits | None:
        """Better intervals than the standard errors give, if the family has any."""
        return None

    @property
    def _matches_variance(self) -> bool:
        return self._fit_order > 1 and not self._fixed

    def _notes(self, summary: Summary, params: Sequence[float]) -> Iterator[str]:
        yield from notes.on_size(summary)
        yield from notes.on_range(summary, *self._fitted_range(params))
        if not self._matches_variance:
            kurtosis = float(self._skew_and_kurtosis(*params)[1])
            yield from notes.on_variance(summary, self._moments(*params)[1], kurtosis, self._advice)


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


def _pieces(summary: Summary) -> Iterator[tuple[slice, Summary]]:
    columns = np.broadcast_arrays(*(getattr(summary, name) for name in SUMMARY), *summary.centrals)
    for start in range(0, len(summary.mean), ROWS_AT_ONCE):
        span = slice(start, start + ROWS_AT_ONCE)
        yield span, Summary([column[span] for column in columns])
