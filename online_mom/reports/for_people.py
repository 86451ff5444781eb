"""Results for people: a line for each parameter, with remarks below the fit they are about."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, starmap, zip_longest
from textwrap import shorten
from typing import Any

import click
from rich.cells import cell_len

from online_mom.display import key_text, printable
from online_mom.inference.estimate import Estimate, telling_digits
from online_mom.reports.fits import Fit, fits_of, flat_figures, key_titles
from online_mom.reports.for_programs import parts_of
from online_mom.reports.table import named_keys

Line = tuple[list[str], str]  # cells, then free text
Age = Callable[[Fit], str]  # how long ago its group had an event
_WIDEST = 60  # a longer cell pushes only its own line to the right


def table_lines(
    state: Any, subject: str, by: Sequence[str], time: str | None, age: Age | None = None
) -> list[str]:
    """No number is ever cut short or wrapped, however narrow the terminal."""
    fits = fits_of(state)
    header, leads, flush_left = _leads(state, fits, by, time, age)
    return _titled(_title(state, fits, subject), _listed(fits, header, leads, flush_left))


def keyed_lines(title: str, by: Sequence[str], fits: list[Fit]) -> list[str]:
    """As `table_lines`, for results that are not a state's. One without a key is the total."""
    leads = [
        [*([key_text(part) for part in parts_of(fit.keys)] or ["total"] * len(by)), f"{fit.n:,}"]
        for fit in fits
    ]
    return _titled(title, _listed(fits, [*by, "n"], leads, {*range(len(by))}))


def _listed(
    fits: list[Fit], header: list[str], leads: list[list[str]], flush_left: set[int]
) -> list[str]:
    lines: list[Line] = [([*header, "parameter", "estimate", "std error", "95% low", "high"], "")]
    for lead, fit in zip(leads, fits, strict=True):
        lines += _lines(lead, fit)
    return aligned(lines, flush_left | {len(header)})


def brief_lines(
    state: Any, subject: str, by: Sequence[str], time: str | None, age: Age, width: int
) -> list[str]:
    """One line for each group, of its latest interval, with as many parameters as fit the width."""
    fits = fits_of(state)
    if key_titles(state)[-1:] == ["start"]:
        fits = [*{fit.keys[:-1]: fit for fit in fits}.values()]
    header, leads, flush_left = _leads(state, fits, by, time, age)
    names = [*dict.fromkeys(n for fit in fits if fit.estimate for n in fit.estimate.params)]
    lines: list[Line] = [([*header, *map(str, names)], "")]
    for lead, fit in zip(leads, fits, strict=True):
        cells = [_with_error(fit.estimate, name) for name in names] if fit.estimate else []
        lines.append(([*lead, *cells], "" if fit.estimate else fit.status))
    ends = [*accumulate(each + 2 for each in _widths(lines))]
    kept = max(sum(end - 2 <= width for end in ends), len(header) + 1)
    room = max(width - ends[len(header) - 1], 10)
    lines = [(cells[:kept], text and shorten(text, room, placeholder="…")) for cells, text in lines]
    return _titled(_title(state, fits, subject), aligned(lines, flush_left))


def span_text(seconds: float) -> str:
    """Roughly, in the units of the options.

    >>> [span_text(seconds) for seconds in (0.2, 89, 6600, 30 * 86400)]
    ['0s', '89s', '110min', '30d']
    """
    for unit, length in ("d", 86400), ("h", 3600), ("min", 60):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f}{unit}"
    return f"{seconds:.0f}s"


def _leads(
    state: Any, fits: list[Fit], by: Sequence[str], time: str | None, age: Age | None
) -> tuple[list[str], list[list[str]], set[int]]:
    """The titles and cells before a fit's parameters, and which of those columns hold text."""
    levels = [(title, [fit.keys[i] for fit in fits]) for i, title in enumerate(key_titles(state))]
    columns = [(name, [*map(key_text, keys)]) for name, keys in named_keys(levels, by, time)]
    if len(_models(fits)) > 1:
        columns.append(("model", [fit.estimate.model if fit.estimate else "" for fit in fits]))
    flush_left = set(range(len(columns)))
    if age:
        columns.append(("age", [*map(age, fits)]))
    columns.append(("n", [f"{fit.n:,}" for fit in fits]))
    leads = [[cells[row] for _, cells in columns] for row in range(len(fits))]
    return [name for name, _ in columns], leads, flush_left


def _models(fits: list[Fit]) -> set[str]:
    return {fit.estimate.model for fit in fits if fit.estimate}


def _title(state: Any, fits: list[Fit], subject: str) -> str:
    models = _models(fits)
    model = models.pop() if len(models) == 1 else type(state._leaf).__name__
    return f"{model}: {subject}" if subject else model


def _titled(title: str, lines: list[str]) -> list[str]:
    return [click.style(printable(title), bold=True), click.style(lines[0], dim=True), *lines[1:]]


def _widths(lines: list[Line]) -> list[int]:
    columns = zip_longest(*(cells for cells, _ in lines), fillvalue="")
    return [min(max(cell_len(printable(cell)) for cell in own), _WIDEST) for own in columns]


def aligned(lines: list[Line], flush_left: set[int]) -> list[str]:
    widths = _widths(lines)

    def padded(at: int, cell: str) -> str:
        gap = " " * (widths[at] - cell_len(cell))
        return cell + gap if at in flush_left else gap + cell

    return [
        "  ".join([*starmap(padded, enumerate(map(printable, cells))), printable(text)]).rstrip()
        for cells, text in lines
    ]


def _with_error(estimate: Estimate, name: Any) -> str:
    if name not in estimate.params:
        return ""
    error = estimate.std_errors[name]
    value = _rounded(estimate.params[name], error)
    return f"{value} ± {float(f'{error:.2g}'):g}" if math.isfinite(error) else value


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
