"""The state of a change-point model: the cross moments of x and y in each bin of x."""

from typing import Any

import cython
import numpy as np
from cython import address, cast, ccall, cclass, cfunc, double, exceptval, final, longlong, pointer
from cython.cimports.libc.math import floor

if not cython.compiled:
    from ..arithmetic.wide import Wide, minus, over, rounded, times
    from ..blocks.edges import FIRST_CELL
    from ..blocks.placing import level_for
    from ..input.clock import LATEST, NEVER, SECOND
    from ..input.events import Batch, Event
    from ..input.places import TICKED, TIMED, Place
    from ..input.saved_values import require, saved_count, saved_integer, saved_time
    from ..sums.row import mean_of, sums_of
    from .members import FEW_TO_SORT, Keyed
    from .protocol import State
    from .scoped import Scoped
    from .sums import INDEPENDENT


ZEROS = 1 << 20  # is added to the key of events whose y is exactly 0


def binned_state(prototype: State, width: double, low: double, high: double) -> "Binned":
    """The bins are `width` wide, and x lies from `low` to `high`."""
    binned: Binned = Binned.__new__(Binned)
    binned.begin(prototype)
    binned.width, binned.low, binned.high = width, low, high
    return binned


@ccall
def bin_number(key: Any) -> Any:
    return key - ZEROS if key > ZEROS // 2 else key


@cfunc
@exceptval(check=False)
def central_product(weight: Wide, a: Wide, b: Wide, ab: Wide) -> double:
    return rounded(over(minus(ab, times(a, over(b, weight))), weight))


