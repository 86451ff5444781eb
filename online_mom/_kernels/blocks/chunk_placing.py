"""Putting a chunk of a batch's rows in their blocks."""

import cython
from cython import cast, cfunc, declare, double, exceptval, longlong, nogil, pointer, sizeof, struct
from cython.cimports.libc.string import memset

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.columns import Column, Support, any_outside, integer_at, load, load_into
    from ..input.places import IN_ORDER, TIMED, Place
    from ..sums.products import Bench
    from ..sums.row import Row, Shape, variables_of
    from .edges import note_edges, suits_edges
    from .placing import cell_for, in_last_cell, level_for, next_edge, settled_cells
    from .storage import (
        MOST_CELLS,
        Blocks,
        Cell,
        add_cell,
        blocked,
        cell_at,
        cell_of,
        coarsen,
        deposit,
        move_pivots,
        pivots_in,
        terms_in,
    )


# Where a batch's rows go. `positions` is null if they go by their order. The chunk in hand is
# `gappy` if some of its rows are missing or have no weight.
Site = struct(
    slot=pointer[pointer[Blocks]],
    place=Place,
    positions=pointer[Column],
    latest=double,
    gappy=cython.bint,
)
# What `place_chunk` has to do, if it is not 0.
IN_EDGES = declare(cython.const[cython.int], 1)
IN_CELLS = declare(cython.const[cython.int], 2)
# A cell of one variable: its weight, and the sums of its deviations and of their squares.
PlainCell = struct(key=longlong, squared_weight=double, weight=double, first=double, second=double)


@cfunc
@nogil
@exceptval(check=False)
def is_faint(
    weights: Column, start: cython.Py_ssize_t, count: cython.int, latest: double, bench: Bench
) -> cython.bint:
    """Whether a chunk has decayed so far that it cannot matter which cell it is in."""
    w, limit = load(weights, start, count, bench.strips), max(latest * 2.0**-24, 1e-150)
    return not any_outside(w, count, Support(0.0, limit, False))


@cfunc
@nogil
@exceptval(-1)
def open_chunk(
    site: pointer[Site],
    row: pointer[Row],
    shape: pointer[Shape],
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    count: cython.int,
    bench: Bench,
) -> cython.int:
    """Call this before the row takes a chunk, and then `place_chunk` with what it returns."""
    blocks, place = site.slot[0], site.place
    i: cython.Py_ssize_t
    if site.positions:
        place.position = integer_at(site.positions[0], start)
        differing: longlong = not in_last_cell(blocks, shape, place)
        for i in range(start, start if differing else start + count):
            differing |= (integer_at(site.positions[0], i) ^ place.position) >> blocks.level
        if not differing:
            return 0
    elif row.n + count <= next_edge(blocks, row, shape):
        return 0
    elif not weights and suits_edges(blocks, row, shape):
        return IN_EDGES
    if weights and is_faint(weights[0], start, count, site.latest, bench):
        return 0
    settled_cells(site.slot, row, shape, place.kind, count)
    return IN_CELLS


@cfunc
@nogil
@exceptval(-1)
def place_chunk(
    work: cython.int,
    site: pointer[Site],
    row: pointer[Row],
    shape: pointer[Shape],
    columns: pointer[Column],
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    count: cython.int,
    before: longlong,
    bench: Bench,
) -> cython.int:
    """`before` was the row's n before the chunk."""
    blocks = site.slot[0]
    if work == IN_EDGES and row.n > next_edge(blocks, row, shape):
        note_edges(site.slot, row, load(columns[0], start, count, bench.strips), count, row.n)
    if work != IN_CELLS or row.n == before:
        return 0
    v: cython.int
    for v in range(shape.width):
        move_pivots(blocks, shape, v, variables_of(row)[v].pivot)
    end: longlong = row.n  # of the events to deposit: those after them are the last cell's
    if not site.positions and blocks.kind == IN_ORDER and not weights:
        coarsen(blocks, shape, level_for(blocks.since, row.n + blocks.offset))
        end = ((row.n - 1 + blocks.offset) >> blocks.level << blocks.level) - blocks.offset
    stop, site.gappy = start + count, row.n - before < count
    while start < stop and before < end:
        count = min(stop - start, bench.chunk)
        before = deposit_rows(site, shape, columns, weights, start, count, before, end, bench)
        start += count
    if end < row.n:
        cell_for(blocks, shape, site.place, row.n - 1)
    return 0


