"""The parameters that bring weighted moment conditions nearest to 0.

scipy's trust region finds the neighbourhood, in doubles. Gauss-Newton steps in decimals finish the
job: they do not mind how conditions or parameters are scaled, and they decide what has converged.
"""

import contextlib
import math
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple, NoReturn

import numpy as np
from scipy import optimize

from online_mom.errors import InfeasibleMoments
from online_mom.regression.conditions import Sample, Undefined

STEP = 6e-6  # of central differences: the cube root of a double's precision
CLOSE_ENOUGH = 1e-7
MAX_STEPS = 60


class Reach(NamedTuple):
    """The coordinates that the trust region moves in."""

    position: Callable[[np.ndarray], np.ndarray]
    parameters: Callable[[np.ndarray], np.ndarray]
    rate: Callable[[np.ndarray], np.ndarray]
    scale: str | float


NEAR = Reach(np.asarray, np.asarray, np.ones_like, "jac")
# Logarithmic on either side of 0, for a start that is wrong by orders of magnitude.
FAR = Reach(
    lambda theta: np.arcsinh(theta * 1e30),
    lambda u: np.sinh(u) / 1e30,
    lambda u: np.cosh(u) / 1e30,
    0.01,
)


def decimal_inverse_root(matrix: np.ndarray, singular: float) -> np.ndarray:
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
    half = decimal_inverse_root(weighted.T @ weighted, 1e-90)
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

    def length(self, step: np.ndarray, theta: np.ndarray) -> float:
        """A step relative to the parameters or, where those are known closely, to their errors."""
        known = 1e3 * self.errors + 1e-5 * self.sizes(theta)
        return max(abs(step) / np.fmin(self.sizes(theta), known))

    def slopes(self, theta: np.ndarray, stretch: float = 1) -> np.ndarray:
        """By central differences, well within the errors: a large location can have a small one."""
        within = np.where(self.errors, 1e-3 * self.errors + 1e-12 * abs(theta), math.inf)
        columns = []
        for i, change in enumerate(np.diag(stretch * np.fmin(STEP * self.sizes(theta), within))):
            below, above = (np.clip(theta + c, self.low, self.high) for c in (-change, change))
            rise = self.sample.means(above) - self.sample.means(below)
            columns.append(rise / (Decimal(above[i]) - Decimal(below[i])))
        return np.array(columns).T

    def begin(self) -> np.ndarray:
        """Leave the start for a minimum under weights that suit any units, and give their root."""
        spreads = self.sample.cov(self.start, centred=True).diagonal()
        root = np.diag([1 / spread.sqrt() if spread > 0 else Decimal(1) for spread in spreads])
        for reach in NEAR, FAR:
            self.theta = self.start
            self._approach(root, reach)
            if self._finish(root):
                return root
        self.fail("did not converge")

    def _approach(self, root: np.ndarray, reach: Reach) -> None:
        """Move downhill from wherever the search is, without judging where that ends."""

        def residuals(u: np.ndarray) -> np.ndarray:
            try:
                return (root @ self.sample.means(reach.parameters(u))).astype(float)
            except Undefined:
                return np.full(len(root), math.inf)

        def jacobian(u: np.ndarray) -> np.ndarray:
            return (root @ self.slopes(reach.parameters(u))).astype(float) * reach.rate(u)

        with contextlib.suppress(Undefined), np.errstate(all="ignore"):
            found = optimize.least_squares(
                residuals,
                reach.position(self.theta),
                jacobian,
                bounds=(reach.position(self.low), reach.position(self.high)),
                x_scale=reach.scale,
                ftol=1e-15,
                xtol=1e-12,
                gtol=None,
                max_nfev=200 * len(self.theta),
            )
            self.theta = np.clip(reach.parameters(found.x), self.low, self.high)

    def minimise(self, root: np.ndarray) -> None:
        if not self._finish(root):
            self._approach(root, NEAR)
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
        shortest, found = CLOSE_ENOUGH, None
        with contextlib.suppress(Undefined):
            self._step(root, theta)  # sets the errors, without which slopes can be blurred
            for _ in range(MAX_STEPS):
                step, free, left = self._step(root, theta)
                length = self.length(step, theta)
                theta = np.clip(theta + step, self.low, self.high)
                if length < shortest:
                    shortest, found = length, (theta, free, left)
                elif found:
                    break
                if length < 1e-14:
                    break
        if found:
            theta, free, left = found
            leapt = max(abs(theta - self.theta) / self.sizes(theta)) > 0.01
            if not leapt or sum(left**2) <= sum((root @ self.sample.means(self.theta)) ** 2):
                self.theta, self.free = theta, free
                return True
        self.errors = errors
        return False

    def _step(self, root: np.ndarray, theta: np.ndarray) -> tuple[np.ndarray, ...]:
        """The step, the parameters that take it, and the weighted means that it should leave."""
        means, slopes = self.sample.means(theta), self.slopes(theta)
        rise = (root @ means) @ root @ slopes
        free = ~(((theta <= self.low) & (rise >= 0)) | ((theta >= self.high) & (rise <= 0)))
        step, self.errors = np.zeros(len(theta), object), np.zeros(len(theta))
        if free.any():
            gain = response(root, slopes[:, free])
            step[free] = gain @ means
            variances = (gain @ self.sample.cov(theta) * gain).sum(axis=1)
            self.errors[free] = np.sqrt(abs(variances.astype(float)))
        return step.astype(float), free, root @ (means + slopes @ step)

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

    def gain(self, root: np.ndarray) -> np.ndarray:
        """The free parameters' `response` at the end, which the conditions must determine."""
        try:
            slopes = [self.slopes(self.theta, stretch)[:, self.free] for stretch in (1, math.e)]
            gains = [response(root, own) for own in slopes]
        except Undefined:
            self.fail("ended where the conditions are flat")
        # Where slopes are only the noise of their differences, a longer step gives other ones.
        for one, other in [(root @ own).T for own in slopes], gains:
            if (abs(one - other).sum(axis=1) > abs(one).sum(axis=1) / 100).any():
                self.fail("ended where the conditions are flat or not smooth")
        return gains[0]
