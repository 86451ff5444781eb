"""Independent running sums, which the compiler turns into vector code, and folding them into one.

The number of lanes is fixed, so every instruction set gives the same bits.
"""

import cython
from cython import cfunc, declare, double, exceptval, nogil, pointer

if not cython.compiled:
    from .wide import Wide, exact_sum, plus


LANES = declare(cython.const[cython.int], 16)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def add_to_lane(
    hi: pointer[double], lo: pointer[double], lane: cython.int, term: Wide
) -> cython.void:
    total = exact_sum(hi[lane], term.hi)
    hi[lane] = total.hi
    lo[lane] += total.lo + term.lo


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
def fold_extent(low: pointer[double], high: pointer[double]) -> tuple[double, double]:
    """The least of one set of lanes, and the greatest of another."""
    lane: cython.int
    for lane in range(8):
        low[lane], high[lane] = min(low[lane], low[lane + 8]), max(high[lane], high[lane + 8])
    least, greatest = low[0], high[0]
    for lane in range(1, 8):
        least, greatest = min(least, low[lane]), max(greatest, high[lane])
    return least, greatest
