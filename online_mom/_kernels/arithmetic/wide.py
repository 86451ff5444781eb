"""Double-length arithmetic: a number is the unevaluated sum of two doubles, about 104 bits."""

import cython
from cython import cfunc, double, exceptval, nogil, pointer, struct
from cython.cimports.libc.math import fma

Wide = struct(hi=double, lo=double)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def exact_sum(a: double, b: double) -> Wide:
    total = a + b
    from_b = total - a
    return Wide(total, (a - (total - from_b)) + (b - from_b))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def exact_product(a: double, b: double) -> Wide:
    product = a * b
    return Wide(product, fma(a, b, -product))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def plus(a: Wide, b: Wide) -> Wide:
    """The sum, with `hi` the nearest double to it."""
    head = exact_sum(a.hi, b.hi)
    tail = head.lo + (a.lo + b.lo)
    total = head.hi + tail
    return Wide(total, tail - (total - head.hi))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def minus(a: Wide, b: Wide) -> Wide:
    return plus(a, Wide(-b.hi, -b.lo))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def times(a: Wide, b: Wide) -> Wide:
    head = exact_product(a.hi, b.hi)
    return Wide(head.hi, fma(a.lo, b.hi, fma(a.hi, b.lo, head.lo)))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def over(a: Wide, b: Wide) -> Wide:
    inverse = 1.0 / b.hi
    quotient = a.hi * inverse
    remainder = fma(-quotient, b.hi, a.hi) + fma(-quotient, b.lo, a.lo)
    return Wide(quotient, remainder * inverse)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def rounded(a: Wide) -> cython.double:
    return a.hi + a.lo


@cfunc
@exceptval(check=False)
def add_multiple(
    out: pointer[Wide], factor: Wide, line: pointer[Wide], size: cython.int
) -> cython.void:
    i: cython.int
    for i in range(size if factor.hi else 0):
        out[i] = plus(out[i], times(factor, line[i]))
