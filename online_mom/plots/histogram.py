"""The histogram and the normal Q-Q plot of a `LocalMoments`, from its state alone."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from online_mom.inference.estimate import telling_digits
from online_mom.plots.canvas import DATA, FIT, canvas, legend_below, literal
from online_mom.plots.density import TAIL, bar_edges, draw_bars


def histogram(local: Any, x: str | None) -> Figure:
    figure, (left, right) = canvas(f"The data's own distribution, n = {local.n:,}", 1, 2, (10, 4))
    low, high = local.ppf([TAIL, 1 - TAIL])
    if low == high:
        low, high = low - max(abs(low) / 100, 0.5), high + max(abs(low) / 100, 0.5)
    edges = bar_edges(local.n, local._empirical().tick == 1, low, high)
    through = local.cdf([np.nextafter(edges[0], -np.inf), *edges[1:]])
    tallest = draw_bars(left, edges, np.diff(through))
    for rank, (name, value) in enumerate([*local._values().items()][:6]):
        if edges[0] <= value <= edges[-1]:
            left.axvline(
                value,
                ymax=0.6,
                color=f"C{rank}",
                linewidth=1,
                label=f"{name}: {value:.{max(telling_digits(value, (high - low) / 10), 4)}g}",
            )
    left.set(xlabel=literal(x or "x"), ylabel="density", ylim=(0, 1.1 * tallest))

    reach = -special.ndtri(0.5 / max(local.moments.n_eff, 2))
    z = np.linspace(-reach, reach, min(local.n, 121))
    right.plot(z, local.ppf(special.ndtr(z)), "o", color=FIT, markersize=3)
    first, third = local.ppf([0.25, 0.75])
    slope = (third - first) / (2 * special.ndtri(0.75))
    right.plot(
        z,
        (first + third) / 2 + slope * z,
        color=DATA,
        zorder=1,
        label="normal with the same quartiles",
    )
    right.set(xlabel="normal quantile", ylabel=literal(x or "x"))
    legend_below(figure)
    return figure
