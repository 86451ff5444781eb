"""What the states of all scopes share: a clock, and a prototype of the states that they hold."""

from typing import Any

import cython
from cython import cast, ccall, cclass, cfunc, declare, longlong

from online_mom.errors import IncompatibleState, InvalidObservation

if not cython.compiled:
    from ..input.clock import COUNTED, NEVER, UNSET, joined_kind
    from ..input.events import Event
    from ..input.saved_values import dumped_time, require, saved_count, saved_integer, saved_time
    from .absence import judged
    from .locking import Shared
    from .protocol import ABSENT_IS_ZERO, State


@cclass
class Scoped(Shared):
    """Only the outermost scope tracks `kind`, `n_untimed` and the variables.

    They let it refuse an event before any state inside has changed.
    """

    prototype = declare(State, visibility="readonly")
    levels = declare(cython.int, visibility="readonly")  # of keys that an event must bring
    now = declare(longlong, visibility="readonly")
    n_late: longlong
    kind = declare(cython.int, visibility="public")
    names = declare(tuple, visibility="public")  # of all variables so far
    ragged = declare(cython.bint, visibility="readonly")  # whether events have had different ones
    unsure = declare(cython.bint, visibility="public")  # whether every event so far had t=None
    n_untimed = declare(longlong, visibility="public")

    @cfunc
    def begin(self, prototype: State) -> cython.int:
        self.prototype, self.now, self.names = prototype, NEVER, ()
        self.levels = prototype.key_levels()
        return 0

    @cfunc
    def copy_into(self, other: "Scoped") -> cython.int:
        """Give another of this class the clock and the counts, but not the inner states."""
        other.now, other.n_late, other.n_untimed = self.now, self.n_late, self.n_untimed
        other.inherit(self)
        return 0

    @ccall
    def meet(self, names: tuple, t: longlong, error: Any) -> cython.int:
        """Note the variables of events up to `t`, unless one state could not hold them all."""
        known = dict.fromkeys(self.names + names)
        ragged: cython.bint = len(self.names) > 0 and not len(self.names) == len(names) == len(
            known
        )
        if len(known) > len(self.names):
            try:
                self.check_room(len(known), error)
            except error:  # some of them may have left a window by now
                known = {}
                self.find_variables(True, t, known)
                known.update(dict.fromkeys(names))
                self.check_room(len(known), error)
        self.names, self.ragged = tuple(known), self.ragged or ragged
        return 0

    @cfunc
    def admit(self, event: Event) -> Event:
        if event.names is None or event.x != event.x or event.w == 0:
            return event
        same: cython.bint = event.names is self.names or event.names == self.names
        if self.ragged or not same:
            rule = self.absence_rule()
            peers: list = []
            if rule != ABSENT_IS_ZERO:
                self.find_peers(event, peers)
                event = judged(event, peers, rule)
        if same:
            self.names = event.names  # so that the next event is recognised at a glance
        elif event.x == event.x:
            self.meet(event.names, event.t, InvalidObservation)
        return event

    @cfunc
    @cython.exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        if type(other) is not type(self):
            raise TypeError("states of different scopes")
        theirs = cast(Scoped, other)
        kind = joined_kind(self.kind, theirs.kind, IncompatibleState)
        if theirs.names and theirs.names != self.names:
            held: dict = {}
            theirs.find_variables(False, NEVER, held)
            self.meet(tuple(held), theirs.now, IncompatibleState)
        self.join(theirs, later)
        self.unsure = theirs.unsure if self.kind == UNSET else self.unsure and theirs.kind == UNSET
        self.kind, self.ragged = kind, self.ragged or theirs.ragged
        self.n_late += theirs.n_late
        self.n_untimed += theirs.n_untimed
        return 0

    @ccall
    def take_as_untimed(self) -> cython.int:
        """Count the events so far as missing, now that their times prove to be absent or wrong."""
        tally = self.tally()
        self.become(self.blank())
        self.n_untimed = tally.n + tally.n_missing
        return 0

    @cfunc
    def join(self, other: "Scoped", later: cython.bint) -> cython.int:
        """`merge` of the contents."""
        raise NotImplementedError

    @ccall
    def snapshot(self) -> State:
        """A new state, like the prototype, of everything in the scope."""
        raise NotImplementedError

    @ccall
    def handed_out(self, inner: State) -> State:
        """Prepare a copy of an inner state to be an outermost one."""
        inner.inherit(self)
        return inner

    @cfunc
    def inherit(self, outer: "Scoped") -> cython.int:
        self.kind, self.unsure = outer.kind, outer.unsure
        self.names, self.ragged = outer.names, outer.ragged
        return 0

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        return cast(Scoped, spent).copy_into(self)

    @ccall
    def absence_rule(self) -> cython.int:
        return self.prototype.absence_rule()

    @ccall
    def is_independent(self) -> cython.bint:
        return self.prototype.is_independent()

    @ccall
    def has_clock(self) -> cython.bint:
        return True

    @cfunc
    def latest(self) -> longlong:
        return self.now

    @cfunc
    def key_levels(self) -> cython.int:
        return self.levels

    @ccall
    def check_room(self, width: cython.Py_ssize_t, error: Any) -> cython.int:
        return self.prototype.check_room(width, error)

    def contents(self) -> dict[str, Any]:
        """What `dump` needs beyond the fields of every scope."""
        raise NotImplementedError

    def refill(self, data: Any) -> None:
        raise NotImplementedError

    def dump(self) -> Any:
        return {
            "kind": self.kind,
            "now": dumped_time(self.now),
            "n_late": self.n_late,
            "n_untimed": self.n_untimed,
            "names": self.names,
            **{name: True for name in ("ragged", "unsure") if getattr(self, name)},
            **self.contents(),
        }

    def restore(self, data: Any) -> None:
        kind, names = data["kind"], data["names"]
        require(UNSET <= saved_integer(kind) <= COUNTED, "the kind of time is unknown")
        self.kind, self.now = kind, saved_time(data["now"])
        self.n_late, self.n_untimed = saved_count(data["n_late"]), saved_count(data["n_untimed"])
        require(type(names) is tuple, "the variables are not a list")
        self.check_room(len(set(names)), ValueError)
        self.names, self.ragged, self.unsure = names, "ragged" in data, "unsure" in data
        self.refill(data)


@cfunc
def no_shared_order(what: str) -> Any:
    return IncompatibleState(
        f"{what} counted in events cannot be merged: the events of two shards have no shared "
        "order. Count in time, with t="
    )
