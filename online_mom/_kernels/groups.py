"""An inner state for each key: the state of `Grouped`, and what `Tumbling` shares with it."""

from functools import partial
from itertools import pairwise
from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    longlong,
    pointer,
)
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from .blocks import add_range
    from .clock import NEVER
    from .coder import codes_of_integers
    from .events import Batch, Event
    from .keys import plain_key
    from .partition import partition
    from .rows import Row
    from .scoped import Scoped, advance_inner, dumped_time, saved_time, vet_inner
    from .states import State, require
    from .sums import ANYTHING, Sums, new_bench
    from .threads import in_threads


editions = declare(cython.ulonglong, 0)
FEW = declare(cython.const[cython.int], 400)  # rows that are quicker one by one than sorted


@cclass
class Keyed(Scoped):
    members = declare(dict, visibility="readonly")
    # No two states with different data have the same edition, so a fit can be cached under it.
    edition = declare(cython.ulonglong, visibility="readonly")

    advanced: longlong  # by `advance`, which members made later must follow too

    @cfunc
    def newcomer(self) -> State:
        state = self.prototype.blank()
        advance_inner(state, self.advanced)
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
                batch[rows], codes[rows], len(labels), levels, isinstance(self.prototype, Scoped)
            )
            for first in range(0, len(labels), 1 << 17):
                own = edges[first : first + (1 << 17) + 1]
                filled = np.flatnonzero(np.diff(own))
                present: longlong[::1] = filled + first
                states = [self.member(labels[present[i]]) for i in range(len(present))]
                add_spans(states, ordered, np.append(own[filled], own[len(own) - 1]))
        return 0

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        self.now, self.advanced = max(self.now, t), max(self.advanced, t)
        if isinstance(self.prototype, Scoped):
            for state in self.members.values():
                advance_inner(cast(State, state), t)
        return 0

    @ccall
    def snapshot(self) -> State:
        total = self.prototype.blank()
        for state in self.members.values():
            total.absorb(cast(State, state))
        return total

    @ccall
    def copy(self) -> State:
        twin = cast(Keyed, self.blank())
        self.copy_into(twin)
        for key, state in self.members.items():
            twin.enrol(key, cast(State, state).copy())
        twin.edition, twin.advanced = self.edition, self.advanced
        return twin

    @cfunc
    def vet(self, other: Scoped) -> cython.int:
        if isinstance(self.prototype, Scoped):
            for key, state in cast(Keyed, other).members.items():
                if key in self.members:
                    vet_inner(cast(State, self.members[key]), cast(State, state))
        return 0

    @cfunc
    def join(self, other: Scoped) -> cython.int:
        self.now = max(self.now, other.now)
        for key, state in cast(Keyed, other).members.items():
            self.pool(key, cast(State, state))
        advanced = max(self.advanced, cast(Keyed, other).advanced)
        if advanced != NEVER:
            self.advance(advanced)
        return 0

    @ccall
    def pool(self, key: Any, state: State) -> cython.int:
        """Merge an inner state into a member."""
        self.revise()
        own = self.members.get(key)
        if isinstance(state, Scoped):
            self.now = max(self.now, cast(Scoped, state).now)
        if own is None:
            self.enrol(key, state.copy())
        else:
            cast(State, own).absorb(state)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.revise()
        for state in self.members.values():
            cast(State, state).fade(factor)
        return 0

    def tally(self) -> tuple[int, int, int]:
        n, n_missing, n_late = 0, self.n_untimed, self.n_late
        for state in self.members.values():
            if type(state) is Sums:
                n += cast(Sums, state).row.n
                n_missing += cast(Sums, state).row.n_missing
            else:
                used, missing, late = state.tally()
                n, n_missing, n_late = n + used, n_missing + missing, n_late + late
        return n, n_missing, n_late

    def contents(self) -> Any:
        """The keys, and their states: end to end if these are rows of one size."""
        advanced = dumped_time(self.advanced)
        if type(self.prototype) is not Sums:
            return [list(self.members), [state.dump() for state in self.members.values()], advanced]
        size = cast(Sums, self.prototype).layout.shape.bytes
        rows = bytearray(size * len(self.members))
        out: cython.p_char = rows
        for state in self.members.values():
            memcpy(out, cast(Sums, state).row, size)
            out += size
        return [list(self.members), rows, advanced]

    def refill(self, contents: Any) -> None:
        self.revise()
        keys, states, advanced = contents
        self.advanced = saved_time(advanced)
        packed: cython.bint = type(self.prototype) is Sums
        size: cython.Py_ssize_t = cast(Sums, self.prototype).layout.shape.bytes if packed else 1
        fits = type(states) is (bytes if packed else tuple) and len(states) == size * len(keys)
        require(type(keys) is tuple and fits, "there is not one state for each key")
        i: cython.Py_ssize_t
        for i, key in enumerate(keys):
            state = self.prototype.blank()
            if packed:
                cast(Sums, state).fill(cast(cython.p_char, states) + i * size)
            else:
                state.restore(states[i])
            self.enrol(self.saved_key(key), state)
        require(len(self.members) == len(keys), "a key repeats")

    @cfunc
    def saved_key(self, key: Any) -> Any:
        return plain_key(key)


