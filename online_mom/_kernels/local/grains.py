"""The ways to cut the line into bins. They form one chain, from the finest to the coarsest.

A bin holds the values of one sign whose bits differ only in the last `level`. A grain has one level
from its `boundary` up, and the next level below it. Zero is a bin of its own.
"""

import cython
from cython import address, cast, cfunc, double, exceptval, longlong, nogil, struct
from cython.cimports.libc.math import copysign
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.words import Word


Grain = struct(level=cython.int, boundary=Word)
# A value x lies at the place (x - origin) / width of its bin, from -1 to 1. That rounds nothing.
Frame = struct(origin=double, width=double)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def size_bits(x: double) -> Word:
    """The bits of |x|, which are in the same order as the sizes."""
    bits: Word = 0
    x = abs(x)
    memcpy(address(bits), address(x), 8)
    return bits


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def size_from(bits: Word) -> double:
    x: double = 0
    memcpy(address(x), address(bits), 8)
    return x


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def level_at(grain: Grain, bits: Word) -> cython.int:
    return grain.level + (bits < grain.boundary)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def is_finest(grain: Grain) -> cython.bint:
    """Whether each value has a bin of its own."""
    return not (grain.level or grain.boundary)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def bin_key(grain: Grain, bits: Word, sign: longlong) -> longlong:
    """Keys are in the order of the values: the sign, times one more than the bin's first bits."""
    level = level_at(grain, bits)
    return sign * cast(longlong, (bits >> level << level) + 1)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def first_bits(key: longlong) -> Word:
    return max(key, -key) - (key != 0)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def key_of_value(grain: Grain, x: double) -> longlong:
    return bin_key(grain, size_bits(x), cast(longlong, x > 0) - cast(longlong, x < 0))


@cfunc
@nogil
@exceptval(check=False)
def coarser_key(grain: Grain, key: longlong) -> longlong:
    return bin_key(grain, first_bits(key), cast(longlong, key > 0) - cast(longlong, key < 0))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def frame_of(grain: Grain, key: longlong) -> Frame:
    first = first_bits(key)
    level = level_at(grain, first)
    origin = size_from(first) if level <= 52 else 0.0  # a wider bin spans several powers of 2
    width = size_from(min(first + (cast(Word, 1) << level), cast(Word, 2046) << 52)) - origin
    return Frame(copysign(origin, key), width)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def narrow_place(bits: Word, level: cython.int, sign: double) -> double:
    """A value's place with no division, up to level 52: its last bits, as a fraction."""
    return copysign(size_from(bits << 52 - level << 12 >> 12 | cast(Word, 1023) << 52) - 1, sign)


@cfunc
@nogil
@exceptval(check=False)
def ends_of(grain: Grain, key: longlong) -> tuple[double, double]:
    """The least and the greatest value that a bin can hold."""
    if not key:
        return 0.0, 0.0
    first = first_bits(key)
    near = size_from(first or 1)
    far = size_from(
        min(first + (cast(Word, 1) << level_at(grain, first)) - 1, cast(Word, 2046) << 52)
    )
    return (near, far) if key > 0 else (-far, -near)


@cfunc
@nogil
@exceptval(check=False)
def joining_level(key: longlong, later: longlong) -> cython.int:
    """The level of the grains that join two bins, or 63 if none does."""
    if not (key > 0 or later < 0):
        return 63
    differing: Word = first_bits(key) ^ first_bits(later)
    level: cython.int = 0
    step: cython.int = 32
    while step:
        level += step * (differing >> (level + step) != 0)
        step >>= 1
    return level
