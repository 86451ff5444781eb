"""Tables laid out for people: titles above the header, blank rows, a total below."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .batch import Batch
from .cells import column_of
from .keys import Keys
from .names import match_column, positions
from .problems import ReadError, shown

Row: TypeAlias = tuple[int, Sequence[object]]  # its line and its cells

HEADER_WITHIN = 100
_TOTAL = re.compile(r"\W*((grand )?totals?|sum)\W*", re.IGNORECASE)


@dataclass(frozen=True)
class Header:
    line: int
    names: list[str]
    found: int  # how many of the wanted columns it has

    @property
    def merit(self) -> tuple[int, int]:
        """A title may mention the wanted columns too, but has fewer cells with words in."""
        return self.found, sum(any(map(str.isalpha, name)) for name in self.names)

    def locate(self, wanted: Sequence[str]) -> dict[str, int]:
        return {name: match_column(name, self.names) for name in wanted}


def find_header(rows: Iterable[Row], wanted: Sequence[str]) -> Header | None:
    """The first of the rows that look most like a header."""
    headers = []
    for line, cells in rows:
        if not is_blank(cells):
            names = [Keys().one(cell) or "" for cell in cells]
            headers.append(Header(line, names, sum(bool(positions(w, names)) for w in wanted)))
    return max(headers, key=lambda header: header.merit, default=None)


def is_blank(cells: Sequence[object]) -> bool:
    return not any(map(_is_filled, cells))


def is_total(cells: Sequence[object]) -> bool:
    label = next(filter(_is_filled, cells), None)
    return isinstance(label, str) and bool(_TOTAL.fullmatch(label))


def batch_of(rows: Iterable[Row], places: dict[str, int], width: int, last: bool) -> Batch:
    """The wanted cells of these rows, which are the file's final ones if `last`."""
    lines, whole, broken = [], [], {}
    for line, cells in rows:
        if is_blank(cells):
            continue
        if len(cells) == width:
            lines.append(line)
            whole.append(cells)
        else:
            broken[line] = ReadError(f"expected {width} cells but found {len(cells)}")
    columns = {name: column_of([cells[at] for cells in whole]) for name, at in places.items()}
    batch = Batch(columns, np.array(lines, np.int64), broken)
    if last and whole and is_total(whole[-1]):
        at, label = next((at, cell) for at, cell in enumerate(whole[-1]) if _is_filled(cell))
        if all(cells[at] != label for cells in whole[:-1]):  # or it is a key like any other
            batch.suspect[len(whole) - 1] = ReadError(f"{shown(label)} starts a row of totals")
    return batch


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())
