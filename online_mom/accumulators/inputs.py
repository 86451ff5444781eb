"""Users' columns as numpy arrays that the kernels can read, with NaN for missing."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache, partial
from importlib.util import find_spec
from numbers import Real
from operator import length_hint
from typing import Any

import numpy as np

from online_mom._kernels import (
    Batch,
    Field,
    doubles_of_decimals,
    doubles_with_nan,
    extremes_of,
    numbers_of,
    seconds_of,
    variable_place,
)
from online_mom.errors import InvalidObservation
from online_mom.indexes import has

SLICE = 1 << 18
_READY = {np.dtype(np.float64), np.dtype(np.float32)}
_WHOLE = {np.dtype(np.int64), np.dtype(np.int32)}
# The ids of Arrow's types.
_ARROW_LONG, _ARROW_DICTIONARY, _ARROW_INTERVAL = (8, 9), 29, 37
_MAY_BE_LONG = "Int64", "Int64Dtype", "CategoricalDtype", "SparseDtype"
_POLARS_CODES = {"Float64": "d", "Float32": "f", "Int64": "q", "Int32": "i"}
EXACT = 2**53  # doubles hold every integer up to here


def as_column(values: Any, place: str = "") -> np.ndarray:
    """One dimension of floats or integers. It copies only what the kernels cannot read."""
    if type(values) is np.ndarray:
        array = values
    elif isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, _unmasked(values, place))
    elif has(values, "__array__"):
        dtype = dtype_of(values)
        dtype = getattr(dtype, "pyarrow_dtype", dtype)
        own: type = type(dtype)
        array = _reader_for(own, dtype.id if has(dtype, "bit_width") else None)(values, place)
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


@cache
def _reader_for(kind: type, arrow_id: int | None) -> Callable[[Any, str], np.ndarray]:
    """By the class of a column's type. Most of Arrow's share one, and differ in their id."""
    name = kind.__name__
    if name.startswith("Decimal") and has_arrow():
        return _of_decimals
    if name.endswith("Int128"):
        return numbers_of
    if arrow_id == _ARROW_INTERVAL:
        return _of_intervals
    if arrow_id == _ARROW_DICTIONARY:
        return _of_dictionary
    read: Callable[[Any, str], np.ndarray] = _plainly
    if kind.__module__.startswith("polars.") and name in _POLARS_CODES:
        read = partial(_of_polars, _POLARS_CODES[name])
    is_long = arrow_id in _ARROW_LONG or name.lstrip("U") in _MAY_BE_LONG
    return partial(_unrounded, read) if is_long else read


def _plainly(values: Any, place: str) -> np.ndarray:
    has_quicker = has(values, "has_nulls") or has(values, "iloc")
    return values.to_numpy() if has_quicker else np.asarray(values)


def _of_polars(code: str, values: Any, place: str) -> np.ndarray:
    return doubles_with_nan(values, code) if values.has_nulls() else values.to_numpy()


def _of_dictionary(values: Any, place: str) -> np.ndarray:
    return as_column(decoded(as_arrow(values)), place)


def _unrounded(read: Callable[[Any, str], np.ndarray], values: Any, place: str) -> np.ndarray:
    """Long integers, which become floats if some are null."""
    array = read(values, place)
    return numbers_of(values, place) if array.dtype.kind == "f" and _is_wide(array) else array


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


def slices(values: Any) -> list[Any]:
    """A long column that `as_column` might copy, in parts that fit the cache. Else nothing."""
    if type(values) is np.ndarray and values.dtype in _READY:
        return []
    if not has(values, "__array__") or length_hint(values) <= 2 * SLICE:
        return []
    rows = values.iloc if has(values, "iloc") else values
    return [rows[start : start + SLICE] for start in range(0, len(values), SLICE)]


def _unmasked(values: np.ma.MaskedArray, place: str) -> np.ndarray:
    return as_column(np.asarray(values.filled(0)), place)


def _is_wide(array: np.ndarray) -> bool:
    if array.size and array.dtype == np.int64:
        return max(map(abs, extremes_of(array))) >= EXACT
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
    is_one = type(w) is not np.ndarray and isinstance(w, Real)
    w = np.broadcast_to(as_column([w]), size) if is_one else as_column(w, " as a weight")
    check_length(size, w, "weights")
    batch = Batch(size, names, arrays, w)
    batch.check_weights()
    return batch
