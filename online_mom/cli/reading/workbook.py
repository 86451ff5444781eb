"""Spreadsheets: the one sheet that has the wanted columns."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

import numpy as np
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, MergedCellsNotSupported

from ..cells.batch import Batch
from ..cells.problems import Ambiguous, ReadError, shown
from ..cells.rule import column_of
from .names import positions
from .rows import HEADER_WITHIN, Header, Row, find_header, is_blank, mark_totals

_ROWS = 1 << 15


def read_workbook(file: IO[bytes], wanted: Sequence[str], name: str | None) -> Iterator[Batch]:
    try:
        sheet, header = _find_sheet(CalamineWorkbook.from_filelike(file), wanted, name)
    except CalamineError as error:
        raise ReadError(f"not a readable workbook ({error}); unpack a zip of other files") from None
    places = header.locate(wanted)
    rows = (row for row in islice(_rows(sheet), header.end, None) if not is_blank(row[1]))
    merged = {name: _merged_cells(sheet, at) for name, at in places.items()}
    some = list(islice(rows, _ROWS))
    while some:
        columns = {name: column_of([cells[at] for _, cells in some]) for name, at in places.items()}
        batch = Batch(columns, np.array([line for line, _ in some]))
        for column, at in places.items():
            if own := merged[column]:
                batch.spread[column] = column_of([own.get(n, cells[at]) for n, cells in some])
        batch.unit = f"sheet {shown(sheet.name)}, row"
        batch.share = some[-1][0] / (sheet.total_height + 1)
        if not (following := list(islice(rows, _ROWS))):
            mark_totals(batch, (cells for _, cells in reversed(some)))
        yield batch
        some = following


def _merged_cells(sheet: CalamineSheet, at: int) -> dict[int, object]:
    """By row, what shows in this column where a cell is merged with those below it."""
    column = at + (sheet.start or (0, 0))[1]  # rows are handed out without the empty margin
    try:
        ranges = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # ODS
        return {}
    ends = {top + 1: end + 1 for (top, left), (end, _) in ranges if left == column and end > top}
    tops = ((n, cells[at]) for n, cells in _rows(sheet) if n in ends) if ends else ()
    return {line: cell for top, cell in tops for line in range(top, ends[top] + 1)}


def _find_sheet(
    book: CalamineWorkbook, wanted: Sequence[str], name: str | None
) -> tuple[CalamineSheet, Header]:
    names = book.sheet_names
    if name is not None:
        names = [names[at] for at in positions(name, names)]
        if not names:
            raise ReadError(f"no sheet {shown(name)}; there are {_listed(book.sheet_names)}")
    sheets = (_sheet(book, each) for each in names)
    tables = (
        (sheet, header)
        for sheet in sheets
        if sheet.height and (header := find_header([*islice(_rows(sheet), HEADER_WITHIN)], wanted))
    )
    best, suitable = None, []
    for sheet, header in tables:  # one at a time, as each is held whole
        if header.merit[0] == len(wanted):
            suitable.append(sheet.name)
        if best is None or header.merit > best[1].merit:
            best = sheet, header
    if best is None:
        raise ReadError("the workbook is empty" if name is None else "the sheet is empty")
    if len(suitable) > 1:
        raise Ambiguous(f"sheets {_listed(suitable)} all have the columns: give --sheet")
    return best


def _sheet(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except MergedCellsNotSupported:
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    return enumerate(sheet.iter_rows(), 1)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names))
