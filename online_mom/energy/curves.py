"""The five shapes of ASHRAE's change-point models, fitted to bins by least squares."""

import math
from typing import Any, NamedTuple

import numpy as np

from online_mom._kernels import Hinges
from online_mom.energy.bins import Bins
from online_mom.energy.knots import MIN_EVENTS, TIE, Search
from online_mom.errors import InfeasibleMoments, NotEnoughData
from online_mom.inference.estimate import freedom

PARAMETERS = {
    "2P": ("intercept", "slope"),
    "3PH": ("base", "heating_slope", "knot"),
    "3PC": ("base", "cooling_slope", "knot"),
    "4P": ("base", "heating_slope", "cooling_slope", "knot"),
    "5P": ("base", "heating_slope", "cooling_slope", "heating_knot", "cooling_knot"),
}
_SEARCHES = {
    "3PH": Search.heating_only,
    "3PC": Search.cooling_only,
    "4P": Search.one_knot,
    "5P": Search.two_knots,
}


class Segment(NamedTuple):
    """A sloping stretch of temperatures, along which the energy moves away from its base."""

    knot: float
    low: float
    high: float

    def run(self, t: Any) -> Any:
        return np.clip(t, self.low, self.high) - self.knot

    def holds(self, t: np.ndarray) -> np.ndarray:
        return (self.low <= t) & (t < self.high)


def _segments(shape: str, knots: list[float]) -> list[Segment]:
    if shape == "2P":
        return [Segment(0.0, -math.inf, math.inf)]
    heating = Segment(knots[0], -math.inf, knots[0])
    cooling = Segment(knots[-1], knots[-1], math.inf)
    return {"3PH": [heating], "3PC": [cooling]}.get(shape, [heating, cooling])


class Curve:
    """The least-squares fit of a shape with given knots, to `size` events."""

    def __init__(self, bins: Bins, size: float, shape: str, knots: list[float]) -> None:
        self.bins, self.size, self.shape, self.knots = bins, size, shape, knots
        self.segments = _segments(shape, knots)
        runs = np.array([segment.run(bins.t) for segment in self.segments])
        # Whole bins lie on a segment, so each one's own slope tells of that segment's.
        self._on = np.array([segment.holds(bins.t) for segment in self.segments], float)
        share, self.mean = bins.share, bins.mean(bins.e)
        self._centres = runs @ share
        self._runs, e = runs - self._centres[:, None], bins.e - self.mean
        self._products = (self._runs * share) @ self._runs.T + np.diag(self._on @ (share * bins.tt))
        slopes = np.linalg.solve(
            self._products, self._runs @ (share * e) + self._on @ (share * bins.te)
        )
        self.base, self.slopes = float(self.mean - slopes @ self._centres), slopes.tolist()
        self.hinges = Hinges(self.base, self.slopes, self.segments)
        gaps, tilt = e - slopes @ self._runs, slopes @ self._on
        within = np.maximum(bins.ee - tilt * (2 * bins.te - tilt * bins.tt), 0)
        self.bias, self.noise_var = float(share @ gaps), float(share @ (gaps * gaps + within))

    @property
    def params(self) -> dict[str, float]:
        values = [self.base, *self.slopes, *self.knots]
        return dict(zip(PARAMETERS[self.shape], values, strict=True))

    @property
    def dof(self) -> float:
        return self.size - len(PARAMETERS[self.shape])

    def __call__(self, t: Any) -> Any:
        return self.hinges(t)

    def gradient(self, t: float) -> np.ndarray:
        """How the curve at a temperature moves with each parameter."""
        runs = [segment.run(t) for segment in self.segments]
        pairs = zip(self.slopes, self.segments, strict=True)
        by_knots = [-slope * (segment.low <= t < segment.high) for slope, segment in pairs]
        by_knots = [sum(by_knots)] if self.shape == "4P" else by_knots
        return np.array([1.0, *runs, *by_knots[: len(self.knots)]])

    def statistics(self) -> dict[str, float]:
        """As ASHRAE Guideline 14 has them, with n - p below the line."""
        var, mean = self.bins.energy_var, self.mean or math.nan
        inflation = self.size / self.dof if self.dof > 1e-9 else math.nan
        return {
            "r2": 1 - self.noise_var / var if var > 0 else math.nan,
            "cv_rmse": math.sqrt(self.noise_var * inflation) / mean,
            "nmbe": round(self.bias * inflation / mean, 13) + 0.0,  # what is less is rounding
        }

    def prediction_var(self, t: float) -> float:
        """The variance of a new event about the curve, taking the knots as known."""
        dof = freedom(self.size, len(self.params))
        runs = np.array([segment.run(t) for segment in self.segments]) - self._centres
        leverage = 1 + runs @ np.linalg.solve(self._products, runs)
        return float(self.noise_var * (self.size + leverage) / dof)

    def cov(self) -> np.ndarray:
        """The parameters' covariance, from the slope of the curve by each, knots included."""
        dof = freedom(self.size, len(self.params))
        by_knots = -np.array(self.slopes)[:, None] * self._on
        if self.shape == "4P":
            by_knots = by_knots.sum(axis=0, keepdims=True)
        columns = np.vstack([self._runs, by_knots[: len(self.knots)]])
        share, sloped = self.bins.share, len(self.slopes)
        offsets = columns @ share
        columns -= offsets[:, None]
        offsets[:sloped] += self._centres
        products = (columns * share) @ columns.T
        products[:sloped, :sloped] = self._products
        scales = np.sqrt(products.diagonal())
        units = np.outer(scales, scales)
        if not units.all() or np.linalg.eigvalsh(products / units)[0] < 1e-12:
            return np.full((len(self.params),) * 2, math.nan)  # a knot could be anywhere
        loadings = np.vstack([-offsets, np.eye(len(offsets))])
        cov = loadings @ (np.linalg.inv(products / units) / units) @ loadings.T
        cov[0, 0] += 1
        return cov * (self.noise_var / dof)


def best_curve(bins: Bins, size: float, events: np.ndarray, kind: str, resolution: float) -> Curve:
    """The fit of a shape with its best knots or, for "auto", of the best sensible shape."""
    t = bins.t - bins.mean(bins.t)
    t_var = bins.mean(t * t + bins.tt)
    if not t_var > 1e-20:
        raise InfeasibleMoments("the temperatures are all equal, so they show no slope")
    if kind == "2P":
        return Curve(bins, size, kind, [])
    search = Search(bins, events, resolution, kind == "auto")
    if kind != "auto":
        if (found := _SEARCHES[kind](search)) is None:
            raise NotEnoughData(
                f"{kind} needs {MIN_EVENTS} events on each side of a knot, and more temperatures "
                "than slopes"
            )
        return Curve(bins, size, kind, found[1])
    var = bins.energy_var
    line = bins.mean(t * (bins.e - bins.mean(bins.e)) + bins.te) ** 2 / t_var
    fits: dict[str, Any] = {"2P": (line, [])}
    fits |= {shape: fit for shape, method in _SEARCHES.items() if (fit := method(search))}

    def bic(shape: str) -> float:
        # Fits that are exact but for rounding tie, and the simplest wins.
        unexplained = max(1 - fits[shape][0] / var, 10 * TIE) if var > 0 else 1.0
        return size * math.log(unexplained) + len(PARAMETERS[shape]) * math.log(max(size, 2))

    shape = min(fits, key=bic)
    return Curve(bins, size, shape, fits[shape][1])
