"""Results for programs: JSON and CSV."""

import csv
import math
import re
from collections.abc import Iterator
from datetime import date
from typing import Any, TextIO

import numpy as np

from online_mom.fits import Fit, core, fits_of, keyed_levels
from online_mom.scopes.keyed import Grouped
from online_mom.scopes.tables import tabulate

from .job import Job
from .terminal import printable

_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-+=@＝＋－＠])(?![-+]?[\d.]+$)")  # where ; splits cells too


def parts_of(keys: tuple[Any, ...]) -> list[Any]:
    """A key for each column that was grouped by, then the start of the interval."""
    return [part for key in keys for part in (key if isinstance(key, tuple) else [key])]


def key_columns(state: Any, job: Job, keys: list[tuple[Any, ...]]) -> list[tuple[str, list[Any]]]:
    """Each column's name and cells. Of a state that was saved in Python, no names are known."""
    columns = []
    for at, level in enumerate(keyed_levels(state)):
        own = [key[at] for key in keys]
        if not isinstance(level, Grouped):
            columns.append((job.time or "start", own))
        elif len(job.by) > 1:
            columns += [(name, [key[i] for key in own]) for i, name in enumerate(job.by)]
        else:
            columns.append((job.by[0] if job.by else "key", own))
    return columns


def json_record(fit: Fit) -> dict[str, Any]:
    parts, estimate = parts_of(fit.keys), fit.estimate
    return _plain(
        {
            "key": parts if len(parts) > 1 else next(iter(parts), None),
            "n": fit.n,
            "n_missing": fit.n_missing,
            "status": fit.status,
            "model": estimate and estimate.model,
            "params": estimate.params if estimate else {},
            "std_errors": estimate.std_errors if estimate else {},
            "conf_int": estimate.conf_int() if estimate else {},
            "statistics": estimate.statistics if estimate else {},
            "notes": estimate.notes if estimate else [],
        }
    )


def _plain(value: Any) -> Any:
    """What strict JSON can hold."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case dict():
            return {str(name): _plain(each) for name, each in value.items()}
        case list() | tuple():
            return [_plain(each) for each in value]
        case np.generic():
            return _plain(value.item())
    return value.isoformat() if isinstance(value, date) else str(value)


def write_csv(state: Any, job: Job, file: TextIO) -> None:
    """A row for each fit, and a column for each parameter and its standard error."""
    at_once = keyed_levels(state) and hasattr(core(state), "_tabulate")
    keys, columns = _tabulated(state) if at_once else _estimated(state)
    names, cells = zip(*key_columns(state, job, keys), *columns, strict=True)
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, names))
    writer.writerows(zip(*(map(_cell, column) for column in cells), strict=True))


Columns = tuple[list[tuple[Any, ...]], list[tuple[str, list[Any]]]]


def _tabulated(state: Any) -> Columns:
    """Families and moments are solved for all keys at once."""
    with state._state as held:
        table = tabulate(state, held)
    columns = [
        ("n", table.n),
        ("n_missing", table.n_missing),
        *table.params.items(),
        *((f"{name}_se", errors) for name, errors in table.std_errors.items()),
        ("status", table.status),
    ]
    keys = list(zip(*table.keys.values(), strict=True))
    return keys, [(name, column.tolist()) for name, column in columns]


def _estimated(state: Any) -> Columns:
    fits = fits_of(state)
    records = [json_record(fit) for fit in fits]

    def spread(part: str, suffix: str = "") -> Iterator[tuple[str, list[Any]]]:
        for name in dict.fromkeys(name for record in records for name in record[part]):
            yield name + suffix, [record[part].get(name) for record in records]

    def own(*names: str) -> Iterator[tuple[str, list[Any]]]:
        return ((name, [record[name] for record in records]) for name in names)

    columns = [*own("n", "n_missing"), *spread("params"), *spread("std_errors", "_se")]
    if not hasattr(core(state), "_tabulate"):
        columns += [*spread("statistics"), *own("model")]
    return [fit.keys for fit in fits], [*columns, *own("status")]


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    plain = _plain(value)
    return _FORMULA.sub(r"\1'", printable(plain)) if isinstance(plain, str | list) else plain
