"""Least squares."""

import math
from collections.abc import Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import Basis, LeastSquares, Plan, f_tail
from online_mom.accumulators.absent import check_few_lacking
from online_mom.errors import Error
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate, freedom
from online_mom.regression.hypotheses import wald_f
from online_mom.regression.line import Line
from online_mom.regression.predictions import Predictive


class LinearRegression(LeastSquares, Line, Predictive):
    """The exact least-squares fit to every event so far. It is a river regressor.

    `l2` is a ridge penalty on the slopes. `robust` keeps moments of order 4, for errors (HC1)
    that hold when the noise's variance depends on the features.

    >>> r = om.LinearRegression()
    >>> r.learn_one({"T": 50}, 800)
    >>> r.learn_many({"T": [60, 70]}, [700, 300])
    >>> r.params, r.predict_one({"T": 48})
    ({'intercept': 2100.0, 'T': -25.0}, 900.0)
    """

    _l2: float
    robust: bool
    _figures = ("adj_r2", "residual_std", "f_stat", "f_pvalue")

    def __init__(
        self,
        intercept: bool = True,
        l2: float = 0.0,
        robust: bool = False,
        weights: str = "relative",
        target: Hashable = None,
        features: Iterable[Hashable] | None = None,
        absent: int | None = None,
        independent: bool = False,
    ) -> None:
        self.robust = bool(robust)
        self._start(4 if robust else 2, weights, intercept, target, features, absent, independent)
        self.l2 = l2

    @property
    def l2(self) -> float:
        """The ridge penalty. It can be changed at any time, since it is no part of the sums."""
        return self._l2

    @l2.setter
    def l2(self, l2: float) -> None:
        if not (isinstance(l2, Real) and 0 <= float(l2) <= 1e200):
            raise Error(f"l2 must be a number from 0 to 1e200, not {l2!r}")
        self._l2 = float(l2)
        self._configure(self.intercept, self._l2, self.robust, self.features is None)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"l2"}

    def _fitted(self) -> Plan:
        plan = self._solved()
        needed, sums = 1, self._state.sums
        if plan and not self.l2:
            needed = len(plan.features) + self.intercept
            if self._state.worth() < needed and sums.has_faded():
                met = [
                    name
                    for name in plan.features
                    if not sums.is_indicator(self._state.position(name))
                ]
                needed = max(
                    round(plan.solution.rank - plan.solution.faded(sums)), len(met) + self.intercept
                )
        self._check_enough(needed)
        return plan

    def _uncertainty(self, plan: Plan) -> tuple[Basis, np.ndarray, float]:
        """The whitened regressors, the covariance of their coefficients, and its freedom."""
        state, basis = self._state, Basis(plan.solution)
        # Ridge whitens the penalised products, so the plain ones fall short of the identity.
        cov = basis.products(basis, state.sums)[:, :-1] if self.l2 else np.eye(basis.rank)
        used = float(cov.trace()) if self.l2 else basis.rank - plan.solution.faded(state.sums)
        dof = freedom(state.sums.sample_size, used)
        if self.robust:
            return basis, basis.filling(basis, state.squared) * (state.sums.sample_size / dof), dof
        return basis, cov * (plan.solution.residual_squares / dof), dof

    def estimate(self) -> Estimate:
        """The parameters with their errors, and `r2`, `adj_r2`, `residual_std` and the F test.

        >>> r = om.LinearRegression()
        >>> r.learn_many({"T": [50, 60, 70]}, [800, 700, 300])
        >>> e = r.estimate()
        >>> round(e.std_errors["T"], 3), round(e.f_stat, 3)
        (8.66, 8.333)
        """
        with self._state as state:
            check_few_lacking(state)
            plan = self._fitted()
            basis, cov, dof = self._uncertainty(plan)
            size, first = state.sums.sample_size, int(plan.solution.has_constant)
            tested = np.eye(basis.rank)[first:]  # the directions that a constant does not explain
            if first and not self.intercept:
                tested = np.linalg.svd(basis.constant(state.sums)[None])[2][1:]
            dependence = self._dependence(basis, basis, cov)
            f, f_dof = wald_f(
                tested @ basis.effects,
                tested @ cov @ tested.T,
                dof,
                dependence and dependence.along(tested),
            )
            figures = {
                "adj_r2": 1 - (1 - self.r2) * (size - first) / dof,
                "residual_std": math.sqrt(self.noise_var * size / dof),
                "f_stat": f,
                "f_pvalue": f_tail(f, basis.rank - first, f_dof),
            }
            notes = ["ridge shrinks the slopes, and the errors leave out that bias"] * (self.l2 > 0)
            return self._result(basis, cov, dof, notes, figures, dependence)

    def _predictive(self, x: Mapping[Any, Any]) -> tuple[float, float, float]:
        with self._state as state:
            plan = self._fitted()
            basis, cov, dof = self._uncertainty(plan)
            point = basis.at(plan.values(self, x))
            variance = self.noise_var * state.sums.sample_size / dof + point @ cov @ point
            unbounded = plan.leverage(self, x, self.features is None) == math.inf
            return plan.predict(self, x), math.inf if unbounded else math.sqrt(abs(variance)), dof

    def _doubt_at(self, x: Mapping[Any, Any]) -> Dependence | None:
        plan = self._fitted()
        basis, cov, _ = self._uncertainty(plan)
        dependence = self._dependence(basis, basis, cov)
        return dependence and dependence.along(basis.at(plan.values(self, x))[None])
