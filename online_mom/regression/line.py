"""What least squares and instrumental variables share: named features and a fitted line."""

import math
from collections.abc import Callable, Collection, Hashable, Iterable, Sized
from itertools import chain, compress
from typing import Any, Self

import numpy as np
from river import base

from online_mom._kernels import LACKING, LATE_IS_NOTED, Basis, Batch, Plan, variable_place
from online_mom.accumulators.absent import check_few_lacking, notes_on_absence, settled_names
from online_mom.accumulators.cross import CrossMoments
from online_mom.accumulators.feeding import OfExamples, product_sums
from online_mom.accumulators.inputs import as_column, check_length
from online_mom.accumulators.named_columns import Ragged, raw_columns, where_lacking
from online_mom.errors import Error, IncompatibleState, InvalidObservation, NotEnoughData
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate
from online_mom.regression.predictions import Predicting, predictions_at
from online_mom.regression.residuals import dependence_in

INTERCEPT = "intercept"
Names = tuple[Any, ...]


def distinct_names(setting: str, names: Iterable[Hashable]) -> Names:
    listed = names if isinstance(names, Iterable) and not isinstance(names, str) else (names,)
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in listed)
    if not all(isinstance(name, Hashable) for name in plain):
        raise Error(f"the {setting} must be names, not {names!r:.60}")
    if len(set(plain)) < len(plain):
        raise Error(f"a name stands twice among the {setting}: {list(plain)}")
    return plain


def canonical(names: Iterable[Hashable]) -> list[Hashable]:
    """An order that is the same however the names were met."""
    return sorted(names, key=lambda name: (str(name), isinstance(name, str)))


def require_variables(needed: Names, names: Names, error: type[Error] = IncompatibleState) -> None:
    for name in needed:
        if name not in names:
            problem = (
                "name the variable to predict with target="
                if name is None
                else f"there is no variable {name!r}"
            )
            raise error(f"{problem}: there are {[own for own in names if own is not None]}")


def _check_labels(X: Any, given: list[Hashable], features: list[Hashable]) -> None:
    """A name can be absent, but columns that go by position cannot."""
    if isinstance(X, np.ndarray) and X.ndim == 2:
        mistaken = not set(features).issubset(given)
    else:
        numbered = [{isinstance(name, int) for name in names} for names in (given, features)]
        mistaken = numbered in ([{True}, {False}], [{False}, {True}])
    if mistaken:
        raise InvalidObservation(
            f"the columns are {given!s:.100}, and the model's features are {features!s:.100}: "
            "label them as they were when it learned"
        )


