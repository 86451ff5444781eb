"""Tables laid out for people: titles above the header, units under it, a total below."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from typing import TypeAlias

from ..cells.batch import Batch
from ..cells.keys import as_text
from ..cells.numbers import MISSING
from ..cells.problems import ReadError, shown
from .names import match_column, positions

Row: TypeAlias = tuple[int, Sequence[object]]  # its line and its cells

HEADER_WITHIN = 100
_FOOTER = 12  # rows
_SUMS = (
    "(grand |sub-?)?total(s|e|es|t| général)?|totaal|sum(me|ma|a)?|som(me|a)?|(ins)?gesamt"
    "|gesamt(summe|ergebnis)|razem|celkem|yhteensä|toplam|итого|всего|合計|合计|总计"
)
_STATISTICS = (
    "average|avg|mean|median|m(in|ax)(imum)?|count|std?[. ]*(dev)?|standard deviation"
    "|mittel(wert)?|durchschnitt|anzahl|moyenne|m[eé]dia|promedio|gemiddelde|среднее|平均"
)
_TOTAL = re.compile(rf"\W*({_SUMS})\W*", re.IGNORECASE)
_SUMMARY = re.compile(rf"\W*({_SUMS}|{_STATISTICS})( ?[(\[].*)?\W*", re.IGNORECASE)
_FIGURE = re.compile(r"[-+−<>$€£( ]*[.,]?\d(?!/[a-z])")  # 1/s is a unit
_UNIT = re.compile(
    r"[\[(].*[\])]|[^#]*[/°%²³$€£].*|deg.*|[kmgµhc]?(wh?|varh?|vah?|[vajgmlscfk]|pa|hz|bar|btu|m3)"
    r"|sec(ond)?s?|min(ute)?s?|h(ou)?rs?|h|pp[mb]|psi|rpm|therms?|units?|avg|max|smp|tot|std",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    names: list[str]
    merit: tuple[int, int]  # wanted columns, then cells with words in, of which a title has fewer
    end: int  # its line, or that of the last row of units under it

    def locate(self, wanted: Sequence[str]) -> dict[str, int]:
        return {name: match_column(name, self.names) for name in wanted}


def find_header(rows: Sequence[Row], wanted: Sequence[str]) -> Header | None:
    """The first of the rows that look most like a header."""
    texts = [(n, [as_text(c) or "" for c in cells]) for n, cells in rows if not is_blank(cells)]
    merits = [
        (sum(bool(positions(w, names)) for w in wanted), sum(map(_has_letters, names)))
        for _, names in texts
    ]
    if not merits:
        return None
    at = merits.index(max(merits))
    units = _rows_of_units([cells for _, cells in texts[at + 1 : at + 6]])
    return Header(texts[at][1], merits[at], texts[at + units][0])


def _rows_of_units(below: list[list[str]]) -> int:
    """How many rows have no figure, and units in the columns where the next row has figures."""
    data = next((cells for cells in below if any(map(_FIGURE.match, cells))), None)
    for count, cells in enumerate(below[: below.index(data) + 1] if data else []):
        pairs = zip(cells, data or [], strict=False)
        words = {own for own, datum in pairs if _FIGURE.match(datum) and own.lower() not in MISSING}
        # One strange word is a bad cell. Several different ones are labels.
        if cells is data or not (len(words) > 1 or any(map(_UNIT.fullmatch, words))):
            return count
    return 0


def is_blank(cells: Sequence[object]) -> bool:
    return not any(map(_is_filled, cells))


def mark_totals(batch: Batch, backwards: Iterator[Sequence[object]]) -> None:
    """Suspect the last rows if they sum up the rest. A label that recurs is a key like another."""
    rows = [*islice(backwards, _FOOTER + 1)]
    last = [*map(_label_of, rows)]
    labels = [*takewhile(_SUMMARY.fullmatch, map(str, last))]
    under_figures = any(_FIGURE.match(str(label)) for label in last[len(labels) :][:1])
    # Max may be a name and Average a grade, so among words they need a Total beside them.
    if not (under_figures or any(map(_TOTAL.fullmatch, labels))):
        return
    above = chain(rows[len(labels) :], backwards) if labels else ()
    keys = {cell for row in above for cell in row if cell in labels}
    for at, label in enumerate(labels, 1):
        if label in keys or labels.count(label) > 1:
            break
        batch.suspect[len(batch.lines) - at] = ReadError(f"{shown(label)} starts a row of totals")


def _label_of(cells: Sequence[object]) -> object:
    """The first cell that is filled, unless a Total comes after figures, such as its year."""
    filled = [cell for cell in cells if _is_filled(cell)]
    word = next((cell for cell in filled if not _FIGURE.match(str(cell))), None)
    return word if _TOTAL.fullmatch(str(word)) else next(iter(filled), None)


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())
