"""The occupied bins, in order, each with the weight and four moments of the places in it.

The grain is always the finest at which the bins fit, so it does not depend on the events' order.
"""

import cython
from cython import cast, cfunc, declare, double, exceptval, longlong, nogil, pointer, sizeof, struct
from cython.cimports.cpython.mem import PyMem_RawRealloc
from cython.cimports.libc.math import rint
from cython.cimports.libc.string import memmove

if not cython.compiled:
    from ..arithmetic.words import Word
    from .grains import (
        Grain,
        coarser_key,
        first_bits,
        frame_of,
        is_finest,
        joining_level,
        key_of_value,
        level_at,
        narrow_place,
        size_bits,
    )


# Values that are kept exactly, for each bin allowed.
EXACT_BINS = declare(cython.const[cython.int], 4)
MOST_DECIMALS = declare(cython.const[cython.int], 4)
TENS = declare(double[6], [1.0, 10.0, 100.0, 1000.0, 10000.0, 0.0])

# m2 to m4 are weighted sums of powers about the mean, so equal values leave them exactly 0.
Bin = struct(key=longlong, w=double, mean=double, m2=double, m3=double, m4=double)
Histogram = struct(
    bins=pointer[Bin],
    count=cython.int,
    room=cython.int,
    most=cython.int,
    grain=Grain,
    decimals=cython.int,  # that every value can be written with; past MOST_DECIMALS, no number is
    fractional=cython.bint,  # whether any weight was
    subtracted=cython.bint,  # whether an event was reverted, so that the moments are less certain
    low=double,
    high=double,
    hints=cython.uchar[256],  # by a hash of its key, where a bin was last found
)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def limit_of(own: pointer[Histogram]) -> cython.int:
    return own.most * (EXACT_BINS if is_finest(own.grain) else 1)


@cfunc
@nogil
@exceptval(-1)
def set_room(own: pointer[Histogram], room: cython.int) -> cython.int:
    bins = cast(pointer[Bin], PyMem_RawRealloc(own.bins, max(room, 1) * sizeof(Bin)))
    if not bins:
        with cython.gil:
            raise MemoryError
    own.bins, own.room = bins, room
    return 0


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def find_bin(own: pointer[Histogram], key: longlong) -> cython.int:
    """The index of the first bin whose key is at least this. It has no branch to mispredict."""
    at: pointer[Bin] = own.bins
    left: cython.int = own.count
    while left > 1:
        half: cython.int = left >> 1
        at += half * (at[half - 1].key < key)
        left -= half
    return at - own.bins + (at.key < key) if left else 0


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def pool_bins(a: pointer[Bin], b: Bin) -> cython.void:
    """Pébay's formulas for the central sums of two sets of values together."""
    w = a.w + b.w
    gap, q = b.mean - a.mean, b.w / w
    step, cross = gap * q, gap * gap * (a.w * q)
    p = a.w / w if q > 0.5 else 1 - q
    a.m4 += step * (6 * step * a.m2 - 4 * a.m3) + gap * gap * cross * (1 - 3 * p * q)
    a.m3 += gap * cross * (p - q) - 3 * step * a.m2
    a.m2 += cross
    if b.m2:
        a.m4 += b.m4 + gap * p * (4 * b.m3 + 6 * gap * p * b.m2)
        a.m3 += b.m3 + 3 * gap * p * b.m2
        a.m2 += b.m2
    a.mean += step
    a.w = w


@cfunc
@nogil
@exceptval(check=False)
def reframed(own: Bin, fine: Grain, coarse: Grain) -> Bin:
    """The same values, as a part of their bin in a coarser grain."""
    key = coarser_key(coarse, own.key)
    old, new = frame_of(fine, own.key), frame_of(coarse, key)
    r = old.width / new.width
    mean = (old.origin - new.origin) / new.width + own.mean * r
    return Bin(key, own.w, mean, own.m2 * r * r, own.m3 * r * r * r, own.m4 * r * r * r * r)


@cfunc
@nogil
@exceptval(check=False)
def regroup(own: pointer[Histogram], grain: Grain) -> cython.void:
    """Move to a grain that is no finer, and pool the bins that then have the same key."""
    kept: cython.int = 0
    same: cython.bint = grain.level == own.grain.level and grain.boundary == own.grain.boundary
    for i in range(own.count):
        part = own.bins[i] if same else reframed(own.bins[i], own.grain, grain)
        if kept and own.bins[kept - 1].key == part.key:
            pool_bins(own.bins + kept - 1, part)
        else:
            own.bins[kept] = part
            kept += 1
    own.count, own.grain = kept, grain


