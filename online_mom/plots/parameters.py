"""Parameters with their 95% intervals: a panel for each, by group or over time."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from online_mom.plots.canvas import DATA, FIT, canvas, legend_below, literal, show_dates
from online_mom.reports.fits import Fit

_MOST_GROUPS, _MOST_LINES, _MOST_PANELS, _ACROSS = 40, 8, 12, 4


def side_by_side(fits: Sequence[Fit], model: str, subject: str) -> Figure:
    largest, remark = _largest(Counter({fit.keys: fit.n for fit in fits}), _MOST_GROUPS)
    fits = [fit for fit in fits if fit.keys in largest]
    panels, cut = _panels(fits, model)
    rows, columns = math.ceil(len(panels) / _ACROSS), min(len(panels), _ACROSS)
    size = max(7, 1.6 + 2.6 * columns), 0.5 + rows * (0.9 + 0.3 * len(fits))
    figure, grid = canvas(_title(model, subject, remark + cut), rows, columns, size, sharey=True)
    places = np.arange(len(fits))
    for axes, (name, (value, low, high)) in zip(grid, panels.items(), strict=False):
        axes.plot(value, places, "o", color=FIT)
        axes.hlines(places, low, high, color=FIT)
        if model.startswith("Savings"):
            axes.axvline(0, color=DATA, zorder=1)
        ends = axes.set_xlim(axes.get_xlim())
        unbounded = np.isinf(low) | np.isinf(high)  # such an interval runs off the edge
        if unbounded.any():
            axes.hlines(places[unbounded], *np.clip([low, high], *ends)[:, unbounded], color=FIT)
        axes.set_xlabel(literal(name, 36))
        axes.locator_params("x", nbins=5)
    for spare in grid[len(panels) :]:
        spare.remove()
    labels = [
        f"{literal(fit.keys, 30)}  (n = {fit.n:,}{'' if fit.estimate else ', no fit'})"
        if fit.keys
        else f"n = {fit.n:,}"
        for fit in fits
    ]
    grid[0].set_yticks(places, labels)
    grid[0].set_ylim(len(fits) - 0.4, -0.6)
    return figure


def over_time(fits: Sequence[Fit], level: int, model: str, subject: str) -> Figure:
    """`level` is the place of the time among each fit's keys. The others name its line."""
    groups = [fit.keys[:level] + fit.keys[level + 1 :] for fit in fits]
    sizes, members = Counter[Any](), defaultdict(list)
    for row, (group, fit) in enumerate(zip(groups, fits, strict=True)):
        sizes[group] += fit.n
        members[group].append(row)
    largest, remark = _largest(sizes, _MOST_LINES)
    panels, cut = _panels(fits, model)
    size = 8, 1.2 + 1.9 * len(panels)
    figure, grid = canvas(_title(model, subject, remark + cut), len(panels), 1, size, sharex=True)
    lines = {group: rows for group, rows in members.items() if group in largest}
    for axes, (name, readings) in zip(grid, panels.items(), strict=True):
        for colour, rows in enumerate(lines.values()):
            starts = [fits[i].keys[level] for i in rows]
            (value, low, high) = _closed(readings)[:, rows]
            axes.plot(starts, value, ".-", color=f"C{colour}", markersize=4, linewidth=1)
            axes.fill_between(starts, low, high, color=f"C{colour}", alpha=0.2, linewidth=0)
            # A band needs two neighbours, so a point that has none gets a bar.
            known = np.pad(np.isfinite(low), 1)
            if len(lone := np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:])):
                axes.vlines(
                    [starts[i] for i in lone], low[lone], high[lone], color=f"C{colour}", alpha=0.5
                )
        _fit_view(axes, readings[:, np.concatenate([*lines.values()])])
        axes.set_ylabel(literal(name, 24))
    if isinstance(start := fits[0].keys[level], datetime):
        show_dates(grid[-1], start.tzinfo)
    else:
        grid[-1].set_xlabel("seconds")
    if any(lines):
        names = [literal(group, 24) for group in lines]
        legend_below(figure, grid[0].lines, names)
    return figure


def _closed(readings: np.ndarray) -> np.ndarray:
    """With each infinite end moved to just far beyond the view, where it can be drawn."""
    finite = readings[np.isfinite(readings)]
    if not len(finite):
        return readings
    reach = 10 * (np.ptp(finite) or abs(finite[0]) or 1)
    return np.clip(readings, finite.min() - reach, finite.max() + reach)


def _fit_view(axes: Any, readings: np.ndarray) -> None:
    """Show every estimate, but let the vast band of a nearly empty interval run off the edge."""
    value, low, high = (
        row[np.isfinite(row)] for row in np.where(np.isinf(readings), readings[0], readings)
    )
    if len(low) and len(high):
        bottom = min(value.min(), np.quantile(low, 0.25))
        top = max(value.max(), np.quantile(high, 0.75))
        if margin := (top - bottom) / 2:
            ends = max(low.min(), bottom - margin), min(high.max(), top + margin)
            axes.set_ylim(ends[0] - margin / 10, ends[1] + margin / 10)


def _largest(sizes: Counter[Any], most: int) -> tuple[set[Any], str]:
    remark = f", the {most} largest of {len(sizes):,} groups" if len(sizes) > most else ""
    return {key for key, _ in sizes.most_common(most)}, remark


def _panels(fits: Sequence[Fit], model: str) -> tuple[dict[Any, np.ndarray], str]:
    """Each parameter's value, low and high in each fit, and a remark if there are too many."""
    panels: dict[Any, np.ndarray] = defaultdict(lambda: np.full((3, len(fits)), np.nan))
    for at, fit in enumerate(fits):
        if estimate := fit.estimate:
            limits = estimate.conf_int()
            for name, value in estimate.params.items():
                # One family's mu is not another's.
                label = f"{estimate.model} {name}" if model == "BestFit" else name
                panels[label][:, at] = value, *limits[name]
    remark = f", {_MOST_PANELS} of {len(panels)} parameters" * (len(panels) > _MOST_PANELS)
    return dict([*panels.items()][:_MOST_PANELS]) or {"no fit": panels[None]}, remark


def _title(model: str, subject: str, remark: str) -> str:
    return f"{model}{subject and f' fit of {subject}'}, with 95% intervals{remark}"
