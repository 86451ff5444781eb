"""Joint tests on quantities that are already whitened."""

import math

import numpy as np
from scipy import special


def inverse_root(cov: np.ndarray) -> np.ndarray | None:
    """A matrix that gives unit covariance to what has `cov`, or None if that is singular."""
    variances, directions = np.linalg.eigh(cov)
    if not len(cov) or not variances[0] > 1e-14 * variances[-1]:
        return None
    return (directions / np.sqrt(variances)).T


def wald_f(effects: np.ndarray, cov: np.ndarray) -> float:
    """The F statistic for all of `effects` being 0."""
    if not cov.any():
        return math.inf if effects.any() else math.nan
    root = inverse_root(cov)
    return math.nan if root is None else float(np.mean((root @ effects) ** 2))


def j_test(statistic: float, surplus: int) -> dict[str, float]:
    """The figures of the test that `surplus` conditions, beyond those the fit needs, also hold."""
    if not surplus:
        return {}
    return {"j_stat": float(statistic), "j_pvalue": float(special.chdtrc(surplus, statistic))}
