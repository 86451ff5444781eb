"""The file that a feed resumes from."""

import dataclasses
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from online_mom.errors import Error, IncompatibleState

from ..job import Job
from ..saved import Saved, check_target


@contextmanager
def resumed(path: str | None, fresh: Saved) -> Iterator[Saved]:
    """What the file holds, or else `fresh`. Meanwhile no other `watch` can use the file."""
    if path is None:
        yield fresh
        return
    check_target(path)
    target = Path(path).resolve()
    # The file itself is replaced at each write, so the lock is on another.
    with target.with_name(f".{target.name}.lock").open("a") as lock:
        if os.name == "posix":
            import fcntl

            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Error(f"{path} is in use by another watch") from None
        yield _read(path, fresh) if target.exists() and target.stat().st_size else fresh


def _read(path: str, fresh: Saved) -> Saved:
    saved = Saved.read(path)
    try:
        saved.state._check_agrees(fresh.state)
        for name, now in vars(fresh.job).items():
            before = getattr(saved.job, name)
            if saved.job != Job() and before != now and (before or name not in ("id", "topics")):
                raise IncompatibleState(f"{name} differs: {before!r} and {now!r}")
    except IncompatibleState as error:
        raise Error(f"{path} was made with other options ({error}): name a new file") from None
    return dataclasses.replace(saved, job=fresh.job)
