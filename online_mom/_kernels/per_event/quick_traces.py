"""Moments after every event, in plain doubles about a pivot.

These kernels check how much cancels. Where too much does, they hand that stretch to the exact path.
"""

from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    cfunc,
    declare,
    double,
    exceptval,
    longlong,
    nogil,
    pointer,
    sizeof,
)

if not cython.compiled:
    from ..arithmetic.wide import Wide
    from ..blocks.placing import Site, open_chunk, place_chunk
    from ..input.clock import NEVER
    from ..input.columns import Column
    from ..input.events import Batch
    from ..states.decay import Decay, growth
    from ..sums.powers import PLAIN_NOISE
    from ..sums.products import Bench
    from ..sums.readings import MEAN, summarise
    from ..sums.row import Row, Shape, Variable, add_value, merge_rows, sums_of, variables_of


# A quick table's lines are `stride` apart: the weight, then the sums of powers 1 to the order.


@cfunc
@nogil
@exceptval(check=False)
def finish(
    table: pointer[double],
    stride: cython.Py_ssize_t,
    count: cython.Py_ssize_t,
    order: cython.int,
    pivot: double,
) -> cython.bint:
    """Turn sums into the mean and central moments. False if fewer than 13 digits are left."""
    weights, first, second = table, table + stride, table + 2 * stride
    third, fourth = table + 3 * stride, table + 4 * stride
    limit = 200.0 if order == 2 else 12.0
    doubts: longlong = 0
    i: cython.Py_ssize_t
    if order > 2:
        for i in range(count):
            share = 1.0 / weights[i]
            mean, square, cube = first[i] * share, second[i] * share, third[i] * share
            third[i] = cube - mean * (3 * square - 2 * mean * mean)
            fourth[i] = fourth[i] * share - mean * (
                4 * cube - mean * (6 * square - 3 * mean * mean)
            )
    tiny = 1e-250 if order == 2 else 1e-125
    for i in range(count):
        share = 1.0 / weights[i]
        mean, square = first[i] * share, second[i] * share
        variance = square - mean * mean
        doubts += (square > limit * variance) | ((square < tiny) & (mean != 0) & (weights[i] > 0))
        first[i], second[i] = pivot + mean, variance
    return doubts == 0


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def step(
    sums: pointer[double], x: double, w: double, pivot: double, order: cython.int
) -> cython.void:
    weight = w if x == x else 0.0
    deviation = x - pivot if x == x else 0.0
    term = weight * deviation
    sums[0] += weight
    sums[1] += term
    sums[2] += term * deviation
    if order > 2:
        square = deviation * deviation
        sums[3] += term * square
        sums[4] += term * deviation * square


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def roll_stretch(
    x: pointer[cython.const[double]],
    first: pointer[cython.const[longlong]],
    start: cython.Py_ssize_t,
    stop: cython.Py_ssize_t,
    pivot: double,
    order: cython.int,
    tails: pointer[double],
    table: pointer[double],
    stride: cython.Py_ssize_t,
) -> cython.void:
    """Sum the windows that end at start to stop. All begin at or before `start`."""
    # Adding 64 at a time to a base keeps the rounding of a long window small.
    base, part = declare(double[5]), declare(double[5])
    i: cython.Py_ssize_t
    k: cython.int
    for k in range(order + 1):
        base[k] = part[k] = tails[k] = 0.0
    for i in range(1, start - first[start] + 1):
        step(part, x[start - i], 1.0, pivot, order)
        for k in range(order + 1):
            tails[5 * i + k] = base[k] + part[k]
        if i & 63 == 0:
            for k in range(order + 1):
                base[k], part[k] = base[k] + part[k], 0.0
    for k in range(order + 1):
        base[k] = part[k] = 0.0
    for i in range(start, stop):
        step(part, x[i], 1.0, pivot, order)
        tail = tails + 5 * (start - first[i])
        for k in range(order + 1):
            table[k * stride + i - start] = tail[k] + (base[k] + part[k])
        if i & 63 == 0:
            for k in range(order + 1):
                base[k], part[k] = base[k] + part[k], 0.0


def window_starts(
    t: cython.const[longlong][::1], period: longlong, start: cython.Py_ssize_t
) -> Any:
    """For each of the sorted times from `start` on, the first that is less than `period` before."""
    first: longlong[::1] = np.zeros(t.shape[0], np.int64)
    j: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    with nogil:
        for i in range(max(start, 0), t.shape[0]):
            for _ in range(2):  # most steps are short, and these take no branch
                j += (t[i] - t[j] >= period) & (j < i)
            while j < i and t[i] - t[j] >= period:
                j += 1
            first[i] = j
    return np.asarray(first)


