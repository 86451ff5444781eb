"""Two functions without the C library's branches, which stall loops and rule out vector code."""

import cython
from cython import address, cast, cfunc, declare, double, exceptval, longlong, nogil, sizeof
from cython.cimports.libc.math import fma, rint
from cython.cimports.libc.string import memcpy

# log 2 in two parts. The first ends in zeros, so that its product with any exponent is exact.
LOG_2_HIGH = declare(cython.const[double], 0.6931471803691238)
LOG_2_LOW = declare(cython.const[double], 1.9082149292705877e-10)
ROOT_HALF_BITS = declare(cython.const[longlong], 0x3FE6A09E667F3BCD)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def logarithm(x: double) -> double:
    """The natural logarithm of a finite x above 0, to within a rounding."""
    subnormal: cython.bint = x < 1e-300
    scaled: double = x * 18446744073709551616.0 if subnormal else x
    bits: longlong = 0
    memcpy(address(bits), address(scaled), sizeof(double))
    # Write x as m times a power of 2, with m between the roots of 1/2 and of 2.
    exponent: longlong = (bits - ROOT_HALF_BITS) >> 52
    bits -= cast(longlong, cast(cython.ulonglong, exponent) << 52)
    memcpy(address(scaled), address(bits), sizeof(double))
    power: double = cast(cython.int, exponent) - (64.0 if subnormal else 0.0)
    # log m = 2 (s + s³/3 + s⁵/5 + ...), where s = (m - 1) / (m + 1).
    excess = scaled - 1
    s = excess / (2 + excess)
    z = s * s
    z2 = z * z
    early = fma(z2, fma(z, 2.0 / 9, 2.0 / 7), fma(z, 2.0 / 5, 2.0 / 3))
    late = fma(z2, fma(z, 2.0 / 17, 2.0 / 15), fma(z, 2.0 / 13, 2.0 / 11))
    series = z * fma(z2 * z2, fma(z2 * z2, fma(z, 2.0 / 21, 2.0 / 19), late), early)
    # 2 s is excess - s * excess, which keeps the leading term exact.
    return fma(power, LOG_2_HIGH, excess + fma(s, series - excess, power * LOG_2_LOW))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def exp_less_one(x: double) -> double:
    """eˣ - 1 for x from -700 to 700, to within two roundings."""
    power = rint(x * 1.4426950408889634)
    r = fma(-power, LOG_2_LOW, fma(-power, LOG_2_HIGH, x))  # eˣ is 2 to that power, times eʳ
    r2 = r * r
    r4 = r2 * r2
    # Taylor's series from r²/2! to r¹³/13!, over r².
    early = fma(r2, fma(r, 1.0 / 120, 1.0 / 24), fma(r, 1.0 / 6, 0.5))
    middle = fma(r2, fma(r, 1.0 / 362880, 1.0 / 40320), fma(r, 1.0 / 5040, 1.0 / 720))
    late = fma(r2, fma(r, 1 / 6227020800.0, 1.0 / 479001600), fma(r, 1.0 / 39916800, 1.0 / 3628800))
    bits: longlong = (cast(longlong, power) + 1023) << 52
    scale: double = 0
    memcpy(address(scale), address(bits), sizeof(double))
    return fma(scale, fma(r2, fma(r4, fma(r4, late, middle), early), r), scale - 1)
