"""What the states of all scopes share: a clock, and a prototype of the states that they hold."""

from typing import Any

import cython
from cython import cast, ccall, cclass, cfunc, declare, longlong

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from .clock import COUNTED, EARLIEST, LATEST, NEVER, SECOND, UNSET, joined_kind
    from .named import NamedSums, check_width
    from .states import Shared, State, require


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
        self.levels = cast(Scoped, prototype).levels if isinstance(prototype, Scoped) else 0
        return 0

    @cfunc
    def copy_into(self, twin: "Scoped") -> cython.int:
        twin.now, twin.n_late, twin.n_untimed = self.now, self.n_late, self.n_untimed
        twin.kind, twin.names = self.kind, self.names
        return 0

    @ccall
    def names_with(self, names: tuple, error: Any) -> tuple:
        """The variables so far and these, if one state can hold them all."""
        known = set(self.names)
        new = tuple([name for name in names if name not in known])
        if not new:
            return self.names
        leaf = self.prototype
        while isinstance(leaf, Scoped):
            leaf = cast(Scoped, leaf).prototype
        if not cast(NamedSums, leaf, typecheck=True).closed:
            check_width(len(known) + len(new), cast(NamedSums, leaf).sums.layout.order, error)
        return self.names + new

    @ccall
    @cython.exceptval(-1)
    def absorb(self, other: State) -> cython.int:
        if type(other) is not type(self):
            raise TypeError("states of different scopes")
        theirs = cast(Scoped, other)
        kind = joined_kind(self.kind, theirs.kind, IncompatibleState)
        names = self.names_with(theirs.names, IncompatibleState) if theirs.names else self.names
        self.vet(theirs)
        self.join(theirs)
        self.kind, self.names = kind, names
        self.n_late += theirs.n_late
        self.n_untimed += theirs.n_untimed
        return 0

    @cfunc
    def vet(self, other: "Scoped") -> cython.int:
        """Raise if `join` would."""
        return 0

    @cfunc
    def join(self, other: "Scoped") -> cython.int:
        raise NotImplementedError

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        """Let time pass to `t`."""
        raise NotImplementedError

    @ccall
    def snapshot(self) -> State:
        """A new state, like the prototype, of everything in the scope."""
        raise NotImplementedError

    @ccall
    def handed_out(self, inner: State) -> State:
        """Prepare a copy of an inner state to be an outermost one."""
        if isinstance(inner, Scoped):
            cast(Scoped, inner).kind, cast(Scoped, inner).names = self.kind, self.names
        return inner

    def contents(self) -> Any:
        raise NotImplementedError

    def refill(self, contents: Any) -> None:
        raise NotImplementedError

    @property
    def form(self) -> dict[str, Any]:
        return {}

    def dump(self) -> Any:
        now = dumped_time(self.now)
        return [self.kind, now, self.n_late, self.n_untimed, self.names, self.contents()]

    def restore(self, data: Any) -> None:
        kind, now, n_late, n_untimed, names, contents = data
        require(UNSET <= whole(kind) <= COUNTED, "the kind of time is unknown")
        self.kind, self.now = kind, saved_time(now)
        self.n_late, self.n_untimed = saved_count(n_late), saved_count(n_untimed)
        require(type(names) is tuple, "the variables are not a list")
        self.names = self.names_with(names, ValueError)
        self.refill(contents)


@cfunc
@cython.exceptval(-1)
def advance_inner(state: State, t: longlong) -> cython.int:
    if isinstance(state, Scoped) and t != NEVER:
        cast(Scoped, state).advance(t)
    return 0


@cfunc
def vet_inner(state: State, other: State) -> cython.int:
    return cast(Scoped, state).vet(cast(Scoped, other)) if isinstance(state, Scoped) else 0


@cfunc
def whole(value: Any) -> Any:
    require(type(value) is int, "a count or a time is not an integer")
    return value


@cfunc
def saved_count(value: Any) -> Any:
    require(0 <= whole(value) < 2**62, "a count is out of range")
    return value


@cfunc
def dumped_time(t: longlong) -> Any:
    return None if t == NEVER else t


@cfunc
def saved_time(value: Any) -> Any:
    if value is None:
        return NEVER
    require(EARLIEST * SECOND <= whole(value) <= LATEST * SECOND, "a time is out of range")
    return value


@cfunc
def no_shared_order(what: str) -> Any:
    return IncompatibleState(
        f"{what} counted in events cannot be merged: the events of two shards have no shared "
        "order. Count in time, with t="
    )
