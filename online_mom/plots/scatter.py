"""A target against its one feature."""

import math
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from online_mom.accumulators.inputs import as_column, check_length
from online_mom.energy import ChangePoint
from online_mom.errors import Error
from online_mom.plots.canvas import DATA, FIT, canvas, legend_below, listed, literal
from online_mom.regression.linear import LinearRegression

_MOST_POINTS = 5000


def energy_curve(model: ChangePoint, data: Any, x: str | None, y: str | None) -> Figure:
    curve = model._fitted()
    bins = curve.bins
    figure, (axes,) = canvas(
        f"ChangePoint {curve.shape}, n = {model.n:,}, "
        f"R² {model.r2:.3f}, CV(RMSE) {model.cv_rmse:.1%}"
    )
    _scatter(axes, data)
    areas = 4 + 30 * bins.weight / bins.weight.max()
    label = f"mean of each {model.resolution:g}° bin"
    axes.scatter(bins.t, bins.e, areas, color="C1", alpha=0.7, linewidths=0, label=label)
    corners = np.array([bins.t[0], *curve.knots, bins.t[-1]])
    axes.plot(corners, curve(corners), color=FIT, linewidth=2, label="fit")
    for knot in curve.knots:
        axes.axvline(knot, color=FIT, linestyle=":", linewidth=1)
        axes.annotate(f" {knot:g}°", (knot, 0.02), xycoords=("data", "axes fraction"), color=FIT)
    axes.set(xlabel=literal(x or model.on or "temperature"), ylabel=literal(y or "energy"))
    legend_below(figure)
    return figure


def line(model: LinearRegression, data: Any, x: str | None, y: str | None) -> Figure:
    feature = [*model.params][-1]
    figure, (axes,) = canvas(f"LinearRegression, n = {model.n:,}, R² {model.r2:.3f}")
    drawn = _scatter(axes, data)
    if len(drawn):
        grid = np.linspace(drawn.min(), drawn.max(), 50)
    else:  # the sums know the feature's spread
        reach = 2 * math.sqrt(model.moments.cov(feature, feature))
        grid = model.moments.mean(feature) + np.linspace(-reach, reach, 50)
    low, high = zip(*(model.predict_interval({feature: at}) for at in grid), strict=True)
    axes.plot(grid, model.predict_many({feature: grid}), color=FIT, label=listed(model.params))
    axes.fill_between(grid, low, high, color=FIT, alpha=0.12, label="95% prediction interval")
    axes.set(xlabel=literal(x or feature), ylabel=literal(y or model.target or "y"))
    handles = [*axes.lines, *axes.collections]
    legend_below(figure, handles, [each.get_label() for each in handles])
    return figure


def _scatter(axes: Any, data: Any) -> np.ndarray:
    """Returns the feature's values."""
    if data is None:
        return np.empty(0)
    if not isinstance(data, tuple | list) or len(data) != 2:
        raise Error("the data of a regression is a pair: the feature's values and the target's")
    x, y = (np.asarray(as_column(column), float) for column in data)
    check_length(len(x), y, "targets")
    known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    shown = np.random.default_rng(0).permutation(known)[:_MOST_POINTS]
    label = "data" if len(shown) == len(known) else f"{len(shown):,} events at random"
    axes.scatter(x[shown], y[shown], 8, color=DATA, linewidths=0, label=label)
    return x[known]
