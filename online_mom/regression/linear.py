"""Least squares."""

import math
from collections.abc import Hashable, Iterable
from numbers import Real
from typing import Any, Self

import numpy as np

from online_mom._kernels import LeastSquares, Plan
from online_mom.accumulators.bases import product_sums
from online_mom.accumulators.cross import CrossMoments
from online_mom.errors import Error
from online_mom.regression.bases import INTERCEPT, Line, Names, canonical, like_rows


class LinearRegression(LeastSquares, Line):
    """The exact least-squares fit to every event so far. It is a river regressor.

    >>> r = om.LinearRegression()
    >>> r.learn_one({"T": 50}, 800)
    >>> r.learn_many({"T": [60, 70]}, [700, 300])
    >>> r.params, r.predict_one({"T": 48})
    ({'intercept': 2100.0, 'T': -25.0}, 900.0)
    """

    def __init__(
        self,
        intercept: bool = True,
        l2: float = 0.0,
        robust: bool = False,
        weights: str = "relative",
        target: Hashable = None,
        features: Iterable[Hashable] | None = None,
    ) -> None:
        if not (isinstance(l2, Real) and 0 <= l2 <= 1e200):
            raise Error(f"l2 must be a number from 0 to 1e200, not {l2!r}")
        self.l2, self.robust, self.weights = float(l2), bool(robust), weights
        self.target = target
        self._use(product_sums(4 if robust else 2, weights))
        self._choose(intercept, target, features)
        self._configure(self.intercept, self.l2)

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
        view = cls(weights=moments.weights, target=target, features=features, **settings)
        return view._view(moments, (target, *(view.features or ())))

    def _features(self, names: Names) -> list[Hashable]:
        return canonical(name for name in self._regressors(names) if name in names)

    def _plan(self) -> Plan:
        self._check_enough(1)
        plan = self._solved()
        self._check_enough(1 if self.l2 else len(plan.features) + self.intercept)
        return plan

    @property
    def params(self) -> dict[Any, float]:
        """The intercept and the slopes. Those that the data cannot identify are NaN."""
        with self._state:
            plan = self._plan()
            values = plan.solution.coefficients()
            for k in plan.solution.unidentified():
                values[k] = math.nan
            found = dict(zip((INTERCEPT, *plan.features), values, strict=True))
            return {name: found.get(name, math.nan) for name in self._labels()}

    @property
    def noise_var(self) -> float:
        """The mean squared residual, divided by n."""
        with self._state as state:
            plan = self._solved()
            return plan.solution.residual_squares / state.sums.weight if plan else math.nan

    @property
    def r2(self) -> float:
        """The share of the target's variance that is explained; about 0 with no intercept."""
        with self._state:
            plan = self._solved()
            if not (plan and plan.solution.total_squares > 0):
                return math.nan
            return 1 - plan.solution.residual_squares / plan.solution.total_squares

    def predict_many(self, X: Any) -> Any:
        """`predict_one` of each row: a series for a pandas frame, and otherwise an array."""
        with self._state:
            plan = self._solved()
            size, columns = self._columns(X, plan.features if plan else ())
            values = np.zeros(size)
            if plan:
                fit = plan.solution.wide()
                values += fit["beta"][0, 0] + fit["pivots"][-1]
                for k, column in enumerate(columns, 1):
                    values += fit["beta"][k, 0] * (column - fit["pivots"][k])
        return like_rows(X, values)
