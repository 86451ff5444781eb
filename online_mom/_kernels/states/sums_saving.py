"""The rows and the blocks of many `Sums` as bytes, one after another."""

from typing import Any

import cython
from cython import address, cfunc, pointer

if not cython.compiled:
    from ..blocks.block_bytes import read_blocks, write_blocks
    from ..input.saved_values import require
    from ..sums.row import Shape
    from ..sums.row_bytes import check_row, move_row, saved_size
    from .sums import Sums


@cfunc
def dumped_rows(states: list, shape: pointer[Shape]) -> Any:
    size = saved_size(shape.width, shape.size)
    rows = bytearray(size * len(states))
    out: cython.p_uchar = rows
    state: Sums
    for state in states:
        move_row(out, state.row, shape, True)
        out += size
    return rows


@cfunc
def restore_rows(states: list, rows: Any, shape: pointer[Shape]) -> cython.int:
    size = saved_size(shape.width, shape.size)
    require(type(rows) is bytes and len(rows) == size * len(states), "a row has the wrong length")
    source: cython.p_uchar = rows
    state: Sums
    for state in states:
        move_row(source, state.row, shape, False)
        check_row(state.row, shape)
        state.due = state.row.n
        source += size
    return 0


@cfunc
def dumped_blocks(states: list, shape: pointer[Shape]) -> dict:
    size: cython.Py_ssize_t = 0
    state: Sums
    for state in states:
        state.fetch_blocks()
        size += write_blocks(cython.NULL, state.blocks, state.scale, shape)
    if size == len(states):
        return {}
    saved = bytearray(size)
    out: cython.p_uchar = saved
    for state in states:
        out += write_blocks(out, state.blocks, state.scale, shape)
    return {"blocks": saved}


@cfunc
def restore_blocks(states: list, saved: Any, shape: pointer[Shape]) -> cython.int:
    require(type(saved) is bytes, "blocks are not binary")
    source: cython.p_uchar = saved
    room: cython.Py_ssize_t = len(saved)
    state: Sums
    for state in states:
        size = read_blocks(source, room, address(state.blocks), address(state.scale), shape)
        source, room = source + size, room - size
    return require(room == 0, "there are more blocks than states")
