"""The compiled half of `Autoregression`: solving the Yule-Walker equations, and forecasting."""

from typing import Any

import cython
from cython import address, cclass, cfunc, declare, double, exceptval, final, pointer
from cython.cimports.libc.math import NAN

from online_mom.errors import Error

if not cython.compiled:
    from ..states.lags import Lags, Reading
    from ..states.protocol import State
    from ..states.sums import Sums
    from ..sums.readings import variance_of
    from ..sums.row import mean_of, sums_of, variables_of
    from .streams import Univariate, Value


MAX_LAGS = 256


@cfunc
@exceptval(check=False)
def squares_at_end(reading: Reading, sums: Sums) -> double:
    """A value's weighted square about the mean, with no digit lost to an offset."""
    own = sums_of(sums.row, 1)
    gap = reading.x - variables_of(sums.row).pivot - own[1].hi / own[0].hi
    return reading.w * gap * gap if gap == gap else 0.0


@cfunc
@exceptval(-1)
def autocovariances(lags: Lags, out: pointer[double]) -> cython.bint:
    """From lag 0 on, each divided by n. False if a lag has no pair of values.

    As (a - b)² = a² + b² - 2ab, they follow from the differences and from the values at the ends.
    """
    values = lags.part(0)
    weight, ends, unpaired = sums_of(values.row, 1)[0].hi, 0.0, 0.0
    if not weight > 0:
        return False
    out[0] = values.variance(0)
    k: cython.int
    for k in range(lags.order):
        gaps = lags.part(k + 1)
        if not sums_of(gaps.row, 1)[0].hi > 0:
            return False
        ends += squares_at_end(lags.head[k], values) + squares_at_end(lags.tail[k], values)
        unpaired += lags.head[k].w if lags.head[k].x == lags.head[k].x else 0.0
        shape = address(gaps.layout.shape)
        mean = mean_of(gaps.row, shape, 0)
        squares = variance_of(gaps.row, shape, 0) + mean * mean
        out[k + 1] = out[0] - (squares * (1 - unpaired / weight) + ends / weight) / 2
    return True


@cfunc
@exceptval(check=False)
def levinson(covariances: pointer[double], order: cython.int, out: pointer[double]) -> double:
    """Write the coefficients, from lag 1 on. Returns the noise's variance, or NaN if none fit."""
    noise = covariances[0]
    k: cython.int
    j: cython.int
    for k in range(order):
        left = covariances[k + 1]
        for j in range(k):
            left -= out[j] * covariances[k - j]
        out[k] = reflection = left / noise
        for j in range((k + 1) // 2):
            a, b = out[j], out[k - 1 - j]
            out[j], out[k - 1 - j] = a - reflection * b, b - reflection * a
        noise *= (1 - reflection) * (1 + reflection)
        if not noise > 0:
            return NAN
    return noise


@cclass
class Forecasting(Univariate):
    bound: Lags

    @cfunc
    def bind(self, state: State) -> cython.int:
        self.bound = state  # type: ignore[assignment]
        return Univariate.bind(self, state)

    @cfunc
    @final
    def lags(self) -> Lags:
        self.check_started()
        return self.bound

    def _solved(self) -> Any:
        """The autocovariances, the coefficients and the noise's variance. None if pairs lack."""
        lags, covariances, coefficients = self.lags(), declare(double[257]), declare(double[256])
        if not autocovariances(lags, covariances):
            return None
        noise = levinson(covariances, lags.order, coefficients)
        fitted = [coefficients[k] for k in range(lags.order if noise == noise else 0)]
        return [covariances[k] for k in range(lags.order + 1)], fitted, noise

    def learn_one(self, y: Value, x: Any = None, t: Any = None) -> None:
        """river's name for `update`. An autoregression has no use for features `x`."""
        if t is None:
            self.take(y, 1.0)
        else:
            self.take_at(y, 1.0, t)

    def forecast(self, horizon: Any, xs: Any = None) -> list[float]:
        """The next `horizon` values. Until there is a fit, each is the mean so far, or 0."""
        if not (hasattr(horizon, "__index__") and 0 <= horizon <= 10**7):
            raise Error(f"horizon must be a whole number from 0 to 10,000,000, not {horizon!r}")
        lags, covariances, coefficients = self.lags(), declare(double[257]), declare(double[256])
        order, values = lags.order, lags.part(0)
        mean = values.mean(0) if sums_of(values.row, 1)[0].hi > 0 else 0.0
        fits: cython.bint = values.worth() >= order + 2 and autocovariances(lags, covariances)
        if not (fits and levinson(covariances, order, coefficients) > 0):
            return [mean] * horizon
        past = declare(double[256])  # the latest deviations, in a ring
        forecasts = []
        step: cython.Py_ssize_t
        k: cython.int
        for k in range(order):
            past[k] = 0.0
        known: cython.int = order
        for k in range(order):
            known = known if lags.tail[k].x == lags.tail[k].x else lags.reach
        for step in range(known + horizon):
            gap = lags.tail[known - 1 - step].x - mean if step < known else NAN
            if gap != gap:  # in the future, or missing
                gap = 0.0
                for k in range(order):
                    gap += coefficients[k] * past[(step + order - 1 - k) % order]
            past[step % order] = gap
            if step >= known:
                forecasts.append(mean + gap)
        return forecasts
