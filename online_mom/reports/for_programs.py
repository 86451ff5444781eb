"""Results for programs: JSON and CSV."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import Any, TextIO

import numpy as np

from online_mom.display import printable
from online_mom.reports.fits import Fit
from online_mom.reports.table import named_keys, table_of

_FORMULA = re.compile(r"(^|;)(?=[\s\"]*[-+=@＝＋－＠])(?![-+]?[\d.]+$)")  # where ; splits cells too


def parts_of(keys: tuple[Any, ...]) -> list[Any]:
    """A key for each column that was grouped by, then the start of the interval."""
    return [part for key in keys for part in (key if isinstance(key, tuple) else [key])]


def json_record(fit: Fit) -> dict[str, Any]:
    parts, estimate = parts_of(fit.keys), fit.estimate
    return for_json(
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


def for_json(value: Any) -> Any:
    """What strict JSON can hold."""
    match value:
        case float():
            return value if math.isfinite(value) else None
        case None | int() | str():
            return value
        case dict():
            return {str(name): for_json(each) for name, each in value.items()}
        case list() | tuple():
            return [for_json(each) for each in value]
        case np.generic():
            return for_json(value.item())
    return value.isoformat() if isinstance(value, date) else str(value)


def table_rows(state: Any, by: Sequence[str], time: str | None) -> Iterator[Iterable[Any]]:
    """The titles and rows of `to_frame`, with the keys named after the columns they came from."""
    table = table_of(state)
    keys = named_keys(table.keys, by, time)
    columns = table.fits.after([(name, np.fromiter(own, object, len(own))) for name, own in keys])
    yield columns
    yield from zip(*(own.tolist() for own in columns.values()), strict=True)


def write_rows(rows: Iterable[Iterable[Any]], file: TextIO) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe before it."""
    plain = for_json(value)
    return _FORMULA.sub(r"\1'", printable(plain)) if isinstance(plain, str | list) else plain
