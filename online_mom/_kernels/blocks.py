"""Summing many events at once, in independent lanes that the compiler turns into vector code.

The number of lanes is fixed, so every instruction set gives the same bits.
"""

import cython
from cython import cast, cfunc, declare, double, exceptval, nogil, pointer, sizeof, struct
from cython.cimports.libc.math import INFINITY, fma
from cython.cimports.libc.string import memset

if not cython.compiled:
    from .columns import Column, Support, any_outside, load, load_into, outside
    from .rows import (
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
    from .wide import Wide, exact_product, exact_sum, minus, plus, times

LANES = declare(cython.const[cython.int], 16)
BLOCK = declare(cython.const[cython.int], 1024)
# The rounding error of a plain sum, times 1e10: see `revert`.
PLAIN_NOISE = declare(cython.const[double], 2e-6)

# Scratch memory: a row, and strips of `block` doubles.
Bench = struct(row=pointer[Row], strips=pointer[double], block=cython.int)


@cfunc
@nogil
@exceptval(check=False)
def fold(hi: pointer[double], lo: pointer[double]) -> Wide:
    """The sum of the lanes."""
    lane: cython.int
    for lane in range(8):
        pair = exact_sum(hi[lane], hi[lane + 8])
        hi[lane], lo[lane] = pair.hi, pair.lo + (lo[lane] + lo[lane + 8])
    for lane in range(4):
        pair = exact_sum(hi[lane], hi[lane + 4])
        hi[lane], lo[lane] = pair.hi, pair.lo + (lo[lane] + lo[lane + 4])
    even = plus(Wide(hi[0], lo[0]), Wide(hi[2], lo[2]))
    return plus(even, plus(Wide(hi[1], lo[1]), Wide(hi[3], lo[3])))


@cfunc
@nogil
@exceptval(check=False)
def fold_plain(lanes: pointer[double]) -> Wide:
    lane: cython.int
    for lane in range(4):
        lanes[lane] = (lanes[lane] + lanes[lane + 8]) + (lanes[lane + 4] + lanes[lane + 12])
    return Wide((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]), 0.0)


@cfunc
@nogil
@exceptval(check=False)
def fold_extent(low: pointer[double], high: pointer[double], out: pointer[Variable]) -> cython.void:
    lane: cython.int
    for lane in range(8):
        low[lane], high[lane] = min(low[lane], low[lane + 8]), max(high[lane], high[lane + 8])
    out.low, out.high = low[0], high[0]
    for lane in range(1, 8):
        out.low, out.high = min(out.low, low[lane]), max(out.high, high[lane])


