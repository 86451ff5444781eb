"""From files to chunks of values."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from ..cells.chunks import Chunk, Chunker
from ..cells.problems import ReadError
from ..cells.where import Spelling
from .source import Source, files_in
from .totals import Totals


class Reader(Chunker):
    """Iterate once for the chunks of all the files, none empty, in constant memory.

    `progress` is told the bytes done and the total, which is None if there is a pipe.

    >>> from pathlib import Path
    >>> path = Path("calls.csv")
    >>> _ = path.write_text("Agent;Handle\\n007;1,5\\n008;0\\n")
    >>> reader = Reader([path], numbers=["handle"], keys=["agent"], where=["handle>0"])
    >>> [(chunk.keys["agent"].to_pylist(), chunk.numbers["handle"]) for chunk in reader]
    [(['007'], array([1.5]))]
    >>> reader.tally
    Tally(read=2, filtered=1, bad=0, examples=[])
    """

    def __init__(
        self,
        paths: Iterable[str | os.PathLike[str]],
        *,
        progress: Callable[[int, int | None], object] | None = None,
        **wanted: Any,
    ) -> None:
        super().__init__(**wanted)
        self._sources: list[Source] = []
        for path in paths:
            if not (files := files_in(path)):
                raise ReadError(f"{path}: the folder has no files")
            self._sources += map(Source, files)
        sizes = [source.size for source in self._sources]
        self._total = None if None in sizes else sum(filter(None, sizes))
        self._progress = progress or (lambda done, total: None)

    def __iter__(self) -> Iterator[Chunk]:
        done = 0  # bytes of the files before this one
        spellings = [*map(Spelling, (*self._where, *self._tests.values()))]
        for source in self._sources:
            totals = {name: Totals() for name in self._numbers}
            for index, batch in enumerate(source.batches(self._wanted, self._options)):
                if index == 0:
                    self._start_file(batch.delimiter)
                for name, rule in *self._rules, *self._filters:
                    rule.learn(batch.columns[name])
                for spelling in spellings:
                    spelling.learn(batch.columns)
                chunk = self._chunk(batch, f"{source.name}, {batch.unit}")
                if chunk := self._without_totals(chunk, totals):
                    yield chunk
                self._progress(done + source.done, self._total)
            done += source.done
            self._progress(done, self._total)
        for spelling in spellings:
            spelling.check()

    def _without_totals(self, chunk: Chunk, totals: dict[str, Totals]) -> Chunk:
        found = {row: name for name in totals for row in totals[name].rows_in(chunk.numbers[name])}
        for row, name in sorted(found.items()):
            value = chunk.numbers[name][row]
            self.reject(chunk, row, f"{value:.15g} is the sum of the rows above it", name)
        return chunk.only(~np.isin(np.arange(len(chunk)), [*found])) if found else chunk
