"""What all the pictures share: their look, and text that stays text."""

from datetime import tzinfo
from typing import Any

from matplotlib import dates, pyplot
from matplotlib.figure import Figure

from online_mom.display import key_text, shown

DATA, FIT = "#b4c0cc", "C0"


def literal(value: Any, longest: int = 90) -> str:
    """On one line, of bounded length, and never read as mathtext."""
    text = shown(key_text(value))
    if len(text) > longest:  # keys often differ only at the end
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    return text.replace("$", r"\$")


def canvas(
    title: str, rows: int = 1, columns: int = 1, size: tuple[float, float] = (7, 4), **shared: Any
) -> tuple[Figure, list[Any]]:
    figure, grid = pyplot.subplots(
        rows, columns, figsize=size, layout="constrained", squeeze=False, **shared
    )
    figure.suptitle(literal(title))
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.set_axisbelow(True)
    return figure, list(grid.flat)


def legend_below(figure: Figure, *handles_and_labels: Any) -> None:
    """Outside the axes, where it can hide no data."""
    labels = (
        handles_and_labels[1]
        if handles_and_labels
        else [label for axes in figure.axes for label in axes.get_legend_handles_labels()[1]]
    )
    across = min(max(int(11 * figure.get_figwidth()) // (max(map(len, labels)) + 8), 1), 5)
    figure.legend(*handles_and_labels, loc="outside lower center", ncols=across, frameon=False)


def listed(params: dict[Any, float]) -> str:
    return ", ".join(f"{literal(name, 30)} {value:.4g}" for name, value in params.items())


def show_dates(axes: Any, zone: tzinfo | None = None) -> None:
    """Label the horizontal axis with short dates, on the clock of this zone."""
    axes.xaxis.set_major_locator(locator := dates.AutoDateLocator(zone))
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, zone))
