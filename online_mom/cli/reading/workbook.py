"""Spreadsheets: the one sheet that has the wanted columns."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from .batch import Batch
from .names import positions
from .problems import Ambiguous, ReadError, shown
from .rows import HEADER_WITHIN, Header, Row, batch_of, find_header

_ROWS = 1 << 15


def read_workbook(file: IO[bytes], wanted: Sequence[str], name: str | None) -> Iterator[Batch]:
    try:
        book = CalamineWorkbook.from_filelike(file)
        sheet, header = _find_sheet(book, wanted, name)
    except CalamineError as error:
        raise ReadError(f"not a readable workbook: {error}") from None
    places = header.locate(wanted)
    rows = islice(_rows(sheet), header.line, None)
    some = list(islice(rows, _ROWS))
    while some:
        following = list(islice(rows, _ROWS))
        batch = batch_of(some, places, len(header.names), last=not following)
        batch.unit = f"sheet {shown(sheet.name)}, row"
        batch.share = some[-1][0] / (sheet.total_height + 1)
        yield batch
        some = following


def _find_sheet(
    book: CalamineWorkbook, wanted: Sequence[str], name: str | None
) -> tuple[CalamineSheet, Header]:
    names = book.sheet_names
    if name is not None:
        names = [names[at] for at in positions(name, names)]
        if not names:
            raise ReadError(f"no sheet {shown(name)}; there are {_listed(book.sheet_names)}")
    sheets = (book.get_sheet_by_name(each, load_merged_cells=False) for each in names)
    tables = (
        (sheet, header)
        for sheet in sheets
        if sheet.height and (header := find_header(islice(_rows(sheet), HEADER_WITHIN), wanted))
    )
    best, suitable = None, []
    for sheet, header in tables:  # one at a time, as each is held whole
        if header.found == len(wanted):
            suitable.append(sheet.name)
        if best is None or header.merit > best[1].merit:
            best = sheet, header
    if best is None:
        raise ReadError("the workbook is empty" if name is None else "the sheet is empty")
    if len(suitable) > 1:
        raise Ambiguous(f"sheets {_listed(suitable)} all have the columns: give --sheet")
    return best


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    return enumerate(sheet.iter_rows(), 1)


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names))
