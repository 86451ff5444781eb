"""Putting events in their blocks: one at a time, and taking one back."""

import cython
from cython import cfunc, double, exceptval, longlong, nogil, pointer

if not cython.compiled:
    from ..input.places import EDGES, IN_ORDER, TIMED, Place
    from ..sums.row import Row, Shape, sums_of
    from .edges import FIRST_CELL, cells_of_edges, edge_at, note_edges, suits_edges
    from .storage import (
        MOST_CELLS,
        Blocks,
        Cell,
        blocked,
        cell_at,
        cell_of,
        cells_like,
        deposit,
        disown,
        drop_oldest,
        index_of,
        move_pivots,
        pivots_in,
        settle,
        terms_in,
    )


@cfunc
@nogil
@exceptval(check=True)
def own_cells(
    slot: pointer[pointer[Blocks]], shape: pointer[Shape], more: cython.Py_ssize_t
) -> pointer[Blocks]:
    """Existing blocks in their general form, with one owner and with room for `more` cells."""
    old = slot[0]
    if old.kind == EDGES:
        slot[0] = cells_of_edges(old, shape)
        disown(old)
    elif old.owners > 1 or old.capacity < min(old.count + more, MOST_CELLS + 1):
        slot[0] = cells_like(old, shape, more)
        disown(old)
    return slot[0]


@cfunc
@nogil
@exceptval(check=True)
def settled_cells(
    slot: pointer[pointer[Blocks]],
    row: pointer[Row],
    shape: pointer[Shape],
    kind: cython.int,
    more: cython.Py_ssize_t,
) -> pointer[Blocks]:
    """As `own_cells`, settled. If there were no cells, they are now of this kind."""
    if slot[0]:
        blocks = own_cells(slot, shape, more)
    else:
        blocks = slot[0] = cells_like(cython.NULL, shape, more + 1)
        if row.n > FIRST_CELL:  # from an old file or from plain sums, so their order is unknown
            blocks.offset = -row.n
        elif row.n and kind == IN_ORDER:
            cell_of(blocks, shape, FIRST_CELL - 1)
    if not blocks.count and blocks.kind != kind:
        blocks.kind, blocks.level, blocks.widest, blocks.begin, blocks.since = kind, 0, 0, 0, 0
        blocks.offset = -row.n if kind == IN_ORDER else 0
    settle(blocks, row, shape, True)
    return blocks


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def end_of(blocks: pointer[Blocks], shape: pointer[Shape]) -> longlong:
    """The first position after the last cell."""
    return (cell_at(blocks, shape, blocks.count - 1).key + 1) << blocks.level if blocks.count else 0


@cfunc
@nogil
@exceptval(check=False)
def put_in_order(blocks: pointer[Blocks], shape: pointer[Shape], n: longlong) -> cython.void:
    """From now on the events go by their order. The cells keep theirs."""
    if blocks.kind == IN_ORDER:
        return
    if blocks.kind == TIMED:
        blocks.level = 0
        while blocks.count and n >> blocks.level >= 2 * blocks.count:
            blocks.level += 1
        for i in range(blocks.count):
            cell_at(blocks, shape, i).key = (FIRST_CELL >> blocks.level) + i
    blocks.begin = blocks.since = (
        cell_at(blocks, shape, 0).key << blocks.level if blocks.count else 0
    )
    blocks.kind, blocks.widest, blocks.offset = IN_ORDER, 0, end_of(blocks, shape) - n


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def are_few(untimed: longlong, n: longlong) -> cython.bint:
    """Whether events without a time can be set aside, so that the others still go by theirs."""
    return 4 * untimed <= n + 200


@cfunc
@nogil
@exceptval(check=False)
def cell_for(
    blocks: pointer[Blocks], shape: pointer[Shape], place: Place, n: longlong
) -> pointer[Cell]:
    """The cell of the event that follows `n` others, or null if it is to be set aside."""
    if place.kind == TIMED and blocks.kind == IN_ORDER and are_few(n, n):
        blocks.kind, blocks.count, blocks.level, blocks.offset = TIMED, 0, 0, n
    if place.kind == blocks.kind != IN_ORDER:
        blocks.widest = place.widest if place.kind == TIMED else 0
        return cell_of(blocks, shape, place.position)
    if blocks.kind == TIMED:
        blocks.offset += 1
        if are_few(blocks.offset, n):
            return cython.NULL
    put_in_order(blocks, shape, n)
    return cell_of(blocks, shape, max(n + blocks.offset, FIRST_CELL - 1))


