"""The state of `Autoregression`: the moments of a series, and of its differences at each lag.

Differences keep their digits at any offset, and a missing value costs only the pairs that it is in.
The first and the last few values are kept too, so that consecutive shards can be joined.
"""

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
    nogil,
    pointer,
    sizeof,
)
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.cpython.sequence import PySequence_Fast_ITEMS
from cython.cimports.libc.math import NAN, fma, sqrt
from cython.cimports.libc.string import memcpy, memmove

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from ..arithmetic.lanes import fold_plain
    from ..arithmetic.memory import allocate
    from ..arithmetic.threads import in_threads
    from ..arithmetic.wide import Wide
    from ..input.clock import NEVER
    from ..input.columns import Support
    from ..input.events import Batch, Event
    from ..input.places import IN_ORDER, TICKED, TIMED, Place
    from ..input.saved_values import dumped_time, require, saved_count, saved_time
    from ..sums.row import Row, Variable, add_value, merge_rows, sums_of, variables_of
    from .protocol import FEW_ROWS, State, Tally
    from .sums import Sums


Reading = cython.struct(x=double, w=double)  # x is NaN where it is missing
SPARE = declare(cython.const[cython.int], 24)  # values beyond the order, to forecast over a gap
ROWS_TO_DIFFERENCE = declare(cython.const[cython.int], 1 << 18)  # at once: they stay in the cache


@ccall
def lags_state(prototype: Sums, order: cython.int) -> "Lags":
    return new_lags([prototype.blank() for _ in range(order + 1)])


@cfunc
def new_lags(parts: list) -> "Lags":
    lags: Lags = Lags.__new__(Lags)
    lags.parts, lags.order = parts, len(parts) - 1
    lags.reach = lags.order + SPARE
    lags.head = cast(pointer[Reading], allocate(2 * lags.reach * sizeof(Reading)))
    lags.tail = lags.head + lags.reach
    lags.stand_alone()
    return lags


