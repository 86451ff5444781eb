"""Telling a repeated event from a new one, though devices use their ids again.

An event that matches a remembered one in sender, id and content is a look-alike. It is a repeat,
unless the sender's counter shows otherwise: it carries the count on, or it belongs to a run from
the counter's start that then departs from what was sent before, as after a reboot.
"""

import functools
import math
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

from online_mom.errors import Error

from .feed_events import Event
from .remembered import REMEMBERED, History, Marks, hashed, marks_of

_LONGEST_STEP = 16  # of a counter that goes on past lost messages
_LONGEST_COINCIDENCE = 1000  # a longer run of look-alikes is a replay
_USUAL_MODULI = (2**8, 2**16)
_name_of = functools.lru_cache(maxsize=1024)(hashed)


class UnclearReplay(Error):
    """`exact` is whether all the events before the one that showed it were new."""

    def __init__(self, event: Event, why: str, exact: bool) -> None:
        super().__init__(
            f"line {event.line} {why}, so a replay cannot be told from new events: "
            "send only the lines that have not been counted, or name a new checkpoint"
        )
        self.exact = exact


def counter_in(id: str | None) -> int | None:
    """The id as a number, if it may come from a counter."""
    return int(id) if id and len(id) <= 10 and id.isdecimal() else None


@dataclass(slots=True)
class _Sender:
    """A topic and a key. Events are known by their hashes, and placed by the count of all taken."""

    first: int
    last: int = 0
    counter: int | None = None
    lowest: float = math.inf
    lap_start: int = 0  # the place at which an id was last used again; 0 if none was
    lap_end: int | None = None  # what the counter had reached by then
    modulus: int | None = None
    is_coarse: bool = False  # its values recur, so a new event may look like an old one
    # The run of look-alikes that it is sending now:
    echo: int | None = None  # the latest counter
    is_unsure: bool = False  # it began at an event that was taken twice, so its length is unknown
    suspects: list[Event] = field(default_factory=list)  # kept while it may prove to be new

    def step(self, start: int | None, counter: int) -> float:
        """How far the counter has gone on from `start`."""
        if start is None or counter == start:
            return math.inf
        # The last messages of a lap may be lost, so a counter need not be seen at its top.
        modulus = self.modulus or next((m for m in _USUAL_MODULI if m > start), math.inf)
        return counter - start + (modulus if counter < start else 0)


