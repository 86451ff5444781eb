"""Users' columns as numpy arrays that the kernels can read, with NaN for missing."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from numbers import Real
from operator import length_hint
from typing import Any

import numpy as np

from online_mom._kernels import (
    Batch,
    Field,
    doubles_of_decimals,
    numbers_of,
    seconds_of,
    variable_place,
)
from online_mom.errors import InvalidObservation
from online_mom.indexes import has

SLICE = 1 << 18
_READY = {np.dtype(np.float64), np.dtype(np.float32)}
_WHOLE = {np.dtype(np.int64), np.dtype(np.int32)}
_ARROW_INTERVAL = 37  # the id of its type month_day_nano_interval
EXACT = 2**53  # doubles hold every integer up to here


def as_column(values: Any, place: str = "") -> np.ndarray:
    """One dimension of floats or integers. It copies only what the kernels cannot read."""
    if type(values) is np.ndarray:
        array = values
    elif isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, _unmasked(values, place))
    elif has(values, "__array__"):
        values = decoded(values)
        if convert := _converter_of(values):
            return convert(values, place)
        array = (
            values.to_numpy()
            if has(values, "has_nulls") or has(values, "iloc")
            else np.asarray(values)
        )
        if array.dtype.kind == "f" and _may_have_rounded(values) and _is_wide(array):
            return numbers_of(values, place)
    elif is_lazy(values):
        raise not_in_memory(values)
    elif isinstance(values, Iterable) and not isinstance(values, str | bytes | Mapping):
        return numbers_of(values, place)
    else:
        raise InvalidObservation(f"expected a column of numbers{place}, not {values!r:.60}")
    if array.ndim != 1:
        raise InvalidObservation(f"expected one column{place}, not an array of shape {array.shape}")
    if array.dtype in _READY and array.flags.aligned:
        return array
    kind = array.dtype.kind
    if kind == "m":
        return seconds_of(array, place)
    if kind not in "biuf":
        return numbers_of(array, place)
    if kind in "iu" and array.itemsize == 8 and _is_wide(array):
        return numbers_of(array.tolist(), place)
    return array if array.dtype in _WHOLE and array.flags.aligned else array.astype(np.float64)


def checked_column(field: Field, values: Any) -> np.ndarray:
    return field.check_column(as_column(values, field.place), field.place)


def dtype_of(values: Any) -> Any:
    return values.dtype if has(values, "dtype") else values.type if has(values, "type") else None


def decoded(values: Any) -> Any:
    """An Arrow dictionary as its values: numpy would take it without its nulls."""
    encoded = has(values, "type") and has(values.type, "index_type")
    return values.cast(values.type.value_type) if encoded else values


def _converter_of(values: Any) -> Callable[[Any, str], np.ndarray] | None:
    """For the types of polars and Arrow that numpy lacks."""
    dtype = dtype_of(values)
    dtype = dtype.pyarrow_dtype if has(dtype, "pyarrow_dtype") else dtype
    name = type(dtype).__name__
    if name == "DataType" and has(dtype, "bit_width") and dtype.id == _ARROW_INTERVAL:
        return _of_intervals
    if name.endswith("Int128"):
        return numbers_of
    return _of_decimals if name.startswith("Decimal") and has_arrow() else None


@cache
def has_arrow() -> bool:
    return find_spec("pyarrow") is not None


def as_arrow(values: Any) -> Any:
    """A column of polars, pandas or Arrow as a chunked array."""
    import pyarrow as pa

    streams = has(values, "__arrow_c_stream__") and not has(values, "iloc")
    column = values if streams or isinstance(values, pa.Array) else pa.array(values)
    return pa.chunked_array([column] if isinstance(column, pa.Array) else column)


def _of_decimals(values: Any, place: str) -> np.ndarray:
    import pyarrow as pa

    column = as_arrow(values)
    kind = column.type
    if kind.precision > 38 or not 0 <= kind.scale <= 38:
        return numbers_of(column.to_pylist(), place)
    if kind.bit_width != 128:
        column = column.cast(pa.decimal128(38, kind.scale))
    rest = result = np.empty(len(column))
    for chunk in filter(len, column.chunks):
        words = np.frombuffer(chunk.buffers()[1], np.int64, 2 * len(chunk), 16 * chunk.offset)
        doubles_of_decimals(words, 10**kind.scale, rest)
        if chunk.null_count:
            np.putmask(rest[: len(chunk)], chunk.is_null(), np.nan)
        rest = rest[len(chunk) :]
    return result


def _of_intervals(values: Any, place: str) -> np.ndarray:
    """Arrow's months, days and nanoseconds, as which DuckDB gives a duration."""
    column = as_arrow(values).combine_chunks()
    fields = [("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")]
    parts = np.frombuffer(column.buffers()[1] or b"", fields, len(column), 16 * column.offset)
    known = column.is_valid().to_numpy(zero_copy_only=False)
    if parts["months"][known].any():
        raise InvalidObservation(f"a duration{place} needs a unit of fixed length, not months")
    return np.where(known, parts["days"] * 86400.0 + parts["nanoseconds"] / 1e9, np.nan)


