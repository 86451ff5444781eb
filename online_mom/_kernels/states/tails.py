"""A run of a window's events, and the state of any tail of it. Nothing is ever subtracted."""

from bisect import bisect_left
from operator import attrgetter

import cython
from cython import cast, cclass, cfunc, declare, final, longlong
from cython.cimports.libc.math import sqrt

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.events import Event
    from ..input.places import IN_ORDER, NOWHERE, TICKED, Place
    from .protocol import State


SMALL_STATE = declare(cython.const[cython.int], 16)  # in rows


@cfunc
@cython.inline
@cython.exceptval(-1)
def add_event(
    state: State, event: Event, tick: longlong, lean: cython.bint, backwards: cython.bint
) -> cython.int:
    """Tails are summed from their last event back, so one without a time needs its `tick`."""
    event.place = Place(NOWHERE if lean else TICKED if event.t == NEVER else IN_ORDER, 0, tick)
    event.backwards = backwards
    return state.add(event, event.w)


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
    do not depend on when it was read. Only some such states are kept, as marks: one for every root
    of the run's length or, if the states are large, so few that they are no larger than the events.
    """

    events: list  # never changed once `ordered`
    ordered: cython.bint
    lean: cython.bint  # whether the states are without blocks
    start: cython.Py_ssize_t  # earlier events have left the window
    marks: list  # states of tails, from the empty one up
    lengths: list  # of those tails
    stretch: list  # small states of all the tails just longer than marks[mark]
    mark: cython.Py_ssize_t

    @cfunc
    def copy(self) -> "Run":
        """One that can move on by itself, and shares what never changes."""
        other = new_run(self.events, self.ordered)
        other.start, other.lengths, other.marks = self.start, self.lengths, self.marks
        other.stretch, other.mark, other.lean = [], -1, self.lean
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
    @cython.inline
    @cython.exceptval(-1)
    def lengthen(self, tail: State, length: cython.Py_ssize_t) -> cython.int:
        """Add to the state of the last `length` events the one before them."""
        i = len(self.events) - 1 - length
        return add_event(tail, cast(Event, self.events[i]), i, self.lean, True)

    @cfunc
    def set_marks(self, prototype: State, length: cython.Py_ssize_t) -> cython.int:
        stride = max(32, cast(cython.Py_ssize_t, sqrt(length)))
        state, marks, lengths = prototype.blank(), [], []
        due: cython.Py_ssize_t = 0
        for i in range(length):
            if i == due:
                marks.append(state.copy())
                lengths.append(i)
                due += max(stride, state.footprint())
            self.lengthen(state, i)
        self.marks, self.lengths, self.stretch, self.mark = marks, lengths, [], -1
        return 0

    @cfunc
    def tail(self, prototype: State, lean: cython.bint) -> State:
        """The state of the events from `start` on, which the caller must not change."""
        length = len(self.events) - self.start
        if self.marks is None or lean != self.lean:
            self.marks, self.lean = None, lean
            self.set_marks(prototype, length)
        if self.mark >= 0 and length > cast(cython.Py_ssize_t, self.lengths[self.mark]):
            return cast(
                State, self.stretch[length - 1 - cast(cython.Py_ssize_t, self.lengths[self.mark])]
            )
        mark: cython.Py_ssize_t = bisect_left(self.lengths, length) - 1
        first: cython.Py_ssize_t = self.lengths[mark]
        self.mark, state = -1, cast(State, self.marks[mark])
        if cast(State, self.marks[min(mark + 1, len(self.marks) - 1)]).footprint() > SMALL_STATE:
            # Adding the events again costs no more than the copy that any reading needs.
            state = state.copy()
            for i in range(first, length):
                self.lengthen(state, i)
            return state
        for i in range(length - first):
            if i < len(self.stretch):
                state = self.stretch[i] = state.copy_over(cast(State, self.stretch[i]))
            else:
                state = state.copy()
                self.stretch.append(state)
            self.lengthen(state, first + i)
        self.mark = mark
        return state
