"""Text as blocks of whole lines, in the UTF-8 that Arrow reads."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import chardet

from online_mom._kernels import count_lines

from ..cells.problems import ReadError

BLOCK = 4 << 20  # bytes
OPENING = 1 << 20  # bytes by which the encoding is judged
LONGEST = 16 << 20  # line or cell
_WAITING = 8  # pieces that are held back, so that a footer is not cut in two
_MARK = "\ufeff"  # of byte order
_FIGURES_BLANKED = bytes.maketrans(bytes([*range(64), 127]), b" " * 65)  # and control codes


class Block(NamedTuple):
    first: int  # the number of its first line
    data: bytes  # each line ends in \n
    last: bool = False


def read_blocks(stream: io.BufferedReader, encoding: str | None) -> Iterator[Block]:
    held: list[Block] = []
    for piece in _pieces(stream, encoding or _encoding_of(stream.peek())):
        held.append(piece)
        ready = [each.data for each in held[:-_WAITING]]
        if sum(map(len, ready)) >= BLOCK:
            yield Block(held[0].first, b"".join(ready))
            del held[:-_WAITING]
    if held:
        yield Block(held[0].first, b"".join(each.data for each in held), last=True)


def _pieces(stream: io.BufferedReader, encoding: str) -> Iterator[Block]:
    """Small enough to stay in the processor's cache while they are decoded."""
    try:  # a byte that is no character is kept, so that its line can be named
        text = io.TextIOWrapper(stream, encoding, "surrogateescape")
    except LookupError:
        raise ReadError(f"--encoding {encoding!r} is not known") from None
    first = 1
    while piece := text.read(BLOCK // 16) + (rest := text.readline(LONGEST)):
        if len(rest) == LONGEST:
            line = first + piece.count("\n", 0, -1)
            raise ReadError(f"line {line} is longer than {LONGEST >> 20} MB")
        piece = piece.removeprefix(_MARK).replace("\n" + _MARK, "\n")  # joined files have one each
        piece = piece.removesuffix("\x1a")  # with which DOS ends a file
        try:
            data = (piece if piece.endswith("\n") else piece + "\n").encode()
        except UnicodeEncodeError as error:
            raise _not_in(encoding, first + piece.count("\n", 0, error.start)) from None
        yield Block(first, data)
        first += count_lines(data)


def _encoding_of(opening: bytes) -> str:
    """chardet's models are of prose, so it is shown each word once, without the figures."""
    sample = opening
    if b"\0" not in opening:  # UTF-16 cannot be cut at single bytes
        if len(opening) >= OPENING:  # its last line may end in mid-character
            opening = opening[: max(opening.rfind(b"\n"), opening.rfind(b"\r"))]
        words = dict.fromkeys(opening.translate(_FIGURES_BLANKED).split())
        sample = b" %b " % b" ".join(words)  # padded, as a first word may look like a signature
        _refuse_damaged_utf8(opening, sample)
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=LONGEST)
    if not found["encoding"]:
        raise ReadError("this is neither text nor a known format: if it is text, give --encoding")
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]  # accents may come later


def _refuse_damaged_utf8(opening: bytes, words: bytes) -> None:
    """chardet would take one damaged byte for proof of a code page, and garble every accent."""
    try:
        opening.decode()
    except UnicodeDecodeError as error:
        if _is_mostly_utf8(opening) or _is_mostly_utf8(words):
            raise _not_in("utf-8", len(opening[: error.end].splitlines())) from None


def _is_mostly_utf8(data: bytes) -> bool:
    text = data.decode(errors="ignore")
    accents = len(text) - len(text.encode("ascii", "ignore"))
    damaged = len(data) - len(text.encode())
    return accents >= damaged or _MARK in text


def _not_in(encoding: str, line: int) -> ReadError:
    return ReadError(f"line {line} is not {encoding} text: mend it, or give the right --encoding")
