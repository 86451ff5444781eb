"""Arrow's decimals as the nearest doubles. Its own cast is slower, and is not the nearest."""

from typing import Any

import cython
from cython import address, double, longlong

if not cython.compiled:
    from ..arithmetic.wide import Wide, exact_sum, over, plus, rounded
    from .columns import double_of


def doubles_of_decimals(words: Any, power: Any, out: double[::1]) -> None:
    """Each decimal is a 128-bit integer, as two int64 with the low one first, over `power`."""
    pairs: cython.const[longlong][::1] = words
    count: cython.Py_ssize_t = min(len(words) // 2, len(out))
    if not count:
        return
    divisor = Wide(float(power), float(power - int(float(power))))
    source, target = address(pairs[0]), address(out[0])
    large: longlong = divisor.lo != 0
    low: longlong
    high: longlong
    mask: longlong = 0xFFFFFFFF
    i: cython.Py_ssize_t
    with cython.nogil:
        for i in range(count):
            low = source[2 * i]  # which is the whole integer, and exact as a double, below 2**53
            large |= (source[2 * i + 1] ^ low >> 63) | (low >> 53 ^ low >> 63)
            target[i] = double_of(low) / divisor.hi
        for i in range(count if large else 0):
            low, high = source[2 * i], source[2 * i + 1] + (source[2 * i] < 0)
            top = exact_sum((high >> 32) * 2.0**96, (high & mask) * 2.0**64)
            whole = plus(top, exact_sum((low >> 32) * 2.0**32, low & mask))
            target[i] = rounded(over(whole, divisor))
