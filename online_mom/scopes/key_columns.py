"""Users' columns of keys as codes, with the distinct plain keys that they stand for."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from online_mom._kernels import Coder, coded, codes_of_integers, codes_of_objects
from online_mom.accumulators.inputs import as_arrow, check_length, dtype_of, has_arrow
from online_mom.accumulators.named_columns import raw_columns
from online_mom.errors import InvalidObservation
from online_mom.indexes import has

_NOT_FOR_ARROW = ("Object", "Int128", "UInt128", "Sparse", "Period", "Interval", "NumpyEADtype")
_FEW_KEYS = 1 << 16
Coded = tuple[np.ndarray, Sequence[Any]]


def key_column(keys: Any) -> Coded:
    """One column, or several in a frame, a dict or a tuple of arrays, which make tuple keys."""
    if isinstance(keys, tuple) and keys and all(_is_column(column) for column in keys):
        return _combined(list(keys))
    dimensions = keys.ndim if has(keys, "ndim") else 1
    if isinstance(keys, Mapping) or has(keys, "columns") or dimensions == 2:
        return _combined(list(raw_columns(keys).values()))
    if (
        isinstance(keys, str | bytes | set | frozenset)
        or not has(keys, "__iter__")
        or dimensions != 1
    ):
        raise InvalidObservation(f"expected a column of keys, not {keys!r:.60}")
    if isinstance(keys, np.ma.MaskedArray) or not hasattr(keys, "__array__"):
        return codes_of_objects(keys)
    dtype = dtype_of(keys)
    if isinstance(dtype, np.dtype):
        return _of_array(np.asarray(keys))
    if type(dtype).__name__ == "CategoricalDtype":  # pandas', in which the code -1 is missing
        keys = getattr(keys, "array", keys)
        return _of_categories(np.asarray(keys.codes), keys.categories)
    if _is_categorical(dtype):  # polars would hand every category to Arrow
        keys = keys.cast(str) if len(keys) < _FEW_KEYS else keys
    elif type(dtype).__name__.startswith(_NOT_FOR_ARROW):
        return codes_of_objects(keys)
    try:
        return _of_arrow(keys) if has_arrow() else codes_of_objects(keys)
    except OverflowError:  # as with SQL's date 'infinity'
        raise InvalidObservation("a key is a date or time outside the years 1 to 9999") from None


def _is_categorical(dtype: Any) -> bool:
    return type(dtype).__name__ in ("Categorical", "Enum")


def _of_categories(codes: np.ndarray, categories: Any) -> Coded:
    if len(categories) > len(codes):  # a small batch must not pay for all of them
        used, which = np.unique(np.append(codes, -1), return_inverse=True)
        codes, categories = which[:-1] - 1, categories.take(used[1:])
    return _relabelled(codes + np.int32(1), [None, *categories])


def _is_column(value: Any) -> bool:
    return isinstance(value, list) or (hasattr(value, "__array__") and hasattr(value, "__len__"))


def _relabelled(codes: np.ndarray, labels: Any) -> Coded:
    """With the labels made plain, which may make two of them one."""
    which, distinct = codes_of_objects(labels)
    return (codes if len(distinct) == len(which) else which[codes]), distinct


def _of_array(array: np.ndarray) -> Coded:
    array = np.require(array, requirements="A")  # aligned, as one off the network may not be
    kind = array.dtype.kind
    if kind == "i" or (kind == "u" and array.itemsize < 8):
        return codes_of_integers(array.astype(np.int64, copy=False))
    if kind in "ufmM" and array.itemsize <= 8:
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        array = array.astype(float, copy=False) if kind == "f" else array
        codes, bits = codes_of_integers(array.view(np.int64))
        return _relabelled(codes, np.array(bits, np.int64).view(array.dtype))
    if kind == "b":
        return array.astype(np.int32), [False, True]
    return codes_of_objects(array.tolist())


def _of_arrow(keys: Any) -> Coded:
    import pyarrow as pa

    column = as_arrow(keys)
    if column.null_count == len(column):  # Arrow cannot make an empty dictionary of every type
        return codes_of_objects([None] * len(column))
    if pa.types.is_dictionary(column.type) and any(
        len(c.dictionary) > len(c) for c in column.chunks
    ):
        column = pa.chunked_array(
            [c.dictionary.take(c.indices) for c in column.chunks], column.type.value_type
        )
    if column.type == pa.float16():  # Arrow's dictionaries would take them for integers
        column = column.cast(pa.float64())
    if pa.types.is_integer(column.type) and not column.null_count:
        return _of_array(column.to_numpy())
    if column.type in (pa.string(), pa.large_string(), pa.string_view()):
        codes, coder = coded(column, _code_strings)
        labels: Sequence[Any] = coder.strings()
    elif pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return codes_of_objects(column.to_pylist())
    else:
        encoded = column.dictionary_encode().unify_dictionaries().combine_chunks()
        codes = encoded.indices.fill_null(0).to_numpy().astype(np.int32)
        codes, labels = _relabelled(codes, encoded.dictionary.to_pylist() or [None])
    if column.null_count:
        labels = list(labels) + [None] * (None not in labels)
        codes[column.is_null().to_numpy()] = labels.index(None)
    return codes, labels


def _code_strings(coder: Coder, column: Any, out: np.ndarray) -> None:
    for chunk in column.chunks:
        size, start = len(chunk), chunk.offset
        if size:
            _, heads, *data = (buffer or b"" for buffer in chunk.buffers())
            if str(chunk.type) == "string_view":
                coder.code_views(memoryview(heads)[16 * start : 16 * (start + size)], data, out)
            else:
                offsets = np.frombuffer(
                    heads, np.int32 if chunk.type == "string" else np.int64, start + size + 1
                )
                coder.code_strings(offsets[start:].astype(np.int64, copy=False), data[0], out)
        out = out[size:]


def _combined(columns: list[Any]) -> Coded:
    if not columns:
        raise InvalidObservation("there are no columns of keys")
    codes, first = key_column(columns[0])
    labels = [(label,) for label in first]
    for column in columns[1:]:
        own, own_labels = key_column(column)
        check_length(len(codes), own, "keys")
        count = max(1, len(own_labels))
        codes, pairs = codes_of_integers(codes * np.int64(count) + own)
        labels = [(*labels[pair // count], own_labels[pair % count]) for pair in pairs]
    return codes, labels
