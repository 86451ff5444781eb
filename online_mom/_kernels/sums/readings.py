"""Statistics of a row, and whether its sums still hold the digits for them."""

import cython
from cython import cfunc, declare, double, exceptval, nogil, pointer, sizeof
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.wide import Wide, exact_sum, minus, over, rounded, times
    from .revert import spread_of
    from .row import (
        HIGH_UNKNOWN,
        LOW_UNKNOWN,
        SUBTRACTED,
        Row,
        Shape,
        mean_of,
        shift,
        sums_of,
        variables_of,
    )


# The fields of a summary, which central moments 2 and up follow.
SUMMARY = ("n", "n_missing", "weight", "n_eff", "bessel", "min", "max", "worth", "mean")
MEAN = declare(cython.const[cython.int], 8)


@cfunc
@nogil
@exceptval(check=False)
def holds(row: pointer[Row], shape: pointer[Shape], v: cython.int, k: cython.int) -> cython.bint:
    """Whether powers to `k` of a variable are safe from underflow and from earlier subtractions."""
    variable = variables_of(row) + v
    weight = sums_of(row, shape.width)[0].hi
    reach = variable.high - variable.low
    if weight < 1e-130:
        return weight == 0
    if reach == 0 or k < 2:
        return True
    smallest = weight * reach * reach * min(weight, 1.0)
    for _ in range(2, k):
        smallest *= reach
    if smallest < 1e-280 or not variable.flags & SUBTRACTED:
        return smallest >= 1e-280
    # Noise in the squares grows by the reach with each power; the sums, by a typical deviation.
    spread = spread_of(row, shape, v).hi
    typical = spread / weight
    if shape.width == 1 and shape.size > 4:
        typical = sums_of(row, 1)[4].hi / sums_of(row, 1)[2].hi
    return spread >= variable.floor * (reach * reach / abs(typical)) ** (k / 2.0 - 1)


@cfunc
@nogil
@exceptval(check=False)
def has_faded_away(row: pointer[Row], shape: pointer[Shape]) -> cython.bint:
    """Whether decay has left too little weight to hold the moments."""
    if sums_of(row, shape.width)[0].hi > 1e-60 or row.n == 0:
        return False
    for v in range(shape.width):
        if not holds(row, shape, v, shape.axes[v].top):
            return True
    return sums_of(row, shape.width)[0].hi == 0


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def variance_of(row: pointer[Row], shape: pointer[Shape], v: cython.int) -> double:
    sums = sums_of(row, shape.width)
    offset = over(sums[shape.axes[v].first], sums[0])
    square, shifted = over(sums[shape.axes[v].second], sums[0]), times(offset, offset)
    head = exact_sum(square.hi, -shifted.hi)
    variance = head.hi + (head.lo + (square.lo - shifted.lo))
    return 0.0 if variance < 0 else variance


@cfunc
@nogil
@exceptval(check=False)
def n_eff_of(row: pointer[Row], shape: pointer[Shape], counts: cython.bint) -> double:
    weight = sums_of(row, shape.width)[0]
    if counts or weight.hi == 0:
        return weight.hi
    return rounded(over(times(weight, weight), row.squared_weight))


@cfunc
@nogil
@exceptval(check=False)
def worth_of(row: pointer[Row], shape: pointer[Shape], counts: cython.bint) -> double:
    """How many events the row is worth when it is asked whether there are enough for a fit.

    That is the effective number, and half an event more: two whose weights differ a little are
    still two. Counts that have decayed are worth what relative weights would be.
    """
    return max(n_eff_of(row, shape, False), n_eff_of(row, shape, True) * counts) + 0.5


@cfunc
@nogil
@exceptval(check=False)
def bessel_of(row: pointer[Row], shape: pointer[Shape], counts: cython.bint) -> double:
    """n_eff / (n_eff - 1), without the cancellation when one weight dwarfs the rest."""
    weight = sums_of(row, shape.width)[0]
    whole = weight if counts else times(weight, weight)
    pairs = minus(whole, Wide(1.0, 0.0) if counts else row.squared_weight)
    if pairs.hi <= 1e-28 * whole.hi:
        return NAN
    return rounded(over(whole, pairs))


@cfunc
@nogil
@exceptval(check=False)
def centre(sums: pointer[Wide], shape: pointer[Shape]) -> cython.void:
    """Turn sums about the pivots into sums about the exact means."""
    v: cython.int
    for v in range(shape.width):
        first = shape.axes[v].first
        offset = over(sums[first], sums[0])
        shift(sums, shape, v, Wide(-offset.hi, -offset.lo))
        sums[first] = Wide(0.0, 0.0)


@cfunc
@nogil
@exceptval(check=False)
def summarise(
    row: pointer[Row],
    shape: pointer[Shape],
    counts: cython.bint,
    out: pointer[double],
    stride: cython.Py_ssize_t,
) -> cython.void:
    """Write the SUMMARY of a single variable. What its sums cannot hold is NaN."""
    variable = variables_of(row)
    sums = declare(Wide[17])
    memcpy(sums, sums_of(row, 1), shape.size * sizeof(Wide))
    empty: cython.bint = sums[0].hi == 0
    out[0] = row.n
    out[stride] = row.n_missing
    out[2 * stride] = sums[0].hi
    out[3 * stride] = n_eff_of(row, shape, counts)
    out[4 * stride] = bessel_of(row, shape, counts)
    out[5 * stride] = NAN if empty or variable.flags & LOW_UNKNOWN else variable.low
    out[6 * stride] = NAN if empty or variable.flags & HIGH_UNKNOWN else variable.high
    out[7 * stride] = worth_of(row, shape, counts)
    out[MEAN * stride] = mean_of(row, shape, 0) if holds(row, shape, 0, 1) else NAN
    centre(sums, shape)
    k: cython.int
    for k in range(2, shape.size):
        moment = rounded(over(sums[k], sums[0])) if holds(row, shape, 0, k) else NAN
        out[(MEAN + k - 1) * stride] = 0.0 if moment < 0 and k % 2 == 0 else moment
