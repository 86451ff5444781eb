"""What the states of all scopes share: a clock, and a prototype of the states that they hold."""

from typing import Any

import cython
from cython import cast, ccall, cclass, cfunc, declare, longlong

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from ..input.clock import COUNTED, NEVER, UNSET, joined_kind
    from ..input.saved_values import dumped_time, require, saved_count, saved_integer, saved_time
    from .protocol import Shared, State


@cclass
class Scoped(Shared):
    """Only the outermost scope tracks `kind`, `names` and `n_untimed`.

    They let it refuse an event or a merge before any state inside has changed.
    """

    prototype = declare(State, visibility="readonly")
    levels = declare(cython.int, visibility="readonly")  # of keys that an event must bring
    now = declare(longlong, visibility="readonly")
    n_late: longlong
    kind = declare(cython.int, visibility="public")
    names = declare(tuple, visibility="public")  # of all variables so far
    n_untimed = declare(longlong, visibility="public")

    @cfunc
    def begin(self, prototype: State) -> cython.int:
        self.prototype, self.now, self.names = prototype, NEVER, ()
        self.levels = prototype.key_levels()
        return 0

    @cfunc
    def copy_into(self, other: "Scoped") -> cython.int:
        other.now, other.n_late, other.n_untimed = self.now, self.n_late, self.n_untimed
        other.kind, other.names = self.kind, self.names
        return 0

    @ccall
    def names_with(self, names: tuple, error: Any) -> tuple:
        """The variables so far and these, if one state can hold them all."""
        known = set(self.names)
        new = tuple([name for name in names if name not in known])
        if not new:
            return self.names
        self.check_room(len(known) + len(new), error)
        return self.names + new

    @cfunc
    @cython.exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        if type(other) is not type(self):
            raise TypeError("states of different scopes")
        theirs = cast(Scoped, other)
        kind = joined_kind(self.kind, theirs.kind, IncompatibleState)
        names = self.names_with(theirs.names, IncompatibleState) if theirs.names else self.names
        self.vet(theirs)
        self.join(theirs, later)
        self.kind, self.names = kind, names
        self.n_late += theirs.n_late
        self.n_untimed += theirs.n_untimed
        return 0

    @cfunc
    def join(self, other: "Scoped", later: cython.bint) -> cython.int:
        """`merge` of the contents, once nothing can be refused."""
        raise NotImplementedError

    @ccall
    def snapshot(self) -> State:
        """A new state, like the prototype, of everything in the scope."""
        raise NotImplementedError

    @ccall
    def handed_out(self, inner: State) -> State:
        """Prepare a copy of an inner state to be an outermost one."""
        inner.inherit(self.kind, self.names)
        return inner

    @cfunc
    def inherit(self, kind: cython.int, names: tuple) -> cython.int:
        self.kind, self.names = kind, names
        return 0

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
            **self.contents(),
        }

    def restore(self, data: Any) -> None:
        kind, names = data["kind"], data["names"]
        require(UNSET <= saved_integer(kind) <= COUNTED, "the kind of time is unknown")
        self.kind, self.now = kind, saved_time(data["now"])
        self.n_late, self.n_untimed = saved_count(data["n_late"]), saved_count(data["n_untimed"])
        require(type(names) is tuple, "the variables are not a list")
        self.names = self.names_with(names, ValueError)
        self.refill(data)


@cfunc
def no_shared_order(what: str) -> Any:
    return IncompatibleState(
        f"{what} counted in events cannot be merged: the events of two shards have no shared "
        "order. Count in time, with t="
    )
