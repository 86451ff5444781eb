"""From files to chunks of values."""

import os
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .chunks import Chunk, Chunker
from .source import Source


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
        self._sources = [Source(path) for path in paths]
        self._progress = progress or (lambda done, total: None)

    def __iter__(self) -> Iterator[Chunk]:
        for source in self._sources:
            for index, batch in enumerate(source.batches(self._wanted, self._options)):
                if index == 0:
                    self._start_file(batch.delimiter)
                for name, rule in [*self._rules, *self._filters]:
                    rule.learn(batch.columns[name])
                if chunk := self._chunk(batch, f"{source.name}, {batch.unit}"):
                    yield chunk
                self._report()
            self._report()

    def _report(self) -> None:
        sizes = [source.size for source in self._sources if source.size is not None]
        total = sum(sizes) if len(sizes) == len(self._sources) else None
        self._progress(sum(source.done for source in self._sources), total)
