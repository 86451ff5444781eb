"""The compiled half of `LinearRegression`: solving and predicting after every event."""

from typing import Any

import cython
from cython import cast, ccall, cclass, cfunc, declare, double, final
from cython.cimports.libc.math import INFINITY

if not cython.compiled:
    from .named import NamedSums
    from .numbers import bad_value, other_number
    from .rows import sums_of
    from .solve import Solution
    from .streams import Examples, Features, Stream, as_record, variable_place
    from .sums import Sums
    from .wide import Wide, exact_sum, plus, rounded, times


@final
@cclass
class Plan:
    """Which variables a regression uses, in the order of elimination, and its last solution."""

    names: tuple  # of the state that the plan was made for
    features = declare(tuple, visibility="readonly")
    positions: list
    solution = declare(Solution, visibility="readonly")
    state: NamedSums
    version: cython.ulonglong


@cclass
class LeastSquares(Examples):
    """Needs a `_features(names)` that picks and orders the features among a state's variables."""

    with_intercept: cython.bint
    ridge: double
    plan: Plan

    def _configure(self, intercept: bool, l2: float) -> None:
        self.with_intercept, self.ridge, self.plan = intercept, l2, None

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(LeastSquares, twin)
        other.with_intercept, other.ridge = self.with_intercept, self.ridge
        return Examples.furnish(self, twin)

    @cfunc
    @final
    def solved(self, state: NamedSums) -> Plan:
        """None while there is nothing to fit. The next call may overwrite the result."""
        sums: Sums = state.sums
        weight = sums_of(sums.row, sums.layout.shape.width)[0].hi
        plan = self.plan
        if weight == 0:
            return None
        if plan is None or (plan.names is not state.names and plan.names != state.names):
            plan = Plan()
            plan.names, plan.features = state.names, tuple(self._features(state.names))
            plan.positions = [state.position(name) for name in (*plan.features, self.target_name)]
            plan.solution = Solution(plan.positions, self.with_intercept)
            self.plan = plan
        if plan.state is not state or plan.version != state.version:
            # Relative weights count in units of their typical size, so their scale is harmless.
            unit = 1.0 if sums.layout.counts else sums.row.squared_weight.hi / weight
            plan.state = None
            plan.solution.solve(sums, self.ridge * unit)
            plan.state, plan.version = state, state.version
        return plan

    @ccall
    def _solved(self) -> Plan:
        """Call this, and read the result, under the state's lock."""
        return self.solved(cast(NamedSums, self._state, typecheck=True))

    @cfunc
    @final
    @cython.exceptval(-1.5, check=True)
    def predicted(self, state: NamedSums, record: dict) -> double:
        plan = self.solved(state)
        if plan is None:
            return 0.0
        solution = plan.solution
        total = plus(solution.beta[0], Wide(solution.pivots[solution.size - 1], 0.0))
        x: double
        k: cython.int
        for k, name in enumerate(plan.features, 1):
            value = record.get(name, 0.0)
            x = value if type(value) is float else other_number(value, variable_place(name))
            if abs(x) == INFINITY:
                raise bad_value(x, variable_place(name), self.largest, self.demand)
            total = plus(total, times(solution.beta[k], exact_sum(x, -solution.pivots[k])))
        return rounded(total)

    def predict_one(self, x: Features) -> float:
        """The fitted value: 0.0 before any data, NaN if a feature's value is missing."""
        state = cast(NamedSums, self._state, typecheck=True)
        record: Any = as_record(x)
        state.acquire()
        try:
            return self.predicted(state, record)
        finally:
            state.release()
