"""The compiled half of `Stat` and `TailScorer`: feeding and reading a model after every event."""

from typing import Any

import cython
from cython import address, cast, cclass, cfunc, declare, double, final, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, NAN, ceil, sqrt

from online_mom.errors import (
    InfeasibleMoments,
    InvalidObservation,
    NotEnoughData,
    PrecisionLost,
)

if not cython.compiled:
    from .events import Event, allocate
    from .fits import Fitted
    from .linear import LeastSquares, Plan, feature_of
    from .named import NamedSums
    from .numbers import bad_value, number, weight_of
    from .records import as_record
    from .rows import add_value, sums_of
    from .scopes import Absent, Moving, given
    from .solve import entry
    from .streams import Features, Stream, Univariate, Value
    from .sums import Sums
    from .wide import Wide, exact_sum, minus, rounded, times

NO_FIT = declare(tuple, (NotEnoughData, InfeasibleMoments, PrecisionLost))


@cclass
class Outermost(Stream):
    """A stream that no scope can hold."""

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        return self._batch(x, y, None)  # which refuses, with the reason


@cclass
class Wrapper(Outermost):
    """Shares its state with a model."""

    model = declare(Stream, visibility="readonly")
    direct: cython.bint  # the model takes single numbers, with no `update` of its own

    def _wrap(self, model: Stream, direct: bool) -> None:
        self.model, self._state, self._arity = model, model._state, model._arity
        self.direct = direct and isinstance(model, Univariate)

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(Wrapper, twin)
        other.model, other.direct = self.model._around(twin._state), self.direct
        return 0

    @cfunc
    @final
    def take(self, x: Any, w: Any) -> cython.int:
        model = cast(Univariate, self.model)
        value, weight, sums = model.checked(x), weight_of(w), model.own()
        add_value(sums.row, address(sums.layout.shape), value, weight)
        return 0

    @cfunc
    @final
    def present(self) -> Stream:
        """The model or, if it is a window or a decay, what that holds now."""
        model = self.model
        if model is None:
            raise TypeError(f"{type(self).__name__}.__init__ was not called")
        while isinstance(model, Moving):
            model = model.get()
        return model


@cclass
class OneReading(Wrapper):
    reading = declare(object, visibility="readonly")
    attribute: cython.bint  # whether the reading is one
    place: cython.int  # of the reading among a family's parameters, or -1
    undefined: Any

    def _choose(self, reading: Any, attribute: bool, place: int, undefined: float) -> None:
        self.reading, self.attribute = reading, attribute
        self.place, self.undefined = place, undefined

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(OneReading, twin)
        other.reading, other.attribute = self.reading, self.attribute
        other.place, other.undefined = self.place, self.undefined
        return Wrapper.furnish(self, twin)

    def update(
        self,
        x: Any,
        y: Any = Absent(),
        third: Any = Absent(),
        *,
        w: Value = None,
        t: Any = Absent(),
    ) -> None:
        """Take in one event, with the arguments of the model's own `update`."""
        model: Any = self.model
        if not given(y) and not given(t) and self.direct:
            self.take(x, w)
        elif not given(y) and not given(t) and w is None:
            model.update(x)
        else:
            values = [value for value in (x, y, third) if given(value)]
            model.update(*values, **keywords(w, t))

    def get(self) -> float:
        """The reading as it stands."""
        model: Any = self.present()
        try:
            if self.place >= 0:
                return cast(Fitted, model, typecheck=True)._fitted()[self.place]
            value = getattr(model, self.reading) if self.attribute else model._read(self.reading)
        except NO_FIT:
            return self.undefined
        if type(value) is float:
            return value if cast(double, value) == cast(double, value) else self.undefined
        return value if value == value else self.undefined


