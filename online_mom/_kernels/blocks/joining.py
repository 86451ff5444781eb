"""The blocks of two rows as those of their merge."""

import cython
from cython import cfunc, exceptval, longlong, nogil, pointer

if not cython.compiled:
    from ..input.places import IN_ORDER, TICKED, TIMED
    from ..sums.row import Shape
    from .edges import FIRST_CELL
    from .placing import are_few, end_of, put_in_order
    from .storage import Blocks, add_cell, cell_at, cell_of, coarsen


@cfunc
@nogil
@exceptval(check=False)
def agree_on_kind(
    timed: pointer[Blocks], other: pointer[Blocks], shape: pointer[Shape], n: longlong, m: longlong
) -> cython.void:
    """The timed blocks are of `n` events, and the others of `m`."""
    if are_few(m, n + m):
        other.kind, other.count, other.level, other.offset = TIMED, 0, 0, m
    else:
        put_in_order(timed, shape, n)


@cfunc
@nogil
@exceptval(check=False)
def join_cells(
    own: pointer[Blocks],
    spent: pointer[Blocks],
    shape: pointer[Shape],
    n: longlong,
    m: longlong,
    later: cython.bint,
) -> cython.void:
    """Add the cells of `m` events to those of `n`. Both must be settled, about the same pivots.

    Times, and ticks that were shared, say where a cell goes. Otherwise the spent ones come after.
    """
    if not spent.count:
        own.offset -= m * (own.kind == IN_ORDER)
        return
    if not own.count:
        own.kind, own.level, own.widest = spent.kind, spent.level, spent.widest
        own.begin, own.since = spent.begin, spent.since
        own.offset = spent.begin - n if own.kind == IN_ORDER else 0
    if own.kind == TIMED != spent.kind:
        agree_on_kind(own, spent, shape, n, m)
    elif spent.kind == TIMED != own.kind:
        agree_on_kind(spent, own, shape, m, n)
    if own.kind != spent.kind:
        put_in_order(own, shape, n)
        put_in_order(spent, shape, m)
    shift: longlong = 0
    last: longlong = m + spent.offset - 1
    if own.kind == IN_ORDER:
        shift = n + own.offset - spent.begin
    elif own.kind == TICKED and later and own.count:
        shift = max(end_of(own, shape) - (cell_at(spent, shape, 0).key << spent.level), 0)
    shift = -(-shift >> spent.level) << spent.level  # so that no cell is split
    if own.kind == TIMED:
        own.offset += spent.offset
        if spent.count and not 0 < spent.widest <= own.widest:
            own.widest = spent.widest if own.widest or not own.count else 0
    coarsen(own, shape, spent.level)
    i: cython.int
    for i in range(spent.count):
        cell = cell_at(spent, shape, i)
        position = cell.key << spent.level
        if own.kind == IN_ORDER:
            position = max(min(position, last) + shift, FIRST_CELL - 1) - shift
        add_cell(cell_of(own, shape, position + shift), cell, shape)
    if own.kind == IN_ORDER:
        own.offset = last + 1 + shift - n - m
