"""A row's sums cut into at most 32 consecutive blocks, which show how far its events are dependent.

A block is a cell of positions, `position >> level`. A position is a time or a place in the feed.
The level is the least at which the events fit, so it does not depend on their order.

Most events cost nothing here. What the row has gained since its total was last noted belongs to the
last cell, and is moved there by `settle` only when another cell opens, or the blocks are read.
Weight that was noted but is in no cell is set aside: nobody knows where it belongs.
"""

import cython
from cython import cast, cfunc, declare, double, exceptval, longlong, nogil, pointer, sizeof, struct
from cython.cimports.cpython.mem import PyMem_RawFree, PyMem_RawMalloc
from cython.cimports.libc.string import memcpy, memmove, memset

if not cython.compiled:
    from ..input.places import TIMED
    from ..sums.row import Row, Shape, sums_of, variables_of


MOST_CELLS = declare(cython.const[cython.int], 32)

# In memory this is followed by the pivots, a cell with the noted total, and then the cells.
Blocks = struct(
    owners=cython.int,  # copies of a state share their blocks until one of them changes
    kind=cython.uchar,  # what the positions are: see `Place`
    level=cython.uchar,
    widest=cython.uchar,  # the highest level that a decay allows, or 0
    count=cython.uchar,
    capacity=cython.uchar,
    begin=longlong,  # the first position, if they are counted
    since=longlong,  # the first position of the whole feed, of which this may be a later part
    offset=longlong,  # of a counted position from the row's n; if timed, the events without a time
)
# In memory this is followed by a double for each term of the blocks' shape.
Cell = struct(key=longlong, squared_weight=double)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def blocked(shape: pointer[Shape]) -> pointer[Shape]:
    return cast(pointer[Shape], shape.blocked)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def pivots_in(blocks: pointer[Blocks]) -> pointer[double]:
    return cast(pointer[double], blocks + 1)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def cell_at(blocks: pointer[Blocks], shape: pointer[Shape], i: cython.int) -> pointer[Cell]:
    """Cell -1 is the noted total."""
    stride = blocked(shape).size + 2
    return cast(pointer[Cell], pivots_in(blocks) + shape.width + (i + 1) * stride)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def terms_in(cell: pointer[Cell]) -> pointer[double]:
    return cast(pointer[double], cell + 1)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def cell_bytes(shape: pointer[Shape]) -> cython.size_t:
    return sizeof(Cell) + blocked(shape).size * sizeof(double)


@cfunc
@nogil
@exceptval(check=False)
def blocks_bytes(shape: pointer[Shape], cells: cython.int) -> cython.size_t:
    return sizeof(Blocks) + shape.width * sizeof(double) + (cells + 1) * cell_bytes(shape)


@cfunc
@nogil
@exceptval(check=True)
def raw_blocks(
    size: cython.size_t, source: pointer[Blocks], used: cython.size_t
) -> pointer[Blocks]:
    """Memory with one owner. It starts with `used` bytes of the source, or of zeros."""
    blocks = cast(pointer[Blocks], PyMem_RawMalloc(size))
    if not blocks:
        with cython.gil:
            raise MemoryError
    if source:
        memcpy(blocks, source, used)
    else:
        memset(blocks, 0, used)
    blocks.owners = 1
    return blocks


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def disown(blocks: pointer[Blocks]) -> cython.void:
    if blocks:
        blocks.owners -= 1
        if not blocks.owners:
            PyMem_RawFree(blocks)


@cfunc
@nogil
@exceptval(check=True)
def cells_like(
    source: pointer[Blocks], shape: pointer[Shape], more: cython.Py_ssize_t
) -> pointer[Blocks]:
    """A copy, or new blocks if there is no source, with room for `more` cells."""
    count: cython.int = source.count if source else 0
    capacity: cython.int = min((count + more + 3) & ~3, MOST_CELLS + 1)
    blocks = raw_blocks(blocks_bytes(shape, capacity), source, blocks_bytes(shape, count))
    blocks.capacity = capacity
    return blocks


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def add_cell(cell: pointer[Cell], other: pointer[Cell], shape: pointer[Shape]) -> cython.void:
    cell.squared_weight += other.squared_weight
    own, theirs = terms_in(cell), terms_in(other)
    k: cython.int
    for k in range(blocked(shape).size):
        own[k] += theirs[k]


