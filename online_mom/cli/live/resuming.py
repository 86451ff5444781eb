"""Going on from a checkpoint, and from its journal if a crash has left one."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import online_mom as om
from online_mom.errors import Error, IncompatibleState, InvalidState
from online_mom.persistence.envelope import decode
from online_mom.persistence.saving import parse

from ..job import Job
from ..saved import Saved
from .feed_events import Event
from .journal import Journal
from .tracker import Intake, Tracker, ignore


def resumed(path: str, job: Job, empty: Any, alarm: float | None) -> tuple[Tracker, str | None]:
    """What the file holds, if anything, and the name of its MQTT session."""
    if not (Path(path).exists() and Path(path).stat().st_size):
        return Tracker(job, empty, alarm), None
    saved = Saved.read(path)
    try:
        if _keeps_all(saved.state) and not _keeps_all(empty):
            saved.state = _bounded(saved.state, empty, path)
        saved.state._check_agrees(empty)
        for name, now in vars(job).items():
            before = getattr(saved.job, name)
            if saved.job != Job() and before != now and (before or name not in ("id", "topics")):
                raise IncompatibleState(f"{name} differs: {before!r} and {now!r}")
    except IncompatibleState as error:
        raise Error(f"{path} was made with other options ({error}): name a new file") from None
    if saved.memory.get("lacks_ids"):
        raise Error(
            f"the ids of {path} are in {Journal(path).path}, which is missing: put it back, "
            f"or go on without them from the file that `merge {path} --save NEW` writes"
        )
    with _consistency(path):
        return _tracker_of(saved, job, alarm), saved.session


def _keeps_all(state: Any) -> bool:
    return any(isinstance(scope, om.Tumbling) and not scope.keep for scope in state._nesting())


def _unbounded(state: Any) -> Any:
    if isinstance(state, om.Tumbling):
        return state.clone({"keep": None})
    return state.clone({"template": _unbounded(state.template)}) if state._nesting() else state


def _bounded(state: Any, empty: Any, path: str) -> Any:
    """The intervals that `fit` saved, under the bound of --keep. None is dropped unseen."""
    state._check_agrees(_unbounded(empty))
    bounded = empty.clone()
    try:
        bounded._state.restore(parse(om.dumps(state)).data)
    except (InvalidState, ValueError):
        raise Error(f"{path} spans more intervals than are kept: give a larger --keep") from None
    return bounded


def caught_up(saved: Saved, path: str) -> Saved:
    """With the events that so far only the file's journal holds."""
    records = Journal(path).records()
    base = Saved.loads(first) if (first := next(records, None)) else None
    if base is None or base.memory.get("journal") != saved.memory["journal"]:
        return saved
    with _consistency(path):
        tracker = _tracker_of(base, base.job, base.memory.get("alarms", {}).get("level"))
        for record in records:
            events, kind, arrival = decode(record)[1]
            tracker.take(Intake([*map(Event._make, events)], kind, arrival), ignore)
        state, memory = tracker.dump(with_ids=True)
    return Saved.loads(dataclasses.replace(base, state=state, ids=(), memory=memory).dumps())


def _tracker_of(saved: Saved, job: Job, alarm: float | None) -> Tracker:
    tracker = Tracker(job, saved.state, alarm)
    tracker.repeats.inherited.update(saved.ids)
    if saved.memory:
        tracker.restore(saved.memory)
    return tracker


@contextmanager
def _consistency(path: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError) as error:
        raise InvalidState(f"{path}: saved state is inconsistent: {error!r}") from None
