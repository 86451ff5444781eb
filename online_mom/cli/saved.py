"""The command's state files: what `om.save` writes, and a third part that `om.load` passes over."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeGuard

from online_mom.errors import Error, InvalidState
from online_mom.persistence.envelope import MAGIC
from online_mom.persistence.files import read_saved, write_atomically
from online_mom.persistence.saving import dumps_with, parse, restored

from .job import Job
from .terminal import warn


@dataclass
class Saved:
    state: Any
    job: Job
    ids: Sequence[str] = ()  # of the latest events of a feed, as format 1 kept them
    session: str | None = None  # the name by which a broker knows the feed
    memory: dict[str, Any] = dataclasses.field(default_factory=dict)  # what else `watch` needs

    def dumps(self) -> bytes:
        annex = {"job": vars(self.job), "session": self.session, "memory": self.memory}
        return dumps_with(self.state, annex)

    def write(self, path: str) -> None:
        write_atomically(self.dumps(), path)

    @classmethod
    def loads(cls, data: bytes) -> "Saved":
        document = parse(data)
        state = restored(document)
        match document.annex:
            case None:
                return cls(state, Job())
            case {"job": dict(job), "session": str() | None as session, **rest} if _is_job(job):
                ids, memory = rest.get("ids", ()), rest.get("memory", {})
                if _texts(ids) and isinstance(memory, dict):
                    return cls(state, Job(**job), ids, session, memory)
        raise InvalidState("saved state is inconsistent: its columns or ids are malformed")

    @classmethod
    def read(cls, path: str) -> "Saved":
        """A checkpoint comes with all that its journal holds."""
        try:
            saved = cls.loads(read_saved(path))
        except Error as error:
            raise type(error)(f"{path}: {error}") from None
        if "journal" not in saved.memory:
            return saved
        from .live.resuming import caught_up

        return caught_up(saved, path)


def _texts(values: Any) -> TypeGuard[tuple[str, ...]]:
    return isinstance(values, tuple) and all(isinstance(value, str) for value in values)


def _is_job(given: dict[str, Any]) -> bool:
    """An option that is newer than the file is absent, and takes its default."""
    defaults = {field.name: field.default for field in dataclasses.fields(Job)}
    return given.keys() <= defaults.keys() and all(
        _texts(value) if defaults[name] == () else isinstance(value, str | None)
        for name, value in given.items()
    )


def check_folder(path: str) -> None:
    if not Path(path).parent.is_dir():
        raise Error(f"{path}: there is no folder {Path(path).parent}")


def check_target(path: str) -> None:
    """Before any work is done: a slip such as `--save calls.csv` must not cost the data."""
    check_folder(path)
    if Path(path).exists() and not (Path(path).is_file() and MAGIC.startswith(_opening(path))):
        raise Error(f"{path} exists and is not saved state: it is left as it is")


def _opening(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(len(MAGIC))


def merge_files(paths: Sequence[str], target: str) -> Any:
    check_target(target)
    first = Saved.read(paths[0])
    for path in paths[1:]:
        part = Saved.read(path)
        try:
            first.state += part.state
        except Error as error:
            raise type(error)(f"{path} does not merge with {paths[0]}: {error}") from None
        ours, theirs = ([*each.job.x, each.job.y, *each.job.by] for each in (first, part))
        if ours != theirs and first.job.x and part.job.x:
            warn(f"Note: {path} was fitted to other columns than {paths[0]}")
    Saved(first.state, first.job).write(target)
    return first.state
