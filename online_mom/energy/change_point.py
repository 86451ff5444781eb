"""Energy against temperature, as a river regressor."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import Binned, OnHinges, binned_state
from online_mom.energy.bins import COARSEST, COLDEST, FINEST, HOTTEST, Bins
from online_mom.energy.curves import PARAMETERS, Curve, best_curve
from online_mom.energy.runs import dependence_along
from online_mom.energy.weather import OfWeather, weather_sums
from online_mom.errors import Error, NoFit, NotEnoughData
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate
from online_mom.regression.predictions import predictions_at


class ChangePoint(OnHinges, OfWeather):
    """Energy that falls with temperature while heating, and rises with it while cooling.

    `on` names the temperature among the features, and can be left out if it is the only one.
    `kind` is "2P", "3PH", "3PC", "4P" or "5P", or "auto" for the sensible shape with the least BIC.
    The fit is the exact least-squares one over all knots that are multiples of `resolution`.

    >>> t = np.arange(30.0, 90.0)
    >>> cp = ChangePoint(on="temp_f")
    >>> cp.learn_many({"temp_f": t}, 400 + 12 * np.maximum(t - 65, 0))
    >>> cp.shape, {name: round(value, 6) for name, value in cp.params.items()}
    ('3PC', {'base': 400.0, 'cooling_slope': 12.0, 'knot': 65.0})
    >>> round(cp.predict_one({"temp_f": 70}))
    460
    """

    _state: Binned
    _stepwise = ("knot", "heating_knot", "cooling_knot")
    kind: str
    resolution: float
    weights: str

    def __init__(
        self,
        on: Hashable = None,
        kind: str = "auto",
        resolution: float = 0.25,
        weights: str = "relative",
        independent: bool = False,
    ) -> None:
        if kind not in (kinds := ("auto", *PARAMETERS)):
            raise Error(f"kind must be one of {', '.join(kinds)}, not {kind!r}")
        if not (isinstance(resolution, Real) and FINEST <= float(resolution) <= COARSEST):
            raise Error(f"resolution must be {FINEST} to {COARSEST} degrees, not {resolution!r}")
        self.kind, self.resolution, self.weights = kind, float(resolution), weights
        one_bin = weather_sums(weights, independent)
        self._watch(on, binned_state(one_bin, self.resolution, COLDEST, HOTTEST))

    def _unit_test_skips(self) -> set[str]:
        # This check of river's drops columns. A frame without the temperature is a mistake.
        return {"check_learn_many_matches_learn_one"}

    def _fitted(self) -> Curve:
        with self._state as state:
            if self._is_fitted():
                return self._curve
            edition, table, total = state.edition, state.table(), state.snapshot().cross_sums()
        bins, counts = Bins.of(table, self.resolution), self.weights == "counts"
        if not len(bins.n):
            raise NotEnoughData(
                f"there are no events with both a value{self._fields[0].place} and energy"
            )
        needed = len(PARAMETERS.get(self.kind, PARAMETERS["2P"]))
        if total.worth() < needed:
            raise NotEnoughData(f"this fit needs {needed} events, and has {int(total.worth())}")
        size, events = total.sums.sample_size, bins.weight if counts else bins.n
        if total.sums.has_faded():
            # The newest events weigh double the average, hence the 2.
            events = np.minimum(bins.n, bins.share * 2 * total.worth())
        curve = best_curve(bins, size, events, self.kind, self.resolution)
        self._keep(curve, edition)
        return curve

    def _statistic(self, name: str) -> float:
        try:
            return self._fitted().statistics()[name]
        except NoFit:
            return math.nan

    def _readings(self) -> dict[str, Any]:
        return {"shape": self.shape, **self.params}

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        return predictions_at(self, {self.on: 50.0})

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        shapes = PARAMETERS if self.kind == "auto" else [self.kind]
        params = dict.fromkeys(name for shape in shapes for name in PARAMETERS[shape])
        return params, {"shape": str, "r2": float, "cv_rmse": float, "nmbe": float}

    @property
    def shape(self) -> str:
        """The shape that was fitted: `kind`, or what "auto" chose."""
        return self._fitted().shape

    @property
    def params(self) -> dict[str, float]:
        """The energy at the knots (`base`), the slopes in energy per degree, and the knots."""
        return self._fitted().params

    @property
    def r2(self) -> float:
        """The share of the energy's variance that is explained."""
        return self._statistic("r2")

    @property
    def cv_rmse(self) -> float:
        """The root of the squared residuals over n - p, as a fraction of the mean energy."""
        return self._statistic("cv_rmse")

    @property
    def nmbe(self) -> float:
        """The residuals over n - p, as a fraction of the mean: 0 but for rounding."""
        return self._statistic("nmbe")

    def estimate(self) -> Estimate:
        """The parameters with their errors, and `shape`, `r2`, `cv_rmse` and `nmbe`.

        >>> cp = ChangePoint(kind="2P")
        >>> cp.learn_many({"T": [50, 60, 70]}, [800, 700, 300])
        >>> round(cp.estimate().std_errors["slope"], 3)
        8.66
        """
        with self._state as state:
            curve = self._fitted()
            cov = curve.cov()
            dependence = dependence_along(curve, state, cov)
        notes = ["the data do not fix a knot, so there are no errors"] * bool(np.isnan(cov).any())
        return Estimate(
            f"ChangePoint {curve.shape}",
            curve.params,
            cov,
            self.n,
            dof=curve.dof,
            notes=notes,
            statistics={"shape": curve.shape, **curve.statistics()},
            dependence=dependence,
        )

    def _predicted(self, t: Any) -> Any:
        try:
            return self._fitted()(t)
        except NoFit:
            with self._state as state:
                total = state.snapshot().cross_sums()
            return np.full(np.shape(t), total.moment((None,), False) if total.sums.weight else 0.0)

    def _predict_columns(self, X: Any) -> np.ndarray:
        return self._predicted(self._temperatures(X))

    def _predictive(self, x: Mapping[Any, Any]) -> tuple[float, float, float]:
        t, curve = self._feature(x), self._fitted()
        return curve(t), math.sqrt(curve.prediction_var(t)), curve.dof

    def _doubt_at(self, x: Mapping[Any, Any]) -> Dependence | None:
        t, curve = self._feature(x), self._fitted()
        dependence = dependence_along(curve, self._state, curve.cov())
        return dependence and dependence.along(curve.gradient(t)[None])
