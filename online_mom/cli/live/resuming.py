"""Going on from a checkpoint, and from its journal if a crash has left one."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import online_mom as om
from online_mom.errors import Error, IncompatibleState, InvalidState
from online_mom.persistence.envelope import decode

from ..job import Job
from ..saved import Saved
from .feed_events import Event
from .journal import Journal
from .key_states import refilled
from .tracker import Intake, Tracker, ignore


def resumed(path: str, job: Job, empty: Any, alarm: float | None) -> tuple[Tracker, str | None]:
    """What the file holds, if anything, and the name of its MQTT session."""
    if not (Path(path).exists() and Path(path).stat().st_size):
        return Tracker(job, empty, alarm), None
    saved = Saved.read(path)
    try:
        saved.state = _adapted(saved.state, empty, path)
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


def _intervals(state: Any) -> Any:
    return next((scope for scope in state._nesting() if isinstance(scope, om.Tumbling)), None)


def _altered(state: Any, settings: dict[str, Any]) -> Any:
    inner = isinstance(state, om.Tumbling)
    return state.clone(settings if inner else {"template": _altered(state.template, settings)})


def _adapted(state: Any, empty: Any, path: str) -> Any:
    """The same intervals, where the options add only a bound or call their clock UTC."""
    theirs, ours = _intervals(state), _intervals(empty)
    if theirs is None or ours is None:
        return state
    unset: dict[str, Any] = {} if theirs.keep else {"keep": None}  # as `fit` saves them
    if theirs.tz is None and ours.tz == "UTC":
        unset["tz"] = None
    if not unset:
        return state
    state._check_agrees(_altered(empty, unset))
    try:
        return refilled(empty, om.dumps(state))
    except (InvalidState, ValueError):  # none may be dropped unseen
        raise Error(f"{path} spans more intervals than are kept: give a larger --keep") from None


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
