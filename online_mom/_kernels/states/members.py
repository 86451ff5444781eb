"""An inner state for each key: what groups, periods and bins share."""

from typing import Any

import cython
import numpy as np
from cython import (
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    longlong,
)

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.coder import codes_of_integers
    from ..input.events import Batch, Event
    from ..input.partition import partition
    from ..input.plain_keys import plain_key
    from ..input.saved_values import dumped_time, require, saved_time
    from .protocol import State, Tally
    from .scoped import Scoped


editions = declare(cython.ulonglong, 0)
FEW_TO_SORT = declare(cython.const[cython.int], 400)  # rows that are quicker one by one


@cclass
class Keyed(Scoped):
    members = declare(dict, visibility="readonly")
    # No two states with different data have the same edition, so a fit can be cached under it.
    edition = declare(cython.ulonglong, visibility="readonly")

    advanced: longlong  # by `advance`, which members made later must follow too

    @cfunc
    def begin(self, prototype: State) -> cython.int:
        self.members, self.advanced = {}, NEVER
        return Scoped.begin(self, prototype)

    @cfunc
    @final
    @cython.exceptval(-1)
    def add_to(self, key: Any, event: Event, w: double) -> cython.int:
        self.revise()
        state = self.members.get(key)
        if state is None:  # it is enrolled only once it has taken the event
            state = self.newcomer()
            cast(State, state).add(event, w)
            self.enrol(key, cast(State, state))
        else:
            cast(State, state).add(event, w)
        self.now = max(self.now, event.t)
        return 0

    @cfunc
    def newcomer(self) -> State:
        state = self.prototype.blank()
        if self.advanced != NEVER:
            state.advance(self.advanced)
        return state

    @cfunc
    @exceptval(check=False)
    def revise(self) -> cython.void:
        global editions
        self.edition = editions = editions + 1

    @cfunc
    def member(self, key: Any) -> State:
        state = self.members.get(key)
        if state is None:
            state = self.enrol(key, self.newcomer())
        return cast(State, state)

    @cfunc
    def enrol(self, key: Any, state: State) -> State:
        self.members[key] = state
        return state

    @cfunc
    def distribute(self, batch: Batch, codes: Any, labels: Any, levels: cython.int) -> cython.int:
        """Add each row to the member that its code names. The labels must be distinct."""
        self.revise()
        if len(labels) > 4 * batch.size + 64:
            codes, used = codes_of_integers(codes)
            labels = [labels[code] for code in used]
        if batch.t is not None and batch.size:
            self.now = max(self.now, batch.t.max())
        slab: cython.Py_ssize_t = max(1 << 16, (1 << 24) // max(1, len(batch.columns)))
        for start in range(0, batch.size, slab):  # the sorted copy is of one slab at a time
            rows = slice(start, start + slab)
            ordered, edges = partition(
                batch[rows], codes[rows], len(labels), levels, self.prototype.has_clock()
            )
            for first in range(0, len(labels), 1 << 17):
                own = edges[first : first + (1 << 17) + 1]
                filled = np.flatnonzero(np.diff(own))
                present: longlong[::1] = filled + first
                states = [self.member(labels[present[i]]) for i in range(len(present))]
                bounds = np.append(own[filled], own[len(own) - 1])
                if states:
                    self.prototype.add_spans(states, ordered, bounds)
        return 0

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        self.now, self.advanced = max(self.now, t), max(self.advanced, t)
        if self.prototype.has_clock():
            for state in self.members.values():
                cast(State, state).advance(t)
        return 0

    @ccall
    def snapshot(self) -> State:
        total = self.prototype.blank()
        for state in self.members.values():
            total.absorb(cast(State, state))
        return total

    @ccall
    def copy(self) -> State:
        other = cast(Keyed, self.blank())
        self.copy_into(other)
        for key, state in self.members.items():
            other.enrol(key, cast(State, state).copy())
        other.edition, other.advanced = self.edition, self.advanced
        return other

    @cfunc
    def vet(self, other: State) -> cython.int:
        if self.prototype.has_clock():
            for key, state in cast(Keyed, other).members.items():
                if key in self.members:
                    cast(State, self.members[key]).vet(state)
        return 0

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        self.now = max(self.now, other.now)
        for key, state in cast(Keyed, other).members.items():
            self.pool(key, cast(State, state), later)
        advanced = max(self.advanced, cast(Keyed, other).advanced)
        if advanced != NEVER:
            self.advance(advanced)
        return 0

    @ccall
    def pool(self, key: Any, state: State, later: cython.bint) -> cython.int:
        """Merge an inner state into a member."""
        self.revise()
        own = self.members.get(key)
        self.now = max(self.now, state.latest())
        if own is None:
            self.enrol(key, state.copy())
        else:
            cast(State, own).merge(state, later)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.revise()
        for state in self.members.values():
            cast(State, state).fade(factor)
        return 0

    @ccall
    def tally(self) -> Tally:
        total = Tally(0, self.n_untimed, self.n_late)
        state: State
        for state in self.members.values():
            own = state.tally()
            total = Tally(
                total.n + own.n, total.n_missing + own.n_missing, total.n_late + own.n_late
            )
        return total

    def contents(self) -> dict[str, Any]:
        return {
            "keys": list(self.members),
            "states": self.prototype.dump_many(list(self.members.values())),
            "advanced": dumped_time(self.advanced),
        }

    def refill(self, data: Any) -> None:
        self.revise()
        self.advanced, keys = saved_time(data["advanced"]), data["keys"]
        require(type(keys) is tuple, "the keys are not a list")
        states = [self.enrol(self.saved_key(key), self.prototype.blank()) for key in keys]
        require(len(self.members) == len(keys), "a key repeats")
        self.prototype.restore_many(states, data["states"])

    @cfunc
    def saved_key(self, key: Any) -> Any:
        return plain_key(key)