class Repeats:
    """An event without an id is never a repeat. Only if `strict` is an unclear replay refused."""

    def __init__(self, timed: bool, strict: bool) -> None:
        self._timed, self.strict = timed, strict
        self._history = History()
        self._senders: OrderedDict[int, _Sender] = OrderedDict()
        self._heard: set[int] = set()  # the senders of this run
        self.inherited: set[str] = set()  # bare ids, from a checkpoint of format 1
        self.count = self.refused = 0
        self.refusal: UnclearReplay | None = None

    def fresh(self, events: Sequence[Event]) -> list[Event]:
        """The events that count. From the one that sets `refusal` on, none does."""
        fresh: list[Event] = []
        for event in events:
            try:
                if not self.refusal:
                    fresh += [event] if event.id is None else self._judge(event)
            except UnclearReplay as refusal:
                self.refusal = refusal
            self.refused += self.refusal is not None
        return fresh

    def _judge(self, event: Event) -> Sequence[Event]:
        name = _name_of((event.topic, event.key))
        mark, id_mark, _ = marks = marks_of(name, event)
        sender, counter = self._sender(name, mark), counter_in(event.id)
        opening = self.strict and name not in self._heard
        self._heard.add(name)
        goes_on = self._goes_on(sender, counter, id_mark)
        if mark in self._history.places:
            if not goes_on or (opening and not self._resumes_cycle(sender, counter, mark)):
                self._note_echo(sender, event, mark, opening, may_be_new=goes_on)
                return ()
            if sender.is_unsure:
                raise UnclearReplay(event, "is just like several earlier lines", exact=True)
        elif self.strict:
            self._check_not_forgotten(sender, event, mark, goes_on and not opening)
        if self.inherited and self._is_inherited(event):
            self.count += 1
            self._take(sender, event, marks)
            return ()
        recovered = sender.suspects if self._departs(sender, counter, id_mark) else []
        self.count -= len(recovered)
        for each in recovered:
            self._take(sender, each, marks_of(name, each))
        self._take(sender, event, marks)
        return [*recovered, event]

    def _sender(self, name: int, mark: int) -> _Sender:
        if name in self._senders:
            self._senders.move_to_end(name)
        else:
            self._senders[name] = _Sender(mark)
            if len(self._senders) > REMEMBERED:
                self._heard.discard(self._senders.popitem(last=False)[0])
        return self._senders[name]

    def _goes_on(self, sender: _Sender, counter: int | None, id_mark: int) -> bool:
        """Whether this is the reading that was due next, though it may look like an old one."""
        if self._timed or counter is None or sender.counter is None or not sender.is_coarse:
            return False
        step = sender.step(sender.counter, counter)
        is_free = (
            counter < sender.counter or self._history.places.get(id_mark, -1) < sender.lap_start
        )
        return is_free and step <= _LONGEST_STEP and step < sender.step(sender.echo, counter)

    def _resumes_cycle(self, sender: _Sender, counter: int | None, mark: int) -> bool:
        """A run may begin with a replay, so there a look-alike needs more to count at once."""
        is_next = counter is not None and sender.step(sender.counter, counter) == 1
        return is_next and mark != sender.first and sender.last in self._history.recurring

    def _departs(self, sender: _Sender, counter: int | None, id_mark: int) -> bool:
        """Whether this new event carries on the run of look-alikes, which is then no replay."""
        if not sender.suspects or counter is None or id_mark not in self._history.places:
            return False
        step = sender.step(sender.echo, counter)
        return step <= _LONGEST_STEP and step <= sender.step(sender.counter, counter)

    def _note_echo(
        self, sender: _Sender, event: Event, mark: int, opening: bool, may_be_new: bool
    ) -> None:
        self.count += 1
        counter = counter_in(event.id)
        if self._timed or counter is None:
            return
        if self.strict and (opening or (mark == sender.first != sender.last and not sender.echo)):
            sender.is_unsure = mark in self._history.recurring
        if sender.suspects and sender.step(sender.echo, counter) <= _LONGEST_STEP:
            sender.suspects.append(event)
        elif counter != sender.echo:
            sender.suspects = [event] if may_be_new or counter <= sender.lowest else []
        sender.echo = None if mark == sender.last else counter  # at the last, it has caught up
        if sender.echo is None or len(sender.suspects) > _LONGEST_COINCIDENCE:
            sender.suspects = []

    def _check_not_forgotten(self, sender: _Sender, event: Event, mark: int, is_due: bool) -> None:
        is_first = mark == sender.first and sender.last != 0 and not is_due
        may_coincide = sender.is_coarse and sender.lap_start and not self._timed
        if is_first or (mark in self._history.landmarks and not may_coincide):
            why = f"repeats an event from before the last {REMEMBERED:,}, all that are kept"
            raise UnclearReplay(event, why, is_first or self._history.stride == 1)

    def _is_inherited(self, event: Event) -> bool:
        """Nothing but such an id is known, so it is taken for a repeat once."""
        id = event.id if event.topic is None else f"{event.topic}\0{event.id}"
        known = id in self.inherited
        self.inherited.discard(id)
        return known

    def _take(self, sender: _Sender, event: Event, marks: Marks) -> None:
        mark, id_mark, values_mark = marks
        end, counter = sender.counter, counter_in(event.id)
        # The lap before may have lost this id, so the id alone need not show that a new one begins.
        comes_round = (
            counter is not None
            and counter < (end or 0)
            and sender.step(end, counter) <= _LONGEST_STEP
        )
        if comes_round or self._history.places.get(id_mark, -1) >= sender.lap_start:
            if end is not None and (end == sender.lap_end or end + 1 in _USUAL_MODULI):
                sender.modulus = end + 1
            sender.lap_start, sender.lap_end = self._history.taken, end
        sender.last, sender.counter = mark, counter
        if sender.counter is not None:
            sender.lowest = min(sender.lowest, sender.counter)
            if sender.modulus and sender.counter >= sender.modulus:
                sender.modulus = None
        sender.is_coarse |= values_mark in self._history.places
        sender.echo, sender.is_unsure, sender.suspects = None, False, []
        self._history.add(marks)
        if self._history.taken > REMEMBERED:
            self.inherited.clear()

    def dump(self) -> dict[str, Any]:
        senders = [(name, *astuple(sender)) for name, sender in self._senders.items()]
        return self._history.dump() | {"senders": senders, "inherited": [*self.inherited]}

    def restore(self, saved: dict[str, Any]) -> None:
        self._history.restore(saved)
        self.inherited = set(saved["inherited"])
        for name, *fields, suspects in saved["senders"]:
            self._senders[name] = sender = _Sender(*fields)
            sender.suspects = [*map(Event._make, suspects)]
