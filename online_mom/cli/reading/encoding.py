"""Asking chardet for the encoding, and refusing text that has two readings."""

import re
from itertools import product

import chardet
import pyarrow as pa
import pyarrow.compute as pc

from ..cells.problems import ReadError, shown

OPENING = 1 << 20  # bytes by which the encoding is judged
_MIXED = "part the file if it is in two encodings. If it is all in one, give --encoding"
_CLOSE = 0.75  # of the best score. If cp1252 has this much, it is as likely to be right.
_FIGURES_BLANKED = bytes.maketrans(bytes([*range(64), 127]), b" " * 65)  # and control codes
_UNIT_SIGNS = re.compile(  # as in °C, µg, €, m³ and £, unless they are part of a wider character
    rb"(?<![\x80-\xff])([\xb0\xb5\x80]|(?<=m)[\xb2\xb3](?![a-z])|\xa3(?![A-Za-z]))(?![\x80-\xff])"
)
_LONE_CAPITAL = re.compile(rb"(?<![\x80-\xff])[\xc0-\xde](?![\x80-\xff])")  # of a Latin code page
_ROWS_OF_ASCII = re.compile(rb"\n[\t -~]{3,}+\r?\n[\t -~]{3,}+\r?\n")
_LINE_OF_UTF8 = (  # undamaged, and with letters that a code page hardly ever makes by chance
    r"(?m)^[^\n\x{fffd}]*([a-z][À-ſ]|[À-ſ][a-z]|°[CF]|[\x{386}-\x{6ff}]{3}|[\x{800}-\x{fffc}]{2})[^\n\x{fffd}]*$"
)


def encoding_of(opening: bytes) -> str:
    """chardet knows prose, so it is shown each word once, without capitals, figures or units."""
    sample = unpadded = re.sub(rb"\0\0\0\0+", b"", opening)  # a power cut leaves such runs
    if b"\0" not in unpadded:  # UTF-16 cannot be cut at single bytes
        if len(opening) >= OPENING:  # its last line may end in mid-character
            opening = opening[: max(opening.rfind(b"\n"), opening.rfind(b"\r"))]
        _refuse_damaged_utf8(opening)
        words = b" ".join(dict.fromkeys(opening.translate(_FIGURES_BLANKED).lower().split()))
        words = _LONE_CAPITAL.sub(lambda capital: bytes([capital[0][0] + 32]), words)
        sample = b" %b " % _UNIT_SIGNS.sub(b"", words)  # a first word may look like a signature
    guesses = chardet.detect_all(
        sample,
        ignore_threshold=True,
        encoding_era=chardet.EncodingEra.MODERN_WEB,
        max_bytes=OPENING,
        prefer_superset=not opening.isascii(),
    )
    found, best = guesses[0]["encoding"], guesses[0]["confidence"]
    if not found:
        raise ReadError("this is neither text nor a known format: if it is text, give --encoding")
    scores = {str(each["encoding"]): each["confidence"] for each in reversed(guesses)}
    rivals = {name for name, score in scores.items() if score >= best} - {found}
    # Cyrillic and Greek capitals look like KOI8.
    if scores.get("Windows-1252", 0) >= _CLOSE * best or found.lower().startswith("koi8"):
        rivals.add("cp1252")
    for rival, word in product(rivals, sample.split()):
        if (own := word.decode(found, "replace")) != word.decode(rival, "replace"):
            doubt = f"the code page is in doubt, and {found} would give the word {shown(own)}"
            raise ReadError(f"{doubt}: give --encoding, such as cp1252 or cp1251")
    return "utf-8" if found == "ascii" else found  # accents may come later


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


def _refuse_damaged_utf8(opening: bytes) -> None:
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
