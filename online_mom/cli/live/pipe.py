"""Standard input as whole lines, as soon as they come."""

import codecs
import os
import queue
import threading
from collections.abc import Callable

from online_mom.errors import Error

from ..reading import Delivery
from ..reading.text import LONGEST
from .feed import Feed

_PIECE = 1 << 16
_PIECES_AHEAD = 16


class Pipe(Feed):
    """A thread does the reading, as a read that blocks would hold up checkpoints and signals."""

    def __init__(self, encoding: str) -> None:
        try:
            plain = codecs.decode(b"\n", encoding, "replace") == "\n"
        except LookupError:
            raise Error(f"--encoding {encoding!r} is not known") from None
        if not plain:
            raise Error(f"a feed cannot be read in {encoding}: pass it through iconv -t utf-8")
        self._encoding = encoding
        self._pieces: queue.Queue[bytes | OSError] = queue.Queue(_PIECES_AHEAD)
        self._stopped = False
        self._rest = bytearray()  # the line so far

    def open(self, session: str | None, say: Callable[[str], None]) -> None:
        threading.Thread(target=self._read, daemon=True).start()

    def _read(self) -> None:
        try:
            while not self._stopped and (piece := os.read(0, _PIECE)):
                self._pieces.put(piece)
        except OSError as error:
            self._pieces.put(error)
        if not self._stopped:
            self._pieces.put(b"")

    def stop(self) -> None:
        self._stopped = True

    def take(self, patience: float) -> Delivery:
        delivery = Delivery()
        try:
            piece = self._pieces.get(timeout=patience)
        except queue.Empty:
            self.ended = self._stopped
            return delivery
        for ahead in range(self._pieces.qsize(), -1, -1):
            if isinstance(piece, OSError):
                raise piece
            self.ended = not piece
            self._split(piece or b"\n", delivery)
            piece = self._pieces.get() if ahead else b""
        return delivery

    def _split(self, piece: bytes, delivery: Delivery) -> None:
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
