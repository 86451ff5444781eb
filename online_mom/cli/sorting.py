"""Rows in order of time, however the files hold them. They wait on disk, so memory stays flat."""

import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import IO, Any

import numpy as np
import pyarrow as pa

from .cells import Chunk, TimeColumn

ROWS = 1 << 18  # about this many are in memory at once
_PAGES = 256  # a run is read back in pages, of which this many hold ROWS


@dataclass(frozen=True)
class _MixedChunk(Chunk):
    """Rows of several files."""

    origins: list[str]
    files: np.ndarray  # each row's place in `origins`

    def place(self, row: int) -> str:
        return f"{self.origins[self.files[row]]} {self.lines[row]}"


def in_order(chunks: Iterable[Chunk], time: str) -> Iterator[Chunk]:
    """The same rows: first those with no time, then the others from the earliest."""
    with tempfile.TemporaryFile() as disk:
        runs = _Runs(disk, time)
        for chunk in chunks:
            untimed = np.isnan(chunk.times[time].seconds)
            if untimed.any():
                yield chunk.only(untimed)
                chunk = chunk.only(~untimed)
            if chunk:
                runs.add(chunk)
        yield from runs.merged()


class _Runs:
    """Each chunk is sorted and written in pages. Pages are read back by their first times."""

    def __init__(self, disk: IO[bytes], time: str) -> None:
        self._disk, self._time = disk, time
        self._pages: list[tuple[float, int, int]] = []  # first time, place on disk, and size
        self._origins: list[str] = []
        self._trends: list[float] = []  # for each file, positive if its times mostly rise

    def add(self, chunk: Chunk) -> None:
        if chunk.origin not in self._origins[-1:]:
            self._origins.append(chunk.origin)
            self._trends.append(0)
        times = chunk.times[self._time]
        self._trends[-1] += np.sign(np.diff(times.seconds)).sum()
        self._numbers, self._keys, self._kind = [*chunk.numbers], [*chunk.keys], times.kind
        files = np.full(len(chunk), len(self._origins) - 1, np.int32)
        columns = [times.seconds, files, chunk.lines, *chunk.numbers.values(), *chunk.keys.values()]
        rows = pa.record_batch(columns, names=[str(at) for at in range(len(columns))])
        rows, self._schema = rows.take(np.argsort(times.seconds, kind="stable")), rows.schema
        size = max(ROWS // _PAGES, 1)
        for start in range(0, len(rows), size):
            data = rows[start : start + size].serialize()
            self._pages.append((rows[0][start].as_py(), self._disk.tell(), len(data)))
            self._disk.write(data)

    def merged(self) -> Iterator[Chunk]:
        self._pages.sort()
        waiting: list[pa.RecordBatch] = []
        edges = [*range(0, len(self._pages), _PAGES), len(self._pages)]
        for start, end in pairwise(edges):
            waiting += [self._read(*page[1:]) for page in self._pages[start:end]]
            rows = pa.Table.from_batches(waiting)
            # A row must wait while a page that is still on disk may hold one as early.
            ready = rows[0].to_numpy() < (self._pages[end][0] if end < len(self._pages) else np.inf)
            waiting = rows.filter(~ready).combine_chunks().to_batches()
            if ready.any():
                yield self._sorted(rows.filter(ready))

    def _read(self, place: int, size: int) -> pa.RecordBatch:
        self._disk.seek(place)
        return pa.ipc.read_record_batch(pa.py_buffer(self._disk.read(size)), self._schema)

    def _sorted(self, rows: pa.Table) -> Chunk:
        """Of rows with one time, the upper is the earlier, unless their file is newest first."""
        seconds, files, lines = (column.to_numpy() for column in rows.columns[:3])
        backwards = np.array(self._trends)[files] < 0
        order = np.lexsort([np.where(backwards, -lines, lines), files, seconds])
        rest: Iterator[Any] = (own.take(order).combine_chunks() for own in rows.columns[3:])
        return _MixedChunk(
            {name: next(rest).to_numpy() for name in self._numbers},
            {name: next(rest) for name in self._keys},
            {self._time: TimeColumn(seconds[order], self._kind)},
            "",
            lines[order],
            self._origins,
            files[order],
        )
