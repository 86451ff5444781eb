"""Text as blocks of whole lines, in the UTF-8 that Arrow reads."""

import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from online_mom._kernels import count_lines

from ..cells.problems import ReadError
from .encoding import encoding_of
from .mixtures import not_in, refuse_change_to_utf8

BLOCK = 4 << 20  # bytes
LONGEST = 16 << 20  # line or cell
_WAITING = 8  # pieces that are held back, so that a footer is not cut in two
_MARK = "\ufeff"  # of byte order


class Block(NamedTuple):
    first: int  # the number of its first line
    data: bytes  # each line ends in \n
    last: bool = False


def read_blocks(stream: io.BufferedReader, given: str | None) -> Iterator[Block]:
    held: list[Block] = []
    encoding = given or encoding_of(stream.peek())
    for piece in _pieces(stream, encoding):
        if not given:
            refuse_change_to_utf8(piece.data, piece.first, encoding)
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
        if "\0" in piece:  # which a power cut leaves between rows
            piece = re.sub(r"(?m)^\0+", "", piece)
        try:
            data = (piece if piece.endswith("\n") else piece + "\n").encode()
        except UnicodeEncodeError as error:
            raise not_in(encoding, first + piece.count("\n", 0, error.start)) from None
        yield Block(first, data)
        first += count_lines(data)
