"""Standard input as whole lines, as soon as they come."""

import codecs
import os
import select
import sys
import time
from collections.abc import Callable

from online_mom.errors import Error

from ..reading.text import LONGEST
from .deliveries import Delivery
from .feed import Feed

_PIECE = 1 << 16
_PIECES_AT_ONCE = 16
_LAST_LINE = 0.5  # seconds to wait for the end of a line that a signal has cut


class Pipe(Feed):
    """Never reads ahead, so what it has not delivered is left in the pipe for the next reader."""

    def __init__(self, encoding: str) -> None:
        try:
            plain = codecs.decode(b"\n", encoding, "replace") == "\n"
        except LookupError:
            raise Error(f"--encoding {encoding!r} is not known") from None
        if not plain:
            raise Error(f"a feed cannot be read in {encoding}: pass it through iconv -t utf-8")
        self._encoding = encoding
        self._stopped = self._has_line_feeds = False
        self._rest = bytearray()  # the line so far

    def open(self, session: str | None, say: Callable[[str], None]) -> None:
        self._say = say

    def stop(self) -> None:
        self._stopped = True

    def take(self, patience: float) -> Delivery:
        delivery = Delivery()
        for _ in range(_PIECES_AT_ONCE):
            if self.ended or not _has_input(patience) or self._stopped:
                break
            self._read(_PIECE, delivery)
            patience = 0
        if self._stopped:
            self._finish_line(delivery)
        return delivery

    def _read(self, size: int, delivery: Delivery) -> None:
        piece = os.read(0, size)
        self.ended = not piece
        self._split(piece or b"\n", delivery)

    def _finish_line(self, delivery: Delivery) -> None:
        deadline = time.monotonic() + _LAST_LINE
        while self._rest and (left := deadline - time.monotonic()) > 0 and _has_input(left):
            self._read(1, delivery)  # any more could belong to the next line
        if self._rest:
            self._say("the last line was unfinished, and is not counted")
        self.ended = True

    def _split(self, piece: bytes, delivery: Delivery) -> None:
        self._has_line_feeds |= b"\n" in piece
        if not self._has_line_feeds:  # some serial devices end their lines with CR alone
            piece = piece.replace(b"\r", b"\n")
        end = piece.rfind(b"\n") + 1
        if not end:
            self._rest += piece[: LONGEST + 1 - len(self._rest)]
            return
        whole, self._rest = self._rest + piece[:end], bytearray(piece[end:])
        if whole.index(b"\n") > LONGEST:
            delivery.refuse(f"longer than {LONGEST >> 20} MB")
            del whole[: whole.index(b"\n") + 1]
        whole = whole.replace(b"\r\n", b"\n")
        try:
            delivery.texts += whole.decode(self._encoding).replace("\ufeff", "").split("\n")[:-1]
        except UnicodeError:
            for line in whole.split(b"\n")[:-1]:
                delivery.add(line, self._encoding)


def _has_input(patience: float) -> bool:
    """Whether a read would return at once, after waiting for up to `patience` seconds."""
    if sys.platform == "win32":  # where select takes only sockets
        import _winapi
        import msvcrt

        try:
            if _winapi.PeekNamedPipe(msvcrt.get_osfhandle(0))[0]:
                return True
        except OSError:  # a file, a console, or a pipe that has ended
            return True
        time.sleep(min(patience, 0.01))
        return False
    return bool(select.select([0], [], [], patience)[0])
