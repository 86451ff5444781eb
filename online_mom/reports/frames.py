"""The table as a frame of pandas, polars or Arrow."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from online_mom.errors import Error
from online_mom.reports.table import Table, distinct


def frame_library(backend: Any) -> Any:
    import narwhals

    library = narwhals.Implementation.from_backend("pyarrow" if backend == "arrow" else backend)
    if library is narwhals.Implementation.UNKNOWN:
        raise Error(f"backend must be 'pandas', 'polars' or 'pyarrow', not {backend!r}")
    return library


def as_frame(table: Table, backend: Any, names: Sequence[str] | None) -> Any:
    import narwhals

    library = frame_library(backend)
    titles = distinct(["key", *(title for title, _ in table.keys[1:])])
    keys = {
        name: part
        for title, (_, column) in zip(titles, table.keys, strict=True)
        for name, part in _split(title, column).items()
    }
    if names is not None:
        if not len(table.fits.n):  # there are no tuples to say how many columns they make
            keys = {name: [] for name in names}
        if isinstance(names, str) or not len(names) == len({*names}) == len(keys):
            raise Error(f"expected a distinct name for each of {list(keys)}, not {names!r}")
        keys = dict(zip(names, keys.values(), strict=True))
    stored = [(name, _storable(column, library.is_pandas_like())) for name, column in keys.items()]
    columns = {
        name: column.tolist() if i >= len(stored) and column.dtype == object else column
        for i, (name, column) in enumerate(table.fits.after(stored).items())
    }
    return narwhals.from_dict(columns, backend=library).to_native()


def _split(name: str, column: list[Any]) -> dict[str, list[Any]]:
    """Tuples of one length make a column each."""
    if not column or not isinstance(column[0], tuple):
        return {name: column}
    lengths = {len(key) if isinstance(key, tuple) else 0 for key in column if key is not None}
    if len(lengths) > 1 or 0 in lengths:
        return {name: column}
    return {f"{name}_{i}": [key and key[i] for key in column] for i in range(lengths.pop())}


def _storable(column: list[Any], pandas: bool) -> Any:
    """Keys in a form that the frame will not round or refuse."""
    types = set(map(type, column))
    present = types - {type(None)}
    if types == {int} and min(column) >= -(2**63) and max(column) < 2**63:
        return np.array(column, np.int64)
    if str in types:  # frames refuse the halves of characters that a file's name may have
        column = [_valid(key) if type(key) is str and not key.isascii() else key for key in column]
    if present == {datetime}:  # a repeated hour has a fixed offset, but a column has one zone
        zones = {key.tzinfo for key in column if key}
        if len(zones) > 1 and None not in zones:
            zone = next((zone for zone in zones if isinstance(zone, ZoneInfo)), UTC)
            return [key and key.astimezone(zone) for key in column]
        present = present if len(zones) == 1 else {datetime, object}
    if pandas:
        return (
            np.fromiter(column, object, len(column)) if int in types or tuple in types else column
        )
    huge = int in types and any(type(key) is int and abs(key) >= 2**63 for key in column)
    if len(present) > 1 or tuple in types or huge:
        return [None if key is None else repr(key) for key in column]
    return column


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
