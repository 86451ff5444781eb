"""Saved state in files."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from online_mom.persistence.envelope import MAGIC
from online_mom.persistence.saving import dumps, loads


def save(obj: Any, path: str | os.PathLike[str]) -> None:
    """Write the state to a file. Whatever happens, the file holds the old state or the new one.

    >>> om.save(om.Moments(order=3), "handle.mom")
    >>> om.load("handle.mom").order
    3
    """
    write_atomically(dumps(obj), path)


def write_atomically(data: bytes, path: str | os.PathLike[str]) -> None:
    target = Path(path).resolve()  # through a link, not over it
    if target.exists() and not target.is_file():
        raise OSError(f"cannot save to {os.fspath(path)!r}: it is not a regular file")
    draft = target.with_name(f".{target.name[:100]}.{secrets.token_hex(6)}.tmp")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    if os.name == "posix":  # the new name is durable only once its folder is
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def load(path: str | os.PathLike[str], like: Any = None) -> Any:
    """The object that `save` wrote. See `loads` for `like`.

    >>> om.save(om.Grouped(om.Gamma()), "queues.mom")
    >>> om.load("queues.mom").n
    0
    """
    return loads(read_saved(path), like)


def read_saved(path: str | os.PathLike[str]) -> bytes:
    """Of a foreign file only the start, which is enough to refuse it."""
    with open(path, "rb") as file:
        start = file.read(len(MAGIC))
        return start + file.read() if start == MAGIC else start
