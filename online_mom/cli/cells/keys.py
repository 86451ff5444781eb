"""Cells as keys: always text, so that a group has one name in every format."""

import re
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc

from .problems import ReadError, shown
from .rule import Rule, bytes_of, nulled

_PADDING = " \t\r\n\0\u00a0\u202f\u3000"
_HOLE = "\0\0"


class Keys(Rule):
    """Reads keys. Only an empty cell is missing: NA may be Namibia.

    >>> [Keys().one(cell) for cell in (" 007 ", 7.0, "NA", "")]
    ['007', '7', 'NA', None]
    """

    type = pa.string()

    def one(self, cell: object) -> str | None:
        text = as_text(cell)
        if text and _HOLE in text:
            raise ReadError(f"{shown(text)} is cut by zero bytes, as after a power cut")
        return text

    def clean(self, cells: pa.Array) -> pa.Array | None:
        if pa.types.is_integer(cells.type):
            return cells.cast(self.type)
        if not pa.types.is_string(cells.type) or not (data := bytes_of(cells)).isascii():
            return None
        if padding := "".join(pad for pad in _PADDING if pad.isascii() and pad.encode() in data):
            cells = pc.ascii_trim(cells, padding)
            if "\0" in padding and _HOLE.encode() in bytes_of(cells):
                return None
        return nulled(cells, [""]) if pc.min(pc.binary_length(cells)).as_py() == 0 else cells


def as_text(cell: object) -> str | None:
    if isinstance(cell, str):
        return _composed(cell).strip(_PADDING) or None
    if cell is None or cell != cell:
        return None
    if isinstance(cell, bool):
        return str(cell).lower()
    if isinstance(cell, float) and cell.is_integer():  # as spreadsheets hold whole numbers
        return str(int(cell))
    if isinstance(cell, list | dict | bytes):
        raise ReadError(f"{shown(cell)} is not a key")
    return str(cell)


def _composed(text: str) -> str:
    """One spelling of each accent, and half a character (JSON allows it) as its escape."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.encode(errors="backslashreplace").decode())


def folded(name: str) -> str:
    """Without regard to letter case, spaces and underscores."""
    return re.sub(r"[\s_\ufeff]+", "", unicodedata.normalize("NFKC", name).casefold())