@final
@cython.no_gc
@cclass
class Lags(State):
    order = declare(cython.int, visibility="readonly")
    parts = declare(list, visibility="readonly")  # the values, then their differences by lag
    reach: cython.int  # how many values are kept at each end
    head: pointer[Reading]  # from the first value on
    tail: pointer[Reading]  # from the last value back
    steps = declare(longlong, visibility="readonly")  # of the series, missing ones included
    n_late = declare(longlong, visibility="readonly")  # events skipped for being out of order
    first = declare(longlong, visibility="readonly")  # of the times
    last: longlong

    def __dealloc__(self) -> None:
        PyMem_Free(self.head)

    @cfunc
    @cython.inline
    def part(self, k: cython.Py_ssize_t) -> Sums:
        return cast(Sums, self.parts[k])

    @cfunc
    @exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        return self.extend(x[0], w, False, Place(IN_ORDER, 0, 0))

    @cfunc
    @exceptval(-1)
    def add_placed(self, x: pointer[double], w: double, place: Place) -> cython.int:
        if place.kind == TIMED and not self.reaches(place.position, False):
            return 0
        return self.add_values(x, w)

    @cfunc
    @exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        if event.t != NEVER and not self.reaches(event.t, event.backwards):
            return 0
        place = Place(TICKED if event.backwards else IN_ORDER, 0, event.place.position)
        return self.extend(event.x, w, event.backwards, place)

    @cfunc
    @exceptval(check=False)
    def reaches(self, t: longlong, backwards: cython.bint) -> cython.bint:
        """Note an event's time. False if it belongs within the series, where it cannot be put."""
        if self.last == NEVER:
            self.first = self.last = t
        if t > self.first if backwards else t < self.last:
            self.n_late += 1
            return False
        self.first, self.last = min(self.first, t), max(self.last, t)
        return True

    @cfunc
    @exceptval(-1)
    def extend(self, x: double, w: double, backwards: cython.bint, place: Place) -> cython.int:
        near, far = (self.head, self.tail) if backwards else (self.tail, self.head)
        self.part(0).add_placed(address(x), w, place)
        x = x if w else NAN
        k: cython.int
        for k in range(self.order if x == x else 0):
            gap = near[k].x - x if backwards else x - near[k].x
            if gap == gap:  # a pair weighs what its later value does
                self.part(k + 1).add_placed(address(gap), near[k].w if backwards else w, place)
        memmove(near + 1, near, (self.reach - 1) * sizeof(Reading))
        near[0] = Reading(x, w)
        if self.steps < self.reach:
            far[self.steps] = near[0]
        self.steps += 1
        return 0

    @cfunc
    def summed(self, batch: Batch, support: Support) -> State:
        return None  # whether a row is late depends on the earlier ones

    @ccall
    def admit_each(self, batch: Batch) -> cython.int:
        return self.add_batch(batch)

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if batch.size <= FEW_ROWS + self.reach:
            return self.add_each(batch, 0, batch.size)
        if batch.t is not None:
            batch = self.in_time(batch)
        count = min(1 + (batch.size >> 18), 8)
        slabs = batch.in_parts(count)
        states = [self.copy()] + [self.blank() for _ in slabs[1:]]
        for i in range(1, count):
            states[i].follow(self, batch.size * i // count, batch.size if batch.w is None else 1)
        total, *later = in_threads(difference_slab, zip(states, slabs, strict=True))
        for state in later:
            total.append(state)
        return self.become(total)

    @cfunc
    def in_time(self, batch: Batch) -> Batch:
        """The rows that are not late, without their times."""
        t, known = batch.t, batch.t != NEVER
        kept = ~known | (t >= np.maximum(np.maximum.accumulate(t), self.last))
        if (kept & known).any():
            self.reaches(t[kept & known][0], False)
            self.last = max(self.last, t.max())
        self.n_late += batch.size - int(kept.sum())
        return (batch[:] if kept.all() else batch[kept.nonzero()[0]]).time(None, None)

    @ccall
    def follow(self, earlier: State, skipped: longlong, size: longlong) -> cython.int:
        for k in range(self.order + 1):
            self.part(k).follow(cast(Lags, earlier).part(k), skipped, size)
        return 0

    @ccall
    def blank(self) -> State:
        return lags_state(self.part(0), self.order)

    @ccall
    def copy(self) -> State:
        other = new_lags([cast(Sums, part).copy() for part in self.parts])
        other.take_ends(self)
        return other

    @cfunc
    @exceptval(check=False)
    def take_ends(self, other: "Lags") -> cython.void:
        memcpy(self.head, other.head, 2 * self.reach * sizeof(Reading))
        self.steps, self.n_late = other.steps, other.n_late
        self.first, self.last = other.first, other.last

    @cfunc
    @exceptval(-1)
    def become(self, spent: State) -> cython.int:
        for k in range(self.order + 1):
            self.part(k).become(cast(Lags, spent).part(k))
        self.take_ends(cast(Lags, spent))
        return 0

    @cfunc
    def vet(self, other: State) -> cython.int:
        theirs = cast(Lags, other, typecheck=True)
        if (
            NEVER not in (self.last, theirs.last)
            and self.first < theirs.last
            and theirs.first < self.last
        ):
            raise IncompatibleState(
                "these stretches of a series overlap in time: only consecutive ones can be merged"
            )
        return 0

    @cfunc
    @exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(Lags, other, typecheck=True)
        if later and NEVER != theirs.last <= self.first and theirs.first < self.last:
            earlier = theirs.copy()
            earlier.merge(self, True)
            return self.become(earlier)
        i: cython.int
        j: cython.int
        for j in range(self.order if later else 0):  # the pairs that straddle the two
            for i in range(self.order - j):
                gap = theirs.head[j].x - self.tail[i].x
                if gap == gap:
                    self.part(i + j + 1).add_values(address(gap), theirs.head[j].w)
        for i in range(self.order + 1):
            self.part(i).merge(theirs.part(i), later)
        pooled: cython.bint = not later and self.steps and theirs.steps
        self.join_ends(theirs)
        return self.stand_alone() if pooled else 0

    @ccall
    def stand_alone(self) -> cython.int:
        self.first = self.last = NEVER
        for k in range(2 * self.reach):
            self.head[k] = Reading(NAN, 0.0)
        return 0

    @cfunc
    def join_ends(self, theirs: "Lags") -> cython.int:
        own, added = min(self.steps, self.reach), min(theirs.steps, self.reach)
        memcpy(self.head + own, theirs.head, (self.reach - own) * sizeof(Reading))
        memmove(self.tail + added, self.tail, (self.reach - added) * sizeof(Reading))
        memcpy(self.tail, theirs.tail, added * sizeof(Reading))
        self.steps, self.n_late = self.steps + theirs.steps, self.n_late + theirs.n_late
        if theirs.last != NEVER:
            self.first = theirs.first if self.last == NEVER else min(self.first, theirs.first)
            self.last = max(self.last, theirs.last)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        for k in range(2 * self.reach):
            self.head[k].w *= factor
        return any([cast(Sums, part).fade(factor) for part in self.parts])

    @cfunc
    def drop_faded(self) -> cython.int:
        for k in range(self.order + 1):
            self.part(k).drop_faded()
        return 0

    @ccall
    def tally(self) -> Tally:
        return Tally(self.part(0).row.n, self.part(0).row.n_missing + self.n_late, 0)

    @ccall
    def worth(self) -> double:
        return self.part(0).worth()

    @ccall
    def power_sums(self) -> Sums:
        return self.part(0)

    @ccall
    def is_independent(self) -> cython.bint:
        return self.part(0).is_independent()

    @property
    def form(self) -> dict[str, Any]:
        return self.part(0).form | {"order": self.order}

    def dump(self) -> Any:
        ends = [(self.head[k].x, self.head[k].w) for k in range(2 * self.reach)]
        return {
            "sums": self.part(0).dump_many(self.parts),
            "ends": [(x if x == x else None, w) for x, w in ends],
            "steps": self.steps,
            "n_late": self.n_late,
            "times": (dumped_time(self.first), dumped_time(self.last)),
        }

    def restore(self, data: Any) -> None:
        self.part(0).restore_many(self.parts, data["sums"])
        self.steps, self.n_late = saved_count(data["steps"]), saved_count(data["n_late"])
        self.first, self.last = [saved_time(t) for t in data["times"]]
        require(len(data["ends"]) == 2 * self.reach, "the ends of a series are the wrong length")
        k: cython.int
        for k, (x, w) in enumerate(data["ends"]):
            require((x is None or abs(x) <= 1e90) and 0 <= w < 1e60, "a value is out of range")
            self.head[k] = Reading(NAN if x is None else x, w)


def difference_slab(task: tuple) -> Lags:
    """Add untimed rows to a state, and return it."""
    lags: Lags = task[0]
    slab: Batch = task[1]
    reach, room = lags.reach, np.empty(min(ROWS_TO_DIFFERENCE, slab.size))
    k: cython.int
    lags.add_each(slab, 0, min(reach, slab.size))  # whose pairs may go back to earlier events
    for start in range(reach, slab.size, ROWS_TO_DIFFERENCE):
        rows = slab[start - reach : start + ROWS_TO_DIFFERENCE]
        own, x = rows[reach:], np.asarray(rows.columns[0], float)
        if rows.w is not None:
            x = np.where(rows.w > 0, x, NAN)
        missing = lags.part(0).row.n_missing
        lags.part(0).add_batch(own)
        complete: cython.bint = (
            own.w is None
            and lags.part(0).row.n_missing == missing
            and not np.isnan(x[:reach]).any()
        )
        if complete:
            add_whole_gaps(lags, np.ascontiguousarray(x))
        for k in range(1, 0 if complete else lags.order + 1):
            gaps = np.subtract(x[reach:], x[reach - k : rows.size - k], room[: own.size])
            lags.part(k).add_batch(Batch(own.size, None, [gaps], own.w))
            lags.part(k).row.n_missing = 0
        for k in range(reach):
            i = rows.size - 1 - k
            lags.tail[k] = Reading(x[i], 1.0 if rows.w is None else rows.w[i])
        lags.steps += own.size
    return lags


@cfunc
def add_whole_gaps(lags: Lags, x: cython.const[double][::1]) -> cython.int:
    """The differences of unweighted values of which none is missing, a cached run at a time."""
    parts = PySequence_Fast_ITEMS(lags.parts)
    start: cython.Py_ssize_t
    k: cython.int
    with nogil:
        for start in range(lags.reach, x.shape[0], 4096):
            run = cast(pointer[double], address(x[start]))
            for k in range(1, lags.order + 1):
                add_run_of_gaps(cast(Sums, parts[k]), run, run - k, min(x.shape[0] - start, 4096))
    return 0


@cfunc
@nogil
@exceptval(-1)
def add_run_of_gaps(
    gaps: Sums, x: pointer[double], y: pointer[double], size: cython.uint
) -> cython.int:
    while size:
        room: cython.uint = gaps.due - gaps.row.n  # until a block ends
        count: cython.uint = min(room, size) & ~31
        gap = x[0] - y[0]
        if count:
            add_gaps(gaps, x, y, count)
        elif room:
            add_value(gaps.row, address(gaps.layout.shape), gap, 1.0)
        else:
            with cython.gil:
                gaps.add_values(address(gap), 1.0)
        count = count or 1
        x, y, size = x + count, y + count, size - count
    return 0


@cfunc
@nogil
@exceptval(check=False)
def add_gaps(gaps: Sums, x: pointer[double], y: pointer[double], count: cython.int) -> cython.void:
    first, second, memory = declare(double[32]), declare(double[32]), declare(double[16])
    lane: cython.int
    for lane in range(32):
        first[lane] = second[lane] = 0.0
    for _ in range(count >> 5):
        for lane in range(32):
            gap = x[lane] - y[lane]
            first[lane], second[lane] = first[lane] + gap, fma(gap, gap, second[lane])
        x, y = x + 32, y + 32
    for lane in range(16):
        first[lane], second[lane] = first[lane] + first[lane + 16], second[lane] + second[lane + 16]
    part = cast(pointer[Row], memory)
    sums, part[0] = sums_of(part, 1), Row(count, 0, Wide(count, 0.0))
    sums[0], sums[1], sums[2] = Wide(count, 0.0), fold_plain(first), fold_plain(second)
    most = sqrt(sums[2].hi)
    variables_of(part)[0] = Variable(0.0, -most, most, 0.0, 0, 0)
    merge_rows(gaps.row, part, address(gaps.layout.shape))
