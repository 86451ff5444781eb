"""Powers up to the fourth of a chunk of single values, in one pass.

The weights and the first powers are summed exactly, the higher powers in plain doubles.
"""

import cython
from cython import cast, cfunc, declare, double, exceptval, nogil, pointer
from cython.cimports.libc.math import INFINITY, fma

if not cython.compiled:
    from ..arithmetic.lanes import LANES, add_to_lane, fold, fold_extent, fold_plain
    from ..arithmetic.wide import Wide, exact_product, exact_sum, minus, times
    from .row import (
        Row,
        Shape,
        Variable,
        add_value,
        drifted,
        fingerprint,
        mean_of,
        merge_rows,
        sums_of,
        variables_of,
    )


# The rounding error of a plain sum, times 1e10: see `revert`.
PLAIN_NOISE = declare(cython.const[double], 2e-6)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def sum_unweighted(
    out: pointer[Wide], variable: pointer[Variable], x: pointer[double], count: cython.int
) -> cython.void:
    hi, lo = declare(double[16]), declare(double[16])
    low, high = declare(double[16]), declare(double[16])
    second, third, fourth = declare(double[16]), declare(double[16]), declare(double[16])
    totals, checksums = declare(double[48]), declare(cython.ulonglong[16])
    pivot = variable.pivot
    lane: cython.int
    done: cython.int
    for lane in range(LANES):
        hi[lane] = lo[lane] = totals[lane] = totals[lane + 16] = totals[lane + 32] = 0.0
        low[lane], high[lane], checksums[lane] = x[0], x[0], 0
    for done in range(0, count, 1024):  # a lane's rounding stays small over 64 values
        for lane in range(LANES):
            second[lane] = third[lane] = fourth[lane] = 0.0
        for _ in range(min(1024, count - done) // LANES):
            for lane in range(LANES):
                value = x[lane]
                total = exact_sum(hi[lane], value)
                hi[lane] = total.hi
                lo[lane] += total.lo
                deviation = value - pivot
                square = deviation * deviation
                second[lane] = fma(deviation, deviation, second[lane])
                third[lane] = fma(square, deviation, third[lane])
                fourth[lane] = fma(square, square, fourth[lane])
                low[lane], high[lane] = min(low[lane], value), max(high[lane], value)
                checksums[lane] += fingerprint(value)
            x += LANES
        for lane in range(LANES):
            totals[lane] += second[lane]
            totals[lane + 16] += third[lane]
            totals[lane + 32] += fourth[lane]
    out[0] = Wide(count, 0.0)
    out[1] = minus(fold(hi, lo), exact_product(count, pivot))
    out[5] = Wide(count, 0.0)
    out[2], out[3], out[4] = fold_plain(totals), fold_plain(totals + 16), fold_plain(totals + 32)
    variable.low, variable.high = fold_extent(low, high)
    for lane in range(LANES):
        variable.checksum += cast(cython.uint, checksums[lane])


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def sum_weighted(
    out: pointer[Wide],
    variable: pointer[Variable],
    x: pointer[double],
    w: pointer[double],
    count: cython.int,
) -> cython.void:
    """Every weight must be above 0, or the extremes would be wrong."""
    hi, lo = declare(double[48]), declare(double[48])
    low, high = declare(double[16]), declare(double[16])
    plain, checksums = declare(double[48]), declare(cython.ulonglong[16])
    pivot = variable.pivot
    lane: cython.int
    for lane in range(48):
        hi[lane] = lo[lane] = plain[lane] = 0.0
    for lane in range(LANES):
        low[lane], high[lane], checksums[lane] = x[0], x[0], 0
    for _ in range(count // LANES):
        for lane in range(LANES):
            value, weight = x[lane], w[lane]
            deviation = exact_sum(value, -pivot)
            first = times(Wide(weight, 0.0), deviation)
            add_to_lane(hi, lo, lane, Wide(weight, 0.0))
            add_to_lane(hi, lo, lane + 16, first)
            add_to_lane(hi, lo, lane + 32, exact_product(weight, weight))
            square = first.hi * deviation.hi
            plain[lane] += square
            plain[lane + 16] = fma(square, deviation.hi, plain[lane + 16])
            plain[lane + 32] = fma(square * deviation.hi, deviation.hi, plain[lane + 32])
            low[lane], high[lane] = min(low[lane], value), max(high[lane], value)
            checksums[lane] += fingerprint(value)
        x, w = x + LANES, w + LANES
    out[0], out[1], out[5] = fold(hi, lo), fold(hi + 16, lo + 16), fold(hi + 32, lo + 32)
    out[2], out[3], out[4] = fold_plain(plain), fold_plain(plain + 16), fold_plain(plain + 32)
    variable.low, variable.high = fold_extent(low, high)
    for lane in range(LANES):
        variable.checksum += cast(cython.uint, checksums[lane])


@cfunc
@nogil
@exceptval(check=False)
def sum_powers(
    row: pointer[Row],
    size: cython.int,
    x: pointer[double],
    w: pointer[double],
    count: cython.int,
    pivot: double,
) -> cython.void:
    """Fill a row from a whole number of lanes of values."""
    variable = variables_of(row)
    variable[0] = Variable(pivot, 0.0, 0.0, 0.0, 0, 0)
    sums = declare(Wide[6])  # of powers 0 to 4, and of the squared weights
    if w:
        sum_weighted(sums, variable, x, w, count)
    else:
        sum_unweighted(sums, variable, x, count)
    row[0], variable.floor = Row(count, 0, sums[5]), PLAIN_NOISE * sums[2].hi
    k: cython.int
    for k in range(size):
        sums_of(row, 1)[k] = sums[k]


@cfunc
@nogil
@exceptval(check=False)
def add_powers(
    row: pointer[Row],
    shape: pointer[Shape],
    x: pointer[double],
    w: pointer[double],
    count: cython.int,
    part: pointer[Row],
) -> cython.bint:
    """Add a chunk, about the row's own pivot if that will do. False if a value is not finite."""
    sums, new = sums_of(row, 1), sums_of(part, 1)
    whole = count - count % LANES
    if whole:
        sum_powers(part, shape.size, x, w, whole, variables_of(row).pivot if sums[0].hi else x[0])
        if not new[2].hi < INFINITY:
            return False
        if drifted(sums[0].hi + new[0].hi, sums[1].hi + new[1].hi, sums[2].hi + new[2].hi):
            sum_powers(part, shape.size, x, w, whole, mean_of(part, shape, 0))
        merge_rows(row, part, shape)
    i: cython.int
    for i in range(whole, count):
        add_value(row, shape, x[i], w[i] if w else 1.0)
    return True
