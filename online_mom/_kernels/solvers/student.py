"""Student's t, the F and the binomial distribution, all from the incomplete beta function.

Every printed interval needs one of them, and scipy's take longer to import than a small job takes.
"""

import cython
from cython import ccall, cfunc, double, exceptval
from cython.cimports.libc.math import INFINITY, NAN, erfc, exp, lgamma, log, log1p, sqrt


@cfunc
@exceptval(check=False)
def stirling_error(x: double) -> double:
    """log Γ(x), less (x - 1/2) log x - x + log √(2π)."""
    if x < 15:
        return lgamma(x) - (x - 0.5) * log(x) + x - 0.9189385332046728
    z = 1 / (x * x)
    return (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z / 1188)))) / x


@cfunc
@exceptval(check=False)
def beta_bulk(a: double, b: double, x: double, y: double) -> double:
    """xᵃ yᵇ / B(a, b) for y = 1 - x, with the large terms of its logarithm cancelled."""
    lean = x * b - y * a
    first = log1p(lean / a) if lean > -0.5 * a else log(x * (1 + b / a))
    second = log1p(-lean / b) if lean < 0.5 * b else log(y * (1 + a / b))
    errors = stirling_error(a + b) - stirling_error(a) - stirling_error(b)
    return exp(a * first + b * second + errors) * sqrt(a / (a + b) * b / 6.283185307179586)


@ccall
@exceptval(check=False)
def beta_cdf(a: double, b: double, x: double, y: double) -> double:
    """The chance that a beta is below x. `y` is 1 - x, with digits of its own.

    This is the continued fraction of Didonato and Morris (1992), which holds for large a.
    """
    if not (x > 0 and y > 0):
        return 0.0 if x == 0 else 1.0 if y == 0 else NAN
    if x * (b + 1) > y * (a + 1) * (1 + 1e-12):
        return 1 - beta_cdf(b, a, y, x)
    lean = a * y - b * x + 1
    total = above = max(a * lean / (a + 1), 1e-300)
    below, m = 0.0, 0.0
    while m < 1e7:
        m += 1
        odd = a + 2 * m - 1
        numerator = (a + m - 1) / odd * (a + b + m - 1) / odd * m * (b - m) * x * x
        denominator = m + m * (b - m) * x / odd + (a + m) * (lean + m * (1 + y)) / (odd + 2)
        above, below = denominator + numerator / above, 1 / (denominator + numerator * below)
        total *= above * below
        if not abs(above * below - 1) > 4e-16:
            break
    return beta_bulk(a, b, x, y) / total


@ccall
@exceptval(check=False)
def f_tail(f: double, above: double, below: double) -> double:
    """The chance of an F beyond `f`, with these degrees of freedom, which may be infinite below."""
    below = min(below, 1e20) if below == below else NAN
    if not below > 0:
        return NAN
    odds = max(f, 0.0) * above / below if f == f else NAN
    return beta_cdf(below / 2, above / 2, 1 / (1 + odds), 1 / (1 + 1 / odds))


@ccall
@exceptval(check=False)
def t_tails(t: double, dof: double) -> double:
    """The chance that Student's t lies further from 0 than this."""
    return erfc(abs(t) * 0.7071067811865476) if dof == INFINITY else f_tail(t * t, 1, dof)


@ccall
@exceptval(check=False)
def t_reach(level: double, dof: double) -> double:
    """How far from 0 Student's t stays, with the chance `level`."""
    if not dof > 0:
        return NAN
    dof = min(dof, 1e20)
    # Newton's method on the logarithms of t and of the lesser chance, which are nearly in line.
    inner: cython.bint = level < 0.5
    t: double = level if inner else 2.0
    for _ in range(200):
        x, y = 1 / (1 + t * t / dof), 1 / (1 + dof / (t * t))
        chance = beta_cdf(0.5, dof / 2, y, x) if inner else beta_cdf(dof / 2, 0.5, x, y)
        miss = log(level / chance) if inner else log(chance / (1 - level))
        step = miss * chance / (2 * beta_bulk(dof / 2, 0.5, x, y))
        t *= exp(min(step, 1.0 if dof > 30 else 8.0))
        if t > 1e150:
            return INFINITY
        if not abs(step) > 1e-9:
            break
    return t
