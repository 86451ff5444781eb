"""Asking chardet for the encoding, and refusing to guess where it is in doubt."""

import re
from itertools import product

import chardet

from ..cells.problems import ReadError, shown
from .mixtures import refuse_damaged_utf8

OPENING = 1 << 20  # bytes by which the encoding is judged
_CLOSE = 0.75  # of the best score. If cp1252 has this much, it is as likely to be right.
_FIGURES_BLANKED = bytes.maketrans(bytes([*range(64), 127]), b" " * 65)  # and control codes
_UNIT_SIGNS = re.compile(  # as in °C, µg, €, m³ and £, unless they are part of a wider character
    rb"(?<![\x80-\xff])([\xb0\xb5\x80]|(?<=m)[\xb2\xb3](?![a-z])|\xa3(?![A-Za-z]))(?![\x80-\xff])"
)
_LONE_CAPITAL = re.compile(rb"(?<![\x80-\xff])[\xc0-\xde](?![\x80-\xff])")  # of a Latin code page


def encoding_of(opening: bytes) -> str:
    """chardet knows prose, so it is shown each word once, without capitals, figures or units."""
    sample = unpadded = re.sub(rb"\0\0\0\0+", b"", opening)  # a power cut leaves such runs
    if b"\0" not in unpadded:  # UTF-16 cannot be cut at single bytes
        if len(opening) >= OPENING:  # its last line may end in mid-character
            opening = opening[: max(opening.rfind(b"\n"), opening.rfind(b"\r"))]
        refuse_damaged_utf8(opening)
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
