"""Applying a rule for one cell to a whole column."""

from abc import ABC, abstractmethod
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .problems import ReadError

Column: TypeAlias = "pa.Array | list[object]"  # a list where the cells differ in type
Faults: TypeAlias = dict[int, ReadError]  # by row


class Rule(ABC):
    """`one` defines what a cell means; `clean` is a short cut that must agree with it."""

    type: pa.DataType

    @abstractmethod
    def one(self, cell: object) -> Any:
        """The value of a cell, None if it is missing. Raises ReadError if it is bad."""

    @abstractmethod
    def clean(self, cells: pa.Array) -> pa.Array | None:
        """The values of all cells at Arrow's speed, or None if any needs a closer look."""

    def learn(self, cells: Column) -> None:  # noqa: B027
        """Look for what settles ambiguous cells."""

    def many(self, cells: Column) -> tuple[pa.Array, Faults]:
        """The values of all cells, null where missing or bad, and why the bad ones are."""
        if isinstance(cells, pa.Array) and (clean := self.clean(cells)) is not None:
            return clean, {}
        codes = np.arange(len(cells))
        if isinstance(cells, pa.Array):
            if pa.types.is_string(cells.type):  # read each distinct text once
                coded = cells.dictionary_encode(null_encoding="encode")
                cells, codes = coded.dictionary, coded.indices.to_numpy()
            cells = cells.to_pylist()
        values: list[object] = []
        errors = {}
        for code, cell in enumerate(cells):
            try:
                values.append(self.one(cell))
            except ReadError as error:
                values.append(None)
                errors[code] = type(error)(*error.args)  # without the frames that it holds
        bad = np.flatnonzero(np.isin(codes, list(errors))).tolist()
        return pa.array(values, self.type).take(codes), {row: errors[codes[row]] for row in bad}


def column_of(cells: list[object]) -> Column:
    """An Arrow array if that changes no cell."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {str} or types <= {int, float}:
        try:
            return pa.array(cells, pa.string() if types <= {str} else None)
        except (ValueError, OverflowError):  # an integer too long to hold, or half a character
            pass
    return cells


def texts_in(cells: Column) -> pa.Array:
    if isinstance(cells, list):
        cells = pa.array([c.encode(errors="replace") for c in cells if isinstance(c, str)], "str")
    return cells if pa.types.is_string(cells.type) else pa.nulls(0, pa.string())


def bytes_of(texts: pa.Array) -> bytes:
    """All the cells end to end, to search in one go."""
    data = texts.buffers()[2]
    return data.to_pybytes() if data else b""


def cast_or_none(cells: pa.Array, to: pa.DataType) -> pa.Array | None:
    try:
        cells[:64].cast(to)  # Arrow is slow to fail, as it goes on to the end
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None


def nulled(cells: pa.Array, codes: list[str] | list[float]) -> pa.Array:
    absent = pc.is_in(cells, pa.array(codes))
    return pc.if_else(absent, None, cells) if absent.true_count else cells


def plain(cells: pa.Array) -> pa.Array:
    """One type of text, and times to the microsecond, as Python holds them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        return cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    if pa.types.is_duration(cells.type):
        return cells.cast(pa.duration("us"), safe=False)
    return cells


def floats_of(values: pa.Array) -> np.ndarray:
    """With NaN for null. Arrow's `to_numpy` would import pandas, which takes a small job's time."""
    values = values.cast(pa.float64())
    own = np.frombuffer(values.buffers()[1] or b"", float, len(values), 8 * values.offset)
    return np.where(floats_of(values.is_null()), np.nan, own) if values.null_count else own
