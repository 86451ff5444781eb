"""A short cut through a large file: polars reads the blocks that need no judgement.

It is over twice as fast as Arrow, but slow to import, and it hides rows of the wrong width.
"""

import polars as pl
import pyarrow as pa

from online_mom._kernels import count_of

from .cells import bytes_of, plain, texts_in
from .numbers import EXACT

_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}


class PlainBlocks:
    def __init__(self, delimiter: str, width: int) -> None:
        self._delimiter, self._width = delimiter, width
        self._refused: dict[int, type] = {}  # types that some cell did not have

    def read(self, data: bytes, types: dict[int, type]) -> dict[int, pa.Array] | None:
        """The cells at some places, as these types or as text. None if there is any doubt."""
        mark, lines = self._delimiter.encode(), count_of(data, b"\n")
        quotes = count_of(data, b'"') if b'"' in data else 0
        if quotes % 2 or count_of(data, mark) != lines * (self._width - 1):
            return None
        columns = None if types == self._refused else self._columns(data, types)
        if columns is None:
            self._refused, columns = types, self._columns(data, dict.fromkeys(types, str))
        if columns is None or len(last := columns[self._width - 1]) != lines:
            return None
        # With as many delimiters as there should be, no row is too long if none is too short.
        empty = last.null_count()
        if empty and empty != count_of(data, mark + b"\n") + count_of(data, mark + b"\r"):
            return None
        cells = {at: plain(columns[at].rechunk().to_arrow()) for at in types}
        doubtful = quotes and any(b'"' in bytes_of(texts_in(own)) for own in cells.values())
        return None if doubtful else cells

    def _columns(self, data: bytes, types: dict[int, type]) -> dict[int, pl.Series] | None:
        places = sorted({*types, self._width - 1})
        schema = {str(at): _TYPES[types.get(at, str)] for at in range(self._width)}
        try:
            frame = pl.read_csv(
                data, has_header=False, separator=self._delimiter, schema=schema, columns=places
            )
        except pl.exceptions.PolarsError:
            return None
        # Large numbers are left as text, in which a lost digit can be noticed.
        if any(own.dtype != pl.String and (own.abs() >= EXACT).any() for own in frame):
            return None
        return dict(zip(places, frame, strict=True))