@final
@cclass
class Binned(Keyed):
    """A bin's key is its lower edge in widths. Events that lack x go under None.

    Those whose y is 0 have bins of their own, since they may be a meter's outages.
    """

    width: double
    low: double
    high: double
    # The bins' blocks must line up. So the events all go by their times, or all by a shared count.
    ticks: longlong
    timed: cython.bint
    first: longlong  # of the times
    last: longlong

    @cfunc
    @cython.inline
    @exceptval(check=False)
    def bin_of(self, x: double) -> longlong:
        return cast(longlong, floor(x / self.width))

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        x = event.numbers()[0]
        zero: cython.bint = event.x == event.x and event.numbers()[1] == 0
        if x < self.low or x > self.high:  # only a damaged window can bring such an event
            require(False, "an event is outside the bins")
        place = event.placed()
        if not self.ticks:
            self.timed, self.first, self.last = place.kind == TIMED, place.position, place.position
        if self.timed and place.kind != TIMED:  # it follows the others at their usual pace
            pace = (self.last - self.first) // max(self.ticks - 1, 1)
            place = Place(TIMED, place.widest, self.last + min(pace, LATEST * SECOND - self.last))
        elif not self.timed and place.kind != TICKED:
            place = Place(TICKED, 0, self.ticks)
        self.first, self.last = min(self.first, place.position), max(self.last, place.position)
        self.ticks = self.ticks + 1 if self.timed else max(self.ticks, place.position + 1)
        event.place = place
        return self.add_to(self.bin_of(x) + zero * (1 << 20) if x == x else None, event, w)

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if not self.ticks and batch.size:
            self.add_each(batch, 0, 1)
            batch = batch[1:]
        untimed: cython.bint = batch.t is None or (batch.size and batch.t.min() == NEVER)
        if batch.size <= FEW_TO_SORT or (self.timed and untimed):
            return self.add_each(batch, 0, batch.size)
        if self.timed:
            self.first, self.last = min(self.first, batch.t.min()), max(self.last, batch.t.max())
        else:
            self.now = self.now if batch.t is None else max(self.now, batch.t.max())
            batch = batch[:].time(np.arange(self.ticks, self.ticks + batch.size), None)
            batch.place.kind = TICKED
        self.ticks += batch.size
        x: cython.const[double][:] = np.asarray(batch.columns[0], float)
        codes: cython.int[::1] = np.empty(batch.size, np.int32)
        first, last = self.bin_of(self.low), self.bin_of(self.high)
        for i in range(batch.size):
            codes[i] = self.bin_of(x[i]) - first if x[i] == x[i] else last - first + 1
        keys, zero = [*range(first, last + 1), None], batch.columns[1] == 0
        if zero.any():
            np.asarray(codes)[zero & (batch.columns[0] == batch.columns[0])] += len(keys)
            keys += range(first + ZEROS, last + 1 + ZEROS)
        return self.distribute(batch, np.asarray(codes), keys, 0)

    @ccall
    def blank(self) -> State:
        return binned_state(self.prototype, self.width, self.low, self.high)

    @cfunc
    def copy_into(self, other: Scoped) -> cython.int:
        same = cast(Binned, other)
        same.ticks, same.timed = self.ticks, self.timed
        same.first, same.last = self.first, self.last
        return Keyed.copy_into(self, other)

    @cfunc
    def delay(self, ticks: longlong) -> cython.int:
        for key in list(self.members):
            self.shelf.to_change(key).only_sums().delay(ticks)
        return 0

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        theirs = cast(Binned, other)
        ticks = self.ticks + theirs.ticks
        if self.ticks and theirs.ticks and self.timed != theirs.timed:
            theirs = cast(Binned, theirs.copy())
            lesser: Binned = self if self.ticks < theirs.ticks else theirs
            lesser.delay(NEVER)
            lesser.ticks = 0
            ticks = self.ticks + theirs.ticks
        elif self.ticks and theirs.ticks and not self.timed:
            level = level_for(0, theirs.ticks + FIRST_CELL) + 1
            theirs, shift = cast(Binned, theirs.copy()), -(-self.ticks >> level) << level
            theirs.delay(shift)
            ticks = shift + theirs.ticks
        if not self.ticks:
            self.timed, self.first, self.last = theirs.timed, theirs.first, theirs.last
        elif theirs.ticks:
            self.first, self.last = min(self.first, theirs.first), max(self.last, theirs.last)
        self.ticks = ticks
        return Keyed.join(self, theirs, False)

    @ccall
    def snapshot(self) -> State:
        """Without blocks, which only `pooled` needs."""
        total = self.prototype.blank()
        total.only_sums().source = INDEPENDENT
        for state in self.shelf.whole().values():
            total.absorb(cast(State, state))
        return total

    def pooled(self, low: double, high: double) -> Any:
        """The sums, with their blocks, of the bins whose middles lie from `low` to `high`."""
        total = self.prototype.blank().only_sums()
        for key in sorted([key for key in self.members if key is not None]):
            if low <= (bin_number(key) + 0.5) * self.width < high:
                total.absorb(self.shelf.find(key).only_sums())
        return total

    def contents(self) -> dict[str, Any]:
        times = {"times": (self.first, self.last)} if self.timed else {}
        return Keyed.contents(self) | {"ticks": self.ticks, **times}

    def refill(self, data: Any) -> None:
        Keyed.refill(self, data)
        self.ticks, self.timed = saved_count(data.get("ticks", 0)), "times" in data
        if self.timed:
            self.first, self.last = [saved_time(saved_integer(t)) for t in data["times"]]
        if "ticks" not in data:  # format 1 does not say in which order the events came
            self.delay(NEVER)

    @ccall
    def worth(self) -> double:
        return self.snapshot().worth()

    @cfunc
    def drop_faded(self) -> cython.int:
        """The bins are parts of one model, which is read as long as any of them can be."""
        total = self.snapshot()
        total.drop_faded()
        return 0 if total.tally().n else Keyed.drop_faded(self)

    @cfunc
    def saved_key(self, key: Any) -> Any:
        known = type(key) is int and self.bin_of(self.low) <= bin_number(key) <= self.bin_of(
            self.high
        )
        require(known or key is None, "a key is not one of the bins")
        return key

    def table(self) -> Any:
        """A row for each bin: its key, n and weight, the means of x and y, then xx, xy and yy.

        The last three are central moments. A bin without weight has only its n.
        """
        table = np.zeros((len(self.members), 8))
        out: double[:, ::1] = table
        i: cython.Py_ssize_t
        for i, (key, state) in enumerate(self.members.items()):
            sums = cast(State, state).cross_sums().sums
            shape = address(sums.layout.shape)
            assert shape.width == 2 and shape.size == 6
            own: pointer[Wide] = sums_of(sums.row, 2)  # of 1, x, xx, y, xy and yy
            out[i, 1] = sums.row.n
            if own[0].hi > 1e-290:
                out[i, 0], out[i, 2] = bin_number(key), own[0].hi
                out[i, 3], out[i, 4] = mean_of(sums.row, shape, 0), mean_of(sums.row, shape, 1)
                out[i, 5] = central_product(own[0], own[1], own[1], own[2])
                out[i, 6] = central_product(own[0], own[1], own[3], own[4])
                out[i, 7] = central_product(own[0], own[3], own[3], own[5])
        return table
