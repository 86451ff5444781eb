"""Sums of one variable that another system has added up, as a state."""

from typing import Any

import cython
from cython import address, cast, ccall, cfunc, declare, double, longlong, pointer, sizeof
from cython.cimports.libc.string import memset

if not cython.compiled:
    from ..arithmetic.wide import Wide
    from ..blocks.placing import cell_for, level_for, settled_cells
    from ..blocks.storage import coarsen, settle
    from ..input.places import IN_ORDER, TIMED, Place
    from ..sums.row import (
        HIGH_UNKNOWN,
        LOW_UNKNOWN,
        SUBTRACTED,
        Row,
        Variable,
        fingerprint,
        mean_of,
        move_pivot,
        recentre,
        sums_of,
        variables_of,
    )
    from .sums import Sums, new_sums


# The numbers that describe a piece of a feed. Its sums of w (x - pivot)**k follow, from k = 0.
PIECE = ("n", "n_missing", "squared_weight", "low", "high")
# The rounding error of a piece's plain sums, times 1e10: see `revert`.
PIECE_NOISE = declare(cython.const[double], 1e-4)


@ccall
def assume_sums(
    state: Sums, n: longlong, sums: list, pivot: double, ends: tuple, known: tuple, floor: double
) -> cython.int:
    """Fill a blank state from (high, low) sums of the powers of x - pivot.

    `ends` are the least and the greatest value where they are `known`, and otherwise guesses.
    """
    shape, row = address(state.layout.shape), state.row
    variable, own = variables_of(row), sums_of(row, 1)
    k: cython.int
    for k in range(shape.size):
        own[k] = Wide(sums[k][0], sums[k][1])
    row.n, row.squared_weight = n, own[0]
    state.due = row.n
    flags: cython.uint = SUBTRACTED | LOW_UNKNOWN * (not known[0]) | HIGH_UNKNOWN * (not known[1])
    variable[0] = Variable(pivot, ends[0], ends[1], floor, 0, flags)
    move_pivot(row, shape, 0, mean_of(row, shape, 0))
    if all(known) and variable.low == variable.high:
        make_one_value(row, shape.size, variable.low)
    return 0


@cfunc
@cython.exceptval(check=False)
def make_one_value(row: pointer[Row], size: cython.int, x: double) -> cython.void:
    variables_of(row)[0] = Variable(x, x, x, 0.0, cast(cython.uint, row.n * fingerprint(x)), 0)
    memset(sums_of(row, 1) + 1, 0, (size - 1) * sizeof(Wide))


@ccall
@cython.exceptval(-1)
def add_pieces(state: Sums, pieces: Any, pivot: double, times: Any) -> cython.int:
    """Fill a blank state and its blocks from the consecutive pieces of a feed, one a row.

    `times` has the first and the last time of each, or is None. Returns the level of the blocks.
    """
    table: cython.const[double][:, ::1] = pieces
    ends: cython.const[longlong][:, ::1] = times
    shape = address(state.layout.shape)
    if shape.width != 1 or table.shape[1] != len(PIECE) + shape.size:
        raise TypeError("the pieces do not suit the layout")
    if times is not None and (ends.shape[0] != table.shape[0] or ends.shape[1] != 2):
        raise TypeError("each piece needs two times")
    part, place = new_sums(state.layout, cython.NULL), Place(IN_ORDER, 0, 0)
    total: longlong = 0
    i: cython.Py_ssize_t
    for i in range(table.shape[0]):
        total += cast(longlong, table[i, 0])
    for i in range(table.shape[0]):
        if times is not None:
            place = Place(TIMED, 0, ends[i, 0])
        state.row.n_missing += cast(longlong, table[i, 1])
        if table[i, 0] == 1:
            x: double = table[i, 3]
            state.add_placed(address(x), table[i, 5], place)
        elif table[i, 0]:
            read_piece(part, cast(pointer[double], address(table[i, 0])), pivot)
            append_piece(state, part, place, total)
    return state.blocks.level if state.blocks else 0


@cfunc
@cython.exceptval(check=False)
def read_piece(part: Sums, numbers: pointer[double], pivot: double) -> cython.void:
    shape, row = address(part.layout.shape), part.row
    row[0] = Row(cast(longlong, numbers[0]), 0, Wide(numbers[2], 0.0))
    floor: double = PIECE_NOISE * numbers[7]
    variables_of(row)[0] = Variable(pivot, numbers[3], numbers[4], floor, 0, 0)
    k: cython.int
    for k in range(shape.size):
        sums_of(row, 1)[k] = Wide(numbers[5 + k], 0.0)
    if numbers[3] == numbers[4]:
        make_one_value(row, shape.size, numbers[3])
    recentre(row, shape)


@cfunc
@cython.exceptval(-1)
def append_piece(state: Sums, part: Sums, place: Place, total: longlong) -> cython.int:
    """A piece cannot be split, so it goes to the cell of its middle event, or of its first time."""
    shape, slot = address(state.layout.shape), state.slot()
    if slot:
        blocks = settled_cells(slot, state.row, shape, place.kind, 1)
        if place.kind == IN_ORDER:
            coarsen(blocks, shape, level_for(0, total))
        cell_for(blocks, shape, place, state.row.n + part.row.n // 2)
    state.merge_row(part)
    if slot:
        settle(slot[0], state.row, shape, True)
    state.due = state.row.n
    return 0