@cfunc
@nogil
@exceptval(check=False)
def move_pivots(
    blocks: pointer[Blocks], shape: pointer[Shape], v: cython.int, to: double
) -> cython.void:
    """As `move_pivot`, for every cell."""
    step, axis = pivots_in(blocks)[v] - to, blocked(shape).axes[v]
    pivots_in(blocks)[v] = to
    links, size = blocked(shape).links, blocked(shape).size
    i: cython.int
    j: cython.int
    power: cython.int
    for i in range(-1, blocks.count if step else -1):
        terms = terms_in(cell_at(blocks, shape, i))
        for power in range(1, axis.top + 1):
            for j in range(axis.end - 1, axis.start - 1, -1):
                if links[j].power >= power and links[j].term < size:
                    terms[links[j].term] += step * terms[links[j].lower]


@cfunc
@nogil
@exceptval(check=False)
def settle(
    blocks: pointer[Blocks], row: pointer[Row], shape: pointer[Shape], keep: cython.bint
) -> cython.void:
    """Note the row's total. What is new in it goes to the last cell or, unless `keep`, aside."""
    k: cython.int
    for k in range(shape.width):
        if pivots_in(blocks)[k] != variables_of(row)[k].pivot:
            move_pivots(blocks, shape, k, variables_of(row)[k].pivot)
    noted, sums = cell_at(blocks, shape, -1), sums_of(row, shape.width)
    last = cell_at(blocks, shape, blocks.count - 1 if keep else -1)
    last.squared_weight += row.squared_weight.hi - noted.squared_weight
    noted.squared_weight = row.squared_weight.hi
    for k in range(blocked(shape).size):
        total = sums[shape.sources[k]].hi
        terms_in(last)[k] += total - terms_in(noted)[k]
        terms_in(noted)[k] = total


@cfunc
@nogil
@exceptval(check=False)
def scale_cells(blocks: pointer[Blocks], shape: pointer[Shape], factor: double) -> cython.void:
    i: cython.int
    k: cython.int
    for i in range(-1, blocks.count):
        cell = cell_at(blocks, shape, i)
        cell.squared_weight = cell.squared_weight * factor * factor
        for k in range(blocked(shape).size):
            terms_in(cell)[k] *= factor


@cfunc
@nogil
@exceptval(check=False)
def coarsen(blocks: pointer[Blocks], shape: pointer[Shape], level: cython.int) -> cython.void:
    if level <= blocks.level:
        return
    kept: cython.int = 0
    i: cython.int
    for i in range(blocks.count):
        cell = cell_at(blocks, shape, i)
        cell.key >>= level - blocks.level
        if kept and cell_at(blocks, shape, kept - 1).key == cell.key:
            add_cell(cell_at(blocks, shape, kept - 1), cell, shape)
        else:
            memmove(cell_at(blocks, shape, kept), cell, cell_bytes(shape))
            kept += 1
    blocks.count, blocks.level = kept, level


@cfunc
@nogil
@exceptval(check=False)
def drop_oldest(blocks: pointer[Blocks], shape: pointer[Shape]) -> cython.void:
    blocks.count -= 1
    memmove(cell_at(blocks, shape, 0), cell_at(blocks, shape, 1), blocks.count * cell_bytes(shape))


