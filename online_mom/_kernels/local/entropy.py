"""The distribution of greatest entropy that has four given moments, on up to 64 even steps."""

import cython
from cython import cfunc, declare, double, exceptval, pointer
from cython.cimports.libc.math import log

if not cython.compiled:
    from ..arithmetic.elementary import exp_less_one


STEPS = declare(cython.const[cython.int], 64)
RIDGE = declare(cython.const[double], 1e-10)  # keeps the fit finite where the moments leave no room
# A few sharp values may lie between the steps. With this share of an even spread, they have a fit.
PADDING = declare(cython.const[double], 0.03)


@cfunc
@exceptval(check=False)
def tilt(
    gaps: pointer[double], slopes: pointer[double], count: cython.int, out: pointer[double]
) -> double:
    """Write the chances that these slopes give, and return what the fit is to make least."""
    j: cython.int
    top, total, penalty = -1e300, 0.0, 0.0
    for j in range(STEPS):
        out[j] = (
            slopes[0] * gaps[j]
            + slopes[1] * gaps[64 + j]
            + slopes[2] * gaps[128 + j]
            + slopes[3] * gaps[192 + j]
        )
    for j in range(count):
        top = max(top, out[j])
    for j in range(STEPS):
        out[j] = exp_less_one(min(max(out[j] - top, -40.0), 0.0)) + 1 if j < count else 0.0
    total = inner_product(out, out + STEPS)
    for j in range(STEPS):
        out[j] /= total
    for j in range(4):
        penalty += RIDGE / 2 * slopes[j] * slopes[j]
    return top + log(total) + penalty


@cfunc
@cython.inline
@exceptval(check=False)
def inner_product(a: pointer[double], b: pointer[double]) -> double:
    lanes = declare(double[8])
    i: cython.int
    for i in range(8):
        lanes[i] = 0.0
    for _ in range(8):
        for i in range(8):
            lanes[i] += a[i] * b[i]
        a, b = a + 8, b + 8
    return (
        (lanes[0] + lanes[1])
        + (lanes[2] + lanes[3])
        + (lanes[4] + lanes[5])
        + (lanes[6] + lanes[7])
    )


@cfunc
@exceptval(check=False)
def newton_step(
    gaps: pointer[double], chances: pointer[double], slopes: pointer[double], out: pointer[double]
) -> double:
    """Write the step, and return twice the gain that it promises."""
    table, means, weighted = declare(double[20]), declare(double[4]), declare(double[64])
    i: cython.int
    j: cython.int
    k: cython.int
    for i in range(4):
        means[i] = inner_product(chances, gaps + STEPS * i)
        for j in range(STEPS):
            weighted[j] = chances[j] * (gaps[STEPS * i + j] - means[i])
        for j in range(i + 1):
            table[5 * i + j] = table[5 * j + i] = inner_product(weighted, gaps + STEPS * j)
        table[6 * i] += RIDGE
        table[5 * i + 4] = means[i] = means[i] + RIDGE * slopes[i]
    for i in range(4):
        for j in range(4):
            factor = table[5 * j + i] / table[6 * i] if j != i else 0.0
            for k in range(5):
                table[5 * j + k] -= factor * table[5 * i + k]
    gain = 0.0
    for i in range(4):
        out[i] = -table[5 * i + 4] / table[6 * i]
        gain -= out[i] * means[i]
    return gain


@cfunc
@exceptval(check=False)
def fit_chances(
    gaps: pointer[double], count: cython.int, chances: pointer[double], tries: cython.int
) -> cython.bint:
    """Newton's method, for chances under which each of the four rows of gaps has a mean of 0."""
    slopes, change, tried = declare(double[4]), declare(double[4]), declare(double[4])
    j: cython.int
    slopes[0] = slopes[1] = slopes[2] = slopes[3] = 0.0
    cost = tilt(gaps, slopes, count, chances)
    for _ in range(tries):
        gain, size = newton_step(gaps, chances, slopes, change), 1.0
        if not gain > 0 or cost < 0:  # the cost is at least the entropy, if there is any fit
            return abs(gain) < 1e-9
        while True:
            for j in range(4):
                tried[j] = slopes[j] + size * change[j]
            reached = tilt(gaps, tried, count, chances)
            # So small a gain is lost in the cost's rounding, and the whole step is safe.
            if reached <= cost - size * gain / 4 or gain < 1e-6 or size < 1e-9:
                break
            size /= 2
        slopes[0], slopes[1], slopes[2], slopes[3] = tried[0], tried[1], tried[2], tried[3]
        cost = reached
        if gain < 1e-9:
            return True
    return False


@cfunc
@exceptval(check=False)
def spread_evenly(
    shares: pointer[double],
    count: cython.int,
    first: double,
    step: double,
    blur: double,
    skew: double,
    fourth: double,
) -> cython.bint:
    """Write the running shares, for steps that each have the variance `blur`. False if too sharp.

    Lengths are in standard deviations, and the middle of the `first` step is from the mean.
    """
    gaps, chances = declare(double[256]), declare(double[128])
    unit, padding = 1 / max(-first, first + step * (count - 1)), 0.0
    j: cython.int
    k: cython.int
    for j in range(STEPS):
        z = first + step * j
        gaps[j], chances[STEPS + j] = z * unit, 1.0
        gaps[64 + j] = (z * z + blur - 1) * unit * unit
        gaps[128 + j] = (z * (z * z + 3 * blur) - skew) * unit * unit * unit
        gaps[192 + j] = (
            (z * z * (z * z + 6 * blur) + 1.8 * blur * blur - fourth) * unit * unit * unit * unit
        )
    if not fit_chances(gaps, count, chances, 16):
        padding = PADDING / count
        for k in range(4):
            moved = 0.0
            for j in range(count):
                moved += padding * gaps[STEPS * k + j]
            for j in range(STEPS):
                gaps[STEPS * k + j] -= moved
        fit_chances(gaps, count, chances, 40)
    for j in range(count):
        shares[j + 1] = shares[j] + max(chances[j] - padding, 0.0)
    return not padding