@cfunc
@nogil
@exceptval(check=False)
def sum_powers(
    row: pointer[Row], size: cython.int, x: pointer[double], count: cython.int, pivot: double
) -> cython.void:
    """Fill a row of order 2 to 4 from unweighted values, in one pass. The first sum is exact."""
    hi, lo = declare(double[16]), declare(double[16])
    second, third, fourth = declare(double[16]), declare(double[16]), declare(double[16])
    low, high = declare(double[16]), declare(double[16])
    checksums = declare(cython.ulonglong[16])
    lane: cython.int
    for lane in range(LANES):
        hi[lane] = lo[lane] = second[lane] = third[lane] = fourth[lane] = 0.0
        low[lane] = high[lane] = x[0]
        checksums[lane] = 0
    for _ in range(count // LANES):
        for lane in range(LANES):
            value = x[lane]
            total = exact_sum(hi[lane], value)
            hi[lane] = total.hi
            lo[lane] += total.lo
            deviation = value - pivot
            square = deviation * deviation
            second[lane] += square
            third[lane] = fma(square, deviation, third[lane])
            fourth[lane] = fma(square, square, fourth[lane])
            low[lane] = min(low[lane], value)
            high[lane] = max(high[lane], value)
            checksums[lane] += fingerprint(value)
        x += LANES
    variable, sums = variables_of(row), sums_of(row, 1)
    row[0] = Row(count, 0, Wide(count, 0.0))
    sums[0] = Wide(count, 0.0)
    sums[1] = minus(fold(hi, lo), exact_product(count, pivot))
    sums[2] = fold_plain(second)
    if size > 3:
        sums[3] = fold_plain(third)
    if size > 4:
        sums[4] = fold_plain(fourth)
    variable[0] = Variable(pivot, 0.0, 0.0, PLAIN_NOISE * sums[2].hi, 0, 0)
    fold_extent(low, high, variable)
    for lane in range(LANES):
        variable.checksum += cast(cython.uint, checksums[lane])


@cfunc
@nogil
@exceptval(check=False)
def add_plain_block(
    row: pointer[Row],
    shape: pointer[Shape],
    x: pointer[double],
    count: cython.int,
    part: pointer[Row],
) -> cython.bint:
    """Add a block about the row's own pivot if that will do. False if a value is not finite."""
    sums, new = sums_of(row, 1), sums_of(part, 1)
    whole = count - count % LANES
    if whole:
        sum_powers(part, shape.size, x, whole, variables_of(row).pivot if sums[0].hi else x[0])
        if not new[2].hi < INFINITY:
            return False
        weight = sums[0].hi + whole
        if drifted(weight, sums[1].hi + new[1].hi, sums[2].hi + new[2].hi):
            sum_powers(part, shape.size, x, whole, mean_of(part, shape, 0))
        merge_rows(row, part, shape)
    i: cython.int
    for i in range(whole, count):
        add_value(row, shape, x[i], 1.0)
    return True


@cfunc
@nogil
@exceptval(check=False)
def sum_products(
    a: pointer[double], b: pointer[double], count: cython.int, block: cython.int
) -> Wide:
    """The sum of a * b. A wide strip is a strip of high parts and then one of low parts."""
    hi, lo = declare(double[16]), declare(double[16])
    lane: cython.int
    for lane in range(LANES):
        hi[lane] = lo[lane] = 0.0
    a_lo, b_lo = a + block, b + block
    for _ in range(count // LANES):
        for lane in range(LANES):
            product = times(Wide(a[lane], a_lo[lane]), Wide(b[lane], b_lo[lane]))
            total = exact_sum(hi[lane], product.hi)
            hi[lane] = total.hi
            lo[lane] += total.lo + product.lo
        a, a_lo, b, b_lo = a + LANES, a_lo + LANES, b + LANES, b_lo + LANES
    return fold(hi, lo)


@cfunc
@nogil
@exceptval(check=False)
def multiply(
    out: pointer[double],
    a: pointer[double],
    b: pointer[double],
    count: cython.int,
    block: cython.int,
) -> cython.void:
    out_lo, a_lo, b_lo = out + block, a + block, b + block
    i: cython.int
    for i in range(count):
        out[i] = a[i] * b[i]
    for i in range(count):
        out_lo[i] = times(Wide(a[i], a_lo[i]), Wide(b[i], b_lo[i])).lo


@cfunc
@nogil
@exceptval(check=False)
def deviate(
    strip: pointer[double],
    w: pointer[double],
    count: cython.int,
    block: cython.int,
    weight: double,
    variable: pointer[Variable],
) -> cython.void:
    """Describe a strip's values, and replace them by wide deviations from their mean."""
    total, low, high = declare(double[16]), declare(double[16]), declare(double[16])
    checksum: cython.ulonglong = 0
    lane: cython.int
    i: cython.int
    for i in range(count):
        strip[i] = strip[i] if w[i] > 0 else 0.0
        checksum += fingerprint(strip[i])
    for lane in range(LANES):
        total[lane], low[lane], high[lane] = 0.0, INFINITY, -INFINITY
    x, weights = strip, w
    for _ in range(count // LANES):
        for lane in range(LANES):
            value, share = x[lane], weights[lane]
            total[lane] += share * value
            low[lane] = min(low[lane], value if share > 0 else INFINITY)
            high[lane] = max(high[lane], value if share > 0 else -INFINITY)
        x, weights = x + LANES, weights + LANES
    fold_extent(low, high, variable)
    pivot = min(max(fold_plain(total).hi / weight, variable.low), variable.high)
    variable.pivot, variable.checksum = pivot, cast(cython.uint, checksum)
    strip_lo = strip + block
    for i in range(count):
        deviation = exact_sum(strip[i], -pivot)
        strip[i], strip_lo[i] = deviation.hi, deviation.lo


@cfunc
@nogil
@exceptval(check=False)
def sum_terms(bench: Bench, shape: pointer[Shape], count: cython.int) -> cython.void:
    """Fill the bench's row from its strips: one for each variable, then the weights."""
    row, block = bench.row, bench.block
    step = 2 * block
    w = bench.strips + step * shape.width  # also the foot of a stack of products, one a degree
    ones, missing = w + step, w + block
    padded = count + (LANES - count % LANES) % LANES
    v: cython.int
    i: cython.int
    memset(row, 0, shape.bytes)
    memset(missing, 0, padded * sizeof(double))
    for v in range(shape.width):
        strip = bench.strips + step * v
        for i in range(count):
            missing[i] = 1.0 if strip[i] != strip[i] else missing[i]
    n_missing: cython.longlong = 0
    for i in range(count):
        n_missing += missing[i] > 0
        w[i] = 0.0 if missing[i] > 0 else w[i]
    row.n, row.n_missing = count - n_missing, n_missing
    for i in range(count, padded):
        w[i] = 0.0
    memset(w + block, 0, padded * sizeof(double))
    memset(ones + block, 0, padded * sizeof(double))
    for i in range(padded):
        ones[i] = 1.0
    sums = sums_of(row, shape.width)
    sums[0] = sum_products(w, ones, padded, block)
    if sums[0].hi == 0:
        return
    row.squared_weight = sum_products(w, w, padded, block)
    for v in range(shape.width):
        deviate(bench.strips + step * v, w, padded, block, sums[0].hi, variables_of(row) + v)
    for i in range(1, shape.size):  # depth first, so a term's parent is on the stack
        term = shape.terms[i]
        parent, factor = w + step * (term.degree - 1), bench.strips + step * term.factor
        sums[i] = sum_products(parent, factor, padded, block)
        if i + 1 < shape.size and shape.terms[i + 1].parent == i:
            multiply(parent + step, parent, factor, padded, block)


@cfunc
@nogil
@exceptval(check=False)
def add_range(
    row: pointer[Row],
    shape: pointer[Shape],
    columns: pointer[Column],
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    stop: cython.Py_ssize_t,
    support: Support,
    bench: Bench,
) -> cython.bint:
    """Add rows start to stop. False, and the row is spoilt, if a value is outside the support."""
    plain: cython.bint = shape.width == 1 and shape.size <= 5 and not weights
    w = bench.strips + 2 * bench.block * shape.width
    v: cython.int
    while start < stop:
        count: cython.int = min(stop - start, bench.block)
        if plain:
            x = load(columns[0], start, count, bench.strips)
            if support.whole and any_outside(x, count, support):
                return False
            if add_plain_block(row, shape, x, count, bench.row):
                start += count
                continue
        for v in range(shape.width):
            strip = bench.strips + 2 * bench.block * v
            load_into(columns[v], start, count, strip)
            if any_outside(strip, count, support):
                return False
        if weights:
            load_into(weights[0], start, count, w)
        else:
            for v in range(count):
                w[v] = 1.0
        sum_terms(bench, shape, count)
        merge_rows(row, bench.row, shape)
        start += count
    extent = variables_of(row)
    return not (plain and row.n and (outside(extent.low, support) or outside(extent.high, support)))
