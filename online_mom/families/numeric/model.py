"""A scipy distribution's moment equations, and solving them."""

import math
import warnings
from functools import partial
from typing import Any

import numpy as np
from scipy import stats

from online_mom.errors import Error
from online_mom.families.custom import MAX_MATCHED, central_from_raw
from online_mom.families.family import POSITIVE, REAL
from online_mom.families.roots import Equations, informative, trial_points
from online_mom.inference.estimate import Interval


class Model:
    """A scipy distribution with some parameters fixed, and the equations for the others.

    A free loc is matched to the mean and a free scale to the variance, both in closed form. Only
    the shapes are searched for, on moments from which those two have been taken out.
    """

    def __init__(self, family: Any, fixed: dict[str, float]) -> None:
        self.family, self.fixed = family, fixed
        self.whole = isinstance(family, stats.rv_discrete)
        self.shapes = (family.shapes or "").replace(",", " ").split()
        self.integers: list[str] = []
        self.ranges = self._shape_ranges() | {"loc": REAL}
        self.ranges |= {} if self.whole else {"scale": POSITIVE}
        self._check_fixed()
        self.free = [name for name in self.ranges if name not in fixed]
        self.unknown = [name for name in self.shapes if name not in fixed]
        self.scaled = "scale" in self.free
        ranges = [self.ranges[name] for name in self.unknown]
        trials = self.all_shapes(trial_points(ranges) if ranges else np.empty((0, 1)))
        self.support = self._support(trials)
        self.orders = self._orders(trials)
        spent = [1] * ("loc" in self.free)
        self.by_mean = self.scaled and self.orders == (1,)
        spent += [1 if self.by_mean else 2] * self.scaled
        self.searched = [k for k in self.orders if k not in spent]
        costly = all(
            getattr(type(family), name) is getattr(stats.rv_continuous, name)
            for name in ("_stats", "_munp")
        )
        # Two shapes can have the same matched moments. The next moment tells them apart.
        self.guiding = [self.orders[-1] + 1] * bool(ranges and self.orders[-1] < 4 and not costly)
        guide = partial(self._standard_features, self.guiding) if self.guiding else None
        self.equations = Equations(
            partial(self._standard_features, self.searched), ranges, costly, guide
        )

    def _shape_ranges(self) -> dict[str, Interval]:
        ranges = dict.fromkeys(self.shapes, REAL)
        # What scipy.stats.fit reads. A user's own distribution need not have it.
        for info in getattr(self.family, "_shape_info", list)():
            if info.integrality and info.name not in self.fixed:
                self.integers.append(info.name)
            ranges[info.name] = float(info.endpoints[0]), float(info.endpoints[1])
        return ranges

    def _check_fixed(self) -> None:
        for name, value in self.fixed.items():
            if name not in self.ranges:
                raise Error(f"{self.family.name} has no {name!r}: it has {list(self.ranges)}")
            low, high = self.ranges[name]
            if not low <= value <= high or (name, value) == ("scale", 0):
                raise Error(f"{name} must lie between {low:g} and {high:g}, not {value!r}")
            self.ranges[name] = (-math.inf, math.inf)  # a fixed value may lie at an end
        if self.whole and self.fixed["loc"] % 1:
            raise Error(f"loc must be a whole number for counts, not {self.fixed['loc']!r}")
        if len(self.fixed) == len(self.ranges):
            raise Error("every parameter is fixed, so there is nothing to estimate")

    def all_shapes(self, unknown: np.ndarray) -> np.ndarray:
        rows = iter(unknown)
        shapes = np.empty((len(self.shapes), unknown.shape[1]))
        for i, name in enumerate(self.shapes):
            shapes[i] = self.fixed[name] if name in self.fixed else next(rows)
        return shapes

    def standard(self, shapes: np.ndarray, order: int) -> np.ndarray:
        """At loc 0 and scale 1, the mean and central moments of each column of shapes."""
        moments = np.full((order, shapes.shape[1]), np.nan)
        try:
            # The search strays to where moments do not exist, and scipy warns or raises there.
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                first = self.family.stats(*shapes, moments="mvsk"[:order])
                moments[:4] = np.reshape(first, (min(order, 4), -1))
                moments[3:4] += 3
                for k in range(3, min(order, 4) + 1):
                    moments[k - 1] *= moments[1] ** (k / 2)
                if order > 4:
                    raw = [self.family.moment(k, *shapes) for k in range(1, order + 1)]
                    moments[4:] = np.reshape(central_from_raw(raw)[4:], (order - 4, -1))
        except (ArithmeticError, ValueError, RuntimeError):
            if shapes.shape[1] > 1:
                return np.hstack([self.standard(column[:, None], order) for column in shapes.T])
        return np.where(np.isfinite(moments), moments, np.nan)

    def _support(self, trials: np.ndarray) -> Interval:
        """The limits that hold whatever the free parameters are."""
        if "loc" in self.free:
            return REAL
        limits = []
        for ends, widest in zip(self.family.support(*trials), REAL, strict=True):
            ends = np.unique(np.extract(~np.isnan(ends), ends))
            known = len(ends) == 1 and not (self.scaled and ends[0] != 0)
            scale = self.fixed.get("scale", 1.0)
            limits.append(float(self.fixed["loc"] + scale * ends[0]) if known else widest)
        return limits[0], limits[1]

    def _orders(self, trials: np.ndarray) -> tuple[int, ...]:
        """The lowest moments that determine the free parameters, at some ordinary point."""
        places = [[self.fixed.get(name, 1.0)] for name in self.ranges if name not in self.shapes]
        for order in range(len(self.free), min(2 * len(self.free), MAX_MATCHED) + 1):
            best: list[int] = []
            for shapes in trials.T[:: max(1, trials.shape[1] // 27) | 1]:
                point = np.vstack([shapes[:, None], places])
                slopes = self.slopes(point, order)[..., 0]
                size = np.abs(self.standard(shapes[:, None], max(order, 2))[1]) ** 0.5
                size = np.nan_to_num(size, nan=1.0) * self.fixed.get("scale", 1.0)
                best = informative(slopes / size ** np.arange(1, order + 1)[:, None])
                if len(best) == len(self.free):
                    return tuple(k + 1 for k in best)
        if self.integers:
            raise Error(f"moments cannot solve for a whole number: fix {', '.join(self.integers)}")
        raise Error(
            f"the moments of {self.family.name} do not exist, or do not determine {self.free}"
        )

    def moments(self, params: np.ndarray, order: int) -> np.ndarray:
        """The mean and central moments of each column of parameters."""
        count = len(self.shapes)
        scale = 1.0 if self.whole else params[-1]
        moments = self.standard(params[:count], order) * scale ** np.arange(1, order + 1)[:, None]
        moments[0] += params[count]
        return moments

    def slopes(self, params: np.ndarray, order: int) -> np.ndarray:
        """Derivatives by moment, free parameter and row."""
        centred = params.copy()
        centred[len(self.shapes)] = 0  # or a far loc would swamp the differences
        powers = np.arange(1, order + 1)[:, None]
        columns = []
        for name in self.free:
            if name == "loc":
                columns.append((powers == 1) * np.ones(params.shape[1]))
            elif name == "scale":
                columns.append(powers * self.moments(centred, order) / params[-1])
            else:
                i, (low, high) = self.shapes.index(name), self.ranges[name]
                room = np.minimum(params[i] - low, high - params[i])
                step = np.zeros_like(params)
                step[i] = 1e-4 * np.minimum(room, np.maximum(np.abs(params[i]), 1))
                both = self.moments(np.hstack([centred + step, centred - step]), order)
                above, below = np.hsplit(both, 2)
                columns.append((above - below) / (2 * step[i]))
        return np.stack(columns, axis=1)

    def _features(self, orders: list[int], moments: Any) -> np.ndarray:
        """These moments of (x - loc) / scale, freed of either where it is unknown."""
        features = []
        for k in orders:
            if k == 2:
                features.append(np.log(moments[1]))
            else:
                unit = moments[1] ** (k / 2) if k > 2 or self.scaled else 1
                features.append(np.arcsinh(moments[k - 1] / unit))
        return np.array(features)

    def _standard_features(self, orders: list[int], unknown: np.ndarray) -> np.ndarray:
        return self._features(
            orders, self.standard(self.all_shapes(unknown), max(*orders, self.orders[-1]))
        )

    def solve(self, mean: np.ndarray, *centrals: np.ndarray) -> np.ndarray:
        """A row for each parameter, and NaN in the columns whose moments no solution reproduces."""
        loc, scale = self.fixed.get("loc", 0.0), self.fixed.get("scale", 1.0)
        data = [(mean - loc) / scale, *(c / scale**k for k, c in enumerate(centrals, 2))]
        unknown = np.empty((len(self.unknown), len(mean)))
        orders = self.searched + [k for k in self.guiding if k <= len(data)]
        for i, target in enumerate(self._features(orders, data).T.tolist()):
            if len(target) > len(unknown) and not math.isfinite(target[-1]):
                target.pop()  # equal values have no skew, and need no guide
            unknown[:, i] = self.equations.root(tuple(target))
        shapes = self.all_shapes(unknown)
        standard = self.standard(shapes, self.orders[-1])
        if self.scaled:
            scale = data[0] / standard[0] if self.by_mean else np.sqrt(data[1] / standard[1])
        if "loc" in self.free:
            loc = mean - scale * standard[0]
        params = np.array(np.broadcast_arrays(*shapes, loc, scale, mean)[: len(self.ranges)])
        spread = np.sqrt(centrals[0]) if centrals else 0
        for k in self.orders:
            wanted = centrals[k - 2] if k > 1 else mean - loc
            miss = np.abs(standard[k - 1] * scale**k - wanted)
            allowed = 1e-6 * (np.abs(wanted) + spread**k) + (k == 1) * np.spacing(np.abs(mean))
            params[:, ~(miss <= allowed)] = np.nan
        return params
