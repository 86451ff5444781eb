"""From blocks to errors that allow for dependence. docs/dependence.md explains the method.

A statistic's share in each block is projected on slow cosines. For independent events the square
of each projection, its power, is on average the statistic's variance. Dependence raises the powers.
"""

from typing import Any

import cython
import numpy as np
from cython import address, ccall, cfunc, declare, double, exceptval, nogil, pointer
from cython.cimports.libc.math import M_PI, cbrt, cos, exp, log, rint, sqrt

if not cython.compiled:
    from ..blocks.storage import Blocks, cell_at, terms_in
    from ..sums.row import Shape


COSINES = declare(cython.const[cython.int], 16)
LEAST_COVERAGE = declare(cython.const[double], 0.1)  # of the events, for blocks to speak for all
GATE = declare(cython.const[double], 1.12)  # the score at which the powers begin to be believed
# Spectra to choose among. Each falls to half at cosine 1 / sqrt(steepness), and has a prior weight.
STEEPNESS = declare(double[6], [0.0, 1.0 / 64, 1.0 / 16, 0.25, 1.0, 4.0])
PRIOR = declare(double[6], [80.0, 4.0, 2.0, 1.0, 1.0, 1.0])


@cfunc
@nogil
@exceptval(check=False)
def fill_contrasts(
    blocks: pointer[Blocks], shape: pointer[Shape], squared_weight: double, out: pointer[double]
) -> cython.int:
    """Write the cosines, at `out[COSINES * cell + k]`, and return how many the cells can bear.

    Each is centred, so that a constant has no power, and scaled to the whole's `squared_weight`.
    """
    total, weight, squares = 0.0, 0.0, 0.0
    i: cython.int
    k: cython.int
    for i in range(blocks.count):
        total += max(cell_at(blocks, shape, i).squared_weight, 0.0)
        weight += terms_in(cell_at(blocks, shape, i))[0]
    if not (total >= LEAST_COVERAGE * squared_weight > 0 and weight > 0):
        return 0
    means, norms, before = declare(double[16]), declare(double[16]), 0.0
    for k in range(COSINES):
        means[k] = norms[k] = 0.0
    for i in range(blocks.count):
        cell, own = cell_at(blocks, shape, i), out + COSINES * i
        share = max(cell.squared_weight, 0.0) / total
        own[0] = cos(M_PI * (before + share / 2))
        own[1] = 2 * own[0] * own[0] - 1
        for k in range(2, COSINES):
            own[k] = 2 * own[0] * own[k - 1] - own[k - 2]
        for k in range(COSINES):
            means[k] += own[k] * (terms_in(cell)[0] / weight)
        before, squares = before + share, squares + share * share
    for i in range(blocks.count):
        own = out + COSINES * i
        share = max(cell_at(blocks, shape, i).squared_weight, 0.0) / squared_weight
        for k in range(COSINES):
            own[k] -= means[k]
            norms[k] += own[k] * own[k] * share
    count: cython.int = min(max(cython.cast(cython.int, rint(1 / squares + 1e-6)) - 1, 1), COSINES)
    for k in range(COSINES):
        norms[k] = 1 / sqrt(norms[k]) if k < count and norms[k] > 1e-20 else 0.0
    for i in range(blocks.count):
        for k in range(COSINES):
            out[COSINES * i + k] *= norms[k]
    return count


@cfunc
@nogil
@exceptval(check=False)
def belief(
    powers: pointer[double], count: cython.int, own: double, size: double, pooled: double
) -> double:
    """From 0 to 1: how clearly the slowest powers exceed `own`, the variance if independent."""
    total, squares, mean = 0.0, 0.0, 0.0
    k: cython.int
    for k in range(count):
        weight = 1 / sqrt(k + 1.0)
        total, squares, mean = total + weight, squares + weight * weight, mean + weight * powers[k]
    spread = max(squares / total / total - 1 / (size - 1), 1e-3) * (size - 1) / (size + 1)
    spread *= 2.0 / 9 / pooled
    score = (cbrt(mean / total / own) - 1 + spread) / sqrt(spread)  # Wilson and Hilferty's
    score -= GATE + 30 / size  # in a small sample, a false find widens an interval by more
    return min(score, 1.0) if score > 0 and size >= (10 if count >= 4 else 40) else 0.0


@cfunc
@nogil
@exceptval(check=False)
def long_run(
    powers: pointer[double], count: cython.int, own: double, size: double
) -> tuple[double, double]:
    """The logarithm of the power at frequency 0, and the reciprocal of its degrees of freedom."""
    logs, scores, best = declare(double[6]), declare(double[6]), -1e300
    j: cython.int
    k: cython.int
    for j in range(6):
        mean, product = 0.0, 1.0
        for k in range(count):
            fall = 1 + STEEPNESS[j] * (k + 1) * (k + 1)
            mean, product = mean + powers[k] * fall / count, product * fall
        logs[j] = log(mean)
        scores[j] = (log(product) - count * logs[j]) / 2
        best = max(best, scores[j])
    # The more of all the variance lies in these few cosines, the less can the spectrum be flat.
    scores[0] -= 4 * min(max(exp(logs[0]) / own - 1, 0.0) * count / size, 1.0)
    total, first, second = 0.0, 0.0, 0.0
    for j in range(6):
        weight, gap = PRIOR[j] * exp(scores[j] - best), logs[j] - logs[0]
        total, first, second = total + weight, first + weight * gap, second + weight * gap * gap
    doubt = second / total - first * first / total / total
    return logs[0] + first / total, min(1.0 / count + doubt / 4, 1.0 / 3)


@ccall
def widening(
    powers: double[:, :, ::1],
    counts: cython.const[double][:],
    sizes: cython.const[double][:],
    own: cython.const[double][:, :],
    textbook: cython.const[double][:, :],
    dof: double,
    pooled: double,
) -> tuple[Any, Any]:
    """By row and statistic: the factor for its `textbook` variance, and its degrees of freedom.

    `powers` is by row, statistic and cosine. Each may be the mean of `pooled` statistics' powers.
    """
    factors: double[:, ::1] = np.ones((powers.shape[0], powers.shape[1]))
    dofs: double[:, ::1] = np.full((powers.shape[0], powers.shape[1]), dof)
    for i in range(powers.shape[0]):
        count = min(cython.cast(cython.int, counts[i]), powers.shape[2])
        for j in range(powers.shape[1] if count else 0):
            own_powers = address(powers[i, j, 0])
            degree = belief(own_powers, count, own[i, j], sizes[i], pooled)
            if degree and textbook[i, j] > 0:
                variance, roughness = long_run(own_powers, count, own[i, j], sizes[i])
                if abs(variance) < 1e4:
                    factors[i, j] = exp(degree * max(variance - log(textbook[i, j]), 0.0))
                    dofs[i, j] = 1 / ((1 - degree) / dof + degree * max(roughness, 1 / dof))
    return np.asarray(factors), np.asarray(dofs)
