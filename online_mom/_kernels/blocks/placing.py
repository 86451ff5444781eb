"""Putting events in their blocks: one event, a chunk of a batch, or one that is taken back."""

import cython
from cython import (
    cfunc,
    declare,
    double,
    exceptval,
    longlong,
    nogil,
    pointer,
    struct,
)

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.columns import Column, Support, any_outside, integer_at, load, load_into
    from ..input.places import EDGES, IN_ORDER, TIMED, Place
    from ..sums.products import Bench
    from ..sums.row import Row, Shape, sums_of, variables_of
    from .edges import FIRST_CELL, cells_of_edges, edge_at, note_edges, suits_edges
    from .storage import (
        MOST_CELLS,
        Blocks,
        Cell,
        blocked,
        cell_at,
        cell_of,
        cells_like,
        coarsen,
        deposit,
        disown,
        drop_oldest,
        index_of,
        move_pivots,
        pivots_in,
        settle,
        terms_in,
    )


# Where a batch's rows go. `positions` is null if they go by their order.
Site = struct(slot=pointer[pointer[Blocks]], place=Place, positions=pointer[Column], latest=double)
# What `place_chunk` has to do, if it is not 0.
IN_EDGES = declare(cython.const[cython.int], 1)
IN_CELLS = declare(cython.const[cython.int], 2)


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
    stop = start + count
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
def level_for(begin: longlong, end: longlong) -> cython.int:
    """The least at which events at all these positions fit."""
    level: cython.int = 0
    while level < 62 and (end - 1 >> level) - (max(begin, FIRST_CELL - 1) >> level) >= MOST_CELLS:
        level += 1
    return level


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
        for i in range(count):
            w[i] = w[i] if x[i] == x[i] else 0.0
            x[i] = x[i] if x[i] == x[i] else 0.0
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
        for v in range(i, stop):
            n += w[v] != 0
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
