"""The compiled half of the regressors: solving and predicting after every event."""

from collections.abc import Iterable
from functools import partial
from types import MethodDescriptorType
from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, double, final, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, NAN, sqrt

if not cython.compiled:
    from ..arithmetic.lanes import add_to_lane
    from ..arithmetic.memory import allocate
    from ..arithmetic.threads import in_threads
    from ..arithmetic.wide import exact_sum, plus, rounded, times
    from ..input.columns import any_outside, load
    from ..input.events import Batch
    from ..input.fields import variable_place
    from ..input.scalars import other_number
    from ..solvers.least_squares import Solution
    from ..states.named import NamedSums
    from ..states.protocol import ABSENT_IS_ZERO, State
    from ..states.sums import Sums
    from ..sums.row import sums_of
    from .records import Examples, as_record
    from .streams import Features, Stream


PART = declare(cython.const[cython.int], 1 << 17)  # rows that one thread predicts at a time


@final
@cclass
class Plan:
    """Which variables a regression uses, in the order of elimination, and its last solution."""

    names: tuple  # of the state that the plan was made for
    features = declare(tuple, visibility="readonly")
    solution = declare(Solution, visibility="readonly")
    state: NamedSums
    version: cython.ulonglong

    def __init__(
        self, state: NamedSums, features: Iterable[Any], target: Any, intercept: bool
    ) -> None:
        self.names, self.features = state.names, tuple(features)
        positions = [state.position(name) for name in (*self.features, target)]
        self.solution = Solution(positions, intercept)

    @ccall
    def solve(self, state: NamedSums, l2: double) -> "Plan":
        """Fit a state that has some weight, and the variables that the plan was made for."""
        sums: Sums = state.sums
        if self.state is not state or self.version != state.version:
            if l2 and not sums.layout.counts:
                # Relative weights count in units of their typical size: their scale is harmless.
                l2 *= sums.row.squared_weight.hi / sums_of(sums.row, sums.layout.shape.width)[0].hi
            self.state = None
            self.solution.solve(sums, l2)
            self.state, self.version = state, state.version
        return self

    @cfunc
    @cython.inline
    @cython.exceptval(-1.5, check=True)
    def value(self, stream: Stream, record: dict, k: cython.int) -> double:
        """Feature k, counted from 1, as the stream checks it. NaN if it is missing."""
        name = self.features[k - 1]
        value = record.get(name, self)
        x: double
        if type(value) is float or (type(value) is int and -(2**53) <= value <= 2**53):
            x = value
        elif value is self:
            return self.in_absence(k)
        else:
            x = other_number(value, variable_place(name))
        if abs(x) > stream.field.largest:
            raise stream.field.refusal(x, variable_place(name))
        return x

    @ccall
    def in_absence(self, k: cython.int) -> double:
        """What stands for feature k in an event that lacks it."""
        counts_as_0: cython.bint = self.state.rule == ABSENT_IS_ZERO
        return (
            0.0 if counts_as_0 or self.state.sums.is_indicator(self.solution.variables[k]) else NAN
        )

    def values(self, stream: Stream, x: Features) -> list[float]:
        record = as_record(x)
        return [self.value(stream, record, k) for k in range(1, self.solution.size - 1)]

    @ccall
    @cython.exceptval(-1)
    def leverage(self, stream: Stream, x: Any, open_ended: cython.bint) -> double:
        """As the solution's. If `open_ended`, an unseen indicator could be a feature too."""
        record, count = as_record(x), self.solution.size - 1
        for name, value in record.items() if open_ended else ():
            if (
                isinstance(value, (int, float, np.generic))
                and value == 1
                and name not in self.state.positions()
            ):
                return INFINITY
        values = cast(pointer[double], allocate(count * sizeof(double)))
        try:
            for k in range(1, count):
                values[k] = self.value(stream, record, k)
            return self.solution.leverage(values)
        finally:
            PyMem_Free(values)

    @ccall
    @cython.exceptval(-1.5, check=True)
    def predict(self, stream: Stream, x: Any) -> double:
        solution, record = self.solution, as_record(x)
        slopes = solution.to_predict()
        total = solution.level()
        k: cython.int
        for k in range(1, solution.size - 1):
            deviation = exact_sum(self.value(stream, record, k), -solution.pivots[k])
            total = plus(total, times(slopes[k], deviation))
        return rounded(total) if total.hi == total.hi else self.predict_from_rest(stream, record)

    @cfunc
    @cython.exceptval(-1.5, check=True)
    def predict_from_rest(self, stream: Stream, record: dict) -> double:
        """river needs a number for an event that lacks features, so they are predicted first.

        For least squares, that gives just the fit to the features that are present.
        """
        absent = [
            name
            for k, name in enumerate(self.features, 1)
            if name not in record and self.in_absence(k) != 0
        ]
        rest = [name for name in self.features if name not in absent]
        guesses = {
            name: Plan(self.state, rest, name, True).solve(self.state, 0.0).predict(stream, record)
            for name in absent
        }
        return self.predict(stream, record | guesses) if absent else NAN

    def predict_many(self, stream: Stream, batch: Batch) -> Any:
        """The batch has a column for each feature."""
        if len(batch.columns) != len(self.features):
            raise TypeError("the batch does not suit the plan")
        result = np.empty(batch.size)
        self.solution.to_predict()
        work = partial(predict_part, self.solution, stream, batch, result)
        if not all(in_threads(work, range(0, batch.size, PART))):
            stream._check(batch)
        return result


