"""Calls, service level and agents: of a history over time, or of a plan over the week."""

from datetime import timedelta
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from online_mom.callcenter import staffing
from online_mom.callcenter.roster import WEEKDAYS, Shift
from online_mom.callcenter.workload import patience_of
from online_mom.display import key_text
from online_mom.plots.canvas import canvas, literal, show_dates
from online_mom.reports.fits import fits_of
from online_mom.scopes.spans import SECOND

MOST_QUEUES = 6


def of_history(histories: dict[Any, Any], target: float) -> Figure:
    """Each history is a `Tumbling` of `Calls`, under a tuple of keys."""
    keys = _busiest({key: own.n for key, own in histories.items()})
    figure, (volume, level, agents) = _panels("Calls by interval", len(histories), target)
    for i, key in enumerate(keys):
        history, style = histories[key], _style(i, key)
        fits, whole = fits_of(history), history.total()
        span = history._state.calendar.period / SECOND
        starts = [fit.keys[0] for fit in fits]
        figures = np.full((len(fits), 4), np.nan)
        for row, fit in zip(figures, fits, strict=True):
            if estimate := fit.estimate:
                limits = estimate.conf_int()["service_level"]
                row[:] = fit.n, estimate.params["service_level"], *limits
        offered, share, low, high = figures.T
        volume.plot(starts, offered, **style)
        level.plot(starts, share, **style | {"linestyle": "none"})
        level.vlines(
            starts,
            low,
            high,
            color=style["color"],
            alpha=0.2 if len(fits) > 60 else 0.6,
            linewidth=1,
        )
        if whole.aht > 0:
            needed = _needed(offered, whole, span, target)
            agents.plot(starts, needed, drawstyle="steps-mid", **style)
    volume.set_ylabel("calls offered in each interval")
    agents.margins(x=0.003)  # or the axis would be named after the month that follows
    level.set_ylim(-0.03, 1.03)
    level.set_ylabel("service level, 95% limits")
    agents.set_ylabel("agents needed, " + ("in hindsight" if span <= 3600 else "were calls even"))
    if not isinstance(starts[0], float):
        if not np.ptp(volume.dataLim.intervalx):
            reach = timedelta(seconds=span)  # or a lone interval would get an axis of years
            agents.set_xlim(starts[0] - reach, starts[0] + reach)
        show_dates(agents, starts[0].tzinfo)
    return _finished(figure, volume, agents)


def _needed(offered: np.ndarray, whole: Any, span: float, target: float) -> list[float]:
    """For each interval's own count as a known rate, with the handling of the whole history."""
    queued, patience = 1 - whole.never_queued / whole.offered, patience_of(whole)
    needed = {
        count: staffing(
            count * queued, whole.aht, target, whole.within, patience=patience, per=span
        )
        for count in np.unique(offered[offered > 0]).tolist()
    }
    return [needed[count].agents if count > 0 else np.nan for count in offered.tolist()]


def of_plans(plans: dict[Any, list[Shift]], target: float) -> Figure:
    keys = _busiest({key: sum(shift.calls for shift in own) for key, own in plans.items()})
    figure, panels = _panels("Plan by weekday and interval", len(plans), target)
    shifts = [shift for key in keys for shift in plans[key]]
    days = sorted({shift.weekday for shift in shifts}, key=WEEKDAYS.index)
    clock = sorted({shift.interval for shift in shifts})
    width = len(clock) + 1 + len(clock) // 12  # with a gap between days
    for i, key in enumerate(keys):
        figures = np.full((len(days) * width, 3), np.nan)
        for shift in plans[key]:
            place = days.index(shift.weekday) * width + clock.index(shift.interval)
            figures[place] = shift.calls, shift.service_level, shift.agents
        for axes, column in zip(panels, figures.T, strict=True):
            axes.plot(column, drawstyle="steps-mid", **_style(i, key))
    titles = "calls expected in each interval", "service level promised", "agents on the roster"
    for axes, title in zip(panels, titles, strict=True):
        axes.set_ylabel(title)
    ticks = {d * width: f"{clock[0]}\n{day[:3]}" for d, day in enumerate(days)}
    ticks = {d * width + len(clock) // 2: clock[len(clock) // 2] for d in range(len(days))} | ticks
    panels[2].set_xticks([*ticks], [*ticks.values()])
    return _finished(figure, panels[0], panels[2])


def _busiest(sizes: dict[Any, float]) -> list[Any]:
    chosen = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MOST_QUEUES]
    return [key for key in sizes if key in chosen]


def _panels(title: str, queues: int, target: float) -> tuple[Figure, list[Any]]:
    title += f", for the {MOST_QUEUES} busiest of {queues}" * (queues > MOST_QUEUES)
    figure, panels = canvas(title, 3, size=(10, 7.5), sharex=True)
    panels[1].axhline(target, color="0.3", linestyle="--", linewidth=1, label=f"target {target:g}")
    return figure, panels


def _style(i: int, key: tuple[Any, ...]) -> dict[str, Any]:
    """The markers keep an interval with no neighbours in sight."""
    label = literal(", ".join(map(key_text, key)), 30) if key else None
    return {"color": f"C{i}", "label": label, "linewidth": 1, "marker": ".", "markersize": 3}


def _finished(figure: Figure, volume: Any, agents: Any) -> Figure:
    for axes in volume, agents:
        axes.set_ylim(0, 1.08 * max(axes.dataLim.y1, 1))
        axes.yaxis.get_major_locator().set_params(integer=True)
    lines = [line for line in volume.lines if not line.get_label().startswith("_child")]
    lines.append(figure.axes[1].lines[0])
    figure.legend(handles=lines, loc="outside lower center", ncols=4, frameon=False)
    return figure
