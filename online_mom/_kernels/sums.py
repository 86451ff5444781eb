"""One row as a state."""

import sys
from functools import partial
from itertools import pairwise
from typing import Any

import cython
import numpy as np
from cython import address, cast, ccall, cclass, cfunc, declare, double, final, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, NAN, isfinite
from cython.cimports.libc.string import memcpy, memset

from online_mom.errors import InvalidObservation, PrecisionLost

if not cython.compiled:
    from .blocks import BLOCK, add_range
    from .columns import Support
    from .events import Batch, Event, allocate
    from .layout import Layout
    from .products import Bench
    from .readings import MEAN, SUMMARY, holds, n_eff_of, summarise, variance_of
    from .revert import DIGITS_LOST, NEVER_ADDED, revert_values
    from .rows import (
        FADED,
        HIGH_UNKNOWN,
        LOW_UNKNOWN,
        SUBTRACTED,
        Row,
        Shape,
        Variable,
        add_value,
        fade_row,
        fingerprint,
        mean_of,
        merge_rows,
        move_pivot,
        scratch_size,
        sums_of,
        variables_of,
    )
    from .states import State, require
    from .threads import in_threads
    from .wide import Wide

if sys.byteorder != "little":
    raise ImportError(
        "online_mom saves its rows as they lie in memory, which must be little-endian"
    )

ANYTHING = declare(Support, Support(-INFINITY, INFINITY, False))


@cfunc
def new_bench(shape: pointer[Shape], size: cython.Py_ssize_t) -> Bench:
    """Scratch memory for `add_range`, to be freed through its `row`."""
    strips = 2 * (shape.width + shape.order + 1)
    block: cython.int = BLOCK
    while block > 64 and (block * strips > 1 << 16 or block >= 2 * size):
        block //= 2
    memory = cast(cython.p_char, allocate(shape.bytes + 64 + strips * block * sizeof(double)))
    aligned = memory + shape.bytes + (64 - cast(cython.size_t, memory + shape.bytes) % 64)
    return Bench(cast(pointer[Row], memory), cast(pointer[double], aligned), block)


@cfunc
def new_sums(layout: Layout, source: pointer[Row]) -> "Sums":
    sums: Sums = Sums.__new__(Sums)
    size = layout.shape.bytes
    sums.layout = layout
    sums.row = cast(pointer[Row], sums.inline)
    if size > sizeof(sums.inline):
        sums.row = cast(pointer[Row], allocate(size))
    if source:
        memcpy(sums.row, source, size)
    else:
        memset(sums.row, 0, size)
    return sums


def empty_sums(layout: Layout) -> "Sums":
    return new_sums(layout, cython.NULL)


