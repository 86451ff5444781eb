"""The compiled half of the regressors: solving and predicting after every event."""

from collections.abc import Iterable
from functools import partial
from types import MethodDescriptorType
from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, double, final, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import NAN, sqrt

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..arithmetic.threads import in_threads
    from ..arithmetic.wide import Wide, exact_sum, minus, plus, rounded, times
    from ..input.columns import any_outside, load
    from ..input.events import Batch
    from ..input.fields import variable_place
    from ..input.scalars import other_number
    from ..solvers.least_squares import Solution, entry
    from ..states.named import NamedSums
    from ..states.protocol import State
    from ..states.sums import Sums
    from ..sums.row import sums_of
    from .records import Examples, as_record
    from .streams import Features, Stream


PART = declare(cython.const[cython.int], 1 << 17)  # rows that one thread predicts at a time


@cfunc
@cython.exceptval(-1.5, check=True)
def feature_of(stream: Stream, record: dict, name: Any) -> double:
    """The checked value: 0 if it is absent, NaN if it is missing."""
    value = record.get(name, 0.0)
    x: double
    if type(value) is float or (type(value) is int and -(2**53) <= value <= 2**53):
        x = value
    else:
        x = other_number(value, variable_place(name))
    if abs(x) > stream.field.largest:
        raise stream.field.refusal(x, variable_place(name))
    return x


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

    def values(self, stream: Stream, x: Features) -> list[float]:
        """The value of each feature, as the stream checks it."""
        record = as_record(x)
        return [feature_of(stream, record, name) for name in self.features]

    @ccall
    @cython.exceptval(-1.5, check=True)
    def predict(self, stream: Stream, x: Any) -> double:
        solution, record = self.solution, as_record(x)
        total = solution.level()
        k: cython.int
        for k, name in enumerate(self.features, 1):
            deviation = exact_sum(feature_of(stream, record, name), -solution.pivots[k])
            total = plus(total, times(solution.beta[k], deviation))
        return rounded(total)

    def predict_many(self, stream: Stream, batch: Batch) -> Any:
        """The batch has a column for each feature."""
        if len(batch.columns) != len(self.features):
            raise TypeError("the batch does not suit the plan")
        result = np.empty(batch.size)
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
                slope, pivot = solution.beta[k], solution.pivots[k]
                for i in range(count):
                    total = plus(Wide(hi[i], lo[i]), times(slope, exact_sum(x[i], -pivot)))
                    hi[i], lo[i] = total.hi, total.lo
            for i in range(count):
                out[start + i] = hi[i] + lo[i]
    return not bad


@cfunc
@cython.exceptval(-1)
def leverage(plan: Plan, stream: Stream, record: dict) -> double:
    """The variance of a least-squares prediction, over that of noise of weight 1."""
    solution = plan.solution
    last = solution.size - 1
    left = cast(pointer[Wide], allocate(last * sizeof(Wide)))  # by the columns before each
    total = 0.0
    k: cython.int
    j: cython.int
    try:
        left[0] = Wide(1.0, 0.0)
        for k in range(1, last):
            value = feature_of(stream, record, plan.features[k - 1])
            left[k] = exact_sum(value, -solution.pivots[k])
        for k in range(last):
            if solution.diagonal[k].hi:
                line = solution.matrix + k * solution.stride
                for j in range(k + 1, last):
                    left[j] = minus(left[j], times(entry(line, j), left[k]))
                total += rounded(left[k]) * rounded(left[k]) / solution.diagonal[k].hi
    finally:
        PyMem_Free(left)
    return total


@cclass
class LeastSquares(Examples):
    """Needs a `_features(names)` that picks and orders the features among a state's variables."""

    with_intercept: cython.bint
    ridge: double
    ordinary: cython.bint  # neither ridge nor robust
    predicts: cython.bint  # no subclass has a `predict_one` of its own
    plan: Plan

    def _configure(self, intercept: bool, l2: float, robust: bool) -> None:
        self.ordinary = not (l2 or robust)
        self.predicts = type(type(self).predict_one) is MethodDescriptorType
        self.with_intercept, self.ridge, self.plan = intercept, l2, None

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(LeastSquares, other)
        same.with_intercept, same.ridge = self.with_intercept, self.ridge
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
            if plan is None:
                return NAN, NAN, NAN
            size: double = state.sums.sample_size
            weight = sums_of(state.sums.row, state.sums.layout.shape.width)[0].hi
            freedom, spread = (
                size - plan.solution.rank,
                size / weight + leverage(plan, self, record),
            )
            scale = sqrt(plan.solution.residual_squares / freedom * spread)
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
