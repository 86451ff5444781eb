"""Regression on features that are correlated with the noise, by way of instruments."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from online_mom._kernels import Basis, NamedSums, Plan
from online_mom.accumulators.absent import check_few_lacking
from online_mom.errors import Error, InfeasibleMoments, NoFit, NotEnoughData
from online_mom.inference.estimate import Estimate, freedom
from online_mom.regression.hypotheses import inverse_root, j_test, spare_directions, wald_f
from online_mom.regression.line import Line, Names, canonical, distinct_names, require_variables

WEAK = 10  # the usual rule of thumb for a first-stage F


class _Fit:
    """Least squares, moved until its residual is as near orthogonal to the instruments as can be.

    Regressors and instruments are both whitened, so plain doubles are enough here.
    """

    def __init__(self, model: "IVRegression") -> None:
        self.state: NamedSums = model._state
        self.version = self.state.version
        self.intercept = model.intercept
        features = model._features(self.state.names)
        self.exog = [name for name in features if name not in model.endog]
        self.columns = [*self.exog, *canonical(model.instruments)]
        model._check_enough(len(self.columns) + self.intercept)
        self.plan = self.regress(model.target, features)
        self.regressors = Basis(self.plan.solution)
        self.instruments = Basis(self.regress(model.target, self.columns).solution)
        self.surplus = self.instruments.rank - self.regressors.rank
        products = self.instruments.products(self.regressors, self.state.sums)
        self.slopes, self.conditions = products[:, :-1], products[:, -1]
        # The least canonical correlation of regressors and instruments.
        self.relevance = min(np.linalg.svd(self.slopes, compute_uv=False), default=1.0)
        if self.surplus < 0 or self.relevance < 1e-12:
            raise InfeasibleMoments(
                f"the instruments do not identify {list(model.endog)}: they are constant, "
                "collinear with the other features, or unrelated to these"
            )
        self.weigh(np.eye(self.instruments.rank))
        if model.method == "gmm" and self.surplus:
            root = inverse_root(self.filling())
            if root is None:
                raise InfeasibleMoments(
                    "the conditions' covariance is singular, as with an exact fit or a feature "
                    "that marks one event, so it cannot weigh them: use method='2sls'"
                )
            self.weigh(root)

    def regress(self, target: Hashable, features: list[Hashable]) -> Plan:
        return Plan(self.state, features, target, self.intercept).solve(self.state, 0.0)

    def weigh(self, root: np.ndarray) -> None:
        """Move to where `root @ conditions` is least."""
        self.root, self.response = root, np.linalg.pinv(root @ self.slopes) @ root
        step = self.response @ self.conditions
        self.regressors.move(step)
        self.conditions = self.conditions - self.slopes @ step

    def filling(self) -> np.ndarray:
        return self.instruments.filling(self.regressors, self.state.squared)

    def misfit(self, root: np.ndarray | None) -> float:
        """The least that any coefficients can make the squared length of `root @ conditions`."""
        if root is None:
            return math.nan
        slopes, conditions = root @ self.slopes, root @ self.conditions
        left = conditions - slopes @ np.linalg.lstsq(slopes, conditions)[0]
        return float(left @ left)


class IVRegression(Line):
    """Two-stage least squares ("2sls") or two-step efficient GMM ("gmm"). A river regressor.

    `endog` and `instruments` are keys of x, and every other key is an exogenous feature. The
    errors of "gmm" are always robust.

    >>> iv = om.IVRegression(endog=["price"], instruments=["tax"])
    >>> iv.learn_many({"price": [1, 3, 4, 6], "tax": [0, 0, 1, 1]}, [9, 11, 3, 5])
    >>> round(iv.params["price"], 9), round(iv.predict_one({"price": 5}), 9)
    (-2.0, 4.0)
    """

    __slots__ = ("_last",)  # a slot, so that copies do not inherit it
    _last: _Fit
    endog: Names
    instruments: Names
    method: str
    robust: bool

    def __init__(
        self,
        endog: Iterable[Hashable],
        instruments: Iterable[Hashable],
        method: str = "2sls",
        intercept: bool = True,
        robust: bool = False,
        weights: str = "relative",
        target: Hashable = None,
        features: Iterable[Hashable] | None = None,
        absent: int | None = None,
        independent: bool = False,
    ) -> None:
        if method not in ("2sls", "gmm"):
            raise Error(f"method must be '2sls' or 'gmm', not {method!r}")
        self.endog = distinct_names("endogenous features", endog)
        self.instruments = distinct_names("instruments", instruments)
        if not 0 < len(self.endog) <= len(self.instruments):
            raise Error(
                "there must be an endogenous feature, and at least as many instruments: "
                f"not {len(self.endog)} and {len(self.instruments)}"
            )
        self.method, self.robust = method, bool(robust) or method == "gmm"
        self._start(
            4 if self.robust else 2, weights, intercept, target, features, absent, independent
        )
        exog = [name for name in self.features or () if name not in self.endog]
        roles = (target, *self.endog, *self.instruments, *exog)
        distinct_names("target, features and instruments", roles)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"endog": ["gallup"], "instruments": ["ipsos", "you_gov"]}

    def _regressors(self, names: Names) -> Names:
        listed = dict.fromkeys((*super()._regressors(names), *self.endog))
        return tuple(name for name in listed if name not in self.instruments)

    @property
    def _figures(self) -> tuple[str, ...]:  # type: ignore[override]
        return (*(f"first_stage_f_{name}" for name in self.endog), "j_stat", "j_pvalue")

    def _fit(self) -> _Fit:
        state, last = self._state, getattr(self, "_last", None)
        if last is None or last.state is not state or last.version != state.version:
            self._check_enough(1)
            require_variables((*self.endog, *self.instruments), state.names, NotEnoughData)
            last = self._last = _Fit(self)
        return last

    def _fitted(self) -> Plan:
        return self._fit().plan

    def _solved(self) -> Plan | None:
        try:
            return self._fitted()
        except NoFit:
            return None

    def predict_one(self, x: Mapping[Any, Any]) -> float:
        """The fitted value, which needs no instruments: 0.0 until there is a fit."""
        with self._state:
            plan = self._solved()
            return plan.predict(self, x) if plan else 0.0

    def estimate(self) -> Estimate:
        """The parameters with their large-sample errors, the J test and `first_stage_f`."""
        with self._state as state:
            check_few_lacking(state)
            fit = self._fit()
            dof = freedom(state.sums.sample_size, fit.instruments.rank)
            if self.robust:
                filling = fit.filling()
            else:
                noise = fit.plan.solution.residual_squares / state.sums.sample_size
                filling = noise * np.eye(fit.instruments.rank)
            root = fit.root if self.method == "gmm" else inverse_root(filling)
            strength, notes = self._first_stage(fit, dof)
            dependence = self._dependence(fit.instruments, fit.regressors, filling, fit.response)
            spare = None
            if dependence and fit.surplus and root is not None:
                spare = dependence.along(spare_directions(root @ fit.slopes) @ root)
            figures = {"first_stage_f": strength, **j_test(fit.misfit(root), fit.surplus, spare)}
            cov = fit.response @ filling @ fit.response.T
            dependence = dependence and dependence.along(fit.response)
            return self._result(fit.regressors, cov, math.inf, notes, figures, dependence)

    def _first_stage(self, fit: _Fit, dof: float) -> tuple[dict[Any, float], list[str]]:
        """The instruments' F in the regression of each endogenous feature, and any warning."""
        state, strength = self._state, {}
        first = fit.regress(self.target, fit.exog).solution.rank
        excluded = fit.instruments.rank - first
        for name in self.endog:
            solution = fit.regress(name, fit.columns).solution
            basis = Basis(solution)
            if self.robust:
                cov = basis.filling(basis, state.squared) * state.sums.sample_size
            else:
                cov = np.eye(basis.rank) * solution.residual_squares
            dependence = self._dependence(basis, basis, cov / dof)
            dependence = dependence and dependence.along(np.eye(basis.rank)[first:])
            strength[name], _ = wald_f(
                basis.effects[first:], cov[first:, first:] / dof, dof, dependence
            )
        notes = [
            f"weak instruments for {name!r}: the first-stage F is {f:.3g}, under {WEAK}"
            for name, f in strength.items()
            if f < WEAK
        ]
        # Instruments can move every feature, and yet all of them together.
        explained = fit.relevance**2
        if (
            not notes
            and len(self.endog) > 1
            and explained * dof < WEAK * excluded * (1 - explained)
        ):
            joint = explained / (1 - explained) * dof / excluded
            notes.append(
                "weak instruments: they barely tell the endogenous features apart "
                f"(the Cragg-Donald F is {joint:.3g}, under {WEAK})"
            )
        return strength, notes
