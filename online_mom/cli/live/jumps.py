"""Keeping one wrong timestamp from moving a key's clock: a jump waits for the events after it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median_low
from typing import Any

from online_mom.reports.for_people import span_text

from .feed_events import DAY, SKEW, Event, Key, Reject

_DOUBTS = 3  # events that go on from before a jump, after which it is bad
_MOST_WAITING = 8
_GAPS_KEPT, _USUAL_GAPS = 5, 3  # a step of up to three of the key's usual gaps is no jump
_UNSET, _SET = DAY, 1e9  # a first time on 1 January 1970, and then one after 2001


@dataclass(slots=True)
class _Clock:
    latest: float = -math.inf
    gaps: list[float] = field(default_factory=list)
    waiting: list[tuple[Event, int]] = field(default_factory=list)  # with their doubts, by time

    def is_usual(self, time: float) -> bool:
        usual = median_low(self.gaps) if len(self.gaps) >= _USUAL_GAPS else 0.0
        return time - self.latest <= _USUAL_GAPS * usual


class Jumps:
    """A step ahead of over `limit` seconds is a jump. Events that far apart may swap places."""

    def __init__(self, limit: float, column: str | None) -> None:
        self._limit, self._column = limit, column
        self._clocks: dict[Key, _Clock] = {}
        self._now = -math.inf  # the latest time of any key
        self._heard = -math.inf  # the time of the event that came last

    def admitted(self, events: Iterable[Event], arrival: float, reject: Reject) -> list[Event]:
        admitted: list[Event] = []
        for event in events:
            time = event.time
            if time != time:
                admitted.append(event)
                continue
            self._heard = time
            clock = self._clocks.get(event.key) or self._clocks.setdefault(event.key, _Clock())
            while clock.waiting and self._confirms(time, clock):
                followed = clock.waiting.pop(0)[0]
                if clock.latest == -math.inf and followed.time < _UNSET and time > _SET:
                    reject(followed, "the time is from a clock that was not yet set", self._column)
                else:
                    self._admit(followed, clock, admitted, reject)
            if time - clock.latest > self._limit and self._is_jump(time, clock, arrival):
                clock.waiting.append((event, 0))
                clock.waiting.sort(key=lambda waiting: waiting[0].time)
            else:
                self._admit(event, clock, admitted, reject)
        return admitted

    def _confirms(self, time: float, clock: _Clock) -> bool:
        jump = clock.waiting[0][0].time  # the same time again may be the same message again
        is_shuffled = time < clock.latest - self._limit and clock.is_usual(jump)
        is_full = len(clock.waiting) >= _MOST_WAITING
        return jump != time >= jump - self._limit or is_shuffled or is_full

    def _is_jump(self, time: float, clock: _Clock, arrival: float) -> bool:
        if abs(time - arrival) <= SKEW:  # the computer's clock vouches for it
            return False
        if clock.latest == -math.inf:
            return time - self._now > self._limit or (time < _UNSET and self._now > _SET)
        return not clock.is_usual(time)

    def _admit(self, event: Event, clock: _Clock, admitted: list[Event], reject: Reject) -> None:
        admitted.append(event)
        gap = event.time - clock.latest
        if 0 < abs(gap) < math.inf:
            clock.gaps.append(abs(gap))
            del clock.gaps[:-_GAPS_KEPT]
        if gap < 0:  # an event out of order says nothing of where the key's clock is
            return
        clock.latest = event.time
        if event.time > self._now:
            self._now = event.time
        if clock.waiting:
            clock.waiting = [(each, n + self._doubts(event, each)) for each, n in clock.waiting]
            self._drop(clock, [each for each, n in clock.waiting if n >= _DOUBTS], reject)

    def _doubts(self, event: Event, jump: Event) -> bool:
        """Only an event that came after the jump, and stays behind it, speaks against it."""
        return event.time < jump.time - self._limit and self._heard < jump.time - self._limit

    def _drop(self, clock: _Clock, bad: list[Event], reject: Reject) -> None:
        clock.waiting = [pair for pair in clock.waiting if not any(pair[0] is each for each in bad)]
        for event in bad:
            since = clock.latest if clock.latest > -math.inf else self._heard
            why = f"the time jumps {span_text(event.time - since)} ahead, and no event follows it"
            reject(event, why, self._column)

    def _is_likely(self, event: Event, doubts: int) -> bool:
        return not doubts and event.time - max(self._now, self._heard) <= max(self._limit, SKEW)

    def likely(self) -> Sequence[Event]:
        """The waiting events against which nothing speaks so far."""
        waiting = (pair for clock in self._clocks.values() for pair in clock.waiting)
        return [event for event, doubts in waiting if self._is_likely(event, doubts)]

    def drop_unlikely(self, reject: Reject) -> None:
        for clock in self._clocks.values():
            self._drop(clock, [e for e, n in clock.waiting if not self._is_likely(e, n)], reject)

    def set_back(self, latest: dict[Key, float]) -> None:
        """To the times that the state has accepted, after it has refused some."""
        for key, clock in self._clocks.items():
            clock.latest = latest.get(key, -math.inf)
        self._now = max(latest.values(), default=-math.inf)

    def dump(self) -> dict[str, Any]:
        clocks = [(key, own.latest, own.gaps, own.waiting) for key, own in self._clocks.items()]
        return {"clocks": clocks, "now": self._now, "heard": self._heard}

    def restore(self, saved: dict[str, Any]) -> None:
        self._now, self._heard = saved["now"], saved["heard"]
        self._clocks = {
            key: _Clock(latest, [*gaps], [(Event._make(event), n) for event, n in waiting])
            for key, latest, gaps, waiting in saved["clocks"]
        }