def predict_part(
    solution: Solution, stream: Stream, batch: Batch, out: double[::1], first: cython.Py_ssize_t
) -> bool:
    """Predict the part that starts at row `first`. False if it has a bad value."""
    hi, lo, scratch = declare(double[256]), declare(double[256]), declare(double[256])
    level, stop = solution.level(), min(first + PART, batch.size)
    bad: cython.bint = False
    start: cython.Py_ssize_t
    count: cython.int
    i: cython.int
    k: cython.int
    with cython.nogil:
        for start in range(first, stop, 256):
            count = min(256, stop - start)
            for i in range(count):
                hi[i], lo[i] = level.hi, level.lo
            for k in range(1, solution.size - 1):
                x = load(batch.pointers[k - 1], start, count, scratch)
                bad |= any_outside(x, count, stream.field.support)
                slope, pivot = solution.slopes[k], solution.pivots[k]
                for i in range(count):
                    add_to_lane(hi, lo, i, times(slope, exact_sum(x[i], -pivot)))
            for i in range(count):
                out[start + i] = hi[i] + lo[i]
    return not bad


@cclass
class LeastSquares(Examples):
    """Needs a `_features(names)` that picks and orders the features among a state's variables."""

    with_intercept: cython.bint
    ridge: double
    open_ended: cython.bint  # every variable is a feature
    ordinary: cython.bint  # neither ridge nor robust
    predicts: cython.bint  # no subclass has a `predict_one` of its own
    plan: Plan

    def _configure(self, intercept: bool, l2: float, robust: bool, open_ended: bool) -> None:
        self.open_ended = open_ended
        self.ordinary = not (l2 or robust)
        self.predicts = type(type(self).predict_one) is MethodDescriptorType
        self.with_intercept, self.ridge, self.plan = intercept, l2, None

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(LeastSquares, other)
        same.with_intercept, same.ridge = self.with_intercept, self.ridge
        same.open_ended = self.open_ended
        same.ordinary, same.predicts = self.ordinary, self.predicts
        return Examples.furnish(self, other)

    @cfunc
    @final
    def solved(self, state: NamedSums) -> Plan:
        """None while there is nothing to fit. The next call may overwrite the result."""
        sums: Sums = state.sums
        plan = self.plan
        if sums_of(sums.row, sums.layout.shape.width)[0].hi == 0:
            return None
        if plan is None or (plan.names is not state.names and plan.names != state.names):
            features = self._features(state.names)
            plan = self.plan = Plan(state, features, self.target_name, self.with_intercept)
        return plan.solve(state, self.ridge)

    @ccall
    def _solved(self) -> Plan:
        """Call this, and read the result, under the state's lock."""
        return self.solved(self._state.cross_sums())

    @cfunc
    @final
    @cython.exceptval(-1.5, check=True)
    def predicted(self, state: NamedSums, record: dict) -> double:
        plan = self.solved(state)
        return 0.0 if plan is None else plan.predict(self, record)

    @cfunc
    def predict_from(self, state: State, x: Any) -> Any:
        if not self.predicts:
            return Examples.predict_from(self, state, x)
        return self.predicted(state.cross_sums(), as_record(x))  # with the plan of the last call

    @cfunc
    def predictive(self, record: dict) -> tuple[double, double, double]:
        if not self.ordinary:
            return Examples.predictive(self, record)
        state = self._state.cross_sums()
        state.acquire()
        try:
            plan = self.solved(state)
            used = 0.0 if plan is None else plan.solution.rank - plan.solution.faded(state.sums)
            if plan is None or state.worth() < used + 1:
                return NAN, NAN, NAN
            size: double = state.sums.sample_size
            weight = sums_of(state.sums.row, state.sums.layout.shape.width)[0].hi
            freedom = size - used
            spread = size / weight + plan.leverage(self, record, self.open_ended)
            scale = (
                spread
                if spread == INFINITY
                else sqrt(plan.solution.residual_squares / freedom * spread)
            )
            return plan.predict(self, record), scale, freedom
        finally:
            state.release()

    def predict_one(self, x: Features) -> float:
        """The fitted value: 0.0 before any data, NaN if a feature's value is missing."""
        state = self._state.cross_sums()
        record: Any = as_record(x)
        state.acquire()
        try:
            return self.predicted(state, record)
        finally:
            state.release()
