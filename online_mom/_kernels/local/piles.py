"""Finding a pile of ties among the other values of a bin, whose places here run from -1 to 1.

Values spread along a straight slope add nothing to the Legendre moments of degree 2 to 4. So those
are the pile's share times the polynomials at its place: three equations in two unknowns.
"""

import cython
from cython import cfunc, declare, double, exceptval, pointer
from cython.cimports.libc.math import ceil, log10, pow, rint, sqrt


@cfunc
@exceptval(check=False)
def fill_legendre(
    mean: double, std: double, skew: double, fourth: double, out: pointer[double]
) -> cython.void:
    """The means of the polynomials of degree 1 to 4, from 2 on scaled for an even spread."""
    c2, c3, c4 = std * std, skew * std * std * std, fourth * std * std * std * std
    second, third = mean * mean + c2, mean * (mean * mean + 3 * c2) + c3
    out[1] = mean
    out[2] = sqrt(5.0) * (1.5 * second - 0.5)
    out[3] = sqrt(7.0) * (2.5 * third - 1.5 * mean)
    out[4] = 3 * (35 * (mean * (mean * (mean * mean + 6 * c2) + 4 * c3) + c4) - 30 * second + 3) / 8


@cfunc
@exceptval(check=False)
def pile_at(moments: pointer[double], place: double) -> tuple[double, double]:
    """The share that best suits a pile at this place, and the squared misfit that it leaves."""
    own = declare(double[5])
    fill_legendre(place, 0.0, 0.0, 0.0, own)
    crossed = own[2] * moments[2] + own[3] * moments[3] + own[4] * moments[4]
    share, misfit = max(crossed, 0.0) / (own[2] * own[2] + own[3] * own[3] + own[4] * own[4]), 0.0
    for k in range(2, 5):
        misfit += (moments[k] - share * own[k]) * (moments[k] - share * own[k])
    return share, misfit


@cfunc
@exceptval(check=False)
def find_pile(moments: pointer[double], fourth: double, events: double) -> tuple[double, double]:
    """Its place and how far out that may be, or zeros if no pile holds a sixth of the weight."""
    if (
        events < 30
        or moments[2] * moments[2] + moments[3] * moments[3] + moments[4] * moments[4] < 0.03
    ):
        return 0.0, 0.0
    place, least, reach = 0.0, 1e300, 1.0
    j: cython.int
    for _ in range(7):
        centre = place
        for j in range(-8, 9):
            tried = min(max(centre + reach * j / 8, -1.0), 1.0)
            misfit = pile_at(moments, tried)[1]
            if misfit < least:
                place, least = tried, misfit
        reach /= 8
    share = pile_at(moments, place)[0]
    rest = max(1 - share, 0.0)
    chance = 3 * sqrt(rest / events)
    noise = 0.1 * min(rest, share * share * share) + chance
    # A narrow bell has nearly these moments too, but lacks the far values that raise the fourth.
    if share < max(1.0 / 6, min(4 * chance, 0.5)) or least > noise * noise or fourth * rest < 0.9:
        return 0.0, 0.0
    return place, noise / share / 4 + 1e-6


@cfunc
@exceptval(check=False)
def shortest_near(x: double, doubt: double) -> double:
    """The number with the fewest digits within `doubt` of x, since tied values are mostly round."""
    power = ceil(log10(2 * doubt))
    while True:
        unit = pow(10.0, abs(power))
        near = rint(x / unit) * unit if power > 0 else rint(x * unit) / unit
        if not abs(near - x) > doubt or power < -300:
            return near
        power -= 1
