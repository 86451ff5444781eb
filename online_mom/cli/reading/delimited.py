"""CSV and its kin: the header is looked for, and Arrow parses all that is below it."""

import csv
import functools
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.csv

from ..cells.batch import Batch
from ..cells.problems import ReadError
from .quotes import Quotes
from .rows import HEADER_WITHIN, Row, find_header, is_blank, mark_totals
from .text import LONGEST, Block

_DELIMITERS = "\t,;|"  # the tab first, so that a lone column may hold decimal commas
_THREAD_SHARE = 1 << 18  # bytes


def read_delimited(
    blocks: Iterator[Block], wanted: Sequence[str], delimiter: str | None
) -> Iterator[Batch]:
    top = next(blocks)
    table, unfinished = Table(top.data, wanted, delimiter), None
    body = top.data.split(b"\n", table.start - 1)[-1]
    for block in chain([Block(table.start, body, top.last)], blocks):
        if unfinished:
            block = Block(unfinished.first, unfinished.data + block.data, block.last)
        batch, unfinished = table.parse(block)
        yield batch


class Table:
    """The layout under which a header, among the opening lines, has the wanted columns."""

    def __init__(self, opening: bytes, wanted: Sequence[str], given: str | None) -> None:
        if given and (len(given) > 1 or not given.isascii() or given in '"\r\n'):
            raise ReadError(f"--delimiter must be one ASCII character, not {given!r}")
        csv.field_size_limit(LONGEST)
        top = Block(1, b"\n".join([*opening.split(b"\n", HEADER_WITHIN)[:-1], b""]), last=True)
        texts = {mark: Quotes(mark).split(top)[0] for mark in given or _DELIMITERS}
        rows: dict[str, list[Row]] = {
            mark: [(line, _cells(text, mark)) for line, text in own.items()]
            for mark, own in texts.items()
        }
        headers = {mark: found for mark in rows if (found := find_header(rows[mark], wanted))}
        if not headers:
            raise ReadError("the file is empty")
        mark = max(headers, key=lambda mark: (headers[mark].merit, len(headers[mark].names)))
        header, self.delimiter = headers[mark], mark
        self.places, self.width = header.locate(wanted), len(header.names)
        self.start = header.end + texts[mark][header.end].count(b"\n")  # the first line of data
        below = [cells for line, cells in rows[mark] if line >= self.start and not is_blank(cells)]
        if len(widths := set(map(len, below))) == 1:  # the header or the rows may end in a mark
            shorter = min(self.width, *widths)
            if all(is_blank(cells[shorter:]) for cells in [header.names, *below]):
                self.width = widths.pop()
        self._quotes = Quotes(mark, self.width)

    def parse(self, block: Block) -> tuple[Batch, Block | None]:
        """The rows of a block, and the start of one that goes on in the next."""
        if self._quotes.are_simple(block.data):
            return self._parsed(block), None
        rows, strays, unfinished = self._quotes.split(block)
        return self._parsed(block._replace(data=b"".join(rows.values())), rows, strays), unfinished

    def _parsed(
        self, block: Block, rows: dict[int, bytes] | None = None, strays: Sequence[int] = ()
    ) -> Batch:
        """`rows` are by line. Without them, each line is a row."""
        table, uneven = self._read(block.data)
        kept = np.arange(len(table) + len(uneven))
        lines = np.array([*rows]) if rows else block.first + kept
        texts = functools.cache(lambda: [*rows.values()] if rows else block.data.split(b"\n"))
        filler = f'{self.delimiter} \t\n"'.encode()
        broken = dict.fromkeys(strays, ReadError("a quote is never closed"))
        for row in uneven:
            if row.text.encode().strip(filler):
                reason = f"expected {self.width} cells but found {row.actual_columns}"
                broken[int(lines[row.number - 1])] = ReadError(reason)
        kept = np.delete(kept, [row.number - 1 for row in uneven]) if uneven else kept
        if all(column.null_count for column in table.columns):
            filled = np.logical_or.reduce([column.is_valid() for column in table.columns])
            filled[~filled] = [bool(texts()[at].strip(filler)) for at in kept[~filled]]
            table, kept = table.filter(filled), kept[filled]
        columns = {name: table[str(at)].combine_chunks() for name, at in self.places.items()}
        own = lines[kept] if len(kept) < len(lines) else lines
        batch = Batch(columns, own, broken, delimiter=self.delimiter)
        if block.last or (len(own) and own[-1] < lines[-1]):  # blank rows may be all that follows
            mark_totals(batch, (_cells(texts()[at], self.delimiter) for at in kept[::-1]))
        return batch

    def _read(self, data: bytes) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
        """The wanted cells as text, and the rows that have too few or too many cells."""
        schema = pa.schema([(str(at), pa.string()) for at in set(self.places.values())])
        uneven: list[pyarrow.csv.InvalidRow] = []
        reading = pyarrow.csv.ReadOptions(
            column_names=list(map(str, range(self.width))), block_size=_THREAD_SHARE
        )
        quoted = b'"' in data  # Arrow is quicker if it need not look for quotes
        parsing = pyarrow.csv.ParseOptions(
            delimiter=self.delimiter,
            quote_char=quoted and '"',
            newlines_in_values=quoted,
            ignore_empty_lines=False,
        )
        converting = pyarrow.csv.ConvertOptions(
            check_utf8=False,
            column_types=schema,
            include_columns=schema.names,
            null_values=[""],
            strings_can_be_null=True,
        )
        if not data:
            return schema.empty_table(), uneven
        try:
            return pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, converting), uneven
        except pa.ArrowInvalid:  # Arrow numbers the uneven rows only if it has a single thread
            reading.use_threads, reading.block_size = False, len(data)
            parsing.invalid_row_handler = lambda row: uneven.append(row) or "skip"  # type: ignore[func-returns-value]
            return pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, converting), uneven


def _cells(row: bytes, delimiter: str) -> list[str]:
    """For the header and the totals, whose widths are not known."""
    return next(csv.reader([row.decode()], delimiter=delimiter), [])
