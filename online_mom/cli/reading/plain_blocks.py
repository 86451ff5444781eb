"""A short cut through a large file: polars reads the blocks that need no judgement.

It is over twice as fast as Arrow, but slow to import, and it hides rows of the wrong width.
"""

from collections import deque
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import numpy as np
import polars as pl
import pyarrow as pa

from online_mom._kernels import cores, count_of

from ..cells.batch import Batch
from ..cells.numbers import EXACT
from ..cells.rule import bytes_of, plain, texts_in
from .text import Block

_TYPES = {str: pl.String, int: pl.Int64, float: pl.Float64}


class PlainBlocks:
    def __init__(
        self, delimiter: str, width: int, places: dict[str, int], wanted: Mapping[str, type]
    ) -> None:
        self._delimiter, self._width, self._places, self._wanted = delimiter, width, places, wanted
        self._refused: dict[int, type] = {}  # types that some cell did not have

    def skim(self, blocks: Iterator[Block]) -> Iterator[tuple[Block, Batch | None]]:
        """Each block with its rows, or with None if there is any doubt about them."""
        workers = min(cores(), 4)
        with ThreadPoolExecutor(workers) as pool:
            tasks = ((block, pool.submit(self._batch, block)) for block in blocks)
            pending = deque(islice(tasks, workers + 1))
            while pending:
                block, task = pending.popleft()
                pending += islice(tasks, 1)
                yield block, task.result()

    def _batch(self, block: Block) -> Batch | None:
        types: dict[int, type] = {}
        for name, at in self._places.items():
            types[at] = str if at in types else self._wanted[name]
        cells = None if block.last else self._cells(block.data, types)  # the last may have totals
        if cells is None or all(own.null_count for own in cells.values()):  # or a row is blank
            return None
        columns = {name: cells[at] for name, at in self._places.items()}
        lines = np.arange(block.first, block.first + len(cells[at]))
        return Batch(columns, lines, delimiter=self._delimiter)

    def _cells(self, data: bytes, types: dict[int, type]) -> dict[int, pa.Array] | None:
        mark, lines = self._delimiter.encode(), count_of(data, b"\n")
        quotes = count_of(data, b'"') if b'"' in data else 0
        if count_of(data, mark) != lines * (self._width - 1):
            return None
        if quotes and not _wrap_cells(data, mark, quotes):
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
        if any(own.dtype != pl.String and (abs(own.to_numpy()) >= EXACT).any() for own in frame):
            return None
        return dict(zip(places, frame, strict=True))


def _wrap_cells(data: bytes, mark: bytes, quotes: int) -> bool:
    """Whether every quote begins or ends a cell. The two parsers differ on any others."""
    opening = data.startswith(b'"') + sum(count_of(data, edge + b'"') for edge in (mark, b"\n"))
    closing = sum(count_of(data, b'"' + edge) for edge in (mark, b"\n", b"\r"))
    return 2 * opening == 2 * closing == quotes
