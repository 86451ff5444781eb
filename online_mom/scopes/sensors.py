"""`TimeWeighted` and `Rate`: a sensor's readings as stretches of time."""

import math
from datetime import timedelta
from numbers import Real
from typing import Any

from river import base

from online_mom._kernels import (
    FOREVER,
    NEEDS_TIME,
    Follower,
    Register,
    Timeline,
    Univariate,
    new_outlet,
    timeline_state,
)
from online_mom.contract import Contract
from online_mom.errors import BadCall, Error, IncompatibleState
from online_mom.scopes.calendars import LONGEST_GAP
from online_mom.scopes.keyed import Tumbling
from online_mom.scopes.moving import Recent, Rolling
from online_mom.scopes.regressing import Regressing
from online_mom.scopes.spans import (
    SECOND,
    YEAR,
    Span,
    checked_span,
    period_in_nanoseconds,
    seconds_in,
)


class Stretched(Recent):
    """Feeds its template the stretches between readings, each weighted by its length over `per`."""

    _state: Timeline
    _ordered = True
    per: float | timedelta
    max_gap: Span | None

    def _follow(self, template: Any, per: Span, max_gap: Span | None, follower: Follower) -> None:
        name = type(self).__name__
        if isinstance(template, Contract) and any(scope._ordered for scope in template._nesting()):
            raise Error(f"a {name} cannot hold a TimeWeighted or a Rate, which weight by time too")
        prototype, scopes, leaf = self._adopt(template), template._nesting(), template._leaf
        if template._n_keys:
            raise Error(
                f"a {name} follows one sensor, so put the Grouped outside: Grouped({name}(...))"
            )
        if leaf._ordered:
            raise Error(f"an {type(leaf).__name__}'s steps are equal, so time cannot weight them")
        if len(scopes) > 1 and any(isinstance(scope, Rolling) for scope in scopes):
            raise Error(f"in a {name}, a Rolling must be the only scope, so stretches can be cut")
        self.per = checked_span("per", per)
        self.max_gap = None if max_gap is None else checked_span("max_gap", max_gap)
        gaps = [FOREVER if self.max_gap is None else period_in_nanoseconds(self.max_gap)]
        # A wild time must not fill memory with intervals.
        gaps += [
            LONGEST_GAP * own._state.calendar.period
            for own in scopes
            if isinstance(own, Tumbling) and not own.keep
        ]
        plain = not scopes and isinstance(leaf, Univariate)
        largest = leaf._bounds[1] if isinstance(follower, Register) else math.inf
        outlet = new_outlet(seconds_in(self.per) * SECOND, min(gaps), largest, plain)
        merges = not any(isinstance(scope, Rolling) and scope.size for scope in scopes)
        self._hold(
            timeline_state(prototype, follower, outlet, merges),
            timing=NEEDS_TIME,
            erasing=3600 * SECOND,
            max_jump=YEAR,
        )

    @property
    def _start(self) -> int:
        return self._state.first

    @property
    def _full_weight(self) -> float:
        """What the stretches would weigh if no time between the readings were without data."""
        return (self._state.last - self._start) / (seconds_in(self.per) * SECOND)

    def to_frame(self, *arguments: Any, **named: Any) -> Any:
        """The table of a template that is a `Tumbling`."""
        if not isinstance(self.template, Tumbling):
            raise BadCall("to_frame needs a Tumbling inside, or a Grouped outside: read get()")
        return self.get().to_frame(*arguments, **named)

    def _blocks(self) -> list[tuple[Any, Contract]]:
        return self.get()._blocks()

    def _check_shardable(self, timed: bool) -> None:
        raise IncompatibleState(
            f"a {type(self).__name__} needs its readings in order, which partitions do not keep: "
            "feed runs of time apart, and add them up"
        )


class TimeWeighted(Stretched):
    """For a sensor that reports on change: each reading holds until the next, or until `advance`.

    Its weight is that time over `per`. A gap over `max_gap`, and the time after a missing reading,
    are no data.

    >>> w = om.TimeWeighted(om.Moments())
    >>> w.update_many([10, 40, 0], t=[0, 50, 60])
    >>> w.get().mean, w.get().weight
    (15.0, 60.0)
    """

    def __init__(self, template: Any, per: Span = 1, max_gap: Span | None = None) -> None:
        self._follow(template, per, max_gap, Follower())


class Rate(Stretched):
    """For a cumulative register: its rise in each `per` seconds, weighted by time over `per`.

    So on kWh the mean is in kW, and `power_sum(1)` is the energy used. It bears resets, false
    readings, and a register that returns to 0 at `rollover`. A regressor's register is its target.

    >>> r = om.Rate(om.Moments())
    >>> r.update_many([5000, 5010, 0, 5030], t=[0, 3600, 7200, 10800])
    >>> r.get().mean, r.get().power_sum(1)
    (10.0, 30.0)
    """

    rollover: float | None

    def __init__(
        self,
        template: Any,
        per: Span = 3600,
        max_gap: Span | None = None,
        rollover: float | None = None,
    ) -> None:
        if not (
            rollover is None or (isinstance(rollover, Real) and 0 < float(rollover) < math.inf)
        ):
            raise Error(
                f"rollover must be the number at which the register returns to 0, not {rollover!r}"
            )
        self.rollover = None if rollover is None else float(rollover)
        self._follow(template, per, max_gap, Register(self.rollover or 0.0))
        leaf: Any = self._leaf
        if not isinstance(leaf, Univariate | base.Regressor):
            raise Error(f"a Rate has one register, and a {type(leaf).__name__} has no single value")
        low, high, whole = self._leaf._bounds
        if low > 0 or high < 1e14 or whole:
            raise Error(f"a rate is any number from 0 up, which this {type(leaf).__name__} refuses")


class TimeWeightedRegressor(TimeWeighted, Regressing):
    """What `TimeWeighted` makes of a regressor."""


class RateRegressor(Rate, Regressing):
    """What `Rate` makes of a regressor."""

    def get(self) -> Any:
        """A plain copy of the template, holding the stretches so far."""
        plain = super().get()
        plain._of_register = True
        return plain


for _plain, _regressor in (TimeWeighted, TimeWeightedRegressor), (Rate, RateRegressor):
    _plain._as_regressor, _regressor.__name__ = _regressor, _plain.__name__
