"""Solving moment equations that have no closed inverse."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import product

import numpy as np
from scipy import special

from online_mom.inference.estimate import Interval

# Trial values of one unknown, on the scale where its range is the whole line. They avoid round
# numbers, at which distributions have their special cases, and the likeliest come first.
TRIALS = (0.43, 1.63, -0.21, 2.71, -1.31, 0.11, 3.9, -2.6, 0.93)
MOST_TRIALS = 256
FAR = 10.0  # stands for a guiding moment that does not exist
CELL = 1 / 32
STEP = 1e-6
CLOSE = 1e-7  # scipy integrates many moments numerically, to about 1e-8

Function = Callable[[np.ndarray], np.ndarray]


def _within(u: np.ndarray, low: float, high: float) -> np.ndarray:
    if high == math.inf:
        return np.sinh(u) if low == -math.inf else low + np.exp(u)
    return high - np.exp(u) if low == -math.inf else low + (high - low) * special.expit(u)


def trial_points(ranges: Sequence[Interval]) -> np.ndarray:
    """A grid over the ranges, with one row for each unknown."""
    return _mapped(_grid(len(ranges), MOST_TRIALS), ranges)


def _grid(count: int, most: int) -> np.ndarray:
    values = TRIALS[: max(2, int(most ** (1 / max(count, 1))))]
    return np.array(list(product(values, repeat=count))).T


def _mapped(points: np.ndarray, ranges: Sequence[Interval]) -> np.ndarray:
    rows = [_within(u, *within) for u, within in zip(points, ranges, strict=True)]
    return np.array(rows).reshape(points.shape)


class Equations:
    """As many smooth functions as unknowns, to be solved again and again for a drifting target.

    A search starts warm, at the root for the middle of the target's small cell, which successive
    reads share. Starting at the last root itself would let one read change the next one's answer.
    """

    def __init__(
        self,
        function: Function,
        ranges: Sequence[Interval],
        costly: bool = False,
        guide: Function | None = None,
    ) -> None:
        """`function` maps columns of unknowns to columns of values, best of about unit size.

        It is `costly` if it integrates numerically, which is slow and gives fewer digits. `guide`
        gives one more value, which is not solved for, and only steers the search between roots.
        """
        self.function, self.ranges, self.costly, self.guide = function, ranges, costly, guide
        self._cell_root = lru_cache(1024)(partial(self._cold_root, enough=CELL / 8))
        self.root = lru_cache(64)(self._root)

    def _values(self, points: np.ndarray) -> np.ndarray:
        return self.function(_mapped(points, self.ranges))

    @cached_property
    def _trials(self) -> tuple[np.ndarray, np.ndarray]:
        points = _grid(len(self.ranges), 4 if self.costly else MOST_TRIALS)
        values = self._values(points)
        usable = np.isfinite(values).all(axis=0)
        if self.guide:
            guides = np.nan_to_num(self.guide(_mapped(points, self.ranges)), nan=FAR)
            values = np.vstack([values, guides])
        return points[:, usable], values[:, usable]

    def _root(self, target: tuple[float, ...]) -> np.ndarray:
        """The unknowns at which the function has these values, or NaN. The guide's may follow."""
        point = None
        if np.isfinite(target).all():
            start = self._cell_root(tuple((math.floor(t / CELL) + 0.5) * CELL for t in target))
            point = None if start is None else self._newton(start, np.array(target))
            point = self._cold_root(target) if point is None else point
        if point is None:
            return np.full(len(self.ranges), np.nan)
        return _mapped(point[:, None], self.ranges)[:, 0]

    def _cold_root(self, target: tuple[float, ...], enough: float = 0) -> np.ndarray | None:
        points, values = self._trials
        goal = np.array(target)
        for i in np.argsort(np.square(values[: len(goal)].T - goal).sum(axis=1), kind="stable")[:4]:
            if (point := self._newton(points[:, i], goal, enough)) is not None:
                return point
        return None

    def _probe(self, point: np.ndarray, goal: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The miss and its derivatives, from one call."""
        values = self._values(point[:, None] + STEP * np.eye(len(point), len(point) + 1, 1))
        return values[:, 0] - goal, (values[:, 1:] - values[:, :1]) / STEP

    def _newton(self, point: np.ndarray, goal: np.ndarray, enough: float = 0) -> np.ndarray | None:
        """Goes on to the last digit, unless a miss is small `enough`."""
        goal = goal[: len(point)]
        digits = 1e-9 if self.costly else 1e-14
        miss, slopes = self._probe(point, goal)
        for _ in range(40):
            if (
                not np.isfinite(slopes).all()
                or (np.abs(miss) <= enough + digits * np.abs(goal)).all()
            ):
                break
            step = np.linalg.lstsq(slopes, -miss, rcond=1e-12)[0]
            step /= max(1, np.abs(step).max() / 2)
            size = np.linalg.norm(miss)
            for length in 0.5 ** np.arange(1 if size < CLOSE else 8):
                new_miss, new_slopes = self._probe(point + length * step, goal)
                if np.linalg.norm(new_miss) < size * (1 - length / 20):
                    point, miss, slopes = point + length * step, new_miss, new_slopes
                    break
            else:
                break
        return point if np.abs(miss).max() <= CLOSE + enough else None


def informative(slopes: np.ndarray) -> list[int]:
    """The first rows that each say something new. A symmetric family's skew says nothing."""
    chosen: list[int] = []
    for i, row in enumerate(slopes):
        trial = slopes[[*chosen, i]]
        if np.isfinite(row).all() and np.linalg.matrix_rank(trial, tol=1e-4) > len(chosen):
            chosen.append(i)
    return chosen
