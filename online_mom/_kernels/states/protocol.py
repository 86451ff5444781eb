"""What every state can do. States hold data and trust their input; streams check it for them.

A new kind of state defines `add_values` or `add`, then `blank`, `copy`, `become`, `merge`, `fade`,
`tally`, `dump` and `restore`. All the rest has a default, which a state replaces to be faster.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import cython
from cython import (
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    longlong,
    pointer,
    struct,
)
from cython.cimports.libc.math import INFINITY

from online_mom.errors import Error

if not cython.compiled:
    from ..input.clock import NEVER, Stamp
    from ..input.columns import Support
    from ..input.events import Batch, Event, new_event
    from ..input.fields import Field
    from ..input.places import Place
    from ..input.saved_values import require

if not cython.compiled and TYPE_CHECKING:
    from .named import NamedSums
    from .scoped import Scoped
    from .sums import Sums


# How many events are used, were missing, and came too late.
Tally = struct(n=longlong, n_missing=longlong, n_late=longlong)
# The rules for a variable that an event lacks. The last two differ on one that turns up late.
ABSENT_IS_ZERO, LATE_IS_REFUSED, LATE_IS_NOTED = range(3)
FEW_ROWS = declare(cython.const[cython.int], 50)  # which are quicker one by one than as a batch


@cclass
class State:
    # Taking events in.

    @cfunc
    @exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        """Take in an event that is a number for each variable. The first is NaN if any is."""
        event = new_event()
        event.x, event.w = x[0], w
        return self.add(event, w)

    @cfunc
    @exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        """Take in one event, with `w` in place of its own weight."""
        return self.add_placed(event.numbers(), w, event.placed())

    @cfunc
    @exceptval(-1)
    def add_placed(self, x: pointer[double], w: double, place: Place) -> cython.int:
        """`add_values` for an event that may have a time."""
        return self.add_values(x, w)

    @cfunc
    def admit(self, event: Event) -> Event:
        """The event to `add` in place of this one, in view of its variables. This may refuse it."""
        return event

    @cfunc
    @exceptval(-1)
    def add_quickly(self, key: Any, x: double, w: double) -> cython.bint:
        """A scope's `add` of an untimed number, if it can do that with no `Event` and no lock."""
        return False

    @cfunc
    @exceptval(-1)
    def add_next(self, field: Field, x: Any, w: Any, stamp: Stamp) -> cython.bint:
        """As `add_quickly`, for an unchecked number with no key, at the latest time so far."""
        return False

    @cfunc
    @final
    @exceptval(-1)
    def add_each(
        self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> cython.int:
        for i in range(start, stop):
            event = batch.event(i)
            self.add(event, event.w)
        return 0

    @ccall
    def admit_each(self, batch: Batch) -> cython.int:
        """`admit` and `add` each row, for a batch whose rows do not all have every variable."""
        for i in range(batch.size):
            event = self.admit(batch.event(i))
            self.add(event, event.w)
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        return self.add_each(batch, 0, batch.size)

    @cfunc
    def summed(self, batch: Batch, support: Support) -> "State":
        """A new state of just this batch, or None if a value is outside the support."""
        if not batch.within(support):
            return None
        part = self.blank()
        part.follow(self, 0, 0)
        part.add_batch(batch)
        return part

    @ccall
    def follow(self, earlier: "State", skipped: longlong, size: longlong) -> cython.int:
        """Prepare a blank state to be appended to another, after `skipped` of a batch's rows.

        Its blocks are then cut where that one's would be. `size` is the batch's, if it is in parts.
        """
        return 0

    @cfunc
    def add_spans(self, states: list, batch: Batch, bounds: Any) -> cython.int:
        """Give each of some states like this one its own rows, from one bound to the next."""
        edges: longlong[::1] = bounds
        state: State
        for i, state in enumerate(states):
            if edges[i + 1] - edges[i] > FEW_ROWS:
                state.add_batch(batch[edges[i] : edges[i + 1]])
            else:
                state.add_each(batch, edges[i], edges[i + 1])
        return 0

    # Stretches of time, each as an event at its last nanosecond.

    @cfunc
    @exceptval(check=False)
    def minds_lengths(self) -> cython.bint:
        """Whether a stretch is more than one event to this state."""
        return False

    @cfunc
    @exceptval(-1)
    def hold(self, event: Event, start: longlong) -> cython.int:
        """Take in a stretch, over which the weight lies evenly. The event may be changed."""
        return self.add(event, event.w)

    @cfunc
    def hold_many(self, batch: Batch, starts: Any) -> cython.int:
        """Take in stretches that are in order."""
        if not self.minds_lengths():
            return self.add_batch(batch)
        first: cython.const[longlong][:] = starts
        for i in range(batch.size):
            event = batch.event(i)
            if event.x != event.x:
                event.t = first[i]
                self.add(event, event.w)
            elif event.w:
                self.hold(event, first[i])
        return 0

    @cfunc
    def trim_stretches(self) -> cython.int:
        """Cut off the parts of stretches that have left a window."""
        return 0

    @cfunc
    def without(self, event: Event) -> "State":
        """A copy from which one event has been taken out."""
        raise Error("this model cannot revert an event: use om.Rolling, which never subtracts")

    # Copying and combining.

    @ccall
    def blank(self) -> "State":
        """An empty state with the same settings."""
        raise NotImplementedError

    @ccall
    def copy(self) -> "State":
        raise NotImplementedError

    @cfunc
    def copy_over(self, spare: "State") -> "State":
        """A copy, which may reuse a state of the same settings that nobody needs any more."""
        return self.copy()

    @cfunc
    @exceptval(-1)
    def become(self, spent: "State") -> cython.int:
        """Take over the data of a state of the same settings that nobody needs any more."""
        raise NotImplementedError

    @cfunc
    @exceptval(-1)
    def merge(self, other: "State", later: cython.bint) -> cython.int:
        """See `absorb` and `append`. The other state is neither changed nor shared."""
        raise NotImplementedError

    @ccall
    @exceptval(-1)
    def absorb(self, other: "State") -> cython.int:
        """Merge in the events of another feed, such as another group's."""
        return self.merge(other, False)

    @ccall
    @exceptval(-1)
    def append(self, later: "State") -> cython.int:
        """Merge in the events that followed these in the same feed, unless `vet` refuses them."""
        self.vet(later)
        return self.merge(later, True)

    @ccall
    def stand_alone(self) -> cython.int:
        """Forget where these events lie in their feed, so that any others may be appended."""
        return 0

    @cfunc
    def vet(self, other: "State") -> cython.int:
        """Raise if the other's events would have been refused, had they followed these."""
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        """Multiply every weight by `factor`. Returns whether any weight is left."""
        raise NotImplementedError

    @cfunc
    def drop_faded(self) -> cython.int:
        """Empty whatever has faded so far that it can no longer be read."""
        return 0

    # What a scope asks of the states that it holds.

    @ccall
    def has_clock(self) -> cython.bint:
        """Whether `advance` and `latest` mean anything here."""
        return False

    @ccall
    @exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        """Let time pass to `t`."""
        return 0

    @cfunc
    def latest(self) -> longlong:
        return NEVER

    @cfunc
    def key_levels(self) -> cython.int:
        """How many keys an event must bring."""
        return 0

    @ccall
    def check_room(self, width: cython.Py_ssize_t, error: Any) -> cython.int:
        """Raise `error` unless a state like this can hold so many variables."""
        return 0

    @ccall
    def absence_rule(self) -> cython.int:
        """What it means that an event lacks a variable: see absence.py."""
        return ABSENT_IS_ZERO

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        """List the named sums of the earlier events that this one is to be read with."""
        return 0

    @cfunc
    def find_variables(self, arriving: cython.bint, t: longlong, found: dict) -> cython.int:
        """Note the variables that will be left at `t`, once an event that is `arriving` is in."""
        return 0

    @cfunc
    def has_one_event(self) -> cython.bint:
        return self.tally().n == 1

    @cfunc
    def usual_worth(self) -> double:
        """The effective number of events that decay lets this reach, at the feed's usual pace."""
        return INFINITY

    @cfunc
    def footprint(self) -> cython.Py_ssize_t:
        """About how many rows a copy takes."""
        return 1

    @cfunc
    def inherit(self, outer: "Scoped") -> cython.int:
        """Learn what only the outermost scope keeps track of, on leaving that scope."""
        return 0

    @ccall
    def copy_to_read(self) -> "State":
        """A copy that shares whatever work a reading would first have to do."""
        return self.copy()

    # Reading.

    @ccall
    def tally(self) -> Tally:
        raise NotImplementedError

    @property
    def form(self) -> dict[str, Any]:
        """What two states must share to merge."""
        return {}

    @ccall
    def worth(self) -> double:
        """How many events these are worth, when a fit asks whether there are enough."""
        return self.tally().n

    @cfunc
    @exceptval(check=False)
    def is_edition(self, edition: cython.ulonglong) -> cython.bint:
        """Whether a fit that was kept under this edition still holds."""
        return False

    @ccall
    def power_sums(self) -> "Sums":
        """The sums of the powers of the events' one number."""
        raise TypeError("this state keeps no powers of a single variable")

    @ccall
    def is_independent(self) -> cython.bint:
        """Whether this keeps no blocks."""
        return self.only_sums().is_independent()

    @ccall
    def only_sums(self) -> "Sums":
        """The sums that have this state's blocks, or None unless there is just one such."""
        return None

    @ccall
    def cross_sums(self) -> "NamedSums":
        """The sums of the products of the events' named variables."""
        raise TypeError("this state keeps no products of named variables")

    # Saving.

    def dump(self) -> Any:
        """The data, as plain values."""
        raise NotImplementedError

    def restore(self, data: Any) -> None:
        """Fill a blank state from a `dump` that may be damaged."""
        raise NotImplementedError

    def dump_many(self, states: list) -> Any:
        """The data of many states like this one."""
        return [state.dump() for state in states]

    def restore_many(self, states: list, data: Any) -> None:
        require(type(data) is tuple and len(data) == len(states), "states are missing")
        for state, own in zip(states, data, strict=True):
            state.restore(own)

    # Locking. A state whose operations run no Python is guarded by the GIL alone.

    def all_or_nothing(self, change: Callable[..., Any], *arguments: Any) -> Any:
        """Call `change` under the lock. If that raises, even for Ctrl-C, the state is as it was."""
        self.acquire()
        try:
            before = self.copy()
            self.keep_until_done(before)
            try:
                return change(*arguments)
            except BaseException:
                self.become(before)
                raise
        finally:
            self.keep_until_done(None)
            self.release()

    @cfunc
    def keep_until_done(self, before: Any) -> cython.int:
        """Remember the state as it was, for a child process that is forked in mid-change."""
        return 0

    @cfunc
    @cython.exceptval(-1)
    def acquire(self) -> cython.int:
        return 0

    @cfunc
    @cython.exceptval(check=False)
    def release(self) -> cython.void:
        pass

    def __enter__(self) -> Any:
        self.acquire()
        return self

    def __exit__(self, kind: Any, error: Any, traceback: Any) -> None:
        self.release()
