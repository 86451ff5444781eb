"""The compiled half of a family: the readings that are wanted after every event."""

from collections.abc import Callable, Sequence
from typing import Any

import cython
import numpy as np
from cython import address, cast, ccall, cclass, cfunc, double, final
from cython.cimports.libc.math import erfc, expm1, floor, log, log1p, sqrt

if not cython.compiled:
    from .columns import outside
    from .readings import holds, variance_of
    from .rows import mean_of, sums_of, variables_of
    from .streams import Stream, Univariate
    from .sums import Sums


def log_of(x: Any) -> Any:
    """For formulas that serve a float, at C's speed, and arrays alike."""
    return log(x) if type(x) is float else np.log(x)


def log1p_of(x: Any) -> Any:
    """As `log_of`. An imaginary part is a tiny step, for which numpy would drop small values."""
    if type(x) is float:
        return log1p(x)
    return np.log1p(x.real) + 1j * x.imag / (1 + x.real) if np.iscomplexobj(x) else np.log1p(x)


@final
@cclass
class Inverse:
    """How one or two parameters follow from the mean, or from the mean and the variance."""

    solve: Any
    order: cython.int
    names: tuple
    lows: double[2]
    highs: double[2]

    def __init__(self, solve: Callable[..., Any], order: int, limits: dict[str, Any]) -> None:
        self.solve, self.order, self.names = solve, order, tuple(limits)
        assert len(limits) <= 2
        for i, (low, high) in enumerate(limits.values()):
            self.lows[i], self.highs[i] = low, high


@cclass
class Fitted(Univariate):
    """Answers when nothing is in doubt, and else asks `_fit_carefully`, which has the reasons."""

    inverse: Inverse
    unfixed: cython.bint

    def _invert_by(self, inverse: Inverse, unfixed: bool) -> None:
        self.inverse, self.unfixed = inverse, unfixed

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(Fitted, twin)
        other.inverse, other.unfixed = self.inverse, self.unfixed
        return 0

    @cfunc
    @final
    @cython.exceptval(check=False)
    def sound(self, sums: Sums) -> cython.bint:
        """Whether there are data, all in the support, whose first two moments can be read."""
        row, shape = sums.row, address(sums.layout.shape)
        variable = variables_of(row)
        if outside(variable.low, self.support) or outside(variable.high, self.support):
            return False
        if not (sums_of(row, 1)[0].hi > 0 and holds(row, shape, 0, 2)):
            return False
        if not self.support.whole:
            return True
        mean = mean_of(row, shape, 0)
        part = mean - floor(mean)
        return variance_of(row, shape, 0) >= part * (1 - part) - 1e-12

    @cfunc
    @final
    def mean_and_spread(self, x: Any) -> tuple[double, double]:
        """The mean and the squared CV. Zeros unless they settle the fit, and `x` is above 0."""
        sums = self.own()
        if not (self.unfixed and isinstance(x, (float, int)) and x > 0 and self.sound(sums)):
            return 0.0, 0.0
        shape = address(sums.layout.shape)
        mean = mean_of(sums.row, shape, 0)
        return mean, variance_of(sums.row, shape, 0) / mean / mean

    @ccall
    def _fitted(self) -> Sequence[float]:
        """The parameters, in their order."""
        sums, inverse = self.own(), self.inverse
        if inverse is None or not self.sound(sums):
            return self._fit_carefully()
        shape = address(sums.layout.shape)
        params: tuple
        try:
            if inverse.order == 1:
                params = inverse.solve(self, mean_of(sums.row, shape, 0))
            else:
                mean, var = mean_of(sums.row, shape, 0), variance_of(sums.row, shape, 0)
                params = inverse.solve(self, mean, var)
        except ArithmeticError:
            params = None
        if params is None or len(params) != len(inverse.names):
            return self._fit_carefully()
        i: cython.Py_ssize_t
        for i in range(len(params)):
            value = params[i]
            if not (
                type(value) is float and inverse.lows[i] <= cast(double, value) <= inverse.highs[i]
            ):
                return self._fit_carefully()
        return params

    @property
    def params(self) -> dict[str, float]:
        """The parameters, fixed ones included, whose moments are those of the data."""
        values = self._fitted()
        if self.inverse is None:
            return dict(zip(self._parameters, values, strict=True))
        names = self.inverse.names
        if len(names) == 1:
            return {names[0]: values[0]}
        return {names[0]: values[0], names[1]: values[1]}


@cclass
class NormalCdf(Fitted):
    def cdf(self, x: Any) -> Any:
        """The probability of a value up to and including `x`."""
        sums = self.own()
        if self.unfixed and isinstance(x, (float, int)) and self.sound(sums):
            shape = address(sums.layout.shape)
            var = variance_of(sums.row, shape, 0)
            if var > 0:
                return erfc((mean_of(sums.row, shape, 0) - cast(double, x)) / sqrt(2 * var)) / 2
        return self._at("cdf", x)


@cclass
class ExponentialCdf(Fitted):
    def cdf(self, x: Any) -> Any:
        """The probability of a value up to and including `x`."""
        sums = self.own()
        if isinstance(x, (float, int)) and self.sound(sums):
            mean, value = mean_of(sums.row, address(sums.layout.shape), 0), cast(double, x)
            if mean > 1e-300 and value >= 0:
                return -expm1(-value / mean)
        return self._at("cdf", x)


@cclass
class GammaCdf(Fitted):
    """Needs scipy's `gammainc` for floats as `_incomplete_gamma`."""

    def cdf(self, x: Any) -> Any:
        """The probability of a value up to and including `x`."""
        mean, spread = self.mean_and_spread(x)
        if spread > 1e-5:  # or scipy's would lose the far tail
            return self._incomplete_gamma(1 / spread, cast(double, x) / mean / spread)
        return self._at("cdf", x)


@cclass
class LogNormalCdf(Fitted):
    def cdf(self, x: Any) -> Any:
        """The probability of a value up to and including `x`."""
        mean, spread = self.mean_and_spread(x)
        if spread > 0:
            var: double = log1p(spread)
            return erfc((log(mean / cast(double, x)) - var / 2) / sqrt(2 * var)) / 2
        return self._at("cdf", x)
