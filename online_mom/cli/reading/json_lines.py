"""JSON Lines: one object a line. A field that a line lacks is missing."""

import functools
import json
from collections.abc import Iterator, Sequence

import numpy as np

from .batch import Batch
from .cells import column_of
from .errors import ReadError
from .names import match_column, positions
from .text import Block

_NAMES_KEPT = 1000


def json_object(line: str | bytes) -> dict[str, object]:
    """The object on one line.

    >>> json_object('{"agent": "007", "handle": 1.5}')
    {'agent': '007', 'handle': 1.5}
    """
    try:
        record = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise ReadError(f"not one JSON object a line: {getattr(error, 'msg', error)}") from None
    if not isinstance(record, dict):
        raise ReadError("not one JSON object a line")
    return record


def read_json_lines(blocks: Iterator[Block], wanted: Sequence[str]) -> Iterator[Batch]:
    seen: dict[str, None] = {}  # field names, in order
    absent = set(wanted)

    @functools.lru_cache(maxsize=1024)
    def fields_among(names: tuple[str, ...]) -> list[str | None]:
        present = {w: names[match_column(w, names)] for w in wanted if positions(w, names)}
        absent.difference_update(present)
        if len(seen) < _NAMES_KEPT:
            seen.update(dict.fromkeys(names))
        return [present.get(name) for name in wanted]

    for block in blocks:
        lines, rows, broken = [], [], {}
        for line, text in enumerate(block.data.decode().split("\n"), block.first):
            if text.strip():
                try:
                    record: dict = json_object(text)
                    rows.append([record.get(field) for field in fields_among(tuple(record))])
                    lines.append(line)
                except ReadError as error:
                    broken[line] = type(error)(*error.args)
        columns = {name: column_of([row[at] for row in rows]) for at, name in enumerate(wanted)}
        yield Batch(columns, np.array(lines, np.int64), broken)
    if not seen:
        raise ReadError("the file holds no JSON object")
    for name in wanted:
        if name in absent:  # known only now, as a field may first appear on the last line
            match_column(name, list(seen))
