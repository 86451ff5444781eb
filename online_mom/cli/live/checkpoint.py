"""Keeping a feed safe on disk, at a cost that follows the feed's pace and not the state's size.

A small checkpoint is written whole each time. A large one starts a journal, to which the events
are added until they outweigh it. Meanwhile the file itself is renewed, for those who read it, at
a bounded pace and without the ids.
"""

import os
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from online_mom.errors import Error
from online_mom.persistence.envelope import encode
from online_mom.persistence.files import write_atomically

from ..saved import Saved, check_target
from .journal import Journal
from .tracker import Intake, Tracker

_SMALL = 8192  # bytes that cost a disk little more than adding to a journal does
_RENEWAL_RATE = 20_000  # bytes a second


@contextmanager
def locked(path: str) -> Iterator[None]:
    """Meanwhile no other `watch` can use the checkpoint."""
    check_target(path)
    Journal(path).check_is_ours()
    target = Path(path).resolve()
    # The file itself is replaced at each write, so the lock is on another.
    with target.with_name(f".{target.name}.lock").open("a") as lock:
        if os.name == "posix":
            import fcntl

            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Error(f"{path} is in use by another watch") from None
        yield


class Checkpoint:
    def __init__(self, path: str, tracker: Tracker, session: str | None) -> None:
        self._path, self._tracker, self._session = path, tracker, session
        self._journal = Journal(path)
        self._token = ""  # which ties the file to its journal
        self._room = -1  # for records, before it is cheaper to write the whole again
        self._records: list[bytes] = []
        self._is_behind = True  # the file lacks something
        self._renew_at = 0.0

    def note(self, intake: Intake | None = None) -> None:
        """The state has changed: by these events, or else by the passing of time."""
        self._is_behind = True
        if intake and self._room >= 0:
            self._records.append(encode([[*map(tuple, intake.events)], *intake[1:]]))
            self._room -= len(self._records[-1])

    def secure(self) -> None:
        """All that was noted will now outlast a crash."""
        if self._is_behind and self._room < 0:
            if len(whole := self.write_whole()) > _SMALL:
                self._journal.begin(whole)
                self._room = len(whole)
        elif self._records:
            self._journal.append(self._records)
        self._records = []
        if self._is_behind and time.monotonic() >= self._renew_at:
            self._renew_at = time.monotonic() + len(self._write(with_ids=False)) / _RENEWAL_RATE

    def write_whole(self) -> bytes:
        """The file then needs no journal."""
        self._token, self._room = secrets.token_hex(8), -1
        whole = self._write(with_ids=True)
        self._journal.remove()
        return whole

    def _write(self, with_ids: bool) -> bytes:
        state, memory = self._tracker.dump(with_ids)
        memory |= {"journal": self._token, "lacks_ids": bool(self._tracker.job.id) and not with_ids}
        data = Saved(state, self._tracker.job, session=self._session, memory=memory).dumps()
        write_atomically(data, self._path)
        self._is_behind = False
        return data
