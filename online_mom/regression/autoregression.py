"""The method of moments for a time series."""

import copy
import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np
from river.time_series.base import Forecaster
from scipy.linalg import toeplitz

from online_mom._kernels import MAX_LAGS, Forecasting, Lags, lags_state, waves_of
from online_mom.accumulators.feeding import OfNumbers, power_sums
from online_mom.accumulators.moments import Moments
from online_mom.errors import NO_DATA, IncompatibleState, InfeasibleMoments, NoFit, NotEnoughData
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate, freedom
from online_mom.settings import whole_number

MOST_LATE = 0.1  # the share of events that may be out of order


class Autoregression(Forecasting, OfNumbers, Forecaster):
    """Each value as a line in the `order` values before it, by Yule-Walker. A river forecaster.

    The events are the steps of the series, in their order. Give None for a step with no value.

    >>> a = om.Autoregression(order=1)
    >>> a.update_many([1, 2, 3, 4, 5])
    >>> {name: round(value, 9) for name, value in a.params.items()}
    {'intercept': 1.8, 'lag_1': 0.4}
    >>> [round(value, 2) for value in a.forecast(2)]
    [3.8, 3.32]
    """

    _state: Lags
    _ordered = True

    def __init__(
        self, order: int = 1, weights: str = "relative", independent: bool = False
    ) -> None:
        order = whole_number("order", order, 1, MAX_LAGS)
        self._use(lags_state(power_sums(2, weights, independent), order))

    def _reformed(self, description: dict[str, Any]) -> Self:
        return self._emptied()

    @property
    def _start(self) -> int:
        return self._state.first

    def _check_shardable(self, timed: bool) -> None:
        raise IncompatibleState(
            "an Autoregression needs its events in order, which partitions do not keep: "
            "fit consecutive stretches apart, and add them up"
        )

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return ["intercept", *(f"lag_{k + 1}" for k in range(self.order))], {"noise_var": float}

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        return {"forecast": partial(self.forecast, 3), "acf": partial(self.acf, self.order)}

    @property
    def order(self) -> int:
        """How many earlier values each one is explained by."""
        return self._state.order

    @property
    def moments(self) -> Moments:
        """A copy of the mean and the variance of the values."""
        return Moments._on(self._sums.copy())

    def _fitted(self) -> tuple[list[float], list[float], float]:
        state, needed = self._state, self.order + 1
        if state.n_late > MOST_LATE * state.steps:
            raise NotEnoughData(f"{self._lateness()}: sort the events by time")
        if not self._sums.weight:
            raise NotEnoughData(NO_DATA)
        if state.worth() < needed or (solved := self._solved()) is None:
            raise NotEnoughData(f"this fit needs {needed} values, and a pair of them at each lag")
        return solved

    def _lateness(self) -> str:
        return f"{self._state.n_late:,} events were skipped, as they came after later ones"

    def acf(self, k: int) -> float:
        """The autocorrelation at a lag up to `order`. NaN without pairs, or without spread."""
        k = whole_number("k, a lag within the order,", k, 0, self.order)
        try:
            covariances = self._fitted()[0]
        except NoFit:
            return math.nan
        return covariances[k] / covariances[0] if covariances[0] else math.nan

    @property
    def noise_var(self) -> float:
        """The variance of the error of a forecast one step ahead. NaN while there is no fit."""
        try:
            return self._fitted()[2]
        except NoFit:
            return math.nan

    @property
    def params(self) -> dict[str, float]:
        """The intercept, and the coefficients `lag_1`, `lag_2` and so on."""
        covariances, coefficients, _ = self._fitted()
        if not covariances[0]:
            raise InfeasibleMoments("the values are all equal, so they show no dependence")
        if not coefficients:
            raise InfeasibleMoments(
                "no stationary series has these autocorrelations: try a lower order"
            )
        values = [self.moments.mean * (1 - math.fsum(coefficients)), *coefficients]
        return dict(zip(self._column_names([])[0], values, strict=True))

    def estimate(self) -> Estimate:
        """The parameters with their errors, which widen if dependence is left beyond the lags.

        >>> a = om.Autoregression(order=1)
        >>> a.update_many([1, 2, 3, 4, 5])
        >>> round(a.estimate().std_errors["lag_1"], 3)
        0.41
        """
        fit = copy.copy(self)
        params, (covariances, coefficients, noise) = fit.params, fit._fitted()
        values, order, rest = fit.moments, fit.order, 1 - math.fsum(coefficients)
        pairs = min(values.n_eff, *(part.n_eff + order for part in fit._state.parts))
        inverse = np.linalg.inv(toeplitz(covariances[:-1]))
        own = np.zeros((order + 1,) * 2)  # of the mean, and of the coefficients
        own[0, 0], own[1:, 1:] = noise / rest**2 / values.n_eff, noise * inverse / pairs
        loadings = np.eye(order + 1)
        loadings[0] = rest, *[-values.mean] * order
        dependence = fit._dependence(inverse, coefficients, own)
        return Estimate(
            f"Autoregression({order})",
            params,
            loadings @ own @ loadings.T,
            fit.n,
            dof=freedom(values.n_eff, order + 1),
            notes=[fit._lateness()] * (fit._state.n_late > 0),
            statistics={"noise_var": noise},
            dependence=dependence and dependence.along(loadings),
        )

    def _dependence(
        self, inverse: np.ndarray, coefficients: list[float], own: np.ndarray
    ) -> Dependence | None:
        """Of the mean and the coefficients, from the waves of the squares at each lag."""
        found = waves_of(self._state.parts, True)
        if found is None or not (count := int(found[0].min())):
            return None
        waves, order = found[2][:, :, :count], self.order
        covariances = np.vstack([waves[0, 2], waves[0, 2] - waves[1:, 2] / 2])
        lagged = covariances[toeplitz(range(order))]
        misses = covariances[1:] - np.tensordot(coefficients, lagged, 1)
        return Dependence(np.vstack([waves[0, 1], inverse @ misses]), own, found[1][0])
