"""A fit as a river distribution, by way of its twin in scipy."""

import math
import random
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from river.proba.base import Distribution

from online_mom._kernels import other_number
from online_mom.accumulators.inputs import as_column
from online_mom.errors import Error

# scipy's densities take infinity from infinity there.
_AT_INFINITY = {"pdf": 0.0, "pmf": 0.0, "logpdf": -math.inf, "logpmf": -math.inf}
_FAR_LEFT = -700  # in scales: beyond it a Gumbel's exponential overflows, with a warning


class Twin(NamedTuple):
    """A scipy distribution and its arguments. Freezing them would cost a thousand updates."""

    family: Any
    shapes: tuple[Any, ...] = ()
    loc: Any = 0.0
    scale: Any = 1.0


class Twinned(Distribution):
    """Density, cdf, quantiles and sampling. Each takes a number or an array."""

    _whole: ClassVar[bool]
    seed: int | None = None
    _rng: Any = random  # unless there is a seed
    # scipy's underscored methods, which its subclasses define, skip 50 µs of argument handling.
    _takes_floats: ClassVar[bool] = True

    def _fitted(self) -> Sequence[float]:
        raise NotImplementedError

    def _twin(self, *params: Any) -> Twin:
        raise NotImplementedError

    def _mode(self, *params: Any) -> float:
        raise NotImplementedError

    def _skew_and_kurtosis(self, *params: Any) -> Sequence[Any]:
        twin = self._twin(*params)
        return twin.family.stats(*twin.shapes, moments="sk")

    def _fitted_range(self, params: Sequence[float]) -> Any:
        twin = self._twin(*params)
        return twin.family.support(*self._scipy_arguments(twin))

    def _seed(self, seed: int | None) -> None:
        self.seed = seed
        if seed is not None:
            self._rng = random.Random(seed)

    def _scipy_arguments(self, twin: Twin) -> tuple[Any, ...]:
        return (*twin.shapes, twin.loc) if self._whole else (*twin.shapes, twin.loc, twin.scale)

    def _in_scipy(self, method: str, x: Any, twin: Twin) -> Any:
        result = getattr(twin.family, method)(x, *self._scipy_arguments(twin))
        return result if result.ndim else float(result)

    def _at(self, method: str, x: Any) -> Any:
        family, shapes, loc, scale = twin = self._twin(*self._fitted())
        if self._takes_floats and isinstance(x, (float, int)):
            z = (x - loc) / scale
            low, high = family._get_support(*shapes)
            if low < z < high and z > _FAR_LEFT and not (self._whole and z % 1):
                value = float(getattr(family, f"_{method}")(z, *shapes))
                if method == "logpdf":
                    return value - math.log(scale)
                return float(value / scale) if method == "pdf" else value
        points = _numbers(x)
        with np.errstate(all="ignore"):
            values = self._in_scipy(method, points, twin)
        if method in _AT_INFINITY:
            values = np.where(np.isinf(points), _AT_INFINITY[method], values)
        return values if points.ndim else float(values)

    def __call__(self, x: Any) -> Any:
        """The density at `x` or, for a family of counts, its probability."""
        return self._at("pmf" if self._whole else "pdf", x)

    def log_pdf(self, x: Any) -> Any:
        """The logarithm of the density, or of the probability."""
        return self._at("logpmf" if self._whole else "logpdf", x)

    def cdf(self, x: Any) -> Any:
        """The probability of a value up to and including `x`."""
        return self._at("cdf", x)

    def sf(self, x: Any) -> Any:
        """The probability of a value above `x`, which keeps its digits far into the tail."""
        return self._at("sf", x)

    def ppf(self, q: Any) -> Any:
        """The value below which a fraction `q` of the distribution lies."""
        family, shapes, loc, scale = twin = self._twin(*self._fitted())
        if self._takes_floats and isinstance(q, float) and 0 < q < 1:
            return float(loc + scale * family._ppf(q, *shapes))
        shares = _numbers(q)
        if (outside := shares[(shares < 0) | (shares > 1)]).size:
            raise Error(f"q must be a share from 0 to 1, such as 0.95, not {outside[0]:g}")
        return self._in_scipy("ppf", shares, twin)

    def sample(self) -> float:
        """One random value."""
        value = self.ppf(self._rng.random() or 0.5)
        return int(value) if self._whole else value

    @property
    def mode(self) -> float:
        """The most likely value."""
        return self._mode(*self._fitted())

    @property
    def distribution(self) -> Any:
        """The fit as a frozen scipy distribution."""
        twin = self._twin(*self._fitted())
        return twin.family(*self._scipy_arguments(twin))


def _numbers(x: Any) -> np.ndarray:
    """A number or an array of any shape, read as events are: NaN if missing, and never text."""
    if isinstance(x, str | bytes) or not np.iterable(x):
        return np.array(other_number(x, ""))
    array = np.asanyarray(x)
    return as_column(array.ravel()).astype(float, copy=False).reshape(array.shape)
