"""Taking an event out of a row, and noticing when that cancels the digits away."""

import cython
from cython import cast, cfunc, declare, double, exceptval, nogil, pointer
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.string import memset

if not cython.compiled:
    from ..arithmetic.wide import Wide, minus, over, times
    from .row import (
        FADED,
        HIGH_UNKNOWN,
        LOW_UNKNOWN,
        SUBTRACTED,
        Row,
        Shape,
        Variable,
        add_terms,
        fingerprint,
        mean_of,
        sums_of,
        variables_of,
    )


REVERTED = declare(cython.const[cython.int], 0)
NEVER_ADDED = declare(cython.const[cython.int], 1)
DIGITS_LOST = declare(cython.const[cython.int], 2)

# The rounding error of a wide sum, times 1e10: what is left must keep ten digits.
NOISE = declare(cython.const[double], 2.5e-22)


@cfunc
@nogil
@exceptval(check=False)
def spread_of(row: pointer[Row], shape: pointer[Shape], v: cython.int) -> Wide:
    """The sum of squares about the mean."""
    sums = sums_of(row, shape.width)
    first = sums[shape.axes[v].first]
    return minus(sums[shape.axes[v].second], times(first, over(first, sums[0])))


@cfunc
@nogil
@exceptval(check=False)
def make_constant(
    row: pointer[Row], shape: pointer[Shape], v: cython.int, value: double
) -> cython.bint:
    """If every value left of a variable is `value`, clear the noise out of its sums."""
    variable = variables_of(row) + v
    if variable.checksum != cast(cython.uint, row.n * fingerprint(value)):
        return False
    variable[0] = Variable(value, value, value, 0.0, variable.checksum, variable.flags & FADED)
    i: cython.int
    for i in range(shape.axes[v].start, shape.axes[v].end):
        if shape.links[i].term < shape.size:
            sums_of(row, shape.width)[shape.links[i].term] = Wide(0.0, 0.0)
    return True


@cfunc
@nogil
@exceptval(check=False)
def revert_values(
    row: pointer[Row], shape: pointer[Shape], x: pointer[double], w: double, scratch: pointer[Wide]
) -> cython.int:
    """Undo `add_several`. Unless this returns REVERTED, the row is spoilt."""
    variables, sums = variables_of(row), sums_of(row, shape.width)
    weight = sums[0].hi
    if w == 0:
        return REVERTED
    if row.n == 0 or w > weight * (1 + 1e-12):
        return NEVER_ADDED
    row.n -= 1
    v: cython.int
    for v in range(shape.width):
        variable = variables + v
        if x[v] < variable.low and not variable.flags & LOW_UNKNOWN:
            return NEVER_ADDED
        if x[v] > variable.high and not variable.flags & HIGH_UNKNOWN:
            return NEVER_ADDED
        variable.flags |= SUBTRACTED
        if variable.low < variable.high:
            variable.flags |= LOW_UNKNOWN * (x[v] == variable.low)
            variable.flags |= HIGH_UNKNOWN * (x[v] == variable.high)
        variable.floor += NOISE * sqrt(row.n + 1.0) * sums[shape.axes[v].second].hi
        variable.checksum -= fingerprint(x[v])
    add_terms(row, shape, x, -w, scratch)
    if row.n == 0 and sums[0].hi <= 1e-12 * weight:
        n_missing = row.n_missing
        memset(row, 0, shape.bytes)
        row.n_missing = n_missing
        return REVERTED
    if sums[0].hi <= 1e-10 * weight:  # the squared weights go first
        return DIGITS_LOST
    row.n = max(row.n, 1)  # part of a counted event may stay
    for v in range(shape.width):
        spread, floor = spread_of(row, shape, v).hi, variables[v].floor
        if spread < -floor:
            return NEVER_ADDED
        if spread < floor and not (
            make_constant(row, shape, v, mean_of(row, shape, v))
            or make_constant(row, shape, v, 0.0)
        ):
            return DIGITS_LOST
    return REVERTED
