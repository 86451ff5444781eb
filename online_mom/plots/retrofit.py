"""Actual against predicted energy by day, and the savings as they add up."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from online_mom.inference.estimate import Estimate
from online_mom.plots.canvas import DATA, FIT, canvas, legend_below, literal, show_dates


def retrofit(
    result: Estimate, days: Any, totals: np.ndarray, reporting: slice, unit: str
) -> Figure:
    """`totals` has each day's actual and predicted energy."""
    low, high = result.conf_int()["avoided"]
    figure, (upper, lower) = canvas(
        f"{result.model}: {result.params['fraction']:.1%} saved", 2, 1, (9, 6), sharex=True
    )
    upper.plot(days, totals[0], color="0.45", linewidth=0.7, label="actual")
    upper.plot(days, totals[1], color=FIT, linewidth=0.7, alpha=0.8, label="predicted")
    upper.axvspan(*days[reporting][[0, -1]], color="C2", alpha=0.06, label="reporting period")
    upper.set_ylabel(literal(f"{unit} a day", 40))
    gaps = (totals[1] - totals[0])[reporting]
    counted = np.isfinite(gaps)
    part = counted.cumsum() / max(counted.sum(), 1)
    # What the result adds for missing readings is spread evenly, so the line ends at the result.
    saved = np.nancumsum(gaps) + part * (result.params["avoided"] - np.nansum(gaps))
    # Half the variance is noise, and half is the fit's.
    reach = (high - low) / 2 * np.sqrt((part + part * part) / 2)
    lower.plot(days[reporting], saved, color="C2", label="saved so far")
    lower.fill_between(
        days[reporting],
        saved - reach,
        saved + reach,
        color="C2",
        alpha=0.2,
        linewidth=0,
        label="95% band",
    )
    lower.axhline(0, color=DATA, zorder=1)
    lower.set_ylabel(literal(f"{unit} saved", 40))
    show_dates(lower)
    legend_below(figure)
    return figure
