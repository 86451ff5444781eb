"""One hour of the day's energy, from the kind of day, the temperature and the season.

A ridge regression is fitted to the whole year. Its residuals in nearby weeks then adjust each week.
"""

import math
from typing import Any

import numpy as np

from online_mom._kernels import DAY_KINDS, SEASONS

KNOTS = np.array([-0.8, 0.0, 0.8])  # in standard deviations of the temperature
# Each penalty is as many days as it outweighs. In order: the level, being a quiet day, the kinds of
# day, the slope, its changes at the knots, and how those four differ on quiet days.
PENALTIES = np.array([1e-9, 0.1, *[1.0] * DAY_KINDS, 0.1, 2, 2, 2, 5, 5, 5, 5])
LEVEL_PENALTY, SLOPE_PENALTY = 0.5, 3.0  # of a week's adjustment
ACROSS = 0.1  # the weight of a busy day in a quiet day's adjustment, and the reverse
NOISE_WEEKS = 3  # over which the weight of a day's error halves
_APART = abs(np.arange(SEASONS)[:, None] - np.arange(SEASONS))
NEARBY = 0.5 ** np.minimum(_APART, SEASONS - _APART)
_MIX = np.array([[1, ACROSS], [ACROSS, 1]])


class HourFit:
    """Of a sheet of a `Schedule` that has some weight."""

    def __init__(self, sheet: np.ndarray) -> None:
        self.slots = np.flatnonzero(sheet[:, 1] > 1e-30 * sheet[:, 1].max())
        self.n, self.weight, t, e, *spread = sheet[self.slots].T
        tt, te, ee = spread / self.weight
        share = self.weight / self.weight.sum()
        self.days = 1 / (share @ share)  # their effective number
        w, self.centre, self.level = share * self.days, share @ t, share @ e
        # The unit is never under a degree.
        self.unit = math.sqrt(share @ ((t - self.centre) ** 2 + tt) + 1.0)
        z, e, kinds = (t - self.centre) / self.unit, e - self.level, self.slots % DAY_KINDS
        self.quiet = _quiet_days(kinds, w, z, e)
        features = self._features(z, kinds)
        tilts = (self._features(z + 1e-6, kinds) - features) / 1e-6 / self.unit
        products = (features.T * w) @ features + (tilts.T * (w * tt)) @ tilts + np.diag(PENALTIES)
        inverse = np.linalg.inv(products)
        self.coefficients = inverse @ ((w * e) @ features + (w * te) @ tilts)
        self.unadjusted = residuals = e - features @ self.coefficients

        self.groups, seasons = self.quiet[kinds].astype(int), self.slots // DAY_KINDS
        terms = w * np.array([np.ones_like(z), z, z * z, residuals, z * residuals])
        places = 2 * seasons + self.groups
        sums = (
            np.array([np.bincount(places, term, 2 * SEASONS) for term in terms]).reshape(
                5, SEASONS, 2
            )
            @ _MIX
        )
        nearby = NEARBY @ sums
        self.adjustments = _adjustments(nearby)
        # How far each week lies from what the other weeks say of it is the noise of a new one.
        level, slope = _adjustments(nearby - sums)[:, seasons, self.groups]
        tilt = tilts @ self.coefficients
        self.errors = residuals - level - slope * z
        spare = max(1 - (len(PENALTIES) - inverse.diagonal() @ PENALTIES) / self.days, 0.1)
        self.squares = self.errors**2 / spare + np.maximum(ee - tilt * (2 * te - tilt * tt), 0)

    def _features(self, z: np.ndarray, kinds: np.ndarray) -> np.ndarray:
        table = np.zeros((len(z), len(PENALTIES)))
        table[:, 0], table[:, 1] = 1, self.quiet[kinds]
        table[np.arange(len(z)), 2 + kinds] = 1
        table[:, -8], table[:, -7:-4] = z, np.maximum(z[:, None] - KNOTS, 0)
        table[:, -4:] = table[:, -8:-4] * (table[:, 1:2] - 0.5)
        return table

    def __call__(self, t: np.ndarray, slots: np.ndarray) -> np.ndarray:
        z, (seasons, kinds) = (t - self.centre) / self.unit, np.divmod(slots, DAY_KINDS)
        level, slope = self.adjustments[:, seasons, self.quiet[kinds].astype(int)]
        return self.level + self._features(z, kinds) @ self.coefficients + level + slope * z

    def noise(self, slot: int) -> tuple[float, float]:
        """The scale and the freedom of a new event's error on a day like this, in this season."""
        season, kind = divmod(slot, DAY_KINDS)
        near = NEARBY[season, self.slots // DAY_KINDS] ** (1 / NOISE_WEEKS) * (
            self.groups == self.quiet[kind]
        )
        # All the other days count as one more, so that there is always a scale.
        w = self.weight / self.weight.sum() * (near * self.days + 1)
        return math.sqrt(w @ self.squares / w.sum()), min(w.sum() ** 2 / (w @ w), self.days - 3, 30)


def _adjustments(sums: np.ndarray) -> np.ndarray:
    """The shrunken line through the residuals, for each season and group: its level and slope."""
    w, z, zz, r, zr = sums
    centre = z / (w + 1e-12)
    slope = (zr - centre * r) / (zz - centre * z + SLOPE_PENALTY)
    return np.array([r / (w + LEVEL_PENALTY) - slope * centre, slope])


def _quiet_days(kinds: np.ndarray, w: np.ndarray, z: np.ndarray, e: np.ndarray) -> Any:
    """Split the kinds of day where their levels differ most. Holidays are quiet until seen."""
    curve = np.array([np.ones_like(z), z, z * z])
    rest = e - np.linalg.solve((curve * w) @ curve.T + 0.1 * np.eye(3), curve @ (w * e)) @ curve
    weights, sums = (np.bincount(kinds, term, DAY_KINDS) for term in (w, w * rest))
    seen = np.flatnonzero(weights)
    order = seen[np.argsort(sums[seen] / weights[seen])]
    quiet = np.arange(DAY_KINDS) == DAY_KINDS - 1
    if len(order) > 1:
        below, total = weights[order].cumsum()[:-1], weights.sum()
        gaps = sums[order].cumsum()[:-1] - sums.sum() * below / total
        quiet[order] = (
            np.arange(len(order)) <= (gaps**2 / (below * (total - below) + 1e-12)).argmax()
        )
    return quiet
