"""A run of a window's events, and the state of any tail of it. Nothing is ever subtracted."""

from operator import attrgetter

import cython
from cython import cast, cclass, cfunc, final, longlong
from cython.cimports.libc.math import sqrt

if not cython.compiled:
    from ..input.events import Event
    from .protocol import State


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
    """Events that leave a window one by one, from the first on.

    The state of a tail is always made by adding its events from the last to the first, so its bits
    do not depend on when it was read. Only every `stride`-th such state is kept, with those near
    the present one, so memory grows with the root of the run's length.
    """

    events: list  # never changed once `ordered`
    ordered: cython.bint
    start: cython.Py_ssize_t  # earlier events have left the window
    stride: cython.Py_ssize_t
    marks: list  # the states of the last 0, stride, 2 * stride, ... events
    stretch: list  # the states of the tails just longer than marks[mark]
    mark: cython.Py_ssize_t

    @cfunc
    def copy(self) -> "Run":
        """One that can move on by itself, and shares what never changes."""
        other = new_run(self.events, self.ordered)
        other.start, other.stride, other.marks = self.start, self.stride, self.marks
        other.stretch, other.mark = [], -1
        return other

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
