"""A short form of the commonest blocks, so that a million groups fit in memory.

If the events of one variable all weigh 1 and go by their order, the cells' keys and weights follow
from the level. What is left is the row's first two sums at the end of each cell, as
single-precision numbers.
"""

import cython
from cython import cast, cfunc, declare, double, exceptval, longlong, nogil, pointer, sizeof
from cython.cimports.libc.math import fma, ilogb, ldexp

if not cython.compiled:
    from ..arithmetic.lanes import fold_plain
    from ..input.places import EDGES, IN_ORDER
    from ..sums.row import Row, Shape, is_count, sums_of, variables_of
    from .storage import (
        MOST_CELLS,
        Blocks,
        blocked,
        cell_at,
        cells_like,
        disown,
        pivots_in,
        raw_blocks,
        terms_in,
    )


# So many first events form one cell, and a state that has no more needs no blocks.
FIRST_CELL = declare(cython.const[cython.int], 10)

# In memory the header is followed by the pivot, the factor that brings deviations from it into
# the range of single precision, and then two sums for each cell but the last.


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def edges_in(blocks: pointer[Blocks]) -> cython.p_float:
    return cast(cython.p_float, pivots_in(blocks) + 2)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def edges_bytes(count: cython.int) -> cython.size_t:
    return sizeof(Blocks) + 2 * sizeof(double) + 2 * count * sizeof(cython.float)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def edge_at(blocks: pointer[Blocks], i: cython.int) -> longlong:
    """How many events there are up to the end of a cell."""
    return cast(longlong, ((FIRST_CELL - 1) >> blocks.level) + i + 1) << blocks.level


@cfunc
@nogil
@exceptval(check=False)
def suits_edges(blocks: pointer[Blocks], row: pointer[Row], shape: pointer[Shape]) -> cython.bint:
    """Whether the next events can be kept in the short form, if they weigh 1 and have no place."""
    if shape.width != 1 or blocked(shape).size != 3 or row.n >= 1 << 30:
        return False
    if not (blocks.kind == EDGES if blocks else row.n <= FIRST_CELL):
        return False
    return is_count(sums_of(row, 1)[0], row.n) and is_count(row.squared_weight, row.n)


@cfunc
@nogil
@exceptval(check=True)
def edges_like(source: pointer[Blocks], count: cython.int) -> pointer[Blocks]:
    """A copy, or new edges if there is no source, with room for `count` of them."""
    capacity: cython.int = 8 if count <= 8 else MOST_CELLS - 1
    blocks = raw_blocks(edges_bytes(capacity), source, edges_bytes(source.count if source else 0))
    blocks.kind, blocks.capacity = EDGES, capacity
    return blocks


@cfunc
@nogil
@exceptval(check=False)
def halve_edges(blocks: pointer[Blocks]) -> cython.void:
    edges, first = edges_in(blocks), 1 - ((FIRST_CELL - 1) >> blocks.level & 1)
    kept: cython.int = (blocks.count + 1 - first) // 2
    i: cython.int
    for i in range(kept):
        edges[2 * i], edges[2 * i + 1] = edges[2 * first + 4 * i], edges[2 * first + 4 * i + 1]
    blocks.count, blocks.level = kept, blocks.level + 1


@cfunc
@nogil
@exceptval(check=False)
def fit_unit(blocks: pointer[Blocks], squares: double) -> double:
    """The factor for deviations, changed if this sum of their squares would be out of range."""
    factor = pivots_in(blocks)[1]
    if squares > 0 and not 1e-20 < squares * factor * factor < 1e20:
        pivots_in(blocks)[1] = ldexp(1.0, -(ilogb(squares) >> 1))
        change = pivots_in(blocks)[1] / factor if factor else 0.0
        for i in range(blocks.count):
            edges_in(blocks)[2 * i] *= change
            edges_in(blocks)[2 * i + 1] = edges_in(blocks)[2 * i + 1] * change * change
    return pivots_in(blocks)[1]


