"""CSV and its kin. Arrow parses each regular block of lines; the csv module parses the rest."""

import csv
import dataclasses
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import chain, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .batch import Batch
from .cells import Faults
from .problems import ReadError
from .rows import HEADER_WITHIN, Row, batch_of, find_header, is_blank, is_total
from .text import LONGEST, Block

_THREADS = 2
_DELIMITERS = "\t,;|"  # the tab first, so that a lone column may hold decimal commas


def read_delimited(
    blocks: Iterator[Block], wanted: Sequence[str], delimiter: str | None
) -> Iterator[Batch]:
    table, body = _find_table(next(blocks), wanted, delimiter)
    unfinished = None
    for block, last, batch in _parsed_ahead(table, chain([body], blocks)):
        if unfinished or batch is None:
            block = unfinished + block if unfinished else block
            rows, misquoted, unfinished = _split(block, table.delimiter, last)
            batch = batch_of(rows, table.places, table.width, last)
            batch.broken |= misquoted
        yield dataclasses.replace(batch, delimiter=table.delimiter)


def _parsed_ahead(
    table: "_Table", blocks: Iterator[Block]
) -> Iterator[tuple[Block, bool, Batch | None]]:
    """Each block, whether it is the last, and its rows if regular, parsed on other threads."""
    waiting: deque[tuple[Block, bool, Future[Batch | None]]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        for block, following in pairwise(chain(blocks, [None])):
            assert block is not None
            last = following is None
            waiting.append((block, last, pool.submit(table.regular, block, last)))
            while len(waiting) > (0 if last else _THREADS):
                block, is_last, parsed = waiting.popleft()
                yield block, is_last, parsed.result()


@dataclasses.dataclass(frozen=True)
class _Table:
    delimiter: str
    width: int
    places: dict[str, int]

    def regular(self, block: Block, last: bool) -> Batch | None:
        """The block's rows, if each is one line of the right width."""
        if not block.count:
            return None
        quoted = b'"' in block.data
        if quoted and f'{self.delimiter} "'.encode() in block.data:
            return None  # Arrow takes a quote after a space for text
        if last and is_total(self._cells(block.data.rstrip(self._filler).rpartition(b"\n")[2])):
            return None
        names = [str(at) for at in sorted(set(self.places.values()))]
        try:
            table = pyarrow.csv.read_csv(
                # A blank line at the end is lost if a quote is still open, and the count shows it.
                pa.py_buffer(block.data + b"\n" if quoted else block.data),
                pyarrow.csv.ReadOptions(
                    column_names=list(map(str, range(self.width))),
                    use_threads=False,
                    block_size=len(block.data) + 1,
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.delimiter, newlines_in_values=quoted, ignore_empty_lines=False
                ),
                pyarrow.csv.ConvertOptions(
                    check_utf8=False,
                    column_types=dict.fromkeys(names, pa.string()),
                    include_columns=names,
                    null_values=[""],
                    strings_can_be_null=True,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != block.count + quoted:
            return None
        table, rows = table[: block.count], np.arange(block.count)
        if blank := self._blank_rows(table, block):
            rows = np.delete(rows, blank)
            table = table.take(rows)
        table = table.combine_chunks()
        columns = {name: table[str(at)].chunk(0) for name, at in self.places.items()}
        return Batch(columns, block.first + rows)

    def _blank_rows(self, table: pa.Table, block: Block) -> list[int]:
        if not all(column.null_count for column in table.columns):
            return []
        empty = np.logical_and.reduce([pc.is_null(column).to_numpy() for column in table.columns])
        lines = block.data.split(b"\n") if empty.any() else []
        return [row for row in np.flatnonzero(empty).tolist() if not lines[row].strip(self._filler)]

    def _cells(self, line: bytes) -> list[str]:
        return line.decode().split(self.delimiter)

    @property
    def _filler(self) -> bytes:
        return f'{self.delimiter} \t\n"'.encode()


def _find_table(top: Block, wanted: Sequence[str], given: str | None) -> tuple[_Table, Block]:
    """The layout under which a header has the wanted columns, and the lines below that header."""
    if given and (len(given) > 1 or not given.isascii() or given in '"\r\n'):
        raise ReadError(f"--delimiter must be one ASCII character, not {given!r}")
    csv.field_size_limit(LONGEST)
    delimiters = given or _DELIMITERS
    opening = top.head(HEADER_WITHIN)
    rows = {delimiter: _split(opening, delimiter, last=True)[0] for delimiter in delimiters}
    headers = {d: header for d in delimiters if (header := find_header(rows[d], wanted))}
    if not headers:
        raise ReadError("the file is empty")
    delimiter = max(headers, key=lambda d: (headers[d].merit, len(headers[d].names)))
    header = headers[delimiter]
    places, width = header.locate(wanted), len(header.names)
    below = [row for row in rows[delimiter] if row[0] >= header.line]
    widths = {len(cells) for _, cells in below[1:] if not is_blank(cells)}
    if len(widths) == 1 and width not in widths:  # a closing delimiter on the header or rows alone
        shorter = min(width, *widths)
        if all(is_blank(cells[shorter:]) for _, cells in below):
            width = widths.pop()
    height = 1 + sum(str(cell).count("\n") for cell in below[0][1])
    return _Table(delimiter, width, places), top.tail(header.line - 1 + height)


def _split(block: Block, delimiter: str, last: bool) -> tuple[list[Row], Faults, Block | None]:
    """Rows, lines with a quote that is never closed, and a row that runs into the next block."""
    lines = [line.decode() for line in block.data.splitlines(keepends=True)]
    rows: list[Row] = []
    misquoted: Faults = {}
    done = 0
    while done < len(lines):
        start, rest = done, map(lines.__getitem__, range(done, len(lines)))
        reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
        try:
            for cells in reader:
                rows.append((block.first + done, cells))
                done = start + reader.line_num
        except csv.Error as error:
            if not last and "end of data" in str(error):
                return rows, misquoted, block.tail(done)
            cells = next(csv.reader([lines[done]], delimiter=delimiter, skipinitialspace=True))
            if cells[-1].endswith("\n"):
                misquoted[block.first + done] = ReadError("a quote is never closed")
            else:  # only text after a closing quote, which Arrow accepts too
                rows.append((block.first + done, cells))
            done += 1
    return rows, misquoted, None


class LiveTable:
    """CSV that comes a few lines at a time. A row is one line, so a stray quote spoils only it."""

    def __init__(self, header: str, wanted: Sequence[str], delimiter: str | None) -> None:
        self._table, _ = _find_table(_block([header], 1), wanted, delimiter)
        self._header = header
        self.delimiter = self._table.delimiter

    def batch(self, lines: list[str], first: int) -> Batch:
        table = self._table
        if self._header in lines:  # the writer has started a new file
            lines = ["" if line == self._header else line for line in lines]
        if batch := table.regular(_block(lines, first), last=False):
            return batch
        rows: list[Row] = []
        misquoted: Faults = {}
        for number, line in enumerate(lines, first):
            try:
                own, faults, _ = _split(_block([line], number), table.delimiter, last=True)
            except csv.Error as error:
                own, faults = [], {number: ReadError(str(error))}
            rows += own
            misquoted |= faults
        batch = batch_of(rows, table.places, table.width, last=False)
        batch.broken |= misquoted
        return batch


def _block(lines: list[str], first: int) -> Block:
    return Block(first, "\n".join([*lines, ""]).replace("\r", " ").encode(), len(lines))