def _may_have_rounded(values: Any) -> bool:
    """Whether these are long integers, which numpy takes for floats if some are null."""
    dtype = dtype_of(values)
    if isinstance(dtype, np.dtype):
        return False
    return str(dtype).lower().lstrip("u").startswith("int64")


def slices(values: Any) -> list[Any]:
    """A long column that `as_column` might copy, in parts that fit the cache. Else nothing."""
    if type(values) is np.ndarray and values.dtype in _READY:
        return []
    if not has(values, "__array__") or length_hint(values) <= 2 * SLICE:
        return []
    rows = values.iloc if has(values, "iloc") else values
    return [rows[start : start + SLICE] for start in range(0, len(values), SLICE)]


def without_nulls(values: Any) -> list[Any]:
    """polars drops its nulls faster than it fills them: the values, and a NaN for each null."""
    if not (has(values, "has_nulls") and values.has_nulls()):
        return [values]
    return [values.drop_nulls(), np.broadcast_to(np.nan, values.null_count())]


def _unmasked(values: np.ma.MaskedArray, place: str) -> np.ndarray:
    return as_column(np.asarray(values.filled(0)), place)


def _is_wide(array: np.ndarray) -> bool:
    return bool(array.size and (np.fmax.reduce(array) >= EXACT or np.fmin.reduce(array) <= -EXACT))


@cache
def _is_lazy_type(kind: type) -> bool:
    readers = "collect", "project", "scanner", "read_next_batch", "get_chunk"
    return any(hasattr(kind, name) for name in readers) and not hasattr(kind, "get_columns")


def is_lazy(frame: Any) -> bool:
    kind: type = type(frame)
    return _is_lazy_type(kind)


def not_in_memory(frame: Any) -> Exception:
    return InvalidObservation(f"a {type(frame).__name__} is not in memory: give it to om.aggregate")


def check_length(size: int, column: Any, what: str) -> None:
    if len(column) != size:
        raise InvalidObservation(f"lengths differ: {len(column)} {what} for {size} events")


def as_batch(columns: np.ndarray | Mapping[Hashable, np.ndarray], w: Any, rows: int = 0) -> Batch:
    """A batch of one column, or of named ones, with its lengths and weights checked.

    `rows` is how many events there are if there is no column.
    """
    if isinstance(columns, np.ndarray):
        size, names, arrays = len(columns), None, [columns]
    else:
        names, arrays = tuple(columns), list(columns.values())
        size = len(arrays[0]) if arrays else rows
        for name, column in columns.items():
            if len(column) != size:  # so that the message is built only when it is needed
                check_length(size, column, f"values{variable_place(name)}")
    if w is None:
        return Batch(size, names, arrays, None)
    w = (
        np.broadcast_to(as_column([w]), size)
        if isinstance(w, Real)
        else as_column(w, " as a weight")
    )
    check_length(size, w, "weights")
    batch = Batch(size, names, arrays, w)
    batch.check_weights()
    return batch
