"""The family of values between two known bounds."""

import math
from typing import Any, ClassVar

import numpy as np

from online_mom.errors import NoFit
from online_mom.families.family import POSITIVE, UNIT, checked_bounds
from online_mom.families.laws import TwoPoints
from online_mom.families.matching import Matching
from online_mom.families.narrow import mended_law
from online_mom.families.schemes import BetaLogs
from online_mom.inference.estimate import Interval


class Beta(Matching):
    """Fractions, or any values within known `bounds`.

    `match="logs"` matches the mean log distance to each bound, which is maximum likelihood.

    >>> g = om.Beta(bounds=(0, 100))
    >>> g.update_many([12.5, 25, 50, 75])
    >>> g
    <Beta(bounds=(0.0, 100.0)): n=4, a=1.29449, b=1.89195>
    """

    parameters: ClassVar = {"a": POSITIVE, "b": POSITIVE}
    bounds: Interval
    _noise: float
    _fills_support = True
    _infeasible = "every value lies at a bound, and a beta needs some between them"

    def __init__(
        self,
        a: float | None = None,
        b: float | None = None,
        bounds: tuple[float, float] = UNIT,
        weights: str = "relative",
        seed: int | None = None,
        independent: bool = False,
        match: str = "powers",
    ) -> None:
        self.bounds = self.support = low, high = checked_bounds(bounds, finite=True)
        # What the rounding of the mean can add to the largest variance there can be.
        self._noise = 4 * math.ulp(1.0) * (high - low)
        self._choose(match, logs=BetaLogs(low, high))
        super().__init__(weights, seed, independent, a=a, b=b)

    def to_moments(self, a: Any, b: Any) -> Any:
        low, high = self.bounds
        unit = (high - low) / (a + b)
        return low + unit * a, unit * a * unit * b / (a + b + 1)

    def from_moments(self, mean: Any, var: Any) -> Any:
        low, high = self.bounds
        room = (mean - low) * (high - mean) - var
        total = room * (room.real > self._noise * abs(mean)) / (var * (high - low))
        return (mean - low) * total, (high - mean) * total

    def given_a(self, a: float, mean: Any) -> Any:
        return a * (self.bounds[1] - mean) / (mean - self.bounds[0])

    def given_b(self, b: float, mean: Any) -> Any:
        return b * (mean - self.bounds[0]) / (self.bounds[1] - mean)

    def to_scipy(self, a: Any, b: Any) -> Any:
        low, high = self.bounds
        return mended_law("beta"), a, b, low, high - low

    def _skew_and_kurtosis(self, *params: Any) -> Any:
        a, b = params
        total, lean = a + b, (b - a) * np.sqrt((a + b + 1) / a / b)
        return 2 * lean / (total + 2), 6 * (lean * lean - total - 2) / (total + 2) / (total + 3)

    def to_mode(self, a: Any, b: Any) -> float:
        low, high = self.bounds
        return low + (high - low) * ((a - 1) / (a + b - 2) if min(a, b) > 1 else a > b)

    def _limit(self, reason: NoFit) -> Any:
        low, high = self.bounds
        if str(reason) == self._infeasible and not self._fixed:
            return TwoPoints(low, high, (self.moments.mean - low) / (high - low))
        return super()._limit(reason)
