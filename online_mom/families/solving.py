"""From the moments of one state, or of a table of them, to parameters and their covariance."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar

import numpy as np

from online_mom._kernels import SUMMARY, Fitted
from online_mom.accumulators.feeding import Summarised
from online_mom.accumulators.summaries import ROWS_AT_ONCE, Summary
from online_mom.errors import (
    NO_DATA,
    Error,
    IncompatibleState,
    InfeasibleMoments,
    NotEnoughData,
    PrecisionLost,
)
from online_mom.inference.delta import central_slopes, complex_slopes, loadings_of, propagated
from online_mom.inference.dependence import widened_rows
from online_mom.inference.estimate import Interval


class Solving(Fitted, Summarised):
    """The half of `Family` that works on arrays, with an element for each state."""

    parameters: ClassVar[dict[str, Interval]]
    support: Interval
    whole: ClassVar[bool]
    from_moments: Callable[..., Sequence[Any]]
    to_moments: Callable[..., Sequence[Any]]
    _skew_and_kurtosis: Callable[..., Sequence[Any]]
    _demand: str
    _fixed: dict[str, float]
    _fit_order: int  # how many moments are matched
    _given: tuple[Any, float, bool] | None = None  # a method, its value and whether that is first
    _attains_ends: ClassVar[bool] = False  # whether a parameter may lie at an end of its range
    _takes_arrays: ClassVar[bool] = True  # as the library's own formulas do
    _infeasible: str = "no member of the family has these moments"

    def _on_rows(self, formula: Callable[..., Sequence[Any]], count: int, *columns: Any) -> Any:
        """The `count` results of a formula for each row. A user's is given one row at a time."""
        if self._takes_arrays:
            return formula(*columns)
        results = np.full((count, len(columns[0])), math.nan)
        for i, row in enumerate(zip(*columns, strict=True)):
            try:
                values = formula(*map(float, row)) if np.isfinite(row).all() else math.nan
                results[:, i] = math.nan if np.iscomplexobj(values) else values
            except Error:
                raise
            except (ArithmeticError, ValueError):  # how `math` says that there is no value
                continue
        return results

    def _solve_rows(self, *moments: Any) -> Sequence[Any]:
        return self._on_rows(self._solve, len(self.parameters), *moments)

    def _order_to_read(self, name: str = "") -> int:
        return self._fit_order

    def _require(self, order: int, purpose: str) -> None:
        if self._sums.layout.order < order:
            raise IncompatibleState(
                f"{type(self).__name__} needs moments to order {order} for its {purpose}, "
                f"and the accumulator has order {self._sums.layout.order}"
            )

    def _summary(self, order: int) -> Summary:
        """The state as a table of one row."""
        self._sums.vouch(0, order)
        return self._summarised([self._state])

    def _fit_carefully(self) -> list[float]:
        return self._fit_one(self._summary(self._fit_order))

    @np.errstate(all="ignore")
    def _fit_one(self, row: Summary) -> list[float]:
        params = self._solved(row)
        for failed, error, reason in self._obstacles(row, params):
            if failed.any():
                raise error(reason)
        return [np.asarray(value).item() for value in params]

    def _solved(self, summary: Summary) -> Sequence[Any]:
        return self._solve_rows(*self._matched(summary))

    def _matched(self, summary: Summary) -> list[Any]:
        return [summary.mean, *summary.centrals[: self._order_to_read() - 1]]

    def _solve(self, *moments: Any) -> Sequence[Any]:
        if self._given is None:
            params = self.from_moments(*moments)
            if not isinstance(params, tuple | list | np.ndarray) or len(params) != len(
                self.parameters
            ):
                raise Error(f"from_moments must return a tuple of {', '.join(self.parameters)}")
            return params
        method, value, first = self._given
        other = method(self, value, *moments)
        return (value, other) if first else (other, value)

    def _obstacles(self, s: Summary, params: Any) -> Iterator[tuple[Any, Any, str]]:
        """Which rows cannot be fitted, with the error and its reason, in order of precedence."""
        needed = len(self.parameters) - len(self._fixed)
        yield s.n == 0, NotEnoughData, NO_DATA
        yield ~(s.weight > 0), NotEnoughData, "the events have no weight"
        too_few = f"{needed} parameters need at least {needed} events"
        yield np.fmax(s.n, s.worth) < needed, NotEnoughData, too_few
        yield s.worth < needed, NotEnoughData, f"{too_few}, and fewer carry nearly all the weight"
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
        low, high = self.support
        outside = (np.fmin(s.min, s.mean) < low) | (np.fmax(s.max, s.mean) > high)
        if self.whole:
            outside |= (s.min % 1 > 0) | (s.max % 1 > 0)
        if self.whole and s.order > 1:
            part = s.mean % 1  # whole numbers with this mean cannot lie closer together
            outside |= s.var < part * (1 - part) - 1e-9 - 1e-15 * np.abs(s.mean)
        return outside

    def _fit_all(self, rows: Summary) -> tuple[np.ndarray, np.ndarray]:
        """A row of values for each parameter, and each column's place in `_obstacles`, from 1."""
        solved = self._solved(rows)
        params = np.array(np.broadcast_arrays(rows.mean, *solved)[1:])
        failures = [failed for failed, _, _ in self._obstacles(rows, params)]
        causes = np.select(failures, range(1, len(failures) + 1))
        params[:, causes > 0] = np.nan
        return params, causes

    @np.errstate(all="ignore")
    def _read_all(self, summary: Summary, name: str) -> np.ndarray:
        """A parameter, "mean" or "var" for every row: NaN where there is no fit."""
        names = [*self.parameters, "mean", "var"]
        if name not in names:
            raise Error(f"{type(self).__name__} has no reading {name!r}: it has {names}")
        values = np.empty(len(summary.mean))
        for span, rows in _pieces(summary):
            params, _ = self._fit_all(rows)
            readings = (
                params
                if name in self.parameters
                else [*params, *self._on_rows(self.to_moments, 2, *params)]
            )
            values[span] = readings[names.index(name)]
        return values

    def _fit_rows(
        self, summary: Summary, waves: Any = None
    ) -> tuple[dict[str, Any], Any, np.ndarray]:
        self._require(2 * self._fit_order, "standard errors")
        params, causes = self._fit_all(summary)
        reasons = ["ok", *(reason for _, _, reason in self._obstacles(summary, params))]
        loadings, *covariances = self._covariances(summary, params)
        observed, implied = (cov.diagonal().T for cov in covariances)
        variances = widened_rows(
            waves, loadings, observed * summary.bessel, np.fmax(observed, implied)
        )
        named = dict(zip(self.parameters, params, strict=True))
        return named, np.where(causes, np.nan, variances), np.array(reasons, object)[causes]

    def _slopes(self, moments: list[Any], params: np.ndarray) -> np.ndarray:
        """The derivative of each parameter by each moment, in each row."""
        return (complex_slopes if self._takes_arrays else central_slopes)(self._solve_rows, moments)

    def _implied(self, params: np.ndarray) -> list[Any]:
        """The model's central moments, from the second to twice the order that is matched."""
        var = self._on_rows(self.to_moments, 2, *params)[1]
        if self._fit_order == 1:
            return [var]
        skew, kurtosis = self._on_rows(self._skew_and_kurtosis, 2, *params)
        unknown = [var * math.nan] * (2 * self._fit_order - 4)
        return [var, skew * var * np.sqrt(var), (kurtosis + 3) * var * var, *unknown]

    def _covariances(self, rows: Summary, params: np.ndarray) -> list[np.ndarray]:
        """The loadings, then the covariance by the data's own higher moments and by the model's."""
        slopes = self._slopes(self._matched(rows), params)
        return [loadings_of(slopes, rows.centrals)] + [
            propagated(slopes, centrals) / rows.n_eff
            for centrals in (rows.centrals, self._implied(params))
        ]

    def _allowed(self) -> dict[str, Interval]:
        """The least and the greatest value of each parameter."""
        return {
            name: (
                low if self._attains_ends else math.nextafter(low, high),
                high if self._attains_ends and high < math.inf else math.nextafter(high, low),
            )
            for name, (low, high) in self.parameters.items()
        }


def _pieces(summary: Summary) -> Iterator[tuple[slice, Summary]]:
    columns = np.broadcast_arrays(*(getattr(summary, name) for name in SUMMARY), *summary.centrals)
    for start in range(0, len(summary.mean), ROWS_AT_ONCE):
        span = slice(start, start + ROWS_AT_ONCE)
        yield span, Summary([column[span] for column in columns])