@cfunc
@nogil
@exceptval(check=False)
def fitting_grain(own: pointer[Histogram]) -> Grain:
    """The first in the chain that joins enough neighbours to leave `most` bins."""
    joins, bins = declare(cython.int[64]), own.bins
    i: cython.int
    for i in range(64):
        joins[i] = 0
    for i in range(1, own.count):
        joins[joining_level(bins[i - 1].key, bins[i].key)] += 1
    needed: cython.int = own.count - own.most
    level: cython.int = 0
    while joins[level] < needed:
        needed, level = needed - joins[level], level + 1
    # Within a level, the pairs join from 0 outwards, on both sides.
    down: cython.int = find_bin(own, 0) - 1
    up: cython.int = find_bin(own, 1)
    while True:
        if down > 0 and (up + 1 >= own.count or -bins[down].key < bins[up].key):
            down = i = down - 1
        else:
            i, up = up, up + 1
        needed -= joining_level(bins[i].key, bins[i + 1].key) == level
        if not needed:
            return Grain(level, ((first_bits(bins[i].key) >> level + 1) + 1) << level + 1)


@cfunc
@nogil
@exceptval(-1)
def make_fit(own: pointer[Histogram]) -> cython.int:
    if own.count > limit_of(own):
        regroup(own, fitting_grain(own))
    return set_room(own, limit_of(own) + 1) if own.room > 2 * limit_of(own) else 0


@cfunc
@exceptval(-1)
def foresee(own: pointer[Histogram], ordered: double[::1]) -> cython.int:
    """Give an empty histogram the grain that these values will need, without the steps between."""
    set_room(own, len(ordered))
    for i in range(len(ordered)):
        if ordered[i] == ordered[i] and (not i or ordered[i] != ordered[i - 1]):
            own.bins[own.count].key = key_of_value(own.grain, ordered[i])
            own.count += 1
    if own.count > limit_of(own):
        own.grain = fitting_grain(own)
    own.count = 0
    return set_room(own, limit_of(own) + 1)


@cfunc
@nogil
@exceptval(-1)
def open_bin(own: pointer[Histogram], i: cython.int, new: Bin) -> cython.int:
    if own.count == own.room:
        set_room(own, min(2 * own.room + 2, limit_of(own) + 1))
    memmove(own.bins + i + 1, own.bins + i, (own.count - i) * sizeof(Bin))
    own.bins[i] = new
    own.count += 1
    hints: cython.p_uchar = own.hints
    moved: cython.uchar = min(i, 255)
    for hint in range(256):  # or a small batch would look for most of its bins again
        hints[hint] += hints[hint] >= moved
    return make_fit(own)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def single_bin(grain: Grain, x: double, w: double) -> Bin:
    key = key_of_value(grain, x)
    frame = frame_of(grain, key)
    return Bin(key, w, (x - frame.origin) / frame.width, 0.0, 0.0, 0.0)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def has_decimals(x: double, decimals: cython.int) -> cython.bint:
    return rint(x) == x or rint(x * TENS[decimals]) / TENS[decimals] == x


@cfunc
@nogil
@exceptval(-1)
def count_slowly(own: pointer[Histogram], x: double, w: double, hint: cython.int) -> cython.int:
    new = single_bin(own.grain, x, w)
    i = find_bin(own, new.key)
    if i == own.count or own.bins[i].key != new.key:
        open_bin(own, i, new)
    else:
        pool_bins(own.bins + i, new)
    own.hints[hint] = i
    return 0


@cfunc
@nogil
@cython.inline
@exceptval(-1)
def count_value(own: pointer[Histogram], x: double, w: double) -> cython.int:
    if x != x or w == 0:
        return 0
    while own.decimals <= MOST_DECIMALS and not has_decimals(x, own.decimals):
        own.decimals += 1
    own.low, own.high = min(own.low, x), max(own.high, x)
    if w != 1:
        own.fractional |= rint(w) != w
    bits, key = size_bits(x), key_of_value(own.grain, x)
    level = level_at(own.grain, bits)
    # Neighbouring bins get neighbouring hints, so that they do not collide.
    hint: cython.int = (bits >> own.grain.level << 1 | (x < 0)) & 255
    if not level:
        hint = bits * cast(Word, 0x1E3779B97F4A7C15) >> 56
    at: pointer[Bin] = own.bins + own.hints[hint]
    if own.hints[hint] >= own.count or at.key != key:
        return count_slowly(own, x, w, hint)
    place = narrow_place(bits, level, x) if level <= 52 else single_bin(own.grain, x, w).mean
    pool_bins(at, Bin(key, w, place, 0.0, 0.0, 0.0))
    return 0


@cfunc
@nogil
@exceptval(-1)
def join_histograms(own: pointer[Histogram], other: pointer[Histogram]) -> cython.int:
    if own.room < own.count + other.count:
        set_room(own, own.count + other.count)
    a, b = own.grain, other.grain
    if a.level < b.level or (a.level == b.level and a.boundary < b.boundary):
        regroup(own, b)
    i: cython.int = own.count - 1
    j: cython.int
    for j in range(other.count - 1, -1, -1):  # from the top down, so that nothing is overwritten
        part = reframed(other.bins[j], other.grain, own.grain)
        while i >= 0 and own.bins[i].key > part.key:
            own.bins[i + j + 1] = own.bins[i]
            i -= 1
        own.bins[i + j + 1] = part
    own.count += other.count
    regroup(own, own.grain)
    own.decimals = max(own.decimals, other.decimals)
    own.low, own.high = min(own.low, other.low), max(own.high, other.high)
    own.fractional |= other.fractional
    own.subtracted |= other.subtracted
    return make_fit(own)
