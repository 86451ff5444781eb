"""The compiled half of `TailScorer`."""

import sys
from typing import Any

import cython
from cython import cast, cclass, cfunc, declare, double, final
from cython.cimports.libc.math import INFINITY, NAN, ceil, nextafter

from online_mom.errors import InvalidObservation, NoFit

if not cython.compiled:
    from ..input.fields import Field
    from ..input.scope_arguments import Absent, given
    from ..states.protocol import State
    from .empirical import Quantiled
    from .fitted import Fitted
    from .records import as_record
    from .streams import Features, Stream, Univariate, Value
    from .wrappers import Wrapper, keywords


FINITE = declare(Field, Field(sys.float_info.max))


@cclass
class Tails(Wrapper):
    on = declare(object, visibility="readonly")
    grace_period = declare(cython.longlong, visibility="readonly")
    side: cython.int  # 1 for the upper tail, -1 for the lower, 0 for both
    distribution: Any  # Student's cdf(freedom, t), for a regressor
    own_cdf: cython.bint  # whether a subclass has replaced the family's
    whole: cython.bint
    timed: cython.bint  # whether a prediction needs the time

    def _watch(
        self, on: Any, grace_period: int, side: int, student: Any, whole: bool, own_cdf: bool
    ) -> None:
        self.on, self.grace_period, self.side = on, grace_period, side
        self.distribution, self.whole, self.own_cdf = student, whole, own_cdf
        self.timed = self.model._leaf._timing

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(Tails, other)
        same.on, same.grace_period, same.side = self.on, self.grace_period, self.side
        same.distribution, same.whole = self.distribution, self.whole
        same.own_cdf, same.timed = self.own_cdf, self.timed
        return Wrapper.furnish(self, other)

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
        value = self.watched(x, y)
        model: Any = self.model
        if self.direct:
            if given(t):
                cast(Univariate, model).take_at(value, w, t)
            else:
                cast(Univariate, model).take(value, w)
            return
        if self._arity == 1:
            model.update(value, **keywords(w, t))
        else:
            model.update(self.features(x), value, **keywords(w, t))

    def score_one(self, x: Features, y: Any = Absent(), **others: Any) -> float:
        # river's pipelines pass `y` only to a method that takes any keyword.
        value = FINITE.checked(self.watched(x, y))
        model = self.present()
        if value != value or not self.is_ready(model._state):
            return 0.0
        if isinstance(model, Quantiled):
            law = cast(Quantiled, model)._empirical()
            return (
                max(law.score(value, self.side, model._state.worth()), 0.0) if law.weight else 0.0
            )
        below: double
        above: double
        try:
            if self._arity == 2:
                below = self.below_prediction(model, self.features(x), value, others)
            else:
                below = self.below(model, value)
            above = 1 - below
            if self.whole:  # a count belongs to both of its tails
                below = self.below(model, ceil(value) - 1)
        except NoFit as reason:
            try:
                below, above = self.tails_in_limit(model, reason, value)
            except NoFit:
                return 0.0
        score = below if self.side > 0 else above if self.side < 0 else 2 * max(below, above) - 1
        return score if score > 0 else 0.0

    @cfunc
    @final
    @cython.exceptval(-1)
    def is_ready(self, present: State) -> cython.bint:
        """Whether the grace period is over. A short half-life may never let the model reach it."""
        worth = present.worth()
        if worth >= self.grace_period:
            return True
        return present.tally().n >= self.grace_period and worth >= 0.8 * self._state.usual_worth()

    @cfunc
    @final
    def tails_in_limit(self, model: Any, reason: Any, value: double) -> tuple:
        """The chances of a lower and of a higher value, where the data lie beyond any member."""
        if self._arity == 2:
            raise reason
        law, slack = model._limit(reason), 0.0 if self.whole else 1e-13 * abs(value)
        before = ceil(value) - 1 if self.whole else nextafter(value - slack, -INFINITY)
        return law.at("cdf", before), 1 - law.at("cdf", value + slack)

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1)
    def below(self, model: Stream, value: double) -> double:
        if not self.own_cdf:
            chance = cast(Fitted, model).read_quickly(2, value)
            if chance == chance:
                return chance
        return model.cdf(value)

    @cfunc
    @final
    @cython.exceptval(-1)
    def below_prediction(self, model: Stream, record: dict, value: double, others: dict) -> double:
        centre: double
        scale: double
        freedom: double
        if self.timed:
            centre, scale, freedom = model._predictive(record, others.get("t"))
        else:
            centre, scale, freedom = model.predictive(record)
        # An exact fit has no scale, and must not take its own rounding for an anomaly.
        scale = max(1e-13 * abs(centre), scale) if scale == scale else NAN
        gap = value - centre
        return self.distribution(freedom, gap / scale if gap else 0.0)