def roll(
    x: cython.const[double][::1],
    first: cython.const[longlong][::1],
    begin: cython.Py_ssize_t,
    order: cython.int,
) -> Any:
    """The quick table of windows first[i] to i, from `begin` on, and the stretches that it doubts.

    `first` must never fall, and `order` is 2 or 4.
    """
    size = x.shape[0]
    sound: cython.bint = first.shape[0] == size and 0 <= begin < size and order in (2, 4)
    longest: longlong = 0
    i: cython.Py_ssize_t
    for i in range(begin, size if sound else 0):
        sound &= (first[max(i - 1, begin)] <= first[i]) & (first[i] >= 0) & (first[i] <= i)
        longest = max(longest, i - first[i])
    if not sound:
        raise TypeError("these are not the bounds of windows")
    stride = size - begin
    table: double[:, ::1] = np.empty((order + 1, stride))
    tails: double[::1] = np.empty(5 * (longest + 1))
    values, firsts, scratch = address(x[0]), address(first[0]), address(tails[0])
    doubted = []
    start = begin
    with nogil:
        while start < size:
            stop = start + 1
            while stop < size and first[stop] <= start:
                stop += 1
            i = start  # a value in every window keeps a constant's variance at exactly 0
            while i + 1 < stop and x[i] != x[i]:
                i += 1
            pivot: double = x[i] if x[i] == x[i] else 0.0
            out: pointer[double] = address(table[0, start - begin])
            for _ in range(2):
                if order == 2:  # a constant order lets the compiler unroll
                    roll_stretch(values, firsts, start, stop, pivot, 2, scratch, out, stride)
                else:
                    roll_stretch(values, firsts, start, stop, pivot, 4, scratch, out, stride)
                if finish(out, stride, stop - start, order, pivot):
                    break
                pivot = out[stride + (stop - start) // 2]
                pivot = pivot if pivot == pivot else 0.0
            else:
                with cython.gil:
                    doubted.append((start, stop))
            start = stop
    return np.asarray(table), doubted


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def decay_stretch(
    row: pointer[Row],
    shape: pointer[Shape],
    x: pointer[cython.const[double]],
    w: pointer[double],
    count: cython.int,
    order: cython.int,
    table: pointer[double],
    stride: cython.Py_ssize_t,
) -> cython.bint:
    """Fill the table and add the stretch to the row, unless that would lose digits."""
    sums, pivot = sums_of(row, 1), variables_of(row).pivot
    base, part = declare(double[5]), declare(double[5])
    low = high = x[0]
    i: cython.int
    k: cython.int
    for k in range(order + 1):
        base[k], part[k] = sums[k].hi, 0.0
    squares = 0.0
    n: cython.int = 0
    for i in range(count):
        step(part, x[i], w[i], pivot, order)
        for k in range(order + 1):
            table[k * stride + i] = base[k] + part[k]
        squares += w[i] * w[i] if x[i] == x[i] else 0.0
        n += x[i] == x[i]
        low, high = min(low, x[i]), max(high, x[i])
    if not (base[0] > 1e-30 and low <= high and finish(table, stride, count, order, pivot)):
        return False
    memory = declare(double[19])
    stretch = cast(pointer[Row], memory)
    stretch[0] = Row(n, count - n, Wide(squares, 0.0))
    variables_of(stretch)[0] = Variable(pivot, low, high, PLAIN_NOISE * part[2], 0, 0)
    for k in range(order + 1):
        sums_of(stretch, 1)[k] = Wide(part[k], 0.0)
    merge_rows(row, stretch, shape)
    return True


def decay_quickly(state: Decay, batch: Batch, following: cython.Py_ssize_t) -> Any:
    """Add untimed, unweighted values to a state of order 2 or 4, and return their quick table.

    They must be contiguous doubles, and `following` more are still to come.
    """
    x: cython.const[double][::1] = batch.columns[0]
    sums = state.inner.power_sums()
    row, shape, size = sums.row, address(sums.layout.shape), x.shape[0]
    order: cython.int = shape.size - 1
    if order not in (2, 4) or state.now != NEVER or state.half_life < 1:
        raise TypeError("this state has no quick path")
    table: double[:, ::1] = np.empty((order + 1, size))
    stretch: cython.int = cast(cython.int, min(256.0, 2 * state.half_life))
    w, summary = declare(double[256]), declare(double[16])
    i: cython.int
    k: cython.int
    for i in range(stretch):
        w[i] = growth(i / state.half_life)
    start: cython.Py_ssize_t = 0
    strips = declare(double[1024])  # for the value, the weight and two degrees
    bench = Bench(cython.NULL, address(strips[0]), 256)
    site = declare(Site)
    while start < size:
        count: cython.int = min(stretch, size - start)
        out, values = address(table[0, start]), address(x[start])
        state.ticks += 1
        if values[0] == values[0]:
            state.rebase(state.ticks)
        else:  # the origin moves only to an event that is used
            count = 1
        before, work = row.n, 0
        weights = Column(
            cast(cython.p_char, cast(cython.p_double, w)) - start * sizeof(double),
            sizeof(double),
            ord("d"),
        )
        if size + following - start < 24 * state.half_life:  # earlier blocks will have faded
            site = sums.site(batch)
            if site.slot:
                work = open_chunk(address(site), row, shape, address(weights), start, count, bench)
        if count == 1 or not (
            decay_stretch(row, shape, values, w, count, 2, out, size)
            if order == 2
            else decay_stretch(row, shape, values, w, count, 4, out, size)
        ):
            for i in range(count):
                add_value(row, shape, values[i], w[i])
                summarise(row, shape, False, summary, 1)
                out[i] = summary[2]
                for k in range(order):
                    out[(k + 1) * size + i] = summary[MEAN + k]
        if work:
            place_chunk(
                work,
                address(site),
                row,
                shape,
                batch.pointers,
                address(weights),
                start,
                count,
                before,
                bench,
            )
        state.ticks += count - 1
        start += count
    sums.due = row.n
    return np.asarray(table)
