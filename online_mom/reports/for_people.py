"""Results for people: a line for each parameter, with remarks below the fit they are about."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import click
from rich.cells import cell_len

from online_mom.display import key_text, printable
from online_mom.inference.estimate import telling_digits
from online_mom.reports.fits import Fit, fits_of, flat_figures, key_titles
from online_mom.reports.table import named_keys

Line = tuple[list[str], str]  # cells, then free text
_WIDEST = 60  # a longer cell pushes only its own line to the right


def table_lines(state: Any, subject: str, by: Sequence[str], time: str | None) -> list[str]:
    """No number is ever cut short or wrapped, however narrow the terminal."""
    fits = fits_of(state)
    levels = [(title, [fit.keys[i] for fit in fits]) for i, title in enumerate(key_titles(state))]
    keyed = named_keys(levels, by, time)
    models = {fit.estimate.model for fit in fits if fit.estimate}
    several = len(models) > 1
    header = [name for name, _ in keyed] + ["model"] * several
    flush_left = {*range(len(header)), len(header) + 1}
    header += ["n", "parameter", "estimate", "std error", "95% low", "high"]
    lines: list[Line] = [(header, "")]
    for row, fit in enumerate(fits):
        lead = [key_text(cells[row]) for _, cells in keyed]
        lead += [fit.estimate.model if fit.estimate else ""] * several
        lines += _lines([*lead, f"{fit.n:,}"], fit)
    lines = [([printable(cell) for cell in cells], printable(text)) for cells, text in lines]
    widths = [
        min(max(cell_len(cells[at]) for cells, _ in lines if at < len(cells)), _WIDEST)
        for at in range(len(header))
    ]

    def joined(cells: list[str], text: str) -> str:
        gaps = [" " * (width - cell_len(cell)) for cell, width in zip(cells, widths, strict=False)]
        padded = [
            cell + gap if at in flush_left else gap + cell
            for at, (cell, gap) in enumerate(zip(cells, gaps, strict=True))
        ]
        return "  ".join([*padded, text]).rstrip()

    model = models.pop() if len(models) == 1 else type(state._leaf).__name__
    head, *body = (joined(*line) for line in lines)
    title = printable(f"{model}: {subject}" if subject else model)
    return [click.style(title, bold=True), click.style(head, dim=True), *body]


def _lines(lead: list[str], fit: Fit) -> Iterator[Line]:
    estimate, blank = fit.estimate, [""] * len(lead)
    if estimate is None:
        yield lead, fit.status
        return
    errors, limits = estimate.std_errors, estimate.conf_int()
    for name, value in estimate.params.items():
        error = errors[name]
        figures = [_rounded(value, error), _rounded(error, error) if error else "0"]
        yield [*lead, str(name), *figures, *(_rounded(end, error) for end in limits[name])], ""
        lead = blank
    statistics = [
        f"{name} {_rounded(value, 10) if isinstance(value, float) else value}"
        for name, value in flat_figures(estimate).items()
        if value == value
    ]
    for start in range(0, len(statistics), 3):
        yield blank, ", ".join(statistics[start : start + 3])
    for note in estimate.notes:
        yield blank, f"Note: {note}"


def _rounded(value: float, error: float) -> str:
    """To four digits, or as many more as it takes to reach the second digit of its error.

    >>> _rounded(0.66308, 0.013), _rounded(1e6 + 0.123, 0.05), _rounded(21505.4, 900)
    ('0.6631', '1000000.123', '21505')
    """
    if not math.isfinite(value) or not value:
        return "" if math.isnan(value) else f"{value:g}"
    size = math.floor(math.log10(abs(value)))
    digits = max(telling_digits(value, error), 4, size + 1 if size < 15 else 0)
    return f"{value:#.{digits}g}".removesuffix(".")
