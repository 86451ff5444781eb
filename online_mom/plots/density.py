"""A fitted density, over a histogram."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from online_mom.accumulators.inputs import as_column
from online_mom.families.best_fit import BestFit
from online_mom.plots.canvas import DATA, canvas, listed, literal

_TAIL = 0.005  # left out at an open end, so that one wild value does not squeeze the rest
_MOST_BARS = 60


def density(fit: Any, data: Any, x: str | None) -> Figure:
    families = [family for family, _ in fit.ranking()[:3]] if isinstance(fit, BestFit) else [fit]
    best = families[0]
    values = np.asarray(as_column([] if data is None else data), float)
    values = values[np.isfinite(values)]
    low, high = _extent(best, values)
    figure, (axes,) = canvas(f"{type(best).__name__} fit, n = {fit.n:,}")
    tallest = 0.0
    if len(values):
        edges = _edges(values, low, high)
        counts = np.histogram(values, edges)[0]
        heights = counts / len(values) / np.diff(edges)  # as a share of all, shown or not
        beyond = 1 - counts.sum() / len(values)
        label = f"data ({beyond:.2%} lie outside the picture)" if beyond else "data"
        axes.stairs(heights, edges, fill=True, color=DATA, label=label)
        tallest = heights.max()
    grid = np.linspace(low, high, 400)
    grid = np.unique(grid.round()) if best.whole else grid
    for rank, family in enumerate(families):
        style = "o" if best.whole and len(grid) <= _MOST_BARS else "--" if rank else "-"
        label = f"{type(family).__name__}: {listed(family.params)}"
        axes.plot(grid, family(grid), style, color=f"C{rank}", label=label, markersize=5)
    # A density may rise without bound at an end of its support.
    curve = best(grid if best.whole else grid[4:-4])
    axes.set_ylim(0, 1.25 * max(tallest, curve.max()))
    axes.set(xlabel=literal(x or "x"), ylabel="probability" if best.whole else "density")
    axes.locator_params("x", integer=best.whole)
    axes.legend(frameon=False)
    return figure


def _extent(family: Any, values: np.ndarray) -> tuple[float, float]:
    ends = [*family.ppf(np.array([_TAIL, 1 - _TAIL]))]
    ends += [*np.quantile(values, [_TAIL, 1 - _TAIL], method="nearest")] if len(values) else []
    low, high = min(ends), max(ends)
    first, last = family.distribution.support()
    near = (high - low) / 4
    return (
        min(first, low) if low - first <= near else low,
        max(last, high) if last - high <= near else high,
    )


def _edges(values: np.ndarray, low: float, high: float) -> np.ndarray:
    bars = int(np.clip(np.sqrt(len(values)), 5, _MOST_BARS))
    if (values % 1).any():
        return np.linspace(low, high, bars + 1)
    width = np.ceil((high - low + 1) / max(bars, 25))  # as many whole numbers in each bar
    first = np.floor(low)
    return first - 0.5 + width * np.arange(np.ceil((np.ceil(high) - first + 1) / width) + 1)
