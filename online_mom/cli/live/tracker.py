"""A feed's state, and the steps that an event takes into it."""

import copy
import math
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

import online_mom as om
from online_mom.reports.fits import key_titles

from ..cells import TimeColumn
from ..job import Job
from .alarms import Alarm, Alarms
from .feed_events import DAY, Event, Key, Reject, add_events, goes_by_time
from .jumps import Jumps
from .key_states import advanced_apart, refilled, saved_part, with_part
from .pairing import Pairing
from .present import Present
from .repeats import Repeats
from .setbacks import Keep, Setbacks, Undo

_SLACK = 300  # the most seconds by which the keys' clocks may differ and yet agree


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
        limit = 0 if job.readings else min(state._erasing / 1e9, DAY)
        self._jumps = Jumps(limit, job.time) if job.time and goes_by_time(state) else None
        erasing = state._erasing / 1e9 if self._jumps else math.inf
        self._setbacks = Setbacks(erasing) if self._jumps else None
        self._present = Present(min(erasing / 4, _SLACK)) if job.time and job.by else None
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
        if self._present:
            self._present.hear(events)
        if self._jumps and self._setbacks:
            events = self._jumps.admitted(events, intake.arrival, reject)
            state = self.state
            accepted = self._follow(self._setbacks.steps(events, intake.arrival), reject)
            if len(accepted) < len(events) or self.state is not state:
                self._jumps.set_back(self._latest)
        else:
            accepted = self._add(self.state, events, self._latest, reject)
        return [*self._alarms.raised_by(accepted)] if self._alarms else []

    def _follow(self, steps: Iterable[Event | Keep | Undo], reject: Reject) -> Sequence[Event]:
        """Returns the events that are in the state at the end."""
        accepted: list[Event] = []
        run: list[Event] = []
        for step in steps:
            if isinstance(step, Event):
                run.append(step)
                continue
            if not (isinstance(step, Keep) and step.is_first):  # the run has none of a new key
                accepted += self._add(self.state, run, self._latest, reject)
                run = []
            key, mark = step.key, step.mark
            if isinstance(step, Keep):
                mark.part = saved_part(self.state, key)
                continue
            self.state = with_part(self.state, key, mark.part)
            self._latest[key] = mark.before
            if mark.before == -math.inf:
                del self._latest[key]
            for line in mark.lines:
                reject(Event(line, key, None, mark.after, ()), step.reason, self.job.time)
            undone = {*mark.lines, *(event.line for event in mark.behind)}
            accepted = [each for each in accepted if each.key != key or each.line not in undone]
        return [*accepted, *self._add(self.state, run, self._latest, reject)]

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
        """As of the feed's present or, without --time, of the clock."""
        state, latest = self._whole()
        now = max(latest.values(), default=None) if self.job.time else clock
        if now is None:
            return View(state, {})
        behind: dict[Key, float] = {}
        if self._present:
            now, behind = self._present.of(latest)
        if behind and goes_by_time(state):
            own = {key: self.moment(time) for key, time in behind.items()}
            state = advanced_apart(state, self.moment(now), own)
        elif goes_by_time(state):
            # In the state itself, this would make a key's delayed events late.
            if state is self.state and (self.job.time or self.job.readings):
                state = copy.copy(state)
            state.advance(self.moment(now))
        ages = {key: max(behind.get(key, now) - time, 0.0) for key, time in latest.items()}
        return View(state, ages)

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
            self.state = refilled(self.state, memory["settled"])
        self._latest, self._kind = dict(memory["latest"]), memory["kind"]

    def _steps(self, with_ids: bool) -> dict[str, Any]:
        steps: dict[str, Any] = {
            "pairing": self._pairing,
            "jumps": self._jumps,
            "alarms": self._alarms,
        }
        steps |= {"setbacks": self._setbacks, "present": self._present}
        repeats = self.repeats if with_ids and self.job.id else None
        return {name: step for name, step in (steps | {"repeats": repeats}).items() if step}
