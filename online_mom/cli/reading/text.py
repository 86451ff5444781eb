"""Bytes in any encoding as blocks of whole UTF-8 lines."""

import codecs
import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, pairwise

import chardet
import numpy as np

from .problems import ReadError

BLOCK = 2 << 20
LONGEST = 16 << 20  # line or cell
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]


@dataclass(frozen=True)
class Block:
    first: int  # the number of its first line
    data: bytes  # each line ends in \n
    count: int  # of lines

    def __add__(self, other: "Block") -> "Block":
        return Block(self.first, self.data + other.data, self.count + other.count)

    def head(self, count: int) -> "Block":
        rest = self.tail(count)
        return Block(self.first, self.data.removesuffix(rest.data), self.count - rest.count)

    def tail(self, skipped: int) -> "Block":
        skipped = min(skipped, self.count)
        return Block(
            self.first + skipped, self.data.split(b"\n", skipped)[-1], self.count - skipped
        )


def read_blocks(stream: io.BufferedReader, encoding: str | None) -> Iterator[Block]:
    encoding = encoding or _encoding_of(stream.peek())
    first = 1
    for data in _whole_lines(_as_utf8(stream, encoding)):
        if b"\r" in data:
            data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        try:
            if not data.isascii():
                data = data.decode("utf-8-sig").encode()
        except UnicodeDecodeError as error:
            line = first + error.object.count(b"\n", 0, error.start)
            raise ReadError(f"line {line} is not {encoding} text: give --encoding") from None
        count = int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
        yield Block(first, data, count)
        first += count


def _as_utf8(stream: io.BufferedReader, encoding: str) -> Iterator[bytes]:
    """What cannot be decoded comes out as invalid UTF-8, to be found with its line."""
    try:
        text = io.TextIOWrapper(stream, encoding, errors="surrogateescape", newline="")
    except LookupError:
        raise ReadError(f"--encoding {encoding!r} is not known") from None
    is_utf8 = codecs.lookup(encoding).name in ("utf-8", "utf-8-sig")
    while (
        piece := stream.read(BLOCK) if is_utf8 else text.read(BLOCK).encode(errors="surrogatepass")
    ):
        yield piece


def _whole_lines(pieces: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for piece, following in pairwise(chain(pieces, [b""])):
        if not following and not piece.endswith(b"\n"):
            piece += b"\n"
        # A \r at the very end may be half of a \r\n.
        end = piece.rfind(b"\n") + 1 or piece.rfind(b"\r", 0, -1) + 1
        if end:
            yield rest + memoryview(piece)[:end]
        rest = piece[end:] if end else rest + piece
        if len(rest) > LONGEST:
            raise ReadError(f"a line is longer than {LONGEST >> 20} MB")


def _encoding_of(opening: bytes) -> str:
    found = chardet.detect(opening, max_bytes=len(opening) or 1, include_encodings=_ENCODINGS)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")