@cfunc
def add_spans(states: list, batch: Batch, bounds: Any) -> cython.int:
    """Add to each state its own stretch of the batch."""
    edges: longlong[::1] = bounds
    i: cython.Py_ssize_t
    if states and type(states[0]) is Sums:
        first, last = edges[0], edges[len(states)]
        cuts = np.searchsorted(
            bounds, np.linspace(first, last, min(8, 1 + (last - first >> 18)) + 1)
        )
        in_threads(partial(add_spans_to_rows, states, batch, bounds), pairwise(cuts.tolist()))
        return 0
    for i in range(len(states)):
        state = cast(State, states[i])
        few = FEW if isinstance(state, Keyed) else FEW // 8
        if edges[i + 1] - edges[i] > few:
            state.add_batch(batch[edges[i] : edges[i + 1]])
        else:
            add_each(state, batch, edges[i], edges[i + 1])
    return 0


@cfunc
def add_each(
    state: State, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
) -> cython.int:
    i: cython.Py_ssize_t
    for i in range(start, stop):
        event = batch.event(i)
        state.add(event, event.w)
    return 0


def add_spans_to_rows(states: list, batch: Batch, bounds: Any, span: tuple[int, int]) -> None:
    edges: longlong[::1] = bounds[span[0] : span[1] + 1]
    first: cython.Py_ssize_t = span[0]
    rows: cython.size_t[::1] = np.empty(span[1] - first, np.uintp)
    i: cython.Py_ssize_t
    for i in range(len(rows)):
        rows[i] = cast(cython.size_t, cast(Sums, states[first + i]).row)
    shape = address(cast(Sums, states[0]).layout.shape)
    bench = new_bench(shape, batch.size)
    with cython.nogil:
        for i in range(rows.shape[0]):
            row = cast(pointer[Row], rows[i])
            add_range(
                row, shape, batch.pointers, batch.weights, edges[i], edges[i + 1], ANYTHING, bench
            )
    PyMem_Free(bench.row)


@ccall
def groups_state(prototype: State, bins: Any = None) -> "Groups":
    """`bins`, if given, is the range of all keys but None."""
    groups: Groups = Groups.__new__(Groups)
    groups.begin(prototype)
    groups.members, groups.advanced = {}, NEVER
    groups.levels += 1
    groups.bins = bins
    return groups


@final
@cclass
class Groups(Keyed):
    bins: Any

    @cfunc
    def saved_key(self, key: Any) -> Any:
        if self.bins is not None and key is not None:
            require(type(key) is int and key in self.bins, "a key is not one of the bins")
        return plain_key(key)

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        if self.levels > 1 and len(event.outer) < self.levels - 1:
            raise TypeError("an event has too few keys")
        self.revise()
        key = event.key if self.levels == 1 else event.outer[self.levels - 2]
        state = self.members.get(key)
        if state is None:  # enrolled only once it has taken the event
            if self.bins is not None:  # the event may be a loaded window's
                self.saved_key(key)
            state = self.newcomer()
            cast(State, state).add(event, w)
            self.members[key] = state
        else:
            cast(State, state).add(event, w)
        self.now = max(self.now, event.t)
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if len(batch.keys) < self.levels:
            raise TypeError("a batch has too few keys")
        if batch.size <= FEW:
            return add_each(self, batch, 0, batch.size)
        codes, labels = batch.keys[self.levels - 1]
        return self.distribute(batch, codes, labels, self.levels - 1)

    @ccall
    def blank(self) -> State:
        return groups_state(self.prototype, self.bins)
