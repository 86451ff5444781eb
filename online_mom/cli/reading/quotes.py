"""Where rows end. Arrow lets a stray quote swallow the rows after it, so those are taken out."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from .text import LONGEST, Block


class Quotes:
    def __init__(self, delimiter: str, width: int = 0) -> None:
        self._delimiter, self._gaps = delimiter.encode(), width - 1
        self._spaced, mark = delimiter == " ", rf"\x{ord(delimiter):02x}"
        closed, plain = rf'"(?:[^"\n]|"")*"(?:[^"{mark}\n][^{mark}\n]*)?', rf'[^" {mark}\n]'
        self._simple = rf"^(?:(?:{closed}| *(?:{plain}[^{mark}\n]*)?)[{mark}\n])*$"
        opened = r' *+"(?:[^"]++|"")*+'
        cell = rf'(?> *{closed}(?=[{mark}\n])|{opened}" *|(?! *")[^{mark}\n]*)'
        self._row = re.compile(
            rf"(?:{cell}{mark})*+(?:{cell}\n|(?P<open>{opened}\Z))|(?P<stray>.*\n)".encode()
        )
        self._indent = re.compile(rf'(?<![^{mark}\n]) *("(?:[^"]++|"")*+")?'.encode())

    def are_simple(self, data: bytes) -> bool:
        """Whether each line is a row that Arrow can take as it is."""
        return not self._spaced and (
            b'"' not in data or pc.match_substring_regex(pa.scalar(data), self._simple).as_py()
        )

    def split(self, block: Block) -> tuple[dict[int, bytes], list[int], Block | None]:
        """Rows by line, lines with a stray quote, and a row that goes on in the next block."""
        rows: dict[int, bytes] = {}
        strays: list[int] = []
        line, at = block.first, 0
        while match := self._row.match(block.data, at):
            if match["open"] and not block.last and len(match[0]) < LONGEST:
                return rows, strays, Block(line, match[0])
            if match["open"] or match["stray"] or self._swallows_rows(match[0]):
                strays.append(line)
                line, at = line + 1, block.data.index(b"\n", at) + 1
            else:  # Arrow takes a quote after a space for text
                indented = self._spaced or b' "' in match[0]
                rows[line] = self._indent.sub(rb"\1", match[0]) if indented else match[0]
                line, at = line + match[0].count(b"\n"), match.end()
        return rows, strays, None

    def _swallows_rows(self, row: bytes) -> bool:
        """Two stray quotes make a valid cell, but one whose lines look like rows."""
        if row.count(b"\n") < 3:
            return False
        gaps = [line.count(self._delimiter) for line in row.split(b"\n") if line]
        whole = gaps.count(self._gaps)
        return whole >= max(3, 0.9 * len(gaps)) and (whole - 1) * self._gaps >= 8
