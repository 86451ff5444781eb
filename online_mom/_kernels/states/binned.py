"""The state of a change-point model: the cross moments of x and y in each bin of x."""

from typing import Any

import cython
import numpy as np
from cython import address, cast, ccall, cclass, cfunc, double, exceptval, final, longlong, pointer
from cython.cimports.libc.math import floor

if not cython.compiled:
    from ..arithmetic.wide import Wide, minus, over, rounded, times
    from ..input.events import Batch, Event
    from ..input.saved_values import require
    from ..sums.row import mean_of, sums_of
    from .members import FEW_TO_SORT, Keyed
    from .protocol import State


def binned_state(prototype: State, width: double, low: double, high: double) -> "Binned":
    """The bins are `width` wide, and x lies from `low` to `high`."""
    binned: Binned = Binned.__new__(Binned)
    binned.begin(prototype)
    binned.width, binned.low, binned.high = width, low, high
    return binned


@cfunc
@exceptval(check=False)
def central_product(weight: Wide, a: Wide, b: Wide, ab: Wide) -> double:
    return rounded(over(minus(ab, times(a, over(b, weight))), weight))


@final
@cclass
class Binned(Keyed):
    """A bin's key is its lower edge in widths. Events that lack x go under None."""

    width: double
    low: double
    high: double

    @cfunc
    @cython.inline
    @exceptval(check=False)
    def bin_of(self, x: double) -> longlong:
        return cast(longlong, floor(x / self.width))

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        x = event.numbers()[0]
        if x < self.low or x > self.high:  # only a damaged window can bring such an event
            require(False, "an event is outside the bins")
        return self.add_to(self.bin_of(x) if x == x else None, event, w)

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if batch.size <= FEW_TO_SORT:
            return self.add_each(batch, 0, batch.size)
        x: cython.const[double][:] = np.asarray(batch.columns[0], float)
        codes: longlong[::1] = np.empty(batch.size, np.int64)
        first, last = self.bin_of(self.low), self.bin_of(self.high)
        for i in range(batch.size):
            codes[i] = self.bin_of(x[i]) - first if x[i] == x[i] else last - first + 1
        return self.distribute(batch, np.asarray(codes), [*range(first, last + 1), None], 0)

    @ccall
    def blank(self) -> State:
        return binned_state(self.prototype, self.width, self.low, self.high)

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
        known = type(key) is int and self.bin_of(self.low) <= key <= self.bin_of(self.high)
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
                out[i, 0], out[i, 2] = key, own[0].hi
                out[i, 3], out[i, 4] = mean_of(sums.row, shape, 0), mean_of(sums.row, shape, 1)
                out[i, 5] = central_product(own[0], own[1], own[1], own[2])
                out[i, 6] = central_product(own[0], own[1], own[3], own[4])
                out[i, 7] = central_product(own[0], own[3], own[3], own[5])
        return table
