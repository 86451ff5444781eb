"""A live feed as chunks. Each cell stands alone, and no message can stop the feed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from ..cells.batch import Batch
from ..cells.chunks import Chunk, Chunker
from ..cells.problems import ReadError
from ..cells.rule import Faults
from ..reading.delimited import Table
from ..reading.json_lines import Fields
from ..reading.rows import HEADER_WITHIN
from ..reading.text import Block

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
    """Reads JSON objects or, from a pipe that starts with a header, CSV.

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
        self._doubts: list[ReadError] = []  # why the first lines were not headers

    def chunk(self, delivery: Delivery) -> Chunk | None:
        topics, first = delivery.topics, self._count + 1
        self._count += len(delivery.texts)
        skipped = 0 if self._format else self._find_format(delivery, first)
        if self._format is None:
            return None
        batch = self._format.batch(delivery.texts[skipped:], first + skipped)
        batch.broken |= {first + at: why for at, why in delivery.broken.items() if at >= skipped}
        if topics is not None:
            batch.columns[TOPIC] = pa.array(topics, pa.string()).take(batch.lines - first)
        if len(batch.lines) and not self._checked:
            self._checked = True
            try:
                self.check()
            except ReadError as error:
                self._complain(f"so far, {error}")
        return self._chunk(batch, "line" if topics is None else "message")

    def check(self) -> None:
        """Raise if no line has had one of the wanted columns."""
        if isinstance(self._format, Fields):
            if self._format.any_seen:
                self._format.check()
        elif self._format is None and self._doubts:
            raise ReadError(f"no line is a JSON object or the header: {self._doubts[0]}")

    def _find_format(self, delivery: Delivery, first: int) -> int:
        """Returns how many lines came before the first object or the header. Those are bad."""
        if delivery.topics is not None:
            self._format = Fields([name for name in self._wanted if name != TOPIC])
            self._start_file(None)
            return 0
        for at, text in enumerate(delivery.texts):
            try:
                if at in delivery.broken:
                    raise delivery.broken[at]
                if text.lstrip().startswith("{"):
                    self._format = Fields(self._wanted)
                    self._start_file(None)
                    return at
                if text.strip():
                    self._format = LiveTable(text, self._wanted, self._options.delimiter)
                    self._start_file(self._format.delimiter)
                    return at
            except ReadError as error:
                self.tally.read += 1
                self._refuse(ReadError(f"line {first + at}: not JSON, nor the header: {error}"))
                self._doubts.append(error)
            if len(self._doubts) >= HEADER_WITHIN:
                self.check()
        return len(delivery.texts)

    def _refuse(self, error: ReadError) -> None:
        self.tally.bad += 1
        self._complain(str(error))


class LiveTable(Table):
    """CSV that comes a few lines at a time."""

    def __init__(self, header: str, wanted: Sequence[str], delimiter: str | None) -> None:
        super().__init__(_encoded(header), wanted, delimiter)
        self._header = header

    def batch(self, lines: list[str], first: int) -> Batch:
        """A row is one line, so a stray quote spoils only it. The header may come again."""
        texts = [_encoded("" if line == self._header else line) for line in lines]
        if self._quotes.are_simple(data := b"".join(texts)):
            return self._parsed(Block(first, data))
        alone = [self._quotes.split(Block(*each, last=True)) for each in enumerate(texts, first)]
        rows = {line: text for own, _, _ in alone for line, text in own.items()}
        strays = [line for _, own, _ in alone for line in own]
        return self._parsed(Block(first, b"".join(rows.values())), rows, strays)


def _encoded(line: str) -> bytes:
    return line.replace("\r", " ").encode() + b"\n"
