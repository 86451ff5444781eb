"""Taking back a run of wrong times that the state has accepted, so that its key recovers.

Before a long step, the key's part of the state is put by. If the key then goes on from where it
was, that part returns. The same serves for a key's first events, whose clock may not yet be set.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, NamedTuple

from .feed_events import DAY, SKEW, Event, Key

_YEAR = 31_556_952
_RETURNS = 3  # events in a row that go on from before a step, after which it is taken back
_LONGEST, _LONGEST_FIRST = 1000, 8  # events after a step, or from the start, that can be wrong
_MOST_MARKS = 3
_fields = attrgetter("before", "after", "part", "lines", "behind", "returns")


@dataclass(slots=True)
class _Mark:
    before: float  # the key's latest time until the step
    after: float
    part: bytes = b""
    lines: list[int] = field(default_factory=list)  # of the events since, on the new time
    behind: list[Event] = field(default_factory=list)  # those on the old time
    returns: int = 0


@dataclass(slots=True)
class _Course:
    latest: float = -math.inf
    last: float = math.nan
    usual: float = 0.0  # a running mean of the steps
    marks: list[_Mark] = field(default_factory=list)


class Keep(NamedTuple):
    """Asks for `mark.part`, as it is before the events that follow."""

    key: Key
    mark: _Mark
    is_first: bool


class Undo(NamedTuple):
    key: Key
    mark: _Mark
    reason: str


def _near_new_year(time: float, days: int) -> bool:
    return (time + 2 * DAY) % _YEAR < (days + 2) * DAY


def _may_be_unset(time: float) -> bool:
    """Clocks start from some 1 January, such as that of 1970, 2000 or 2016."""
    return time < 51 * _YEAR - 2 * DAY and _near_new_year(time, 8)


class Setbacks:
    """A step of over `limit` seconds leaves no room for events on the old time."""

    def __init__(self, limit: float) -> None:
        self._limit = limit
        self._courses: dict[Key, _Course] = {}

    def steps(self, events: Sequence[Event], arrival: float) -> Iterator[Event | Keep | Undo]:
        for event in events:
            key, time = event.key, event.time
            if time != time:
                yield event
                continue
            course = self._courses.get(key) or self._courses.setdefault(key, _Course())
            if course.marks and self._is_set_by(course, time):
                yield Undo(key, course.marks[0], "the time is from a clock that was not yet set")
                course = self._courses[key] = _Course()
            step = time - course.latest
            is_long = step == math.inf or (step > self._limit and step > 10 * course.usual)
            if is_long and abs(time - arrival) > SKEW:
                course.marks = [*course.marks, _Mark(course.latest, time)][-_MOST_MARKS:]
                yield Keep(key, course.marks[-1], step == math.inf)
                if step < math.inf:  # so that long steps become usual, if they keep coming
                    course.usual = max(2 * course.usual, self._limit / 10)
            elif (gap := abs(time - course.last)) == gap and (step > 0 or not course.marks):
                gap = step if course.marks and course.marks[-1].before > -math.inf else gap
                course.usual += (gap - course.usual) / 4 if course.usual else gap
            wrong = self._contradicted(course, event) if course.marks else None
            course.last = time
            if wrong:
                yield Undo(key, wrong, "the time jumps ahead, and the key goes on from before it")
                yield from wrong.behind
                course.latest = max(each.time for each in wrong.behind)
                course.marks = [mark for mark in course.marks if mark.after < wrong.after]
                for mark in course.marks:
                    mark.lines = [line for line in mark.lines if line not in wrong.lines]
            else:
                course.latest = max(course.latest, time)
                yield event

    def _is_set_by(self, course: _Course, time: float) -> bool:
        first, step = course.marks[0], time - course.latest
        return (
            step > max(5 * _YEAR, 1000 * (course.latest - first.after))
            and first.before == -math.inf
            and _may_be_unset(first.after)
            and not (_near_new_year(time, 2) and time % 3600 == 0)  # a census, or the like
        )

    def _contradicted(self, course: _Course, event: Event) -> _Mark | None:
        time, wrong = event.time, None
        for mark in course.marks:
            is_first = mark.before == -math.inf
            if mark.before < time < mark.after - self._limit:
                mark.behind.append(event)
                mark.returns = mark.returns + 1 if time > course.last else 1
                if mark.returns >= _RETURNS and not (is_first and _may_be_unset(time)):
                    # Events in no order are also behind, but do not keep close together.
                    spread = (time - mark.behind[-_RETURNS].time) * (100 if is_first else 3)
                    wrong = wrong or (mark if spread < mark.after - time else None)
            else:
                mark.lines.append(event.line)
                mark.returns = 0
        course.marks = [mark for mark in course.marks if self._is_open(mark, course.usual)]
        return wrong

    @staticmethod
    def _is_open(mark: _Mark, usual: float) -> bool:
        if mark.after - mark.before <= 2 * usual:  # the step has proved to be nothing special
            return False
        is_brief = mark.before == -math.inf and not _may_be_unset(mark.after)
        most = _LONGEST_FIRST if is_brief else _LONGEST
        return max(len(mark.lines), len(mark.behind)) <= most

    def dump(self) -> dict[str, Any]:
        courses = [
            (key, own.latest, own.last, own.usual, [*map(_fields, own.marks)])
            for key, own in self._courses.items()
        ]
        return {"courses": courses}

    def restore(self, saved: dict[str, Any]) -> None:
        for key, latest, last, usual, marks in saved["courses"]:
            self._courses[key] = course = _Course(latest, last, usual)
            for before, after, part, lines, behind, returns in marks:
                events = [*map(Event._make, behind)]
                course.marks.append(_Mark(before, after, part, [*lines], events, returns))
