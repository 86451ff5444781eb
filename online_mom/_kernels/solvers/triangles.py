"""The upper triangle of a symmetric matrix of double-length numbers, and its factors."""

import cython
from cython import cfunc, declare, double, exceptval, nogil, pointer

if not cython.compiled:
    from ..arithmetic.lanes import add_to_lane
    from ..arithmetic.wide import Wide, exact_sum, minus, over, times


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
def take_out_known(
    line: pointer[double],
    stride: cython.int,
    known: pointer[double],
    count: cython.int,
    out: pointer[Wide],
) -> cython.void:
    """From each of eight lines' values in `out`, take its products with `count` known entries."""
    hi, lo = declare(double[64]), declare(double[64])
    k: cython.int
    lane: cython.int
    first: cython.int
    for lane in range(64):
        hi[lane] = lo[lane] = 0.0
    for first in range(0, 2 * count, 16):
        for k in range(8):  # side by side, so that no sum waits for its last step
            a, b = line + k * stride + first, known + first
            for lane in range(8):
                term = times(Wide(a[lane], a[lane + 8]), Wide(b[lane], b[lane + 8]))
                add_to_lane(hi + 8 * k, lo + 8 * k, lane, term)
    for lane in range(8):
        for k in range(8):
            out[k] = minus(out[k], Wide(hi[8 * k + lane], lo[8 * k + lane]))