@cfunc
@nogil
@exceptval(check=False)
def next_edge(blocks: pointer[Blocks], row: pointer[Row], shape: pointer[Shape]) -> longlong:
    """The row's n up to which events that go by their order need no work."""
    if not blocks:
        return FIRST_CELL
    if blocks.kind == EDGES:
        return edge_at(blocks, blocks.count)
    return end_of(blocks, shape) - blocks.offset if blocks.kind == IN_ORDER and blocks.count else 0


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def in_last_cell(blocks: pointer[Blocks], shape: pointer[Shape], place: Place) -> cython.bint:
    if not blocks or blocks.kind != place.kind or not blocks.count:
        return False
    return place.position >> blocks.level == cell_at(blocks, shape, blocks.count - 1).key


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def place_quickly(
    blocks: pointer[Blocks],
    scale: double,
    shape: pointer[Shape],
    place: Place,
    x: pointer[double],
    w: double,
) -> cython.bint:
    """Place an event whose cell is open already, or return False."""
    if in_last_cell(blocks, shape, place):
        return True
    if not blocks or blocks.kind != place.kind or blocks.owners > 1 or scale != 1:
        return False
    i = index_of(blocks, shape, place.position >> blocks.level)
    if i == blocks.count or cell_at(blocks, shape, i).key != place.position >> blocks.level:
        return False
    deposit(blocks, shape, cell_at(blocks, shape, i), x, 1, w)
    return True


@cfunc
@nogil
@exceptval(-1)
def place_event(
    slot: pointer[pointer[Blocks]],
    row: pointer[Row],
    shape: pointer[Shape],
    place: Place,
    x: pointer[double],
    w: double,
) -> cython.int:
    """Call this before the row takes the event."""
    if place.kind == IN_ORDER and suits_edges(slot[0], row, shape):
        return note_edges(slot, row, cython.NULL, 0, row.n + 1)
    blocks = settled_cells(slot, row, shape, place.kind, 1)
    if sums_of(row, shape.width)[0].hi < w:  # as the row's own pivots are about to
        for v in range(shape.width):
            move_pivots(blocks, shape, v, x[v])
    cell = cell_for(blocks, shape, place, row.n)
    if cell != cell_at(blocks, shape, blocks.count - 1):
        deposit(blocks, shape, cell, x, 1, w)
    return 0


@cfunc
@nogil
@exceptval(check=False)
def level_for(begin: longlong, end: longlong) -> cython.int:
    """The least at which events at all these positions fit."""
    level: cython.int = 0
    while level < 62 and (end - 1 >> level) - (max(begin, FIRST_CELL - 1) >> level) >= MOST_CELLS:
        level += 1
    return level


@cfunc
@nogil
@exceptval(check=False)
def could_hold(
    blocks: pointer[Blocks], shape: pointer[Shape], i: cython.int, x: pointer[double], w: double
) -> cython.bint:
    """Whether a cell is spread widely enough to have this event in it."""
    terms, noted = terms_in(cell_at(blocks, shape, i)), terms_in(cell_at(blocks, shape, -1))
    for v in range(shape.width):
        axis, gap = blocked(shape).axes[v], x[v] - pivots_in(blocks)[v]
        first, second = terms[axis.first] - w * gap, terms[axis.second] - w * gap * gap
        slack = 1e-5 * noted[axis.second]  # for rounding
        if second * (terms[0] - w) + slack * terms[0] < first * first:
            return False
    return terms[0] >= 0.999999 * w


@cfunc
@nogil
@exceptval(check=False)
def take_back(
    blocks: pointer[Blocks], shape: pointer[Shape], x: pointer[double], w: double
) -> cython.void:
    """Take an event out of settled blocks. It may be the oldest, as in a window, or a late one."""
    i: cython.int = 0
    if blocks.count and not could_hold(blocks, shape, 0, x, w):
        i = blocks.count - 1
        while i and not could_hold(blocks, shape, i, x, w):
            i -= 1
    deposit(blocks, shape, cell_at(blocks, shape, i) if blocks.count else cython.NULL, x, 1, -w)
    blocks.offset += blocks.kind == IN_ORDER
    if blocks.count and terms_in(cell_at(blocks, shape, 0))[0] < 1e-6 * w:
        drop_oldest(blocks, shape)
        blocks.begin = blocks.since = (
            cell_at(blocks, shape, 0).key << blocks.level if blocks.count else 0
        )
