"""Users' frames and records as columns by name."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from operator import length_hint
from typing import Any

import numpy as np

from online_mom._kernels import LACKING, Batch, variable_place
from online_mom.accumulators.inputs import (
    SLICE,
    as_batch,
    as_column,
    check_length,
    is_lazy,
    not_in_memory,
)
from online_mom.errors import InvalidObservation
from online_mom.indexes import has


class Ragged(list[Any]):
    """A column made from records, of which some lacked it."""


def where_lacking(column: np.ndarray) -> np.ndarray:
    return column.view(np.int64) == np.float64(LACKING).view(np.int64)


def raw_columns(frame: Any) -> dict[Hashable, Any]:
    """The columns of a dict, a data frame, a 2-D array or a list of records, by name."""
    if has(frame, "get_columns"):  # polars, in a tenth of narwhals' time
        return {column.name: column for column in frame.get_columns()}
    if _is_wide_and_of_doubles(frame):
        return _unique(list(zip(frame.columns.tolist(), frame.to_numpy().T, strict=True)))
    if hasattr(frame, "items"):
        return _unique(list(frame.items()))
    if is_lazy(frame):
        raise not_in_memory(frame)
    if isinstance(frame, np.ndarray):
        if frame.dtype.names:
            return {name: frame[name] for name in frame.dtype.names}
        if frame.ndim != 2:
            raise InvalidObservation(
                f"expected rows and columns, not an array of shape {frame.shape}"
            )
        return dict(enumerate(frame.T))
    if hasattr(frame, "columns"):
        if hasattr(frame, "column_names"):  # narwhals takes Arrow's tables, but not its batches
            return _unique(list(zip(frame.column_names, frame.columns, strict=True)))
        import narwhals

        series = narwhals.from_native(frame, eager_only=True).iter_columns()
        return {column.name: column.to_native() for column in series}
    if isinstance(frame, str | bytes) or not isinstance(frame, Iterable):
        raise InvalidObservation(f"expected a frame or a dict of columns, not {frame!r:.60}")
    return _columns_of_rows(list(frame))


def _is_wide_and_of_doubles(frame: Any) -> bool:
    """pandas gives all the values of such a frame, if it is short, as quickly as three columns."""
    rows, width = frame.shape if has(frame, "iloc") and has(frame, "columns") else (0, 0)
    return width > 4 and rows * width <= 8 * SLICE and {*frame.dtypes.values} == {np.dtype(float)}


def _unique(pairs: list[tuple[Hashable, Any]]) -> dict[Hashable, Any]:
    columns = dict(pairs)
    if len(columns) != len(pairs):
        raise InvalidObservation("two columns have the same name")
    return columns


def _columns_of_rows(rows: list[Any]) -> dict[Hashable, Any]:
    if all(isinstance(row, Mapping) for row in rows):
        counts = Counter(name for row in rows for name in row)
        return {
            name: (list if count == len(rows) else Ragged)([row.get(name, LACKING) for row in rows])
            for name, count in counts.items()
        }
    try:
        return dict(enumerate(zip(*rows, strict=True)))
    except (TypeError, ValueError):
        raise InvalidObservation("rows must all be dicts, or sequences of one length") from None


def as_columns(frame: Any, only: Iterable[Hashable] | None = None) -> dict[Hashable, np.ndarray]:
    """`as_column` of every column, or of `only` those, which every row must have."""
    columns = raw_columns(frame)
    names = list(columns if only is None else only)
    for name in names:
        if name not in columns and (columns or rows_in(frame)):
            raise InvalidObservation(f"there is no column {name!r}: there are {list(columns)}")
        if only is not None and isinstance(columns.get(name), Ragged):
            raise InvalidObservation(f"some events lack {name!r}: each needs {names}")
    return {name: as_column(columns.get(name, ()), variable_place(name)) for name in names}


def rows_in(frame: Any) -> int:
    """Of a frame that has no columns."""
    return length_hint(frame) if not isinstance(frame, Mapping) else 0


def named_batch(
    frame: Any,
    w: Any,
    only: Any = None,
    target: dict[Any, Any] | None = None,
    check_names: Callable[[Any], Any] = id,
) -> Batch:
    """A batch of a frame's columns, and perhaps of a target's."""
    frame = list(frame) if isinstance(frame, Iterator) and not is_lazy(frame) else frame
    raw = raw_columns(frame)
    check_names(tuple(raw))
    columns = as_columns(raw or frame, only) | (target or {})
    batch = as_batch(columns, w, rows_in(frame))
    if not raw and not isinstance(frame, Mapping):
        check_length(rows_in(frame), range(batch.size), "targets")
    batch.ragged = only is None and any(isinstance(column, Ragged) for column in raw.values())
    return batch
