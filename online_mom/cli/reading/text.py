"""Text as blocks of whole lines, in the UTF-8 that Arrow reads."""

import io
from collections.abc import Iterator
from typing import NamedTuple

from online_mom._kernels import count_lines

from ..cells.problems import ReadError

BLOCK = 4 << 20  # characters
OPENING = 1 << 20  # bytes by which the encoding is judged
LONGEST = 16 << 20  # line or cell
_FIGURES_BLANKED = bytes.maketrans(bytes(range(64)), b" " * 64)  # all that comes before the letters


class Block(NamedTuple):
    first: int  # the number of its first line
    data: bytes  # each line ends in \n
    last: bool = False


def read_blocks(stream: io.BufferedReader, encoding: str | None) -> Iterator[Block]:
    encoding = encoding or _encoding_of(stream.peek())
    try:  # a byte that is no character is kept, so that its line can be named
        text = io.TextIOWrapper(stream, encoding, "surrogateescape")
    except LookupError:
        raise ReadError(f"--encoding {encoding!r} is not known") from None
    first, piece = 1, _whole_lines(text)
    while piece:
        following = _whole_lines(text)
        if len(following) < BLOCK // 2:  # so that a footer is not cut in two
            piece, following = piece + following, ""
        try:
            data = piece.encode()
        except UnicodeEncodeError as error:
            line = first + piece.count("\n", 0, error.start)
            raise ReadError(f"line {line} is not {encoding} text: give --encoding") from None
        yield Block(first, data, last=not following)
        first, piece = first + count_lines(data), following


def _whole_lines(text: io.TextIOWrapper) -> str:
    piece, rest = text.read(BLOCK), text.readline(LONGEST)
    if len(rest) == LONGEST:
        raise ReadError(f"a line is longer than {LONGEST >> 20} MB")
    piece += rest
    piece = piece.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # joined files have one each
    return piece + "\n" if piece and not piece.endswith("\n") else piece


def _encoding_of(opening: bytes) -> str:
    """chardet's models are of prose, so it is shown each word once, without the figures."""
    if len(opening) >= OPENING and b"\0" not in opening:  # its last line may end in mid-character
        opening = opening[: max(opening.rfind(b"\n"), opening.rfind(b"\r"))]
    if opening.isascii() and b"\0" not in opening:  # chardet would load its models all the same
        return "utf-8"
    words = b" ".join(dict.fromkeys(opening.translate(_FIGURES_BLANKED).split()))
    sample = opening if b"\0" in opening else words  # UTF-16 cannot be cut at single bytes
    import chardet

    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=LONGEST)
    if not found["encoding"]:
        raise ReadError("this is neither text nor a known format: if it is text, give --encoding")
    return found["encoding"]
