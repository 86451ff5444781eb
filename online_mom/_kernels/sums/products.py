"""Any terms of a chunk of events, summed in double-length arithmetic."""

import cython
from cython import cast, cfunc, declare, double, exceptval, nogil, pointer, sizeof, struct
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memset

if not cython.compiled:
    from ..arithmetic.lanes import LANES, add_to_lane, fold, fold_extent, fold_plain
    from ..arithmetic.wide import Wide, exact_sum, times
    from .row import Row, Shape, Variable, fingerprint, sums_of, variables_of


# Scratch memory: a row, and strips of `chunk` doubles.
Bench = struct(row=pointer[Row], strips=pointer[double], chunk=cython.int)


@cfunc
@nogil
@exceptval(check=False)
def sum_products(
    a: pointer[double], b: pointer[double], count: cython.int, chunk: cython.int
) -> Wide:
    """The sum of a * b. A wide strip is a strip of high parts and then one of low parts."""
    hi, lo = declare(double[16]), declare(double[16])
    lane: cython.int
    for lane in range(LANES):
        hi[lane] = lo[lane] = 0.0
    a_lo, b_lo = a + chunk, b + chunk
    for _ in range(count // LANES):
        for lane in range(LANES):
            add_to_lane(hi, lo, lane, times(Wide(a[lane], a_lo[lane]), Wide(b[lane], b_lo[lane])))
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
    chunk: cython.int,
) -> cython.void:
    out_lo, a_lo, b_lo = out + chunk, a + chunk, b + chunk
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
    chunk: cython.int,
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
    variable.low, variable.high = fold_extent(low, high)
    pivot = min(max(fold_plain(total).hi / weight, variable.low), variable.high)
    variable.pivot, variable.checksum = pivot, cast(cython.uint, checksum)
    strip_lo = strip + chunk
    for i in range(count):
        deviation = exact_sum(strip[i], -pivot)
        strip[i], strip_lo[i] = deviation.hi, deviation.lo


@cfunc
@nogil
@exceptval(check=False)
def sum_terms(bench: Bench, shape: pointer[Shape], count: cython.int) -> cython.void:
    """Fill the bench's row from its strips: one for each variable, then the weights."""
    row, chunk = bench.row, bench.chunk
    step = 2 * chunk
    w = bench.strips + step * shape.width  # also the foot of a stack of products, one a degree
    ones, missing = w + step, w + chunk
    padded = count + (LANES - count % LANES) % LANES
    v: cython.int
    i: cython.int
    memset(row, 0, shape.bytes)
    memset(missing, 0, padded * sizeof(double))
    for v in range(shape.width):
        strip = bench.strips + step * v
        for i in range(count):
            missing[i] = 1.0 if strip[i] != strip[i] else missing[i]
    n: cython.longlong = 0
    n_missing: cython.longlong = 0
    for i in range(count):
        n_missing += missing[i] > 0
        w[i] = 0.0 if missing[i] > 0 else w[i]
        n += w[i] > 0
    row.n, row.n_missing = n, n_missing
    for i in range(count, padded):
        w[i] = 0.0
    memset(w + chunk, 0, padded * sizeof(double))
    memset(ones + chunk, 0, padded * sizeof(double))
    for i in range(padded):
        ones[i] = 1.0
    sums = sums_of(row, shape.width)
    sums[0] = sum_products(w, ones, padded, chunk)
    if sums[0].hi == 0:
        return
    row.squared_weight = sum_products(w, w, padded, chunk)
    for v in range(shape.width):
        deviate(bench.strips + step * v, w, padded, chunk, sums[0].hi, variables_of(row) + v)
    for i in range(1, shape.size):  # depth first, so a term's parent is on the stack
        term = shape.terms[i]
        parent, factor = w + step * (term.degree - 1), bench.strips + step * term.factor
        sums[i] = sum_products(parent, factor, padded, chunk)
        if i + 1 < shape.size and shape.terms[i + 1].parent == i:
            multiply(parent + step, parent, factor, padded, chunk)
