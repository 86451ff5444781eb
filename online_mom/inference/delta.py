"""The delta method, from the sampling error of moments to that of parameters, for many rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np


def complex_slopes(solve: Callable[..., Sequence[Any]], moments: list[Any]) -> np.ndarray:
    """Derivatives by parameter, moment and row. An imaginary step cancels no digits."""
    columns = []
    for j, moment in enumerate(moments):
        step = 1e-30 * np.where(moment == 0, 1e-30, np.abs(moment))
        moved = solve(*moments[:j], moment + 1j * step, *moments[j + 1 :])
        columns.append([np.imag(value) / step for value in moved])
    return np.array(columns).swapaxes(0, 1)


def loadings_of(slopes: np.ndarray, centrals: Sequence[Any]) -> np.ndarray:
    """How far an event at d from the mean moves each parameter, for each power of d."""
    mu, loadings = [1.0, 0.0, *centrals], slopes.copy()
    # It moves moment k by d**k - mu[k] - k * mu[k - 1] * d.
    loadings[:, 0] -= sum(k * mu[k - 1] * slopes[:, k - 1] for k in range(3, slopes.shape[1] + 1))
    return loadings


def propagated(slopes: np.ndarray, centrals: Sequence[Any]) -> Any:
    """n times the parameters' covariance, given the central moments from the second on."""
    mu = [1.0, 0.0, *centrals]
    orders = range(1, slopes.shape[1] + 1)
    weights = dict(zip(orders, loadings_of(slopes, centrals).swapaxes(0, 1), strict=True))
    return sum(
        weights[i][:, None] * sum(weights[j] * (mu[i + j] - mu[i] * mu[j]) for j in orders)
        for i in orders
    )


def larger_of(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Each variance is the larger of two, and the correlations are the larger matrix's."""
    variances = np.maximum(np.fmax(a.diagonal(), b.diagonal()), 0)
    shares = [np.nansum(matrix.diagonal() / variances) for matrix in (a, b)]
    chosen = a if shares[0] >= shares[1] else b
    stretch = np.nan_to_num(np.sqrt(variances / chosen.diagonal()), posinf=0)
    cov = (chosen + chosen.T) / 2 * np.outer(stretch, stretch)
    np.fill_diagonal(cov, variances)
    return cov


def central_slopes(solve: Callable[..., Sequence[Any]], moments: list[Any]) -> np.ndarray:
    """As `complex_slopes`, for formulas that may not take complex numbers."""
    spread = np.sqrt(moments[1]) if len(moments) > 1 else 0.0
    columns = []
    for j, moment in enumerate(moments):
        size = np.maximum(np.abs(moment), spread ** (j + 1))
        step = 1e-6 * np.where(size, size, 1.0)
        below, above = (solve(*moments[:j], moment + h, *moments[j + 1 :]) for h in (-step, step))
        columns.append([(b - a) / (2 * step) for a, b in zip(below, above, strict=True)])
    return np.array(columns).swapaxes(0, 1)
