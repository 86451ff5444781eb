"""Joint tests on quantities that are already whitened."""

import math

import numpy as np

from online_mom._kernels import f_tail
from online_mom.inference.dependence import Dependence


def inverse_root(cov: np.ndarray) -> np.ndarray | None:
    """A matrix that gives unit covariance to what has `cov`, or None if that is singular."""
    variances, directions = np.linalg.eigh(cov)
    if not len(cov) or not variances[0] > 1e-14 * variances[-1]:
        return None
    return (directions / np.sqrt(variances)).T


def wald_f(
    effects: np.ndarray, cov: np.ndarray, dof: float, dependence: Dependence | None
) -> tuple[float, float]:
    """The F statistic for all of `effects` being 0, and the freedom of its denominator."""
    if not cov.any():
        return math.inf if effects.any() else math.nan, dof
    root = inverse_root(cov)
    if root is None:
        return math.nan, dof
    factor, dof = dependence.along(root).jointly(dof) if dependence else (1.0, dof)
    return float(np.mean((root @ effects) ** 2)) / factor, dof


def spare_directions(slopes: np.ndarray) -> np.ndarray:
    """Orthonormal rows for the ways in which whitened conditions can miss, whatever the fit."""
    return np.linalg.svd(slopes)[0][:, slopes.shape[1] :].T


def j_test(statistic: float, surplus: int, dependence: Dependence | None) -> dict[str, float]:
    """The figures of the test that `surplus` conditions, beyond those the fit needs, also hold.

    The `dependence` is of those conditions, whitened.
    """
    if not surplus:
        return {}
    factor, dof = dependence.jointly(math.inf) if dependence else (1.0, math.inf)
    statistic /= factor
    return {"j_stat": float(statistic), "j_pvalue": f_tail(statistic / surplus, surplus, dof)}
