"""Asking chardet for the encoding, and refusing text that is in two."""

import re

import chardet

from ..cells.problems import ReadError

OPENING = 1 << 20  # bytes by which the encoding is judged
_FIGURES_BLANKED = bytes.maketrans(bytes([*range(64), 127]), b" " * 65)  # and control codes
_UNIT_SIGNS = re.compile(  # as in °C, µg, €, m³ and £, unless they are part of a wider character
    rb"(?<![\x80-\xff])([\xb0\xb5\x80]|(?<=m)[\xb2\xb3](?![a-z])|\xa3(?![A-Za-z]))(?![\x80-\xff])"
)


def encoding_of(opening: bytes) -> str:
    """chardet's models are of prose, so it is shown each word once, without figures or units."""
    sample = opening
    if b"\0" not in opening:  # UTF-16 cannot be cut at single bytes
        if len(opening) >= OPENING:  # its last line may end in mid-character
            opening = opening[: max(opening.rfind(b"\n"), opening.rfind(b"\r"))]
        words = b" ".join(dict.fromkeys(opening.translate(_FIGURES_BLANKED).split()))
        _refuse_damaged_utf8(opening, words)
        sample = b" %b " % _UNIT_SIGNS.sub(b"", words)  # a first word may look like a signature
    found = chardet.detect(
        sample,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=OPENING,
        prefer_superset=not opening.isascii(),
    )["encoding"]
    if not found:
        raise ReadError("this is neither text nor a known format: if it is text, give --encoding")
    return "utf-8" if found == "ascii" else found  # accents may come later


def refuse_change_to_utf8(lines: bytes, first: int, encoding: str) -> None:
    """A code page decodes anything, so it would garble a UTF-8 file that is joined on."""
    if not (encoding.lower().startswith("utf") or lines.isascii()):
        raw = lines.decode().encode(encoding, "ignore")
        for at, line in enumerate(raw.split(b"\n") if _is_mostly_utf8(raw) else [], first):
            if not line.isascii() and _is_mostly_utf8(line):
                raise not_in(encoding, at)


def not_in(encoding: str, line: int) -> ReadError:
    return ReadError(f"line {line} is not {encoding} text: mend it, or give the right --encoding")


def _refuse_damaged_utf8(opening: bytes, words: bytes) -> None:
    """chardet would take one damaged byte for proof of a code page, and garble every accent."""
    try:
        opening.decode()
    except UnicodeDecodeError as error:
        if _is_mostly_utf8(opening) or _is_mostly_utf8(words):
            raise not_in("utf-8", len(opening[: error.end].splitlines())) from None


def _is_mostly_utf8(data: bytes) -> bool:
    text = data.decode(errors="ignore")
    accents = len(text) - len(text.encode("ascii", "ignore"))
    damaged = len(data) - len(text.encode())
    return accents >= damaged or "\ufeff" in text