@cfunc
@nogil
@exceptval(-1)
def note_edges(
    slot: pointer[pointer[Blocks]],
    row: pointer[Row],
    x: pointer[double],
    count: cython.int,
    events: longlong,
) -> cython.int:
    """Note every edge before event number `events`. The row's last values were `count` in `x`."""
    blocks, sums = slot[0], sums_of(row, 1)
    if not blocks:
        blocks = slot[0] = edges_like(cython.NULL, min(events - FIRST_CELL, MOST_CELLS))
        pivots_in(blocks)[0] = variables_of(row).pivot
    while edge_at(blocks, MOST_CELLS - 1) < events:
        halve_edges(blocks)
    closed: cython.int = ((events - 1) >> blocks.level) - ((FIRST_CELL - 1) >> blocks.level)
    if closed > blocks.capacity or blocks.owners > 1:
        slot[0] = edges_like(blocks, closed)
        disown(blocks)
        blocks = slot[0]
    pivot = pivots_in(blocks)[0]
    step = variables_of(row).pivot - pivot
    first = sums[1].hi + step * sums[0].hi
    second = sums[2].hi + step * (sums[1].hi + first)
    factor, n = fit_unit(blocks, second), row.n
    i: cython.int
    for i in range(closed - 1, blocks.count - 1, -1):  # from the total back to each edge
        while n > edge_at(blocks, i) and count:
            run: cython.int = min(n - edge_at(blocks, i), count)
            count -= run
            part = sums_about(x + count, run, pivot)
            n, first, second = n - part.n, first - part.first, second - part.second
        edges_in(blocks)[2 * i] = first * factor
        edges_in(blocks)[2 * i + 1] = second * factor * factor
    blocks.count = max(closed, blocks.count)
    return 0


RunSums = cython.struct(n=longlong, first=double, second=double)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def sums_about(x: pointer[double], count: cython.int, pivot: double) -> RunSums:
    """The number, the sum and the squares of the deviations that are not missing."""
    total, whole = RunSums(count, 0.0, 0.0), count & ~31
    first, second = declare(double[32]), declare(double[32])
    i: cython.int
    lane: cython.int
    if whole:
        for lane in range(32):
            first[lane] = second[lane] = 0.0
        for i in range(0, whole, 32):
            values = x + i
            for lane in range(32):
                first[lane] += values[lane] - pivot
                second[lane] = fma(values[lane] - pivot, values[lane] - pivot, second[lane])
        for lane in range(16):
            first[lane] = first[lane] + first[lane + 16]
            second[lane] = second[lane] + second[lane + 16]
        total.first, total.second = fold_plain(first).hi, fold_plain(second).hi
    for i in range(whole, count):
        total.first += x[i] - pivot
        total.second += (x[i] - pivot) * (x[i] - pivot)
    return total if total.second == total.second else sums_of_present(x, count, pivot)


@cfunc
@nogil
@exceptval(check=False)
def sums_of_present(x: pointer[double], count: cython.int, pivot: double) -> RunSums:
    total = RunSums(0, 0.0, 0.0)
    for i in range(count):
        gap = x[i] - pivot if x[i] == x[i] else 0.0
        total = RunSums(total.n + (x[i] == x[i]), total.first + gap, total.second + gap * gap)
    return total


@cfunc
@nogil
@exceptval(check=True)
def cells_of_edges(edges: pointer[Blocks], shape: pointer[Shape]) -> pointer[Blocks]:
    """The same blocks in their general form."""
    blocks = cells_like(cython.NULL, shape, MOST_CELLS + 1)
    blocks.kind, blocks.level, blocks.count = IN_ORDER, edges.level, edges.count + 1
    pivots_in(blocks)[0] = pivots_in(edges)[0]
    unit = 1 / pivots_in(edges)[1] if pivots_in(edges)[1] else 0.0
    noted = terms_in(cell_at(blocks, shape, -1))
    total = declare(double[3])
    i: cython.int
    k: cython.int
    for i in range(blocks.count):
        cell = cell_at(blocks, shape, i)
        cell.key = (edge_at(edges, i) >> edges.level) - 1
        if i < edges.count:
            total[0], total[1] = edge_at(edges, i), edges_in(edges)[2 * i] * unit
            total[2] = edges_in(edges)[2 * i + 1] * unit * unit
        for k in range(3):
            terms_in(cell)[k] = total[k] - noted[k] if i < edges.count else 0.0
            noted[k] += terms_in(cell)[k]
        cell.squared_weight = terms_in(cell)[0]
    cell_at(blocks, shape, -1).squared_weight = noted[0]
    return blocks
