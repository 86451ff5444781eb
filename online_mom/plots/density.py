"""A fitted density, over a histogram."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from online_mom.accumulators.inputs import as_column
from online_mom.families.best_fit import BestFit
from online_mom.plots.canvas import DATA, canvas, legend_below, listed, literal

TAIL = 0.005  # left out at an open end, so that one wild value does not squeeze the rest
_MOST_BARS = 60


def density(fit: Any, data: Any, x: str | None) -> Figure:
    families = [family for family, _ in fit.ranking()[:3]] if isinstance(fit, BestFit) else [fit]
    best = families[0]
    values = np.asarray(as_column([] if data is None else data), float)
    values = values[np.isfinite(values)]
    if isinstance(fit, BestFit) and values.min(initial=0) >= 0:
        values = values[values > 0]  # as the families were fitted to
    low, high = _extent(best, values)
    figure, (axes,) = canvas(f"{type(best).__name__} fit, n = {fit.n:,}")
    tallest = 0.0
    if len(values):
        edges = bar_edges(len(values), not (values % 1).any(), low, high)
        tallest = draw_bars(axes, edges, np.histogram(values, edges)[0] / len(values))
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
    legend_below(figure)
    return figure


def _extent(family: Any, values: np.ndarray) -> tuple[float, float]:
    ends = [*family.ppf(np.array([TAIL, 1 - TAIL]))]
    ends += [*np.quantile(values, [TAIL, 1 - TAIL], method="nearest")] if len(values) else []
    low, high = min(ends), max(ends)
    first, last = family.distribution.support()
    near = (high - low) / 4
    return (
        min(first, low) if low - first <= near else low,
        max(last, high) if last - high <= near else high,
    )


def draw_bars(axes: Any, edges: np.ndarray, shares: np.ndarray) -> float:
    """The shares are of all the data, shown or not. Returns the greatest density."""
    heights, beyond = shares / np.diff(edges), 1 - shares.sum()
    label = f"data ({beyond:.2%} lie outside the picture)" if beyond > 1e-12 else "data"
    axes.stairs(heights, edges, fill=True, color=DATA, label=label)
    return heights.max()


def bar_edges(n: int, whole: bool, low: float, high: float) -> np.ndarray:
    bars = int(np.clip(np.sqrt(n), 5, _MOST_BARS))
    if not whole:
        return np.linspace(low, high, bars + 1)
    width = np.ceil((high - low + 1) / max(bars, 25))  # as many whole numbers in each bar
    first = np.floor(low)
    return first - 0.5 + width * np.arange(np.ceil((np.ceil(high) - first + 1) / width) + 1)