@cfunc
@nogil
@exceptval(check=False)
def is_fading(blocks: pointer[Blocks], shape: pointer[Shape]) -> cython.bint:
    """Whether wider cells would leave nearly all the weight in the last few of them."""
    if blocks.kind == TIMED:  # weights would make the answer depend on the order of arrival
        return 0 < blocks.widest <= blocks.level
    older, newer = 0.0, 0.0
    i: cython.int
    for i in range(MOST_CELLS // 2):
        older += cell_at(blocks, shape, i).squared_weight
        newer += cell_at(blocks, shape, i + MOST_CELLS // 2).squared_weight
    return 5 * older <= newer


@cfunc
@nogil
@exceptval(check=False)
def trim(blocks: pointer[Blocks], shape: pointer[Shape]) -> cython.void:
    """Get rid of one cell too many: join the oldest two, or else make all of them wider."""
    i: cython.int
    while blocks.count > MOST_CELLS:
        if is_fading(blocks, shape) or blocks.level >= 62:
            add_cell(cell_at(blocks, shape, 1), cell_at(blocks, shape, 0), shape)
            drop_oldest(blocks, shape)
            continue
        nearest: cython.ulonglong = -1
        for i in range(MOST_CELLS):
            apart = cell_at(blocks, shape, i).key ^ cell_at(blocks, shape, i + 1).key
            nearest = min(nearest, cast(cython.ulonglong, apart))
        level: cython.int = blocks.level + 1
        while nearest > 1 and level < 62 and level != blocks.widest:
            nearest, level = nearest >> 1, level + 1
        coarsen(blocks, shape, level)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def index_of(blocks: pointer[Blocks], shape: pointer[Shape], key: longlong) -> cython.int:
    """Of the first cell whose key is at least this."""
    last: cython.int = blocks.count - 1
    if last < 0 or cell_at(blocks, shape, last).key <= key:
        return last + (last < 0 or cell_at(blocks, shape, last).key < key)
    guess = key - cell_at(blocks, shape, 0).key  # which is right if no cell between is empty
    if 0 <= guess < last and cell_at(blocks, shape, guess).key == key:
        return guess
    i: cython.int = 0
    step: cython.int = 16
    while step:
        i += step * (cell_at(blocks, shape, min(i + step - 1, last)).key < key)
        step >>= 1
    return i


@cfunc
@nogil
@exceptval(check=False)
def cell_of(blocks: pointer[Blocks], shape: pointer[Shape], position: longlong) -> pointer[Cell]:
    """The cell of a position, which is opened if need be. There must be room for one."""
    key = position >> blocks.level
    i = index_of(blocks, shape, key)
    cell = cell_at(blocks, shape, i)
    if i < blocks.count and cell.key == key:
        return cell
    if i < blocks.count:
        memmove(cell_at(blocks, shape, i + 1), cell, (blocks.count - i) * cell_bytes(shape))
    memset(cell, 0, cell_bytes(shape))
    cell.key = key
    blocks.count += 1
    if blocks.count <= MOST_CELLS:
        return cell
    trim(blocks, shape)
    return cell_at(blocks, shape, index_of(blocks, shape, position >> blocks.level))


@cfunc
@nogil
@exceptval(check=False)
def deposit(
    blocks: pointer[Blocks],
    shape: pointer[Shape],
    cell: pointer[Cell],
    x: pointer[double],
    stride: cython.int,
    w: double,
) -> cython.void:
    """Note an event, and add it to a cell unless that is null. Its values lie `stride` apart."""
    products = declare(double[17])
    noted, pivots, terms = cell_at(blocks, shape, -1), pivots_in(blocks), blocked(shape).terms
    total = terms_in(noted)
    noted.squared_weight += w * abs(w)
    total[0] += w
    if cell:
        cell.squared_weight += w * abs(w)
        terms_in(cell)[0] += w
    products[0] = w  # by degree: a term's parent is the last one of the degree below
    k: cython.int
    for k in range(1, blocked(shape).size):
        v = terms[k].factor
        product = products[terms[k].degree - 1] * (x[v * stride] - pivots[v])
        products[terms[k].degree] = product
        total[k] += product
        if cell:
            terms_in(cell)[k] += product
