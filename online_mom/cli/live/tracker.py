"""A feed's state, and the steps that an event takes into it."""

import copy
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import online_mom as om
from online_mom.reports.fits import key_titles

from ..job import Job
from ..reading import TimeColumn
from .alarms import Alarm, Alarms
from .feed_events import Event, Key, Reject, add_events, goes_by_time
from .jumps import Jumps
from .pairing import Pairing
from .repeats import Repeats

_DAY = 86_400


class Intake(NamedTuple):
    """Some events that came together. Taking it again from the same state has the same effect."""

    events: Sequence[Event]
    kind: str | None  # how the times were written
    arrival: float


class View(NamedTuple):
    state: Any
    ages: dict[Key, float]  # the seconds since each key's latest event


def ignore(*_: object) -> None:
    """For rejections that have been reported before, or will be later."""


class Tracker:
    def __init__(self, job: Job, state: Any, alarm: float | None) -> None:
        self.job, self.state = job, state
        self.repeats = Repeats(timed=bool(job.time), strict=not job.topics)
        self.any_whole = False  # whether an event of this run has had all its values
        self._pairing = Pairing(job) if len(job.wanted["numbers"]) > 1 or job.readings else None
        # A reading that is held makes every earlier one late, so there any jump does harm.
        limit = 0 if job.readings else min(state._erasing / 1e9, _DAY)
        self._jumps = Jumps(limit, job.time) if job.time and goes_by_time(state) else None
        self._alarms = Alarms(job, state, alarm) if alarm else None
        self._latest: dict[Key, float] = {}
        # Times of arrival are seconds, unless they name intervals, which people must read.
        self._kind: Any = (
            None if job.time else "aware" if "start" in key_titles(state) else "seconds"
        )

    def take(self, intake: Intake, reject: Reject) -> list[Alarm]:
        events, self._kind = intake.events, intake.kind or self._kind
        if self.job.id:
            events = self.repeats.fresh(events)
        if self._pairing:
            events = [*self._pairing.paired(events)]
        self.any_whole = self.any_whole or any(not math.isnan(sum(e.values)) for e in events)
        if self._jumps:
            events = self._jumps.admitted(events, intake.arrival, reject)
        accepted = self._add(self.state, events, self._latest, reject)
        if self._jumps and len(accepted) < len(events):
            self._jumps.set_back(self._latest)
        return [*self._alarms.raised_by(accepted)] if self._alarms else []

    def _add(
        self, state: Any, events: Sequence[Event], latest: dict[Key, float], reject: Reject
    ) -> Sequence[Event]:
        accepted = add_events(state, self.job, events, self._kind, reject)
        for event in accepted:
            # Where jumps are not checked, the next event must be able to set a wrong time right.
            if event.time > (latest.get(event.key, -math.inf) if self._jumps else -math.inf):
                latest[event.key] = event.time
        return accepted

    def finish(self, reject: Reject) -> None:
        """Report the jumps that are in doubt, and those that the state would refuse."""
        if self._jumps:
            self._jumps.drop_unlikely(reject)
            self._whole(reject)

    def _whole(self, reject: Reject = ignore) -> tuple[Any, dict[Key, float]]:
        """The state and each key's latest time, with the events that wait only to be followed."""
        if not (likely := self._jumps and self._jumps.likely()):
            return self.state, self._latest
        state, latest = copy.copy(self.state), dict(self._latest)
        self._add(state, likely, latest, reject)
        return state, latest

    def view(self, clock: float) -> View:
        """As of the feed's latest time or, without --time, of the clock."""
        state, latest = self._whole()
        now = max(latest.values(), default=None) if self.job.time else clock
        if now is None:
            return View(state, {})
        if goes_by_time(state):
            # In the state itself, this would make a key's delayed events late.
            if state is self.state and (self.job.time or self.job.readings):
                state = copy.copy(state)
            state.advance(self.moment(now))
        return View(state, {key: max(now - time, 0.0) for key, time in latest.items()})

    def moment(self, seconds: float) -> Any:
        """A time in the form in which the feed writes them."""
        return TimeColumn(np.array([seconds]), self._kind or "seconds").zoned.tolist()[0]

    def dump(self, with_ids: bool) -> tuple[Any, dict[str, Any]]:
        """The state for others to read, and all else that it takes to go on."""
        state, _ = self._whole()
        memory = {name: step.dump() for name, step in self._steps(with_ids).items()}
        if state is not self.state:
            memory["settled"] = om.dumps(self.state)
        return state, memory | {"latest": [*self._latest.items()], "kind": self._kind}

    def restore(self, memory: dict[str, Any]) -> None:
        for name, step in self._steps(with_ids=True).items():
            if name in memory:
                step.restore(memory[name])
        if "settled" in memory:
            self.state = om.loads(memory["settled"], like=self.state)
        self._latest, self._kind = dict(memory["latest"]), memory["kind"]

    def _steps(self, with_ids: bool) -> dict[str, Any]:
        steps = {"pairing": self._pairing, "jumps": self._jumps, "alarms": self._alarms}
        repeats = self.repeats if with_ids and self.job.id else None
        return {name: step for name, step in (steps | {"repeats": repeats}).items() if step}
