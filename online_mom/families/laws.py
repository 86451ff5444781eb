"""A law is one member of a family: a scipy distribution with values for its arguments."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
import scipy

from online_mom._kernels import other_number
from online_mom.accumulators.inputs import as_column
from online_mom.errors import Error

# scipy's densities take infinity from infinity there.
_AT_INFINITY = {"density": 0.0, "log_pdf": -math.inf}
_BELOW = _AT_INFINITY | {"cdf": 0.0, "sf": 1.0}
_ABOVE = _AT_INFINITY | {"cdf": 1.0, "sf": 0.0}


class Law(NamedTuple):
    """It is not frozen, because scipy takes as long to freeze one as we take for 10,000 events."""

    scipy: Any
    shapes: tuple[Any, ...]
    loc: Any
    scale: Any

    @classmethod
    def of(cls, given: Any) -> Self:
        """From what a family's `to_scipy` returns."""
        try:
            if isinstance(given, tuple):
                return cls(given[0], *given[0]._parse_args(*given[1:]))
            return cls(given.dist, *given.dist._parse_args(*given.args, **given.kwds))
        except (AttributeError, TypeError):
            raise Error(
                "to_scipy must return a distribution such as scipy.stats.gamma, then its shapes, "
                f"its loc and, unless it is of counts, its scale: not {given!r:.100}"
            ) from None

    @property
    def whole(self) -> bool:
        return isinstance(self.scipy, scipy.stats.rv_discrete)

    @property
    def arguments(self) -> tuple[Any, ...]:
        return (*self.shapes, self.loc) if self.whole else (*self.shapes, self.loc, self.scale)

    def _method(self, reading: str) -> str:
        density = "pmf" if self.whole else "pdf"
        return {"density": density, "log_pdf": f"log{density}"}.get(reading, reading)

    def at_point(self, reading: str, x: Any) -> Any:
        """A reading at one finite number, or NaN for a case that is left to `at`.

        It calls the underscored methods, which scipy's subclasses define. They are plain formulas,
        without the handling of arguments that takes the public ones 50 µs.
        """
        formula = getattr(self.scipy, f"_{self._method(reading)}")
        if reading == "ppf":
            return self.loc + self.scale * formula(x, *self.shapes) if 0 < x < 1 else math.nan
        z, (low, high) = (x - self.loc) / self.scale, self.scipy._get_support(*self.shapes)
        if self.whole:
            inside = low <= z <= high and z == np.floor(z)
        else:  # a comparison that is spared here is spared in every reading
            inside = (low == -math.inf or low < z) and (high == math.inf or z < high)
        if not inside:
            return _BELOW[reading] if z < low else _ABOVE[reading] if z > high else math.nan
        value = formula(z, *self.shapes)
        if reading == "log_pdf":
            return value - np.log(self.scale)
        return value / self.scale if reading == "density" else value

    def at(self, reading: str, x: Any) -> Any:
        """A reading at a number, or at an array of any shape."""
        points = _numbers(x)
        if reading == "ppf" and (outside := points[(points < 0) | (points > 1)]).size:
            raise Error(f"q must be a share from 0 to 1, such as 0.95, not {outside[0]}")
        with np.errstate(all="ignore"):
            values = getattr(self.scipy, self._method(reading))(points, *self.arguments)
            if reading == "density" and np.isnan(values).any():  # far out, infinity times 0
                logs = getattr(self.scipy, self._method("log_pdf"))(points, *self.arguments)
                values = np.where(np.isnan(values), np.exp(logs), values)
        if reading in _AT_INFINITY:
            values = np.where(np.isinf(points), _AT_INFINITY[reading], values)
        return values if points.ndim else float(values)

    def mode(self) -> float:
        """The likeliest of a grid of quantiles, refined between its neighbours."""
        points = self.at("ppf", [1e-9, 0.05, 0.25, 0.5, 0.75, 0.95, 1 - 1e-9])
        for _ in range(10):
            points = np.unique(np.round(points)) if self.whole else points
            i = int(np.nanargmax(self.at("density", points)))
            best = points[i]
            points = np.linspace(points[max(i - 1, 0)], points[min(i + 1, len(points) - 1)], 33)
        return int(best) if self.whole else float(best)


class TwoPoints(NamedTuple):
    """The law of values that are `high` with this `chance`, and otherwise `low`."""

    low: float
    high: float
    chance: float

    def at(self, reading: str, x: float) -> float:
        if reading == "ppf":  # 0.1 + 0.9 is 1, but 1 - 0.9 is not 0.1
            return self.high if x + self.chance > 1 or self.chance == 1 else self.low
        return 1.0 if x >= self.high else 1 - self.chance if x >= self.low else 0.0

    def mode(self) -> float:
        return self.at("ppf", 0.5)


class YesOrNo(Law):
    """Bernoulli's, whose quantiles scipy searches for as if they were any binomial's."""

    def at_point(self, reading: str, x: Any) -> Any:
        if reading == "ppf" and 0 < x < 1:
            return TwoPoints(0.0, 1.0, *self.shapes).at(reading, x)
        return super().at_point(reading, x)


def _numbers(x: Any) -> np.ndarray:
    """A number or an array of any shape, read as events are: NaN if missing, and never text."""
    if isinstance(x, str | bytes) or not np.iterable(x):
        return np.array(other_number(x, ""))
    array = np.asanyarray(x)
    return as_column(array.ravel()).astype(float, copy=False).reshape(array.shape)
