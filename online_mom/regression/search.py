"""The parameters that bring weighted moment conditions nearest to 0.

scipy's trust region finds the neighbourhood, in doubles. Gauss-Newton steps in decimals finish the
job: they do not mind how conditions or parameters are scaled, and they decide what has converged.
"""

import contextlib
import math
from decimal import Decimal
from typing import NoReturn

import numpy as np
from scipy import optimize

from online_mom.errors import InfeasibleMoments
from online_mom.regression.conditions import Sample, Undefined

STEP = 6e-6  # of central differences: the cube root of a double's precision
CLOSE_ENOUGH = 1e-7
MAX_STEPS = 60


def inverse_root(matrix: np.ndarray, singular: float) -> np.ndarray:
    """The R for which R @ matrix @ R.T is the identity.

    A row of which the others leave a share under `singular` makes it undefined.
    """
    root = identity(len(matrix))
    for k in range(len(matrix)):
        root[k] -= (root[:k] @ matrix[k]) @ root[:k]
        left = root[k] @ matrix @ root[k]
        if not left > Decimal(singular) * abs(matrix[k, k]):
            raise Undefined
        root[k] /= left.sqrt()
    return root


def identity(size: int) -> np.ndarray:
    return np.eye(size, dtype=object) * Decimal(1)


def response(root: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The matrix that turns the conditions' means into the step that makes root @ means least."""
    weighted = root @ slopes
    half = inverse_root(weighted.T @ weighted, 1e-90)
    return -half.T @ half @ weighted.T @ root


class Search:
    """Holds the present parameters, `theta`, and which of them no bound holds back, `free`."""

    def __init__(self, sample: Sample, start: np.ndarray, low: np.ndarray, high: np.ndarray):
        self.sample, self.start, self.low, self.high = sample, start, low, high
        self.theta, self.free = start, np.ones(len(start), bool)
        self.errors = np.where(start, 0.0, 1.0)

    def sizes(self, theta: np.ndarray) -> np.ndarray:
        """What a change in each parameter is small against, even where the parameter is 0."""
        sizes = abs(theta) + np.fmin(self.errors, 1.0)
        return np.where(sizes, sizes, 1.0)

    def slopes(self, theta: np.ndarray, step: float = STEP) -> np.ndarray:
        columns = []
        for i, change in enumerate(np.diag(step * self.sizes(theta))):
            below, above = (np.clip(theta + c, self.low, self.high) for c in (-change, change))
            rise = self.sample.means(above) - self.sample.means(below)
            columns.append(rise / (Decimal(above[i]) - Decimal(below[i])))
        return np.array(columns).T

    def misfit(self, root: np.ndarray, theta: np.ndarray) -> Decimal:
        weighted = root @ self.sample.means(theta)
        return weighted @ weighted

    def approach(self, root: np.ndarray) -> None:
        """Move downhill from wherever the search is, without judging where that ends."""

        def residuals(theta: np.ndarray) -> np.ndarray:
            try:
                return (root @ self.sample.means(theta)).astype(float)
            except Undefined:
                return np.full(len(root), math.inf)

        with contextlib.suppress(Undefined), np.errstate(all="ignore"):
            self.theta = optimize.least_squares(
                residuals,
                self.theta,
                lambda theta: (root @ self.slopes(theta)).astype(float),
                bounds=(self.low, self.high),
                x_scale="jac",
                ftol=1e-15,
                xtol=1e-12,
                gtol=None,
                max_nfev=200 * len(self.theta),
            ).x

    def minimise(self, root: np.ndarray) -> None:
        if not self._finish(root):
            self.approach(root)
            if not self._finish(root):
                self.fail("did not converge")

    def fail(self, problem: str) -> NoReturn:
        where = dict(zip(self.sample.conditions.params, self.theta.tolist(), strict=True))
        raise InfeasibleMoments(
            f"the search {problem}, near {where}: the conditions may have no solution or not "
            "identify every parameter, or may need start= or bounds="
        )

    def _finish(self, root: np.ndarray) -> bool:
        """Take Gauss-Newton steps, and stay at their end if that is a minimum."""
        theta, errors = self.theta, self.errors
        best, found = CLOSE_ENOUGH, None
        with contextlib.suppress(Undefined):
            for count in range(MAX_STEPS):
                step, free = self._step(root, theta)
                size = max(abs(step) / self.sizes(theta))
                theta = np.clip(theta + step, self.low, self.high)
                if size < best:
                    best, found, at_once = size, (theta, free), count == 0
                elif found:
                    break
                if size < 1e-14:
                    break
        self.errors = self.errors if found else errors
        if found:
            self.theta, self.free = found
        return found is not None

    def _step(self, root: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, slopes = self.sample.means(theta), self.slopes(theta)
        rise = (root @ means) @ root @ slopes
        free = ~(((theta <= self.low) & (rise >= 0)) | ((theta >= self.high) & (rise <= 0)))
        step, self.errors = np.zeros(len(theta)), np.zeros(len(theta))
        if free.any():
            gain = response(root, slopes[:, free])
            step[free] = gain @ means
            variances = (gain @ self.sample.cov(theta) * gain).sum(axis=1)
            self.errors[free] = np.sqrt(abs(variances.astype(float)))
        return step, free

    def keep_signs(self) -> None:
        """Where the conditions cannot tell a parameter from its negative, side with the start."""
        means = self.sample.means(self.theta)
        for i in np.flatnonzero(self.theta * self.start < 0):
            flipped = self.theta.copy()
            flipped[i] *= -1
            with contextlib.suppress(Undefined):
                within = self.low[i] <= flipped[i] <= self.high[i]
                if within and (self.sample.means(flipped) == means).all():
                    self.theta = flipped
