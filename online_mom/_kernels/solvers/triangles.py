"""The upper triangle of a symmetric matrix of double-length numbers, and its factors."""

import cython
from cython import cfunc, declare, double, exceptval, nogil, pointer

if not cython.compiled:
    from ..arithmetic.lanes import add_to_lane
    from ..arithmetic.wide import Wide, exact_sum, minus, over, plus, times


@cfunc
@nogil
@exceptval(check=False)
def cell(line: pointer[double], i: cython.int) -> pointer[double]:
    """A line of the matrix is a run of tiles: eight high parts, then their eight low parts."""
    return line + 2 * (i & ~7) + (i & 7)


@cfunc
@nogil
@exceptval(check=False)
def entry(line: pointer[double], i: cython.int) -> Wide:
    return Wide(cell(line, i)[0], cell(line, i)[8])


@cfunc
@nogil
@exceptval(check=False)
def tidy_entry(line: pointer[double], i: cython.int) -> Wide:
    return exact_sum(cell(line, i)[0], cell(line, i)[8])


@cfunc
@nogil
@exceptval(check=False)
def put(line: pointer[double], i: cython.int, value: Wide) -> cython.void:
    cell(line, i)[0], cell(line, i)[8] = value.hi, value.lo


@cfunc
@nogil
@exceptval(check=False)
def eliminate(
    matrix: pointer[double], size: cython.int, stride: cython.int, k: cython.int
) -> cython.void:
    """Take line k out of the later lines' upper triangle, and divide it by its diagonal."""
    line = matrix + k * stride
    inverse = over(Wide(1.0, 0.0), entry(line, k))
    tile = declare(double[16])
    first: cython.int
    lane: cython.int
    j: cython.int
    for first in range((k + 1) & ~7, size, 8):
        own = line + 2 * first
        for lane in range(16):
            tile[lane] = own[lane]
        for lane in range(8):
            scaled = times(Wide(tile[lane], tile[lane + 8]), inverse)
            own[lane], own[lane + 8] = scaled.hi, scaled.lo
        for j in range(k + 1, min(size, first + 8)):
            multiplier, later = entry(line, j), matrix + j * stride + 2 * first
            for lane in range(8):
                part = times(Wide(tile[lane], tile[lane + 8]), multiplier)
                left = minus(Wide(later[lane], later[lane + 8]), part)
                later[lane], later[lane + 8] = left.hi, left.lo


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def add_to_tile(out: pointer[double], factor: Wide, tile: pointer[double]) -> cython.void:
    """The low parts may outgrow a rounding of the high ones: read them with `tidy_entry`."""
    results = declare(double[16])
    lane: cython.int
    for lane in range(8):
        part = times(Wide(tile[lane], tile[lane + 8]), factor)
        total = exact_sum(out[lane], part.hi)
        results[lane], results[lane + 8] = total.hi, total.lo + (out[lane + 8] + part.lo)
    for lane in range(16):
        out[lane] = results[lane]


@cfunc
@nogil
@exceptval(check=False)
def rotate_into(
    line: pointer[double], x: pointer[double], gain: Wide, size: cython.int, k: cython.int
) -> cython.void:
    """One step of Gentleman's update: take line k out of an event, and add the rest to the line."""
    own, first = tidy_entry(x, k), declare(cython.int)
    for first in range((k + 1) & ~7, size, 8):
        add_to_tile(x + 2 * first, Wide(-own.hi, -own.lo), line + 2 * first)
    for first in range((k + 1) & ~7, size, 8):
        add_to_tile(line + 2 * first, gain, x + 2 * first)


@cfunc
@nogil
@exceptval(check=False)
def product_of_tiles(
    a: pointer[double], b: pointer[double], count: cython.int, sums: pointer[double]
) -> Wide:
    """The sum of the products of two lines, over the tiles of their first `count` entries.

    `sums` is room for a tile. On the stack it would be kept as scalars, and not as vectors.
    """
    terms = declare(double[16])
    lane: cython.int
    for lane in range(16):
        sums[lane] = 0.0
    for _ in range((count + 7) // 8):
        for lane in range(8):
            term = times(Wide(a[lane], a[lane + 8]), Wide(b[lane], b[lane + 8]))
            total = exact_sum(sums[lane], term.hi)
            terms[lane], terms[lane + 8] = total.hi, total.lo + (sums[lane + 8] + term.lo)
        for lane in range(16):
            sums[lane] = terms[lane]
        a, b = a + 16, b + 16
    for lane in range(4):
        add_to_lane(sums, sums + 8, lane, Wide(sums[lane + 4], sums[lane + 12]))
    even = plus(entry(sums, 0), entry(sums, 2))
    return plus(even, plus(entry(sums, 1), entry(sums, 3)))
