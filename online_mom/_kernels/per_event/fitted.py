"""The compiled half of a family: its fit, and the readings that are wanted after every event."""

from collections.abc import Iterable
from typing import Any

import cython
from cython import address, cast, cclass, cfunc, declare, double, final, longlong
from cython.cimports.libc.math import NAN, floor, isfinite

from online_mom.errors import NoFit

if not cython.compiled:
    from ..input.columns import outside
    from ..input.scalars import number
    from ..solvers.formulas import Formula
    from ..states.protocol import State
    from ..states.sums import Sums
    from ..sums.readings import holds, variance_of, worth_of
    from ..sums.row import mean_of, sums_of, variables_of
    from .streams import Stream, Univariate


MAX_PARAMETERS = 15
# A family's formulas, in this order: the parameters from the moments, and then each reading.
READINGS = ("density", "log_pdf", "cdf", "sf", "ppf")


@final
@cclass
class Ranges:
    """The least and the greatest value of each parameter."""

    lows: double[15]
    highs: double[15]

    def __init__(self, ends: Iterable[tuple[float, float]]) -> None:
        for i, (low, high) in enumerate(ends):
            self.lows[i], self.highs[i] = low, high


@cclass
class Fitted(Univariate):
    """Answers by its formulas when nothing is in doubt, and otherwise asks the Python half.

    That has `_fit_carefully` and `_read_carefully`, which take any input and give reasons.
    """

    formulas: tuple
    names: tuple
    ranges: Ranges
    order: cython.int  # how many moments the first formula takes, or 0 if it is not to be used
    own_ppf: cython.bint  # whether a user's class has one, which `sample` must then ask
    _uniform = declare(object, visibility="public")  # the method `random` of its generator
    point: double[16]  # the input of a reading: x, and then the parameters
    # `point` holds the fit of the sums as they were at this count of events and of other changes.
    fitted_n: longlong
    fitted_changes: cython.uint

    def _read_by(
        self, formulas: tuple[Formula, ...], allowed: dict[str, Any], order: int, own_ppf: bool
    ) -> None:
        assert len(allowed) <= MAX_PARAMETERS and order <= 2
        self.formulas, self.names, self.order = formulas, tuple(allowed), order
        self.ranges, self.own_ppf = Ranges(allowed.values()), own_ppf

    @cfunc
    def bind(self, state: State) -> cython.int:
        self.fitted_n = -1
        return Univariate.bind(self, state)

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(Fitted, other)
        same.formulas, same.names, same.order = self.formulas, self.names, self.order
        same.ranges, same.own_ppf, same._uniform = self.ranges, self.own_ppf, self._uniform
        return 0

    @cfunc
    @final
    @cython.exceptval(-1)
    def fit_quickly(self, sums: Sums) -> cython.bint:
        """False unless there are data, all in the support, whose moments give a fit."""
        row, shape, support = sums.row, address(sums.layout.shape), self.field.support
        variable = variables_of(row)
        if outside(variable.low, support) or outside(variable.high, support):
            return False
        if not (self.order and sums_of(row, 1)[0].hi > 0 and holds(row, shape, 0, 2)):
            return False
        weight = sums_of(row, 1)[0].hi
        plenty: cython.bint = 0 < 2 * row.squared_weight.hi <= weight * weight  # spares a division
        if not plenty and worth_of(row, shape, sums.layout.counts) < self.order:
            return False
        moments, params = declare(double[2]), self.point + 1
        moments[0] = mean_of(row, shape, 0)
        if self.order == 2 or support.whole:
            moments[1], part = variance_of(row, shape, 0), moments[0] - floor(moments[0])
            if support.whole and moments[1] < part * (1 - part) - 1e-12:  # not all are whole
                return False
        if not cast(Formula, self.formulas[0]).evaluate(self, moments, self.order, params):
            return False
        for i in range(len(self.names)):
            if not self.ranges.lows[i] <= params[i] <= self.ranges.highs[i]:
                return False
        return True

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1)
    def fit(self) -> cython.int:
        """Bring the parameters in `point` up to date, or raise the reason that there are none."""
        sums = self.own()
        n, changes = sums.row.n, sums.changes
        if n != self.fitted_n or changes != self.fitted_changes:
            self.fitted_n = -1
            if not self.fit_quickly(sums):
                self.store(self._fit_carefully())
            self.fitted_n, self.fitted_changes = n, changes
        return 0

    @cfunc
    @final
    def store(self, params: list) -> cython.int:
        for i in range(len(self.names)):
            self.point[i + 1] = params[i]
        return 0

    def _fitted(self) -> list[float]:
        """The parameters, in their order."""
        self.fit()
        return [self.point[i + 1] for i in range(len(self.names))]

    @property
    def params(self) -> dict[str, float]:
        """The parameters, fixed ones included, whose moments are those of the data."""
        self.fit()
        return {self.names[i]: self.point[i + 1] for i in range(len(self.names))}

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1.5, check=True)
    def read_quickly(self, reading: cython.int, x: double) -> double:
        """NaN where the formula leaves the reading to the Python half."""
        self.fit()
        result: double = NAN
        if isfinite(x):
            self.point[0] = x
            formula = cast(Formula, self.formulas[1 + reading])
            formula.evaluate(self, self.point, 1 + len(self.names), address(result))
        return result

    @cfunc
    @final
    @cython.inline
    def read(self, reading: cython.int, x: Any) -> Any:
        result = self.read_quickly(reading, number(x, "") if isinstance(x, (float, int)) else NAN)
        return result if result == result else self._read_carefully(READINGS[reading], x)

    def __call__(self, x: Any) -> Any:
        """The density at `x` or, for a family of counts, its probability."""
        return self.read(0, x)

    def log_pdf(self, x: Any) -> Any:
        """The logarithm of the density, or of the probability."""
        return self.read(1, x)

    def cdf(self, x: Any) -> Any:
        """The probability of a value up to and including `x`."""
        return self.read(2, x)

    def sf(self, x: Any) -> Any:
        """The probability of a value above `x`, which keeps its digits far into the tail."""
        return self.read(3, x)

    def ppf(self, q: Any) -> Any:
        """The value below which a fraction `q` of the distribution lies."""
        return self.read(4, q)

    def sample(self) -> Any:
        """One random value. Where the values are all equal, it is that value."""
        self.check_started()
        q: double = self._uniform()
        q = q or 0.5
        value: double = NAN
        try:
            if not self.own_ppf:
                value = self.read_quickly(4, q)
            if value != value:
                value = self.ppf(q)
        except NoFit as reason:
            value = self._limit(reason).at("ppf", q)
        if self.field.support.whole:
            return int(value)
        return value
