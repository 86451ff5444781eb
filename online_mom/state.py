"""Saving and loading. Loading runs no code: it only calls the library's own constructors."""

import os
import secrets
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import online_mom
from online_mom.contract import Contract, parameters_of
from online_mom.documents import check_matches, dumps, parse, restore
from online_mom.encoding import MAGIC
from online_mom.errors import InvalidState

_MAX_DEPTH = 6


def _built_in(name: Any) -> type[Contract]:
    if name == "Patience":
        from online_mom.callcenter import Patience

        return Patience
    if name == "ChangePoint":
        from online_mom.energy import ChangePoint

        return ChangePoint
    cls = getattr(online_mom, name) if name in dir(online_mom) else None
    if not (isinstance(cls, type) and issubclass(cls, Contract)):
        raise InvalidState(f"saved state holds a {name!r:.60}, which this release does not have")
    return cls


def _template(description: dict[str, Any], depth: int = 0) -> Contract:
    if depth > _MAX_DEPTH:
        raise InvalidState("saved state is nested too deeply")
    name = description.get("type")
    if description.get("custom"):
        raise InvalidState(f"this {name!r:.60} is defined by user code: pass like=, an empty one")
    cls = _built_in(name)
    settings = {key: description[key] for key in parameters_of(cls.__init__) if key in description}
    for key in ("template", "model"):
        if isinstance(settings.get(key), dict):
            settings[key] = _template(settings[key], depth + 1)
    try:
        return cls(**settings)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise InvalidState(f"saved state has impossible settings: {error}") from None


def loads(data: bytes | bytearray | memoryview, like: Contract | None = None) -> Any:
    """The object that `dumps` saved, bit for bit.

    One defined by user code needs `like`, a template with the same settings, which is not changed.

    >>> g = om.Gamma()
    >>> g.update_many([2, 3, 7])
    >>> om.loads(om.dumps(g)).params == g.params
    True
    """
    description, state = parse(data)
    if like is None:
        like = _template(description)
    else:
        check_matches(like, description)
    return restore(like, description, state)


def save(obj: Contract, path: str | os.PathLike[str]) -> None:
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


def load(path: str | os.PathLike[str], like: Contract | None = None) -> Any:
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