@cfunc
@nogil
@exceptval(check=False)
def deposit_rows(
    site: pointer[Site],
    shape: pointer[Shape],
    columns: pointer[Column],
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    count: cython.int,
    n: longlong,
    end: longlong,
    bench: Bench,
) -> longlong:
    """Deposit rows in runs that share a cell, until the count of events `n` reaches `end`."""
    blocks, place, chunk = site.slot[0], site.place, bench.chunk
    w = bench.strips + shape.width * chunk
    i: cython.int
    v: cython.int
    if weights:
        load_into(weights[0], start, count, w)
    else:
        for i in range(count):
            w[i] = 1.0
    for v in range(shape.width):
        x = bench.strips + v * chunk
        load_into(columns[v], start, count, x)
        for i in range(count if site.gappy else 0):
            w[i] = w[i] if x[i] == x[i] else 0.0
            x[i] = x[i] if x[i] == x[i] else 0.0
    if are_scattered(site, shape, start, count) and deposit_scattered(
        blocks, shape, site.positions[0], start, bench.strips, w, count
    ):
        for i in range(count):
            n += w[i] != 0
        return n
    i = 0
    while i < count and n < end:
        if not w[i]:
            i += 1
            continue
        if site.positions:
            place.position = integer_at(site.positions[0], start + i)
            place.kind = IN_ORDER if place.position == NEVER else site.place.kind
        cell, stop = cell_for(blocks, shape, place, n), i + 1
        if blocks.kind == IN_ORDER:
            stop = i + min(((cell.key + 1) << blocks.level) - blocks.offset - n, count - i)
            stop = max(stop, i + 1)
        while cell and blocks.kind != IN_ORDER and stop < count:
            if (integer_at(site.positions[0], start + stop) ^ place.position) >> blocks.level:
                break
            stop += 1
        deposit_run(blocks, shape, cell, bench.strips + i, w + i, stop - i, chunk)
        n += stop - i
        for v in range(i, stop if site.gappy else i):
            n -= w[v] == 0
        i = stop
    return n


@cfunc
@nogil
@exceptval(check=False)
def deposit_run(
    blocks: pointer[Blocks],
    shape: pointer[Shape],
    cell: pointer[Cell],
    x: pointer[double],
    w: pointer[double],
    count: cython.int,
    chunk: cython.int,
) -> cython.void:
    """Each variable is a strip `chunk` long. After that of the weights is one for each degree."""
    whole: cython.int = count & ~7 if count >= 16 else 0
    i: cython.int
    k: cython.int
    lane: cython.int
    for i in range(whole, count):
        if w[i]:
            deposit(blocks, shape, cell, x + i, chunk, w[i])
    noted, lanes = cell_at(blocks, shape, -1), declare(double[8])
    for k in range(-1, blocked(shape).size if whole else -1):  # from the squared weights on
        term = blocked(shape).terms[max(k, 0)]
        parents, factors, pivot, out = w, w, 0.0, w + chunk
        if k > 0:
            parents, out = w + (term.degree - 1) * chunk, w + term.degree * chunk
            factors, pivot = x + term.factor * chunk, pivots_in(blocks)[term.factor]
        if k:
            for i in range(whole):
                out[i] = parents[i] * (factors[i] - pivot)
        else:
            out = w
        for lane in range(8):
            lanes[lane] = 0.0
        for _ in range(whole >> 3):
            for lane in range(8):
                lanes[lane] += out[lane]
            out += 8
        total = (
            lanes[0] + lanes[1] + lanes[2] + lanes[3] + lanes[4] + lanes[5] + lanes[6] + lanes[7]
        )
        terms_in(noted)[k] += total
        terms_in(cell)[k] += total


@cfunc
@nogil
@exceptval(check=False)
def are_scattered(
    site: pointer[Site], shape: pointer[Shape], start: cython.Py_ssize_t, count: cython.int
) -> cython.bint:
    """Whether these are many timed values of one variable, that neither fade nor come in runs."""
    blocks = site.slot[0]
    if not site.positions or count <= MOST_CELLS or shape.width != 1 or blocked(shape).size != 3:
        return False
    if not blocks.kind == site.place.kind == TIMED or blocks.widest or site.place.widest:
        return False
    apart = integer_at(site.positions[0], start) ^ integer_at(site.positions[0], start + 16)
    return apart >> blocks.level != 0


@cfunc
@nogil
@exceptval(check=False)
def deposit_scattered(
    blocks: pointer[Blocks],
    shape: pointer[Shape],
    times: Column,
    start: cython.Py_ssize_t,
    x: pointer[double],
    w: pointer[double],
    count: cython.int,
) -> cython.bint:
    """Sum timed values of one variable on a grid, so that no row has to look for its cell.

    False, with nothing changed, if the grid could be too coarse.
    """
    times.data += start * times.stride
    low = high = integer_at(times, 0)
    i: cython.int
    for i in range(count):
        low, high = min(low, integer_at(times, i)), max(high, integer_at(times, i))
    if low == NEVER:
        return False
    fine: cython.int = blocks.level
    while (high >> fine) - (low >> fine) >= 128:
        fine += 1
    grid, first, pivot = declare(PlainCell[128]), low >> fine, pivots_in(blocks)[0]
    size: cython.int = (high >> fine) - first + 1
    memset(grid, 0, size * sizeof(PlainCell))
    cell: pointer[PlainCell]
    for i in range(count):
        cell, weight, gap = grid + ((integer_at(times, i) >> fine) - first), w[i], x[i] - pivot
        cell.squared_weight += weight * weight
        cell.weight += weight
        cell.first += weight * gap
        cell.second += weight * gap * gap
    used, keys = declare(cython.int, 0), declare(longlong[128])
    for i in range(size):
        keys[used] = first + i
        used += grid[i].weight != 0
    if used <= MOST_CELLS and fine > blocks.level:
        return False
    extra: cython.int = 0
    cells: cython.int = used
    while cells > MOST_CELLS:
        extra, cells = extra + 1, 1
        for i in range(1, used):
            cells += keys[i] >> extra != keys[i - 1] >> extra
    coarsen(blocks, shape, fine + extra)
    for i in range(used):
        own = cast(pointer[Cell], grid + (keys[i] - first))
        add_cell(cell_of(blocks, shape, keys[i] << fine), own, shape)
        add_cell(cell_at(blocks, shape, -1), own, shape)
    return True
