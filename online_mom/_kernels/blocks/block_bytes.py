"""Blocks as docs/state-format.md spells them."""

import cython
from cython import address, cast, cfunc, double, exceptval, longlong, pointer
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.words import Word, move_field, move_word
    from ..input.places import EDGES, IN_ORDER, TIMED
    from ..input.saved_values import require
    from ..sums.row import Shape
    from .edges import edges_in, edges_like
    from .storage import MOST_CELLS, Blocks, blocked, cell_at, cells_like, pivots_in, terms_in


NO_BLOCKS = cython.declare(cython.const[cython.int], 255)


@cfunc
@exceptval(check=False)
def saved_blocks_size(
    kind: cython.int, count: cython.int, shape: pointer[Shape]
) -> cython.Py_ssize_t:
    if kind == NO_BLOCKS:
        return 1
    if kind == EDGES:
        return 4 + 8 * (3 + count)
    return 4 + 8 * (4 + shape.width + (count + 1) * (blocked(shape).size + 2))


@cfunc
@exceptval(check=False)
def move_blocks(
    data: cython.p_uchar,
    blocks: pointer[Blocks],
    scale: pointer[double],
    shape: pointer[Shape],
    writing: cython.bint,
) -> cython.bint:
    """Write or read all that follows the first four bytes. False if a number is not finite."""
    cursor, zero = address(data), 0.0
    move_field(cursor, scale, writing)
    i: cython.int
    k: cython.int
    for i in range(2 if blocks.kind == EDGES else shape.width):
        move_field(cursor, pivots_in(blocks) + i, writing)
        zero += pivots_in(blocks)[i] * 0
    if blocks.kind == EDGES:
        halves = cython.declare(cython.uint[2])
        for i in range(blocks.count):
            memcpy(halves, edges_in(blocks) + 2 * i, 8)
            both = move_word(cursor, halves[0] | cast(Word, halves[1]) << 32, writing)
            halves[0], halves[1] = cast(cython.uint, both), both >> 32
            memcpy(edges_in(blocks) + 2 * i, halves, 8)
            zero += edges_in(blocks)[2 * i] * 0 + edges_in(blocks)[2 * i + 1] * 0
        return zero == 0
    move_field(cursor, address(blocks.begin), writing)
    move_field(cursor, address(blocks.since), writing)
    move_field(cursor, address(blocks.offset), writing)
    for i in range(-1, blocks.count):
        cell = cell_at(blocks, shape, i)
        move_field(cursor, address(cell.key), writing)
        for k in range(-1, blocked(shape).size):  # from the squared weight on
            move_field(cursor, terms_in(cell) + k, writing)
            zero += terms_in(cell)[k] * 0
    return zero == 0


@cfunc
@exceptval(check=False)
def write_blocks(
    data: cython.p_uchar, blocks: pointer[Blocks], scale: double, shape: pointer[Shape]
) -> cython.Py_ssize_t:
    """Returns how many bytes they take. With null `data`, that is all it does."""
    if not blocks:
        if data:
            data[0] = NO_BLOCKS
        return 1
    if data:
        data[0], data[1], data[2], data[3] = blocks.kind, blocks.level, blocks.widest, blocks.count
        move_blocks(data + 4, blocks, address(scale), shape, True)
    return saved_blocks_size(blocks.kind, blocks.count, shape)


@cfunc
@exceptval(-1)
def read_blocks(
    data: cython.p_uchar,
    room: cython.Py_ssize_t,
    slot: pointer[pointer[Blocks]],
    scale: pointer[double],
    shape: pointer[Shape],
) -> cython.Py_ssize_t:
    """Fill an empty slot from bytes that may be damaged, and return how many of them that took."""
    if room and data[0] == NO_BLOCKS:
        return 1
    require(room >= 4, "blocks are cut short")
    kind, count = data[0], data[3]
    size = saved_blocks_size(kind, count, shape)
    short: cython.bint = kind == EDGES and shape.width == 1 and blocked(shape).size == 3
    known: cython.bint = (kind <= TIMED or short) and data[1] <= (40 if short else 62)
    require(known and count <= MOST_CELLS - short and size <= room, "blocks are misdescribed")
    blocks = slot[0] = (
        edges_like(cython.NULL, count) if short else cells_like(cython.NULL, shape, count)
    )
    blocks.kind, blocks.level, blocks.widest, blocks.count = kind, data[1], data[2], count
    sound = move_blocks(data + 4, blocks, scale, shape, False) and 0 <= scale[0] < 1e300
    require(sound, "a block's sum is not finite")
    i: cython.int
    for i in range(0 if short else count):
        key = cell_at(blocks, shape, i).key
        rising: cython.bint = not i or cell_at(blocks, shape, i - 1).key < key
        require(rising and key << blocks.level >> blocks.level == key, "blocks are out of order")
    far: longlong = cast(longlong, 1) << 61
    near: cython.bint = -far < blocks.offset < far and -far < blocks.begin < far
    require(kind != IN_ORDER or (near and -far < blocks.since < far), "blocks are out of place")
    return size