class Line(OfExamples, Predicting, base.Regressor):
    """A regressor that is linear in the `features` of its state: by default, all but `target`."""

    weights: str
    intercept: bool
    features: Names | None
    _figures: tuple[str, ...]  # the names of those that an estimate may have, beside `r2`

    def _start(
        self,
        order: int,
        weights: str,
        intercept: bool,
        target: Hashable,
        features: Iterable[Hashable] | None,
        absent: int | None,
        independent: bool,
    ) -> None:
        (self.target,) = distinct_names("target", [target])
        self.weights, self.intercept = weights, bool(intercept)
        self.features = None if features is None else distinct_names("features", features)
        self._use(product_sums(order, weights, absent, LATE_IS_NOTED, independent))
        self._check_names(self.features or ())

    @classmethod
    def of(
        cls,
        moments: CrossMoments,
        target: Hashable = None,
        features: Iterable[Hashable] | None = None,
        **settings: Any,
    ) -> Self:
        """A live view that regresses `target` on `features`: by default, all the other variables.

        >>> c = om.CrossMoments()
        >>> c.update_many({"T": [50, 60, 70], "E": [800, 700, 300], "wind": [3, 9, 4]})
        >>> om.LinearRegression.of(c, target="E", features=["T"]).params
        {'intercept': 2100.0, 'T': -25.0}
        """
        if not isinstance(moments, CrossMoments) or moments._state.closed:
            raise IncompatibleState("a regression reads a CrossMoments that keeps every product")
        settings |= {
            "weights": moments.weights,
            "absent": moments.absent,
            "target": target,
            "features": features,
        }
        view = cls(**settings)
        if moments.order < view.moments.order:
            raise IncompatibleState(f"robust fits need moments of order 4, not {moments.order}")
        if moments.n:
            require_variables((target, *(view.features or ())), moments.variables)
        view._textbook = view.independent
        view._use(moments._state)
        return view

    @property
    def moments(self) -> CrossMoments:
        """The accumulator that this reads. The target is its variable `target`."""
        return CrossMoments._on(self._state)

    def _check_names(self, names: Names) -> None:
        super()._check_names(names)
        if self.intercept and INTERCEPT in (names if self.features is None else self.features):
            raise InvalidObservation(
                "a feature cannot be called 'intercept': rename it, or pass intercept=False"
            )

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        return predictions_at(self, dict.fromkeys(self._state.names, 2.0))

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        params = (INTERCEPT,) * self.intercept + self._regressors((*features, self.target))
        return params, dict.fromkeys(("r2", *self._figures), float)

    def _reading_names(self) -> Collection[Any] | None:
        names = settled_names(self._state, self.target) if self.features is None else self.features
        if names is None:
            return None
        return [*chain(*self._column_names([name for name in names if name != self.target]))]

    def _regressors(self, names: Names) -> Names:
        """The features among a state's variables, in the order that users know them."""
        require_variables((self.target,), names)
        if self.features is not None:
            return self.features
        features = tuple(name for name in names if name != self.target)
        self._check_names(features)
        return features

    def _features(self, names: Names) -> list[Hashable]:
        """Those that have been met, in the order of elimination."""
        return canonical(set(self._regressors(names)).intersection(names))

    def _solved(self) -> Plan | None:
        """The fit to predict with, if there is one. Use it under the state's lock."""
        raise NotImplementedError

    def _fitted(self) -> Plan:
        """The fit to report, or an error that says why there is none."""
        raise NotImplementedError

    def _check_enough(self, needed: int) -> None:
        if not self._state.sums.weight:
            raise NotEnoughData("there are no events to fit")
        if (worth := self._state.worth()) < needed:
            raise NotEnoughData(f"this fit needs {needed} events, and has {int(worth)}")

    def _columns(self, plan: Plan) -> dict[Any, int | None]:
        """Each coefficient's column in the solution, or None where it is not identified."""
        columns = {name: k for k, name in enumerate(plan.features, 1)}
        if self.intercept:
            columns[INTERCEPT] = 0
        lost = plan.solution.unidentified()
        labels = (INTERCEPT,) * self.intercept + self._regressors(self._state.names)
        return {name: None if (k := columns.get(name)) in lost else k for name in labels}

    @property
    def params(self) -> dict[Any, float]:
        """The intercept and the slopes. Those that the data cannot identify are NaN."""
        with self._state as state:
            check_few_lacking(state)
            plan = self._fitted()
            values = plan.solution.coefficients()
            return {n: math.nan if k is None else values[k] for n, k in self._columns(plan).items()}

    @property
    def noise_var(self) -> float:
        """The sum of squared residuals, divided by n."""
        with self._state as state:
            plan = self._solved()
            return plan.solution.residual_squares / state.sums.weight if plan else math.nan

    @property
    def r2(self) -> float:
        """The share of the target's variance that is explained; with no constant, about 0."""
        with self._state:
            plan = self._solved()
            if not (plan and plan.solution.total_squares > 0):
                return math.nan
            return 1 - plan.solution.residual_squares / plan.solution.total_squares

    def _result(
        self,
        basis: Basis,
        cov: np.ndarray,
        dof: float,
        notes: list[str],
        figures: dict[str, Any],
        dependence: Dependence | None,
    ) -> Estimate:
        """The result, given the covariance of the whitened coefficients."""
        columns = self._columns(self._fitted())
        loadings = basis.loadings[[k or 0 for k in columns.values()]]
        cov, unknown = loadings @ cov @ loadings.T, [k is None for k in columns.values()]
        cov[unknown] = cov[:, unknown] = math.nan
        if lost := [repr(name) for name, k in columns.items() if k is None]:
            notes = [f"not identified (constant or collinear features): {', '.join(lost)}", *notes]
        notes = [*notes, *notes_on_absence(self._state)]
        return Estimate(
            type(self).__name__,
            self.params,
            (cov + cov.T) / 2,
            self.n,
            dof=dof,
            notes=notes,
            statistics={"r2": self.r2, **figures},
            dependence=dependence and dependence.along(loadings),
        )

    def _dependence(
        self, conditions: Basis, fit: Basis, own: np.ndarray, response: np.ndarray | None = None
    ) -> Dependence | None:
        return (
            None
            if self.independent
            else dependence_in(self._state.sums, conditions, fit, own, response)
        )

    def _predict_columns(self, X: Any) -> np.ndarray:
        given = {
            name: column if isinstance(column, Sized) else as_column(column, variable_place(name))
            for name, column in raw_columns(X).items()
        }
        size = len(next(iter(given.values()), X))
        with self._state:
            plan = self._solved()
            if not plan:
                return np.zeros(size)
            _check_labels(X, list(given), list(plan.features))
            columns, incomplete = [], np.zeros(size, bool)
            for k, name in enumerate(plan.features, 1):
                column = as_column(
                    given.get(name, np.broadcast_to(LACKING, size)), variable_place(name)
                )
                check_length(size, column, f"values{variable_place(name)}")
                if name not in given or isinstance(given[name], Ragged):
                    if plan.in_absence(k) == 0:
                        column = np.where(where_lacking(column), 0.0, column)
                    incomplete |= where_lacking(column)
                columns.append(column)
            predictions = plan.predict_many(self, Batch(size, plan.features, columns, None))
            for i in np.flatnonzero(incomplete) if incomplete.any() else ():
                row = np.array([column[i] for column in columns], float)
                present = compress(zip(plan.features, row, strict=True), ~where_lacking(row))
                predictions[i] = plan.predict(self, dict(present))
            return predictions
