"""The state of `LocalMoments`, beside its plain sums: a histogram with moments in each bin."""

from itertools import accumulate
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
    sizeof,
)
from cython.cimports.cpython.mem import PyMem_RawFree
from cython.cimports.libc.math import INFINITY, rint
from cython.cimports.libc.string import memcpy, memmove

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from ..input.columns import CHUNK, load
    from ..input.events import Batch, Event
    from ..input.saved_values import require, saved_integer
    from ..local.grains import Grain, coarser_key, ends_of, first_bits, is_finest
    from ..local.histograms import (
        MOST_DECIMALS,
        Bin,
        Histogram,
        count_value,
        find_bin,
        foresee,
        join_histograms,
        limit_of,
        pool_bins,
        set_room,
        single_bin,
    )
    from .protocol import State


# The share of the weight below which a faded bin goes.
FAINTEST_BIN = declare(cython.const[double], 2.0**-64)


@ccall
def local_sums(most: cython.int) -> "LocalSums":
    local: LocalSums = LocalSums.__new__(LocalSums)
    local.histogram.most, local.histogram.low, local.histogram.high = most, INFINITY, -INFINITY
    return local


@final
@cython.no_gc
@cclass
class LocalSums(State):
    histogram: Histogram

    def __dealloc__(self) -> None:
        PyMem_RawFree(self.histogram.bins)

    @property
    def most(self) -> int:
        return self.histogram.most

    @cfunc
    @exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        return count_value(address(self.histogram), x[0], w)

    @cfunc
    @exceptval(-1)
    def add_rows(
        self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> cython.int:
        values, weights, own = declare(double[1024]), declare(double[1024]), address(self.histogram)
        columns, weighted = batch.pointers, batch.weights
        i: cython.int
        if not own.count and is_finest(own.grain) and stop - start > limit_of(own):
            rows = slice(start, min(stop, start + 4 * limit_of(own)))
            first = np.asarray(batch.columns[0][rows], float)
            foresee(own, np.sort(first[batch.w[rows] > 0] if weighted else first))
        with cython.nogil:
            while start < stop:
                count: cython.int = min(CHUNK, stop - start)
                x = load(columns[0], start, count, values)
                w = load(weighted[0], start, count, weights) if weighted else cython.NULL
                for i in range(count):
                    count_value(own, x[i], w[i] if w else 1.0)
                start += count
        return 0

    @ccall
    def follow(self, earlier: State, skipped: longlong, size: longlong) -> cython.int:
        # The merge would make it this coarse anyway.
        self.histogram.grain = cast(LocalSums, earlier).histogram.grain
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        return self.add_rows(batch, 0, batch.size)

    @cfunc
    def add_spans(self, states: list, batch: Batch, bounds: Any) -> cython.int:
        edges: longlong[::1] = bounds
        for i in range(len(states)):
            cast(LocalSums, states[i]).add_rows(batch, edges[i], edges[i + 1])
        return 0

    @cfunc
    def without(self, event: Event) -> State:
        result = cast(LocalSums, self.copy())
        own = address(result.histogram)
        if event.x != event.x or event.w == 0:
            return result
        gone = single_bin(own.grain, event.x, -event.w)
        i = find_bin(own, gone.key)
        if i == own.count or own.bins[i].key != gone.key or own.bins[i].w < event.w * (1 - 1e-9):
            raise InvalidObservation("the event to revert was never added")
        own.subtracted, own.fractional = True, own.fractional or rint(event.w) != event.w
        if own.bins[i].w > event.w * (1 + 1e-9):
            pool_bins(own.bins + i, gone)
            if own.bins[i].m2 < 1e-12 * own.bins[i].w:  # what is left of the spread is rounding
                own.bins[i].m2 = own.bins[i].m3 = own.bins[i].m4 = 0.0
        else:
            own.count -= 1
            memmove(own.bins + i, own.bins + i + 1, (own.count - i) * sizeof(Bin))
        return result if own.count else self.blank()

    @ccall
    def blank(self) -> State:
        return local_sums(self.histogram.most)

    @ccall
    def copy(self) -> State:
        other = local_sums(self.histogram.most)
        other.histogram = self.histogram
        other.histogram.bins, other.histogram.room = cython.NULL, 0
        if self.histogram.count:
            set_room(address(other.histogram), self.histogram.count)
            memcpy(other.histogram.bins, self.histogram.bins, self.histogram.count * sizeof(Bin))
        return other

    @cfunc
    @exceptval(-1)
    def become(self, spent: State) -> cython.int:
        other = cast(LocalSums, spent.copy())
        self.histogram, other.histogram = other.histogram, self.histogram
        return 0

    @cfunc
    @exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(LocalSums, other.copy() if other is self else other, typecheck=True)
        return join_histograms(address(self.histogram), address(theirs.histogram))

    @ccall
    def fade(self, factor: double) -> cython.int:
        """A bin that has faded away keeps its place, or the grain would depend on the order."""
        own, left = address(self.histogram), False
        own.fractional = True
        for i in range(own.count):
            at = own.bins + i
            kept = factor if at.w * factor > 1e-290 else 0.0
            at.w, at.m2 = at.w * kept or 1e-290, at.m2 * kept
            at.m3, at.m4 = at.m3 * kept, at.m4 * kept
            left = left or kept > 0
        return left

    @cfunc
    def drop_faded(self) -> cython.int:
        own, total = address(self.histogram), 0.0
        for i in range(own.count):
            total += own.bins[i].w
        kept: cython.int = 0
        for i in range(own.count):
            if own.bins[i].w > max(FAINTEST_BIN * total, 1e-280):
                own.bins[kept] = own.bins[i]
                kept += 1
        own.count = kept
        return 0 if kept else self.become(self.blank())

    @ccall
    def is_independent(self) -> cython.bint:
        return True

    def dump(self) -> Any:
        own = address(self.histogram)
        weights = [own.bins[i].w for i in range(own.count)]
        steps, numbers = [], []
        before: longlong = 0
        for i in range(own.count):
            at = own.bins + i
            if is_finest(own.grain):
                numbers.append(ends_of(own.grain, at.key)[0])
            else:
                key: longlong = (first_bits(at.key) >> own.grain.level) + (at.key != 0)
                key = key if at.key > 0 else -key
                steps.append(cast(object, key) - before)
                numbers += [at.mean, at.m2, at.m3, at.m4]
                before = key
        return {
            "grain": (own.grain.level, own.grain.boundary >> own.grain.level),
            "flags": (own.decimals, bool(own.fractional), bool(own.subtracted)),
            "ends": (own.low, own.high),
            "keys": steps,
            "weights": weights if own.fractional else [int(w) for w in weights],
            "numbers": np.array(numbers, "<f8").tobytes(),
        }

    def restore(self, data: Any) -> None:
        if data is None:  # from a format that had no bins
            return
        own, (level, boundary), weights = address(self.histogram), data["grain"], data["weights"]
        require(
            0 <= saved_integer(level) < 62
            and 0 <= saved_integer(boundary) << level <= 2**63
            and not boundary % 2,
            "a grain is out of range",
        )
        own.grain = Grain(level, boundary << level)
        own.decimals, own.fractional, own.subtracted = data["flags"]
        own.low, own.high = data["ends"]
        require(
            0 <= own.decimals <= MOST_DECIMALS + 1 and len(weights) <= limit_of(own),
            "there are too many bins",
        )
        require(
            not weights or -1e90 <= own.low <= own.high <= 1e90, "the extremes are out of order"
        )
        numbers = np.frombuffer(data["numbers"], "<f8").reshape(
            len(weights), 1 if is_finest(own.grain) else 4
        )
        require(np.isfinite(numbers).all(), "a bin's moments are not finite")
        keys = [*accumulate(data["keys"])]
        set_room(own, len(weights))
        for i, row in enumerate(numbers.tolist()):
            at = own.bins + cast(cython.int, i)
            if is_finest(own.grain):
                at[0] = single_bin(own.grain, row[0], weights[i])
            else:
                first = abs(saved_integer(keys[i])) - 1 << level
                require(first < 2**63 - 2**53, "a bin is out of range")
                at.key = (first + 1) * (keys[i] > 0) - (first + 1) * (keys[i] < 0)
                at.w, (at.mean, at.m2, at.m3, at.m4) = weights[i], row
            low, high = ends_of(own.grain, at.key)
            require(
                at.key == coarser_key(own.grain, at.key) and (not i or (at - 1).key < at.key),
                "bins are out of order",
            )
            require(
                0 < at.w < 1e200 and abs(at.mean) < 2 and low <= own.high and own.low <= high,
                "a bin is out of range",
            )
            own.count += 1
