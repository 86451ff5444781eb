"""A live feed as chunks. Each cell stands alone, and no message can stop the feed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from .batch import Batch
from .cells import Faults
from .chunks import Chunk, Chunker
from .delimited import LiveTable
from .errors import ReadError
from .json_lines import Fields

TOPIC = "topic"  # the field that holds a message's topic


@dataclass
class Delivery:
    """Some lines of a pipe, or messages of a broker."""

    texts: list[str] = field(default_factory=list)
    broken: Faults = field(default_factory=dict)  # by position; their texts are blank
    topics: list[str] | None = None

    def add(self, data: bytes | bytearray, encoding: str) -> None:
        try:
            self.texts.append(data.decode(encoding).removeprefix("\ufeff"))
        except UnicodeError:
            self.refuse(f"not {encoding} text")

    def refuse(self, reason: str) -> None:
        self.broken[len(self.texts)] = ReadError(reason)
        self.texts.append("")


class FeedReader(Chunker):
    """Reads JSON objects or, from a pipe whose first line is a header, CSV.

    >>> reader = FeedReader(print, numbers=["x"])
    >>> reader.chunk(Delivery(['{"x": 1.5}', '{"x": "?"}'])).numbers
    line 2, column 'x': '?' is not a number
    {'x': array([1.5])}
    """

    def __init__(self, complain: Callable[[str], None], **wanted: Any) -> None:
        super().__init__(**wanted)
        self._complain = complain
        self._format: Fields | LiveTable | None = None
        self._count = 0
        self._checked = False

    def chunk(self, delivery: Delivery) -> Chunk | None:
        texts, topics, first = delivery.texts, delivery.topics, self._count + 1
        self._count += len(texts)
        self._format = self._format or self._format_of(delivery)
        if self._format is None:
            return None
        batch = self._format.batch(texts, first)
        batch.broken |= {first + at: error for at, error in delivery.broken.items()}
        if topics is not None:
            batch.columns[TOPIC] = pa.array(topics, pa.string()).take(batch.lines - first)
        self._check_fields(batch)
        return self._chunk(batch, "line" if topics is None else "message")

    def _format_of(self, delivery: Delivery) -> Fields | LiveTable | None:
        """None while there have been only blank lines."""
        opening = next((text for text in delivery.texts if text.strip()), "")
        if delivery.topics is not None:
            self._start_file(None)
            return Fields([name for name in self._wanted if name != TOPIC])
        if not opening and not delivery.broken:
            return None
        # A feed that is joined late may start with the end of an object.
        if "{" not in opening and "}" not in opening and opening:
            try:
                table = LiveTable(opening, self._wanted, self._options.delimiter)
            except ReadError as error:
                raise ReadError(f"the first line is neither JSON nor a header: {error}") from None
            self._start_file(table.delimiter)
            return table
        self._start_file(None)
        return Fields(self._wanted)

    def _check_fields(self, batch: Batch) -> None:
        if isinstance(self._format, Fields) and len(batch.lines) and not self._checked:
            self._checked = True
            try:
                self._format.check()
            except ReadError as error:
                self._complain(f"so far, {error}")

    def _refuse(self, error: ReadError) -> None:
        self.tally.bad += 1
        self._complain(str(error))
