"""Text as blocks of whole lines, in the UTF-8 that Arrow reads."""

import codecs
import io
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from online_mom._kernels import count_of

from ..cells.problems import ReadError

BLOCK = 4 << 20
LONGEST = 16 << 20  # line or cell
_KEPT = "surrogateescape"
_FIGURES_BLANKED = bytes.maketrans(bytes(range(64)), b" " * 64)  # all that comes before the letters


class Block(NamedTuple):
    first: int  # the number of its first line
    data: bytes  # each line ends in \n or \r\n
    last: bool = False


def read_blocks(stream: io.BufferedReader, encoding: str | None) -> Iterator[Block]:
    encoding = encoding or _encoding_of(stream.peek())
    pieces = iter(partial(stream.read, BLOCK), b"")
    try:
        is_utf_8 = "é".encode(encoding, "replace").endswith("é".encode())
    except LookupError:
        raise ReadError(f"--encoding {encoding!r} is not known") from None
    if not is_utf_8:  # a byte that is no character stays as it is, which shows its line below
        pieces = codecs.iterencode(codecs.iterdecode(pieces, encoding, _KEPT), "utf-8", _KEPT)
    first, rest, piece = 1, b"", next(pieces, b"").removeprefix(codecs.BOM_UTF8)
    while piece:
        following = next(pieces, b"")
        piece += b"" if following or piece.endswith(b"\n") else b"\n"
        end = (piece.rfind(b"\n") + 1) or (piece.rfind(b"\r", 0, -1) + 1)
        if end:
            data, rest = _checked(rest + memoryview(piece)[:end], first, encoding), b""
            yield Block(first, data, last=not following)
            first += count_of(data, b"\n")
        rest, piece = rest + piece[end:], following
        if len(rest) >= LONGEST:
            raise ReadError(f"a line is longer than {LONGEST >> 20} MB")


def _checked(data: bytes, first: int, encoding: str) -> bytes:
    if b"\r" in data and count_of(data, b"\r") > count_of(data, b"\r\n"):
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        line = first + data.count(b"\n", 0, error.start)
        raise ReadError(f"line {line} is not {encoding} text: give --encoding") from None
    return data


def _encoding_of(opening: bytes) -> str:
    """chardet's models are of prose, so it is shown each word once, without the figures."""
    if opening.isascii() and b"\0" not in opening:  # chardet would load its models all the same
        return "utf-8"
    words = b" ".join(dict.fromkeys(opening.translate(_FIGURES_BLANKED).split()))
    sample = opening if b"\0" in opening else words  # UTF-16 cannot be cut at single bytes
    import chardet

    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=LONGEST)
    return found["encoding"] or "utf-8"
