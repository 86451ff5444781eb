"""Certain limits on a quantile within one bin, by the Chebyshev-Markov-Stieltjes inequalities.

Three weighted points, one of them at z, have the bin's four moments. No distribution with those
moments has less below z than the points have, or more up to z.
"""

import cython
from cython import cfunc, declare, double, exceptval, pointer
from cython.cimports.libc.math import copysign, sqrt

if not cython.compiled:
    from .grains import ends_of, frame_of
    from .histograms import Histogram
    from .profiles import standardise


# This share of a normal law is mixed in. It moves no chance by more than itself, and keeps the
# rounding of the moments from mattering.
BLEND = declare(cython.const[double], 1e-5)


@cfunc
@cython.inline
@exceptval(check=False)
def most_at(z: double, skew: double, room: double) -> double:
    """The greatest weight that can lie at z."""
    curve = z * (z - skew) - 1
    return 1 / (1 + z * z + curve * curve / room)


@cfunc
@exceptval(check=False)
def least_below(z: double, skew: double, room: double) -> double:
    a = (z * (z - skew) - 1) / room or 1e-100
    b, c = z - skew * a, 1 - a
    root = -(b + copysign(sqrt(max(b * b - 4 * a * c, 0.0)), b)) / 2
    first, second = root / a, c / root
    return (first < z) * most_at(first, skew, room) + (second < z) * most_at(second, skew, room)


@cfunc
@exceptval(check=False)
def furthest(share: double, skew: double, fourth: double) -> double:
    """In standard deviations, a point up to which more than this share must lie."""
    high = 2 / sqrt(max(min(share, 1 - share), 1e-300))  # by Chebyshev's own inequality
    low, skew = -min(high, 1e4), skew * (1 - BLEND)
    room = fourth * (1 - BLEND) + 3 * BLEND - skew * skew - 1
    for _ in range(40 if high < 1e4 else 0):
        middle = (low + high) / 2
        if least_below(middle, skew, room) > share + 3 * BLEND:
            high = middle
        else:
            low = middle
    return high


@cfunc
@exceptval(check=False)
def bracket_in(
    histogram: pointer[Histogram], i: cython.int, share: double
) -> tuple[double, double]:
    """Values that hold between them the one at which a bin reaches this share of its weight."""
    own, frame = standardise(histogram.bins + i), frame_of(histogram.grain, histogram.bins[i].key)
    low, high = ends_of(histogram.grain, histogram.bins[i].key)
    low, high = max(low, histogram.low), min(high, histogram.high)
    if histogram.subtracted or (frame.origin == 0 and abs(own.mean) < 1e-50):
        return low, high
    if own.std > 1e-6:
        down = own.std * furthest(1 - share, -own.skew, own.fourth)
        up = own.std * furthest(share, own.skew, own.fourth)
    else:  # the higher moments may be mere rounding
        down = up = (own.std + 1e-13) * 2 / sqrt(max(min(share, 1 - share), 1e-300)) * (own.std > 0)
    slack = 1e-13 * (own.std > 0 or histogram.fractional)
    return (
        max(low, frame.origin + (own.mean - down - slack) * frame.width),
        min(high, frame.origin + (own.mean + up + slack) * frame.width),
    )
