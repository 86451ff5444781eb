"""Text as blocks of whole lines, in the UTF-8 that Arrow reads."""

import io
from collections.abc import Iterator
from typing import NamedTuple

import chardet
import numpy as np

from .problems import ReadError

BLOCK = 2 << 20
LONGEST = 16 << 20  # line or cell
_FIGURES_BLANKED = bytes.maketrans(bytes(range(64)), b" " * 64)  # all that comes before the letters


class Block(NamedTuple):
    first: int  # the number of its first line
    data: bytes  # each line ends in \n
    last: bool = False


def read_blocks(stream: io.BufferedReader, encoding: str | None) -> Iterator[Block]:
    encoding = encoding or _encoding_of(stream.peek())
    try:  # a byte that is no character becomes a surrogate, which shows its line below
        file = io.TextIOWrapper(stream, encoding, errors="surrogateescape")
    except LookupError:
        raise ReadError(f"--encoding {encoding!r} is not known") from None
    first, text = 1, file.read(BLOCK).removeprefix("\ufeff")
    while text:
        if len(rest := file.readline(LONGEST)) == LONGEST:
            raise ReadError(f"a line is longer than {LONGEST >> 20} MB")
        text += rest
        try:
            data = (text if text.endswith("\n") else text + "\n").encode()
        except UnicodeEncodeError as error:
            line = first + text.count("\n", 0, error.start)
            raise ReadError(f"line {line} is not {encoding} text: give --encoding") from None
        text = file.read(BLOCK)
        yield Block(first, data, last=not text)
        first += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _encoding_of(opening: bytes) -> str:
    """chardet's models are of prose, so it is shown each word once, without the figures."""
    words = b" ".join(dict.fromkeys(opening.translate(_FIGURES_BLANKED).split()))
    sample = opening if b"\0" in opening else words  # UTF-16 cannot be cut at single bytes
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=LONGEST)
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")  # accents may come later