@cfunc
def keywords(w: Any, t: Any) -> dict:
    named = {} if w is None else {"w": w}
    if given(t):
        named["t"] = t
    return named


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
class Tails(Wrapper):
    on = declare(object, visibility="readonly")
    grace_period = declare(cython.longlong, visibility="readonly")
    side: cython.int  # 1 for the upper tail, -1 for the lower, 0 for both
    distribution: Any  # a family's cdf(family, x), or Student's cdf(freedom, t)
    whole: cython.bint
    ordinary: cython.bint  # least squares, neither ridge nor robust

    def _watch(
        self, on: Any, grace_period: int, side: int, cdf: Any, whole: bool, ordinary: bool
    ) -> None:
        self.on, self.grace_period, self.side = on, grace_period, side
        self.distribution, self.whole, self.ordinary = cdf, whole, ordinary

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(Tails, twin)
        other.on, other.grace_period, other.side = self.on, self.grace_period, self.side
        other.distribution, other.whole = self.distribution, self.whole
        other.ordinary = self.ordinary
        return Wrapper.furnish(self, twin)

    @cfunc
    @final
    def watched(self, x: Any, y: Any) -> Any:
        if self.on is None:
            if not given(y):
                raise InvalidObservation("give the value to score as y, or name it with on=")
            return y
        record = as_record(x)
        if self.on not in record:
            raise InvalidObservation(f"the event lacks {self.on!r}: it has {list(record)}")
        return record[self.on]

    @cfunc
    @final
    def features(self, x: Any) -> dict:
        record = as_record(x)
        if self.on is not None:
            record = record.copy()
            del record[self.on]
        return record

    def learn_one(self, x: Features, y: Any = Absent(), w: Value = None, t: Any = Absent()) -> None:
        """Take in one event. Its value is `x[on]` or, without `on`, `y`."""
        value = self.watched(x, y)
        model: Any = self.model
        if self.direct:
            self.take(value, w)
            return
        t = t if getattr(model, "_timing", 0) else Absent()  # pipelines offer it to every step
        if self._arity == 1:
            model.update(value, **keywords(w, t))
        else:
            model.update(self.features(x), value, **keywords(w, t))

    def score_one(self, x: Features, y: Any = Absent()) -> float:
        """One less the chance of a value so far out. 0 while there is no fit, or no value."""
        value = number(self.watched(x, y), "")
        if abs(value) == INFINITY:
            raise bad_value(value, "", INFINITY, "")
        model = self.present()
        if value != value or events_in(model) < self.grace_period:
            return 0.0
        below: double
        above: double
        try:
            if self._arity == 2:
                below = self.below_prediction(model, self.features(x), value)
            else:
                below = self.distribution(model, value)
            above = 1 - below
            if self.whole:  # the value itself is as far out as itself
                below = self.distribution(model, ceil(value) - 1)
        except NO_FIT:
            return 0.0
        score = below if self.side > 0 else above if self.side < 0 else 2 * max(below, above) - 1
        return score if score > 0 else 0.0

    @cfunc
    @final
    @cython.exceptval(-1)
    def below_prediction(self, model: Stream, record: dict, value: double) -> double:
        centre: double
        scale: double
        freedom: double
        if self.ordinary:
            state = cast(NamedSums, model._state, typecheck=True)
            state.acquire()
            try:
                plan = cast(LeastSquares, model, typecheck=True).solved(state)
                if plan is None:
                    return NAN
                size: double = state.sums.sample_size
                weight = sums_of(state.sums.row, state.sums.layout.shape.width)[0].hi
                centre, freedom = plan.predict(model, record), size - plan.solution.rank
                spread = size / weight + leverage(plan, model, record)
                scale = sqrt(plan.solution.residual_squares / freedom * spread)
            finally:
                state.release()
        else:
            centre, scale, freedom = model._predictive(record)
        # An exact fit has no scale, and must not take its own rounding for an anomaly.
        scale = max(1e-13 * abs(centre), scale) if scale == scale else NAN
        gap = value - centre
        return self.distribution(freedom, gap / scale if gap else 0.0)


@cfunc
@cython.exceptval(-1)
def events_in(model: Stream) -> cython.longlong:
    if type(model._state) is Sums:
        return cast(Sums, model._state).row.n
    return model._state.tally()[0]