@final
@cython.no_gc
@cclass
class Sums(State):
    layout = declare(Layout, visibility="readonly")
    row: pointer[Row]
    inline: double[19]  # room for one variable at order 4

    def __dealloc__(self) -> None:
        if self.row != cast(pointer[Row], self.inline):
            PyMem_Free(self.row)

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        add_value(self.row, address(self.layout.shape), event.x, w)
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        return self.absorb(self.summed(batch, ANYTHING))

    @cfunc
    def summed(self, batch: Batch, support: Support) -> "Sums":
        """A new state of just this batch, or None if a value is outside the support."""
        terms: cython.Py_ssize_t = self.layout.shape.size
        count = min(batch.size * terms >> 21, 16, max(2, (1 << 17) // terms))
        if count < 2:
            return sum_range(self.layout, batch, support, (0, batch.size))
        edges = [batch.size * i // count for i in range(count + 1)]
        work = partial(sum_range, self.layout, batch, support)
        total, *parts = in_threads(work, pairwise(edges))
        if total is None or None in parts:
            return None
        for part in parts:
            total.absorb(part)
        return total

    @ccall
    def blank(self) -> State:
        return new_sums(self.layout, cython.NULL)

    @ccall
    def copy(self) -> State:
        return new_sums(self.layout, self.row)

    @cfunc
    def copy_over(self, spare: State) -> State:
        memcpy(cast(Sums, spare).row, self.row, self.layout.shape.bytes)
        return spare

    @ccall
    @cython.exceptval(-1)
    def absorb(self, other: State) -> cython.int:
        theirs = cast(Sums, other, typecheck=True)
        shape = address(self.layout.shape)
        if theirs.layout.shape.bytes != shape.bytes:
            raise TypeError("rows of different layouts")
        small = declare(double[48])
        if shape.bytes > sizeof(small):
            theirs = new_sums(self.layout, theirs.row)
            merge_rows(self.row, theirs.row, shape)
        else:
            merge_rows(self.row, cast(pointer[Row], memcpy(small, theirs.row, shape.bytes)), shape)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        fade_row(self.row, address(self.layout.shape), factor)
        return 0

    @cfunc
    def reverted(self, x: pointer[double], w: double) -> "Sums":
        """A copy without one event."""
        shape = address(self.layout.shape)
        result = new_sums(self.layout, self.row)
        scratch = cast(pointer[Wide], allocate(scratch_size(shape)))
        outcome = revert_values(result.row, shape, x, w, scratch)
        PyMem_Free(scratch)
        if outcome == NEVER_ADDED:
            raise InvalidObservation("the event to revert was never added")
        if outcome == DIGITS_LOST:
            raise PrecisionLost(
                "reverting this event would cancel the digits of those that stay: "
                "use om.Rolling, which never subtracts"
            )
        return result

    @cfunc
    def unmiss(self) -> cython.int:
        if self.row.n_missing == 0:
            raise InvalidObservation("the missing event to revert was never added")
        self.row.n_missing -= 1
        return 0

    @ccall
    @cython.exceptval(-1)
    def vouch(self, v: cython.int, k: cython.int) -> cython.int:
        """Raise unless the sums hold a variable's powers up to `k`."""
        if v < self.layout.shape.width and holds(self.row, address(self.layout.shape), v, k):
            return 0
        if variables_of(self.row)[v].flags & SUBTRACTED:
            raise PrecisionLost(
                f"moment {k} has lost its digits, to a revert or to plain power sums far from 0"
            )
        if variables_of(self.row)[v].flags & FADED and self.weight < 1e-130:
            raise PrecisionLost(
                "these events have faded away: put Decayed inside Grouped to keep them"
            )
        raise PrecisionLost(f"the values or weights are too small for moment {k}: rescale them")

    @cfunc
    @cython.exceptval(-1.5, check=True)
    def mean(self, v: cython.int) -> double:
        self.vouch(v, 1)
        return mean_of(self.row, address(self.layout.shape), v)

    @cfunc
    @cython.exceptval(-1.5, check=True)
    def variance(self, v: cython.int) -> double:
        self.vouch(v, 2)
        return variance_of(self.row, address(self.layout.shape), v)

    def tally(self) -> tuple[int, int, int]:
        return self.row.n, self.row.n_missing, 0

    @property
    def form(self) -> dict[str, Any]:
        """What two states must share to merge."""
        weights = "counts" if self.layout.counts else "relative"
        return {"order": self.layout.order, "weights": weights}

    @property
    def weight(self) -> float:
        return sums_of(self.row, self.layout.shape.width)[0].hi

    @property
    def n_eff(self) -> float:
        if self.layout.shape.width:
            self.vouch(0, 0)
        return n_eff_of(self.row, address(self.layout.shape), self.layout.counts)

    @property
    def sample_size(self) -> float:
        """The n of a regression's degrees of freedom: its rows, unless counted or faded."""
        faded = self.layout.shape.width and variables_of(self.row).flags & FADED
        return self.n_eff if self.layout.counts or faded else self.row.n

    def summary(self) -> list[float]:
        """SUMMARY, then the central moments from the second on, of a single variable."""
        out = declare(double[24])
        assert self.layout.shape.width == 1
        summarise(self.row, address(self.layout.shape), self.layout.counts, out, 1)
        return [out[i] for i in range(MEAN + self.layout.shape.size - 1)]

    def power_sum(self, k: cython.int) -> float:
        """The sum of a single variable's k-th powers, about 0."""
        assert self.layout.shape.width == 1 and 0 <= k < self.layout.shape.size
        twin = new_sums(self.layout, self.row)
        move_pivot(twin.row, address(self.layout.shape), 0, 0.0)
        return sums_of(twin.row, 1)[k].hi

    def wide(self) -> tuple[Any, Any]:
        """The pivots, and the sum of each term about them as a (high, low) pair."""
        shape = self.layout.shape
        row = np.frombuffer(self.dump(), offset=sizeof(Row))
        split = shape.width * sizeof(Variable) // sizeof(double)
        return row[: split : sizeof(Variable) // sizeof(double)], row[split:].reshape(-1, 2)

    def assume(self, n: int, sums: list[Any], error: double, constant: bool) -> None:
        """Become the state of one variable with these (high, low) sums of plain powers."""
        shape = address(self.layout.shape)
        variable, own = variables_of(self.row), sums_of(self.row, 1)
        k: cython.int
        for k in range(shape.size):
            own[k] = Wide(sums[k][0], sums[k][1])
        self.row.n, self.row.squared_weight = n, own[0]
        flags = variable.flags = LOW_UNKNOWN | HIGH_UNKNOWN | SUBTRACTED
        mean, reach = mean_of(self.row, shape, 0), (own[2].hi / own[0].hi) ** 0.5
        variable[0] = Variable(0.0, mean - reach, mean + reach, error * own[2].hi, 0, flags)
        move_pivot(self.row, shape, 0, mean)
        if constant:
            checksum = cast(cython.uint, self.row.n * fingerprint(mean))
            variable[0] = Variable(mean, mean, mean, 0.0, checksum, 0)
            memset(own + 1, 0, (shape.size - 1) * sizeof(Wide))

    def dump(self) -> Any:
        return cast(cython.p_char, self.row)[: self.layout.shape.bytes]

    def restore(self, data: Any) -> None:
        fits = type(data) is bytes and cast(cython.size_t, len(data)) == self.layout.shape.bytes
        require(fits, "a row has the wrong length")
        self.fill(data)

    @cfunc
    def fill(self, data: cython.p_char) -> cython.int:
        shape = self.layout.shape
        memcpy(self.row, data, shape.bytes)
        row, sums = self.row, sums_of(self.row, shape.width)
        require(0 <= row.n < 1 << 62 and 0 <= row.n_missing < 1 << 62, "a count is out of range")
        require(sums[0].hi >= 0 and (row.n > 0 or sums[0].hi == 0), "the weight is impossible")
        i: cython.int
        total = row.squared_weight.hi * 0 + row.squared_weight.lo * 0
        for i in range(shape.size):
            total += sums[i].hi * 0 + sums[i].lo * 0
        for i in range(shape.width):
            variable = variables_of(row)[i]
            total += variable.pivot * 0 + variable.low * 0 + variable.high * 0 + variable.floor * 0
            require(variable.low <= variable.high, "a minimum is above its maximum")
            require(
                sums[shape.axes[i].second].hi >= -variable.floor - 1e-290, "a square is negative"
            )
        return require(isfinite(total), "a sum is not finite")


@ccall
def sum_range(layout: Layout, batch: Batch, support: Support, span: tuple) -> Sums:
    start: cython.Py_ssize_t = span[0]
    stop: cython.Py_ssize_t = span[1]
    if len(batch.columns) != layout.shape.width or not 0 <= start <= stop <= batch.size:
        raise TypeError("the batch does not suit the layout")
    part, shape = new_sums(layout, cython.NULL), address(layout.shape)
    bench = new_bench(shape, stop - start)
    with cython.nogil:
        fits = add_range(
            part.row, shape, batch.pointers, batch.weights, start, stop, support, bench
        )
    PyMem_Free(bench.row)
    return part if fits else None


def summaries(states: list[Sums], layout: Layout) -> Any:
    """The `summary` of many states, as the columns of an array."""
    count: cython.Py_ssize_t = len(states)
    table = np.full((len(SUMMARY) + layout.shape.size - 2, count), NAN)
    out: double[:, ::1] = table
    for i in range(count):
        state = cast(Sums, states[i], typecheck=True)
        assert state.layout.shape.bytes == layout.shape.bytes and layout.shape.width == 1
        summarise(state.row, address(layout.shape), layout.counts, address(out[0, i]), count)
    return table
