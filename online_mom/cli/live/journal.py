"""A file of records that only grows. A crash may cut the last one short, which is then ignored."""

import os
import stat
from collections.abc import Iterator
from pathlib import Path

from online_mom.errors import Error, InvalidState
from online_mom.persistence.envelope import decode
from online_mom.persistence.files import write_atomically

_MAGIC = b"\x89MOJ"
_LENGTH = 8  # bytes, before each record


class Journal:
    """Lies beside a checkpoint. Each record is an envelope of saved state, with its checksum."""

    def __init__(self, checkpoint: str) -> None:
        self._checkpoint = Path(checkpoint).resolve()
        self.path = self._checkpoint.with_name(f"{self._checkpoint.name}.journal")

    def check_is_ours(self) -> None:
        if self.path.exists():
            with self.path.open("rb") as file:
                if not _MAGIC.startswith(file.read(len(_MAGIC))):
                    raise Error(f"{self.path} exists and is not a journal: it is left as it is")

    def begin(self, first: bytes) -> None:
        self.path.touch(stat.S_IMODE(self._checkpoint.stat().st_mode))  # as private as that is
        write_atomically(_MAGIC + _framed(first), self.path)

    def append(self, records: list[bytes]) -> None:
        with self.path.open("r+b") as file:  # which fails if someone has removed it
            file.seek(0, os.SEEK_END)
            file.write(b"".join(map(_framed, records)))
            file.flush()
            os.fsync(file.fileno())

    def records(self) -> Iterator[bytes]:
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            return
        end = len(_MAGIC)
        while end < len(data):
            start = end + _LENGTH
            end = start + int.from_bytes(data[end:start], "little")
            try:
                decode(data[start:end])
            except InvalidState:
                if data[end:].strip(b"\0") and end > start:  # more than an unfinished write
                    raise InvalidState(f"{self.path} is corrupted at byte {start:,}") from None
                return
            yield data[start:end]

    def remove(self) -> None:
        self.path.unlink(missing_ok=True)


def _framed(record: bytes) -> bytes:
    return len(record).to_bytes(_LENGTH, "little") + record
