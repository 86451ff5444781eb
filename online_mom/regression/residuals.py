"""The dependence of a regression's conditions: a regressor or instrument times the residual."""

from functools import cache
from typing import Any

import numpy as np

from online_mom._kernels import MAX_BLOCKED, Basis, Sums, cells_of
from online_mom.inference.dependence import Dependence

ROUNDING = 1e-14  # of a block's sums, as a share of the terms that cancel in it, with a margin


def dependence_in(
    sums: Sums, conditions: Basis, fit: Basis, own: np.ndarray, response: np.ndarray | None = None
) -> Dependence | None:
    """Of the whitened `conditions` times the residual of `fit`, whose covariance would be `own`.

    `response` turns those into the fit's whitened coefficients, unless they are just the same.
    """
    cells = cells_of(sums, sums)
    if cells is None or not len(cells[3]) or not conditions.rank:
        return None
    _, _, terms, cosines, size = cells
    instruments, forms = conditions.forms_in(sums)[:-1], fit.forms_in(sums)
    regressors, residual = forms[:-1], forms[-1]
    width = len(residual)
    if width > MAX_BLOCKED + 1:
        firsts, squares = terms[:, [0, *range(1, 2 * width - 1, 2)]], terms[:, ::2]
    else:
        moments = moment_matrices(terms, width)
        firsts, squares = moments[:, 0], moments.diagonal(axis1=1, axis2=2)
    spreads = np.sqrt(np.abs(squares.sum(axis=0)))
    reach, blur = (np.abs(instruments) @ spreads).max(), ROUNDING * np.abs(residual) @ spreads
    noise = own.trace() / len(own)
    if not blur * blur * size < noise:  # an exact fit, whose residuals are only rounding
        return None
    if width > MAX_BLOCKED + 1 or ROUNDING * reach**2 > 1e-2 or (blur * reach) ** 2 > noise:
        return _without_products(
            sums, cosines @ firsts, size, instruments, residual, conditions.constant(sums), noise
        )
    regressors = regressors if response is None else response.T @ regressors
    return from_moments(moments, cells, sums.weight, (instruments, regressors, residual), own)


def moment_matrices(terms: np.ndarray, width: int) -> np.ndarray:
    """Each block's sums of products of the constant and the variables, as a matrix."""
    return terms[:, _pairs(width)]


@cache
def _pairs(width: int) -> np.ndarray:
    a = np.maximum.outer(range(width), range(width))
    b = np.minimum.outer(range(width), range(width))
    return a * (a + 1) // 2 + b


def from_moments(
    moments: np.ndarray,
    cells: Any,
    weight: float,
    forms: tuple[np.ndarray, np.ndarray, np.ndarray],
    own: np.ndarray,
) -> Dependence:
    """Given linear forms for the whitened instruments and regressors, and for the residual."""
    (_, shares, terms, cosines, size), (instruments, regressors, residual) = cells, forms
    left, square = instruments @ moments, (-1, len(instruments), len(instruments))
    noisiness = np.divide(
        shares * weight, terms[:, 0], np.zeros(len(shares)), where=terms[:, 0] > 0
    )
    squares = (left @ instruments.T).reshape(len(moments), -1) * noisiness[:, None]
    # The blocks may hold only some of the events.
    whole = squares.sum(axis=0).reshape(square) / shares.sum()
    taken = (cosines @ (left @ regressors.T).reshape(len(moments), -1)).reshape(square)
    crossed = taken @ (cosines @ squares).reshape(square)
    kept = (cosines**2 @ squares).reshape(square) - crossed - crossed.mT + taken @ whole @ taken.mT
    return Dependence(
        (left @ residual).T @ cosines.T, own, size, None, np.concatenate([whole, kept])
    )


def _without_products(
    sums: Sums,
    waves: np.ndarray,
    size: float,
    instruments: np.ndarray,
    residual: np.ndarray,
    constant: np.ndarray,
    noise: float,
) -> Dependence:
    """From the waves of each variable alone, where those of products are absent or blurred."""
    unit = sums.weight / sums.n_eff if not sums.layout.counts else 1.0
    variance = np.array([[noise * sums.weight]])
    residuals = Dependence((waves @ residual)[None], variance, size)
    (factor,), (dof,) = residuals.widen(variance[0], np.inf)
    level = constant * np.sqrt(noise / sums.weight)
    own = noise * np.eye(len(instruments))
    return Dependence(
        instruments @ waves.T * np.sqrt(noise / unit), own, size, (factor, dof, level)
    )
