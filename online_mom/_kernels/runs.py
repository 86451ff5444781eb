"""A run of a window's events, and the state of any tail of it. Nothing is ever subtracted."""

from operator import attrgetter
from typing import Any

import cython
from cython import address, cast, cclass, cfunc, double, final, longlong, sizeof, struct
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from .clock import NEVER
    from .events import Event
    from .keys import plain_key
    from .scoped import saved_time
    from .states import State, require


@cfunc
@cython.exceptval(-1)
def add_events(
    state: State, events: list, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
) -> cython.int:
    i: cython.Py_ssize_t
    for i in range(start, stop):
        event = cast(Event, events[i])
        state.add(event, event.w)
    return 0


@cfunc
def new_run(events: list, ordered: cython.bint) -> "Run":
    run: Run = Run.__new__(Run)
    run.events, run.ordered = events, ordered
    return run


@final
@cclass
class Run:
    """A tail's state is always its events added from the last to the first, so when it is read
    cannot matter. Keeping one in every `stride` holds memory to the root of the run's length.
    """

    events: list  # never changed once `ordered`
    ordered: cython.bint
    start: cython.Py_ssize_t  # earlier events have left the window
    stride: cython.Py_ssize_t
    marks: list  # the states of the last 0, stride, 2 * stride, ... events
    stretch: list  # the states of the tails just longer than marks[mark]
    mark: cython.Py_ssize_t

    @cfunc
    def twin(self) -> "Run":
        """One that can move on by itself, and shares what never changes."""
        twin = new_run(self.events, self.ordered)
        twin.start, twin.stride, twin.marks = self.start, self.stride, self.marks
        twin.stretch, twin.mark = [], -1
        return twin

    @cfunc
    def sort(self) -> cython.int:
        events = self.events
        i: cython.Py_ssize_t
        for i in range(1, 0 if self.ordered else len(events)):
            if cast(Event, events[i]).t < cast(Event, events[i - 1]).t:
                self.events = sorted(events, key=attrgetter("t"))
                break
        self.ordered = True
        return 0

    @cfunc
    @cython.exceptval(-1)
    def expire(self, cutoff: longlong) -> cython.int:
        if not self.ordered:
            self.sort()
        while self.start < len(self.events) and cast(Event, self.events[self.start]).t <= cutoff:
            self.start += 1
        return 0

    @cfunc
    def tail(self, prototype: State) -> State:
        """The state of the events from `start` on, which the caller must not change, or None."""
        size = len(self.events)
        length = size - self.start
        if length <= 0:
            return None
        i: cython.Py_ssize_t
        if self.marks is None:
            self.stride, self.mark = max(32, cast(cython.Py_ssize_t, sqrt(length))), -1
            state, marks = prototype.blank(), []
            for i in range(length):
                if i % self.stride == 0:
                    marks.append(state.copy())
                event = cast(Event, self.events[size - 1 - i])
                state.add(event, event.w)
            self.marks, self.stretch = marks, []
        mark = (length - 1) // self.stride
        if mark != self.mark:
            self.mark, state = -1, cast(State, self.marks[mark])
            for i in range(length - mark * self.stride):
                if i < len(self.stretch):
                    state = self.stretch[i] = state.copy_over(cast(State, self.stretch[i]))
                else:
                    state = state.copy()
                    self.stretch.append(state)
                event = cast(Event, self.events[size - 1 - mark * self.stride - i])
                state.add(event, event.w)
            self.mark = mark
        return cast(State, self.stretch[length - 1 - mark * self.stride])


Packed = struct(t=longlong, rest=double, w=double, x=double)


@cfunc
def dump_events(events: list, levels: cython.int) -> Any:
    """Four numbers an event, and for each its keys, names and values, where events have such."""
    packed = bytearray(len(events) * sizeof(Packed))
    out: cython.p_char = packed
    extras, spellings = [], cython.declare(dict, {})
    event: Event
    i: cython.Py_ssize_t
    for i, event in enumerate(events):
        numbers = Packed(event.t, event.rest, event.w, event.x)
        memcpy(out + i * sizeof(Packed), address(numbers), sizeof(Packed))
        if levels or event.names is not None:
            keys = (event.key, *(event.outer or ()))[:levels]
            size = len(event.names or ()) * sizeof(double)
            values = cast(cython.p_char, event.values)[:size] if size else b""
            extras.append((keys, spellings.setdefault(event.names, len(spellings)), values))
    return [bytes(packed), list(spellings), extras]


@cfunc
def restore_events(data: Any, levels: cython.int) -> list:
    packed, spellings, extras = data
    count: cython.Py_ssize_t = len(packed) // sizeof(Packed)
    require(type(packed) is bytes and len(packed) % sizeof(Packed) == 0, "events are cut short")
    require(len(extras) in (count, 0) and (len(extras) == count or not levels), "keys are missing")
    for names in spellings:
        require(
            names is None or (type(names) is tuple and len(set(names)) == len(names)),
            "variables repeat",
        )
    source: cython.p_char = packed
    numbers = cython.declare(Packed)
    events = []
    i: cython.Py_ssize_t
    for i in range(count):
        event: Event = Event.__new__(Event)
        memcpy(address(numbers), source + i * sizeof(Packed), sizeof(Packed))
        event.t, event.rest, event.w, event.x = numbers.t, numbers.rest, numbers.w, numbers.x
        if event.t != NEVER:
            saved_time(event.t)
        sound: cython.bint = (
            0 <= event.w < 1e60 and abs(event.rest) <= 1e3 and not abs(event.x) > 1e90
        )
        if extras:
            keys, spelling, values = extras[i]
            require(type(keys) is tuple and len(keys) == levels, "keys are missing")
            require(0 <= spelling < len(spellings), "an event has no variables")
            if levels:
                event.key, event.outer = plain_key(keys[0]), tuple([plain_key(k) for k in keys[1:]])
            if spellings[spelling] is not None:
                width: cython.Py_ssize_t = len(spellings[spelling])
                require(type(values) is bytes and len(values) == 8 * width, "values are missing")
                memcpy(event.name(spellings[spelling]), cast(cython.p_char, values), 8 * width)
                for v in range(width):
                    sound = sound and (abs(event.values[v]) <= 1e90 or event.x != event.x)
        require(sound, "an event has an impossible number")
        events.append(event)
    return events
