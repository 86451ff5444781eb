"""JSON Lines: one object a line. A field that a line lacks is missing."""

import functools
import json
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from ..cells.batch import Batch
from ..cells.problems import ReadError
from ..cells.rule import column_of
from .names import match_column, positions
from .text import Block

_NAMES_KEPT = 1000
_decode = json.JSONDecoder().raw_decode  # json.loads takes twice as long over a short line


def json_object(line: str) -> dict[str, object]:
    """The object on one line.

    >>> json_object('{"agent": "007", "handle": 1.5}')
    {'agent': '007', 'handle': 1.5}
    """
    text = line.strip()
    try:
        record, end = _decode(text)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"not one JSON object a line: {getattr(error, 'msg', error)}") from None
    if end < len(text) or not isinstance(record, dict):
        raise ReadError("not one JSON object a line")
    return record


class Fields:
    """Picks the wanted fields out of JSON objects, however each object spells them."""

    def __init__(self, wanted: Sequence[str]) -> None:
        self._wanted = wanted
        self._seen: dict[str, None] = {}  # field names, in order
        self._absent = set(wanted)
        self._among = functools.lru_cache(maxsize=1024)(self._spellings)

    def _spellings(self, names: tuple[str, ...]) -> list[str | None]:
        present = {w: names[match_column(w, names)] for w in self._wanted if positions(w, names)}
        self._absent.difference_update(present)
        if len(self._seen) < _NAMES_KEPT:
            self._seen.update(dict.fromkeys(names))
        return [present.get(name) for name in self._wanted]

    def batch(self, texts: Iterable[str], first: int) -> Batch:
        """A row for each text that is not blank. The first has the line number `first`."""
        lines, broken, among = [], {}, self._among
        cells: list[object] = []  # row after row
        for line, text in enumerate(texts, first):
            try:
                record: dict = json_object(text)
                cells += map(record.get, among(tuple(record)))
                lines.append(line)
            except ReadError as error:
                if text.strip():
                    broken[line] = type(error)(*error.args)
        width = len(self._wanted)
        columns = {name: column_of(cells[at::width]) for at, name in enumerate(self._wanted)}
        return Batch(columns, np.array(lines, np.int64), broken)

    @property
    def any_seen(self) -> bool:
        return bool(self._seen)

    def check(self) -> None:
        """Raise if there is a wanted field that no object has had."""
        for name in self._wanted:
            if name in self._absent:
                match_column(name, list(self._seen))


def read_json_lines(blocks: Iterator[Block], wanted: Sequence[str]) -> Iterator[Batch]:
    fields = Fields(wanted)
    for block in blocks:
        yield fields.batch(block.data.decode().split("\n"), block.first)
    if not fields.any_seen:
        raise ReadError("the file holds no JSON object")
    fields.check()  # only now, as a field may first appear on the last line
