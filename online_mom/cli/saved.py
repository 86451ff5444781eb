"""The command's state files: what `om.save` writes, and a third part that `om.load` passes over."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from online_mom.encoding import MAGIC, decode, encode
from online_mom.errors import Error, InvalidState
from online_mom.state import loads, read_saved, write_atomically

from .job import Job
from .terminal import warn


@dataclass
class Saved:
    state: Any
    job: Job
    ids: Sequence[str] = ()  # of the latest events of a feed, oldest first
    session: str | None = None  # the name by which a broker knows the feed

    def write(self, path: str) -> None:
        annex = [vars(self.job), self.ids, self.session]
        write_atomically(encode([self.state._description(), self.state._state.dump(), annex]), path)

    @classmethod
    def read(cls, path: str) -> Self:
        data = read_saved(path)
        try:
            state, (_, _, *annex) = loads(data), decode(data)
            return cls._with(state, annex[0]) if annex else cls(state, Job())
        except Error as error:
            raise type(error)(f"{path}: {error}") from None

    @classmethod
    def _with(cls, state: Any, annex: Any) -> Self:
        match annex:
            case (dict(job), tuple(ids), str() | None as session) if _is_job(job) and _texts(ids):
                return cls(state, Job(**job), ids, session)
        raise InvalidState("saved state is inconsistent: its columns or ids are malformed")


def _texts(values: Any) -> bool:
    return isinstance(values, tuple) and all(isinstance(value, str) for value in values)


def _is_job(given: dict[str, Any]) -> bool:
    fields = dataclasses.fields(Job)
    return given.keys() == {field.name for field in fields} and all(
        _texts(given[f.name]) if f.default == () else isinstance(given[f.name], str | None)
        for f in fields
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
