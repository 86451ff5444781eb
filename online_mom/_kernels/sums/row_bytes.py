"""A row as docs/state-format.md spells it, field by field, however it may lie in memory."""

import cython
from cython import address, cast, cfunc, exceptval, pointer

if not cython.compiled:
    from ..arithmetic.words import Word, move_field, move_word
    from ..input.saved_values import require
    from .row import Row, Shape, sums_of, variables_of


@cfunc
@exceptval(check=False)
def saved_size(width: cython.Py_ssize_t, terms: cython.Py_ssize_t) -> cython.Py_ssize_t:
    return 32 + 40 * width + 16 * terms


@cfunc
@exceptval(check=False)
def move_row(
    data: cython.p_uchar, row: pointer[Row], shape: pointer[Shape], writing: cython.bint
) -> cython.void:
    """Write a row to `saved_size` bytes, or read it from them. One list of fields serves both."""
    cursor = address(data)
    move_field(cursor, address(row.n), writing)
    move_field(cursor, address(row.n_missing), writing)
    move_field(cursor, address(row.squared_weight.hi), writing)
    move_field(cursor, address(row.squared_weight.lo), writing)
    i: cython.int
    for i in range(shape.width):
        variable = variables_of(row) + i
        move_field(cursor, address(variable.pivot), writing)
        move_field(cursor, address(variable.low), writing)
        move_field(cursor, address(variable.high), writing)
        move_field(cursor, address(variable.floor), writing)
        both = move_word(cursor, variable.checksum | cast(Word, variable.flags) << 32, writing)
        variable.checksum, variable.flags = cast(cython.uint, both), both >> 32
    sums = sums_of(row, shape.width)
    for i in range(shape.size):
        move_field(cursor, address(sums[i].hi), writing)
        move_field(cursor, address(sums[i].lo), writing)


@cfunc
def check_row(row: pointer[Row], shape: pointer[Shape]) -> cython.int:
    """Raise unless some events could have made this row."""
    sums = sums_of(row, shape.width)
    require(0 <= row.n < 1 << 62 and 0 <= row.n_missing < 1 << 62, "a count is out of range")
    require(sums[0].hi >= 0 and (row.n > 0 or sums[0].hi == 0), "the weight is impossible")
    i: cython.int
    zero = row.squared_weight.hi * 0 + row.squared_weight.lo * 0  # or NaN, if any is not finite
    for i in range(shape.size):
        zero += sums[i].hi * 0 + sums[i].lo * 0
    for i in range(shape.width):
        variable = variables_of(row)[i]
        zero += variable.pivot * 0 + variable.low * 0 + variable.high * 0 + variable.floor * 0
        require(variable.low <= variable.high, "a minimum is above its maximum")
        require(sums[shape.axes[i].second].hi >= -variable.floor - 1e-290, "a square is negative")
    return require(zero == 0, "a sum is not finite")
