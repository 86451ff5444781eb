"""One row of sums as a state."""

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
    final,
    longlong,
    pointer,
    sizeof,
)
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy, memset

from online_mom.errors import InvalidObservation, PrecisionLost

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..arithmetic.threads import in_threads
    from ..arithmetic.wide import Wide
    from ..input.columns import ANYTHING, Support
    from ..input.events import Batch, Event
    from ..input.saved_values import require
    from ..sums.batches import add_range, new_bench
    from ..sums.layout import Layout, full_layout
    from ..sums.readings import (
        MEAN,
        SUMMARY,
        has_faded_away,
        holds,
        n_eff_of,
        summarise,
        variance_of,
        worth_of,
    )
    from ..sums.revert import DIGITS_LOST, NEVER_ADDED, revert_values
    from ..sums.row import (
        FADED,
        FILLED,
        HIGH_UNKNOWN,
        LOW_UNKNOWN,
        SUBTRACTED,
        Row,
        Variable,
        add_several,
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
    from ..sums.row_bytes import check_row, move_row, saved_size
    from .protocol import State, Tally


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
    # Changes other than by an event. With `row.n`, they tell a fit that it is stale.
    changes: cython.uint
    inline: double[19]  # room for one variable at order 4

    def __dealloc__(self) -> None:
        if self.row != cast(pointer[Row], self.inline):
            PyMem_Free(self.row)

    @cfunc
    @cython.exceptval(-1)
    def add_values(self, x: pointer[double], w: double) -> cython.int:
        shape = address(self.layout.shape)
        if shape.width == 1:
            add_value(self.row, shape, x[0], w)
        elif x[0] != x[0]:
            self.row.n_missing += 1
        else:
            self.add_products(x, w)
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add_products(self, x: pointer[double], w: double) -> cython.int:
        """Take in values of which none is missing."""
        shape = address(self.layout.shape)
        small = declare(Wide[256])
        scratch: pointer[Wide] = small
        if scratch_size(shape) > sizeof(small):
            scratch = cast(pointer[Wide], allocate(scratch_size(shape)))
        add_several(self.row, shape, x, w, scratch)
        if scratch != small:
            PyMem_Free(scratch)
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        return self.append(self.summed(batch, ANYTHING))

    @cfunc
    def summed(self, batch: Batch, support: Support) -> State:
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
            total.append(part)
        return total

    @cfunc
    def add_spans(self, states: list, batch: Batch, bounds: Any) -> cython.int:
        first, last = bounds[0], bounds[len(states)]
        shares = np.linspace(first, last, min(8, 1 + (last - first >> 18)) + 1)
        cuts = np.searchsorted(bounds, shares).tolist()
        in_threads(partial(add_spans_to_rows, states, batch, bounds), pairwise(cuts))
        return 0

    @ccall
    def blank(self) -> State:
        return new_sums(self.layout, cython.NULL)

    @ccall
    def copy(self) -> State:
        return new_sums(self.layout, self.row)

    @cfunc
    def copy_over(self, spare: State) -> State:
        spare.become(self)
        return spare

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        memcpy(self.row, cast(Sums, spent).row, self.layout.shape.bytes)
        self.changes += 1
        return 0

    @cfunc
    @cython.exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(Sums, other, typecheck=True)
        shape = address(self.layout.shape)
        if theirs.layout.shape.bytes != shape.bytes:
            raise TypeError("rows of different layouts")
        self.changes += 1
        small = declare(double[48])  # for a copy of their row, whose pivots may have to move
        if shape.bytes > sizeof(small):
            theirs = new_sums(self.layout, theirs.row)
            merge_rows(self.row, theirs.row, shape)
        else:
            merge_rows(self.row, cast(pointer[Row], memcpy(small, theirs.row, shape.bytes)), shape)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.changes += 1
        fade_row(self.row, address(self.layout.shape), factor)
        return sums_of(self.row, self.layout.shape.width)[0].hi > 0

    @cfunc
    def drop_faded(self) -> cython.int:
        if has_faded_away(self.row, address(self.layout.shape)):
            self.empty()
        return 0

    @cfunc
    def empty(self) -> cython.int:
        """Forget all but the count of missing events."""
        n_missing = self.row.n_missing
        self.become(self.blank())
        self.row.n_missing = n_missing
        return 0

    @cfunc
    def without(self, event: Event) -> State:
        return self.without_values(event.numbers() if event.x == event.x else cython.NULL, event.w)

    @cfunc
    def without_values(self, x: pointer[double], w: double) -> "Sums":
        """`x` is null for a missing event."""
        shape = address(self.layout.shape)
        result = new_sums(self.layout, self.row)
        if not x:
            if self.row.n_missing == 0:
                raise InvalidObservation("the missing event to revert was never added")
            result.row.n_missing -= 1
            return result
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

    @ccall
    def tally(self) -> Tally:
        return Tally(self.row.n, self.row.n_missing, 0)

    @ccall
    def power_sums(self) -> "Sums":
        return self

    @property
    def form(self) -> dict[str, Any]:
        weights = "counts" if self.layout.counts else "relative"
        return {"order": self.layout.order, "weights": weights}

    @property
    def n(self) -> int:
        return self.row.n

    @property
    def weight(self) -> float:
        return sums_of(self.row, self.layout.shape.width)[0].hi

    @property
    def n_eff(self) -> float:
        if self.layout.shape.width:
            self.vouch(0, 0)
        return n_eff_of(self.row, address(self.layout.shape), self.layout.counts)

    @ccall
    def worth(self) -> double:
        return worth_of(self.row, address(self.layout.shape), self.layout.counts)

    @ccall
    def has_faded(self) -> cython.bint:
        return self.layout.shape.width > 0 and variables_of(self.row).flags & FADED != 0

    @property
    def sample_size(self) -> float:
        """The n of a regression's degrees of freedom: its rows, unless counted or faded."""
        return self.n_eff if self.layout.counts or self.has_faded() else self.row.n

    def summary(self) -> list[float]:
        """SUMMARY, then the central moments from the second on, of a single variable."""
        out = declare(double[32])
        assert self.layout.shape.width == 1
        summarise(self.row, address(self.layout.shape), self.layout.counts, out, 1)
        return [out[i] for i in range(MEAN + self.layout.shape.size - 1)]

    def power_sum(self, k: cython.int) -> float:
        """The sum of a single variable's k-th powers, about 0."""
        assert self.layout.shape.width == 1 and 0 <= k < self.layout.shape.size
        moved = new_sums(self.layout, self.row)
        move_pivot(moved.row, address(self.layout.shape), 0, 0.0)
        return sums_of(moved.row, 1)[k].hi

    def wide(self) -> tuple[Any, Any]:
        """The pivots, and the sum of each term about them as a (high, low) pair."""
        shape = self.layout.shape
        variables, sums = variables_of(self.row), sums_of(self.row, shape.width)
        pivots = [variables[v].pivot for v in range(shape.width)]
        return np.array(pivots), np.array([(sums[i].hi, sums[i].lo) for i in range(shape.size)])

    @ccall
    def is_indicator(self, v: cython.int) -> cython.bint:
        """Whether a variable has only been 0 or 1, so that its variance is p (1 - p)."""
        shape, variable = address(self.layout.shape), variables_of(self.row)[v]
        if variable.low not in (0, 1) or variable.high not in (0, 1):
            return False
        share = mean_of(self.row, shape, v)
        return not share * (1 - share) - variance_of(self.row, shape, v) > 1e-14

    def single(self, v: cython.int) -> "Sums":
        """A copy of the sums of one variable's own powers."""
        layout = self.layout
        return rearranged(self, full_layout(1, layout.shape.axes[v].top, layout.counts), [v])

    def from_0(self) -> "Sums":
        """A copy whose minimum is unknown if it is below 0, for data whose negatives have faded."""
        other = new_sums(self.layout, self.row)
        if variables_of(other.row).low < 0:
            variables_of(other.row).flags |= LOW_UNKNOWN
        return other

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
        return self.dump_many([self])

    def restore(self, data: Any) -> None:
        self.restore_many([self], data)

    def dump_many(self, states: list) -> Any:
        shape = address(self.layout.shape)
        size = saved_size(shape.width, shape.size)
        rows = bytearray(size * len(states))
        out: cython.p_uchar = rows
        state: Sums
        for state in states:
            move_row(out, state.row, shape, True)
            out += size
        return {"rows": rows}

    def restore_many(self, states: list, data: Any) -> None:
        shape, rows = address(self.layout.shape), data["rows"]
        size = saved_size(shape.width, shape.size)
        fits = type(rows) is bytes and len(rows) == size * len(states)
        require(fits, "a row has the wrong length")
        source: cython.p_uchar = rows
        state: Sums
        for state in states:
            move_row(source, state.row, shape, False)
            check_row(state.row, shape)
            source += size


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


@cfunc
def rearranged(sums: Sums, layout: Layout, positions: list) -> Sums:
    """The same data in another layout. A variable at position -1 was always 0."""
    result = new_sums(layout, cython.NULL)
    old, new = sums.layout.shape, layout.shape
    source, target = sums_of(sums.row, old.width), sums_of(result.row, new.width)
    result.row[0] = sums.row[0]
    i: cython.int
    for i in range(new.width):
        if positions[i] >= 0:
            variables_of(result.row)[i] = variables_of(sums.row)[cast(cython.int, positions[i])]
        elif sums.row.n:
            variables_of(result.row)[i].flags = FILLED | FADED * sums.has_faded()
    appended = positions == [*range(old.width)] + [-1] * (new.width - old.width)
    if appended and old.order == new.order and old.size <= new.size:
        memcpy(target, source, old.size * sizeof(Wide))
        return result
    for i in range(new.size):
        monomial = sorted([positions[v] for v in layout.terms.monomials[i]], reverse=True)
        if -1 not in monomial:
            target[i] = source[cast(cython.int, sums.layout.terms.index[tuple(monomial)])]
    return result


def summaries(states: list[State], like: State) -> Any:
    """The `summary` of the power sums of many states, as the columns of an array."""
    layout, count = like.power_sums().layout, len(states)
    table = np.full((len(SUMMARY) + layout.shape.size - 2, count), NAN)
    out: double[:, ::1] = table
    state: State
    for i, state in enumerate(states):
        sums = state.power_sums()
        assert sums.layout.shape.bytes == layout.shape.bytes and layout.shape.width == 1
        summarise(sums.row, address(layout.shape), layout.counts, address(out[0, i]), count)
    return table
