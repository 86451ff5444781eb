"""An inner state for each key: what groups, periods and bins share."""

from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, double, exceptval, final, longlong

if not cython.compiled:
    from ..input.clock import NEVER, extremes_of
    from ..input.coder import codes_of_integers
    from ..input.events import Batch, Event
    from ..input.partition import partition
    from ..input.places import TICKED
    from ..input.plain_keys import plain_key
    from ..input.saved_values import dumped_time, require, saved_time
    from .protocol import LATE_IS_REFUSED, State, Tally
    from .scoped import Scoped
    from .shelf import Shelf


editions = declare(cython.ulonglong, 0)
FEW_TO_SORT = declare(cython.const[cython.int], 400)  # rows that are quicker one by one


@cclass
class Keyed(Scoped):
    shelf: Shelf
    # No two states with different data have the same edition, so a fit can be cached under it.
    edition = declare(cython.ulonglong, visibility="readonly")
    advanced: longlong  # by `advance`, which members made later must follow too

    @cfunc
    def begin(self, prototype: State) -> cython.int:
        self.shelf, self.advanced = Shelf(), NEVER
        return Scoped.begin(self, prototype)

    @property
    def members(self) -> dict[Any, State]:
        """By key. Neither the dict nor the states may be changed."""
        return self.shelf.whole()

    @property
    def size(self) -> int:
        return self.shelf.count()

    def find(self, key: Any) -> State:
        """A member, which may not be changed, or None."""
        return self.shelf.find(key)

    def pop(self, key: Any) -> State:
        """Take a member out, and return it or None."""
        self.revise()
        self.shelf.to_change(key)
        return self.shelf.states.pop(key, None)

    @cfunc
    @final
    @exceptval(check=False)
    def revise(self) -> cython.void:
        global editions
        self.edition = editions = editions + 1

    @cfunc
    @exceptval(check=False)
    def is_edition(self, edition: cython.ulonglong) -> cython.bint:
        return edition == self.edition

    @cfunc
    @final
    @cython.exceptval(-1)
    def add_to(self, key: Any, event: Event, w: double) -> cython.int:
        self.revise()
        self.member(key).add(event, w)
        self.now = max(self.now, event.t)
        return 0

    @cfunc
    @final
    def member(self, key: Any) -> State:
        """The member to change, made if need be."""
        state = self.shelf.to_change(key)
        if state is None:
            state = self.enrol(key, self.prototype.blank())
            if self.advanced != NEVER:
                state.advance(self.advanced)
        return state

    @cfunc
    def enrol(self, key: Any, state: State) -> State:
        self.shelf.states[key] = state
        return state

    @cfunc
    def distribute(self, batch: Batch, codes: Any, labels: Any, levels: cython.int) -> cython.int:
        """Add each row to the member that its code names. The labels must be distinct."""
        self.revise()
        if len(labels) > 4 * batch.size + 64:
            codes, used = codes_of_integers(codes.astype(np.int64))
            labels = [labels[code] for code in used]
        if batch.t is not None and batch.size and batch.place.kind != TICKED:
            self.now = max(self.now, extremes_of(batch.t)[1])
        # The sorted copy is of one slab at a time, whose memory is used again if the keys are few.
        cells: cython.Py_ssize_t = min(max(1 << 21, len(labels) << 10), 1 << 24)
        slab: cython.Py_ssize_t = max(1 << 16, cells // max(1, len(batch.columns)))
        for start in range(0, batch.size, slab):
            rows = slice(start, start + slab)
            ordered, edges = partition(
                batch[rows], codes[rows], len(labels), levels, self.prototype.has_clock()
            )
            for first in range(0, len(labels), 1 << 17):
                own: longlong[::1] = edges[first : first + (1 << 17) + 1]
                bounds: longlong[::1] = np.empty(len(own), np.int64)
                states, bounds[0] = [], own[0]
                for i in range(len(own) - 1):
                    if own[i] < own[i + 1]:
                        states.append(self.member(labels[first + i]))
                        bounds[len(states)] = own[i + 1]
                if states:
                    self.prototype.add_spans(states, ordered, np.asarray(bounds)[: len(states) + 1])
        return 0

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        self.now, self.advanced = max(self.now, t), max(self.advanced, t)
        for key in list(self.members) if self.prototype.has_clock() else ():
            self.shelf.to_change(key).advance(t)
        return 0

    @ccall
    def snapshot(self) -> State:
        total = self.prototype.blank()
        for state in self.shelf.whole().values():
            total.absorb(cast(State, state))
        return total

    @ccall
    def copy(self) -> State:
        other = cast(Keyed, self.blank())
        self.copy_into(other)
        other.shelf = self.shelf.copy()
        return other

    @ccall
    def copy_to_read(self) -> State:
        self.shelf.tally()
        return self.copy()

    @cfunc
    def copy_into(self, other: Scoped) -> cython.int:
        cast(Keyed, other).edition, cast(Keyed, other).advanced = self.edition, self.advanced
        return Scoped.copy_into(self, other)

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        self.shelf = self.shelf.rewound(cast(Keyed, spent).shelf)
        return Scoped.become(self, spent)

    @cfunc
    def vet(self, other: State) -> cython.int:
        if self.absence_rule() == LATE_IS_REFUSED:
            for key, state in cast(Keyed, other).shelf.whole().items():
                own = self.shelf.find(key)
                if own is not None:
                    own.vet(state)
        return 0

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        self.now = max(self.now, other.now)
        for key, state in cast(Keyed, other).shelf.whole().items():
            self.pool(key, cast(State, state), later)
        advanced = max(self.advanced, cast(Keyed, other).advanced)
        if advanced != NEVER:
            self.advance(advanced)
        return 0

    @ccall
    def pool(self, key: Any, state: State, later: cython.bint) -> cython.int:
        """Merge an inner state into a member."""
        self.revise()
        self.now = max(self.now, state.latest())
        own = self.shelf.to_change(key)
        if own is None:
            self.enrol(key, state.copy())
        else:
            own.merge(state, later)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.revise()
        return self.shelf.fade(factor)

    @cfunc
    def drop_faded(self) -> cython.int:
        for key in list(self.members):
            self.shelf.to_change(key).drop_faded()
        return 0

    @cfunc
    def find_variables(self, arriving: cython.bint, t: longlong, found: dict) -> cython.int:
        for state in self.shelf.whole().values():
            cast(State, state).find_variables(False, NEVER, found)
        return 0

    @cfunc
    def footprint(self) -> cython.Py_ssize_t:
        if not self.prototype.has_clock():
            return 1 + self.shelf.count()
        return 1 + sum([cast(State, state).footprint() for state in self.shelf.whole().values()])

    @ccall
    def tally(self) -> Tally:
        inner = self.shelf.tally()
        return Tally(inner.n, inner.n_missing + self.n_untimed, inner.n_late + self.n_late)

    def contents(self) -> dict[str, Any]:
        keys = self.saved_order()
        return {
            "keys": keys,
            "states": self.prototype.dump_many([*map(self.shelf.states.__getitem__, keys)]),
            "advanced": dumped_time(self.advanced),
        }

    @cfunc
    def saved_order(self) -> list:
        return list(self.shelf.whole())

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
