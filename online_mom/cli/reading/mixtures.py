"""Refusing text that is only partly UTF-8, because any one encoding would garble some of it."""

import re

import pyarrow as pa
import pyarrow.compute as pc

from ..cells.problems import ReadError

_MIXED = "part the file if it is in two encodings. If it is all in one, give --encoding"
_ROWS_OF_ASCII = re.compile(rb"\n[\t -~]{3,}+\r?\n[\t -~]{3,}+\r?\n")
_LINE_OF_UTF8 = (  # undamaged, and with letters that a code page hardly ever makes by chance
    r"(?m)^[^\n\x{fffd}]*"
    r"([a-z][À-ſ]|[À-ſ][a-z]|°[CF]|[\x{386}-\x{6ff}]{3}|[\x{800}-\x{fffc}]{2})"
    r"[^\n\x{fffd}]*$"
)


def refuse_change_to_utf8(lines: bytes, first: int, encoding: str) -> None:
    """A code page or UTF-16 decodes anything, so it would garble a UTF-8 file that is joined on."""
    if lines.isascii() or encoding.lower().startswith(("utf-8", "utf-32")):
        return
    raw = lines.decode().encode(encoding, "ignore")
    if encoding.lower().startswith("utf"):
        if rows := _ROWS_OF_ASCII.search(raw):
            above = raw[: rows.start()].decode(encoding, "ignore").count("\n")
            raise not_in(encoding, first + above, _MIXED)
    elif _has_utf8(raw):
        for at, line in enumerate(raw.split(b"\n"), first):
            if not line.isascii() and _has_utf8(line):
                raise not_in(encoding, at, _MIXED)


def not_in(encoding: str, line: int, advice: str = "give the right --encoding") -> ReadError:
    return ReadError(f"line {line} is not {encoding} text: mend it, or {advice}")


def refuse_damaged_utf8(opening: bytes) -> None:
    """chardet would take one damaged byte for proof of a code page, and garble every accent."""
    try:
        opening.decode()
    except UnicodeDecodeError as error:
        if _has_utf8(opening):
            raise not_in("utf-8", len(opening[: error.end].splitlines()), _MIXED) from None


def _has_utf8(data: bytes) -> bool:
    """Whether most accents are UTF-8, or one line surely is."""
    text = data.decode(errors="replace")
    damaged = text.count("\ufffd")
    accents = len(text) - len(text.encode("ascii", "ignore")) - damaged
    surely = "\ufeff" in text or pc.match_substring_regex(pa.scalar(text), _LINE_OF_UTF8).as_py()
    return surely or accents >= damaged
