"""`Rolling` and `Decayed`: one state of the recent past."""

import math
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from river import base

from online_mom._kernels import (
    FOREVER,
    IGNORES_TIME,
    NEEDS_TIME,
    TAKES_TIME,
    Batch,
    Moving,
    decay_state,
    window_state,
)
from online_mom.accumulators.moments import Moments
from online_mom.contract import Contract
from online_mom.errors import BadCall, Error, IncompatibleState, UnknownKey
from online_mom.scopes.nesting import Enclosing, documented
from online_mom.scopes.regressing import Regressing, unit_test_template
from online_mom.scopes.spans import (
    NEVER,
    SECOND,
    Span,
    checked_span,
    largest_jump,
    period_in_nanoseconds,
    seconds_in,
)
from online_mom.scopes.tracing import any_trace, quick_trace, trace_decay, trace_window
from online_mom.settings import whole_number

MAX_SIZE = 10**9
ERASING_HALF_LIVES = 4


class Recent(Moving, Enclosing):
    _as_regressor: ClassVar[type]
    _documented = documented("", tracing=True)

    def __new__(cls, template: Any = None, *settings: Any, **named: Any) -> Self:
        regressor = isinstance(template, base.Regressor) and vars(cls).get("_as_regressor")
        return super().__new__(regressor or cls)

    def _plain(self) -> Contract:
        return self.get()._plain()

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change the template's mutable settings, as in `{"template": {"l2": 1.0}}`."""
        if not isinstance(new_attrs, dict) or new_attrs.keys() - {"template"}:
            raise Error(f"only the settings of the template can be changed, not {new_attrs!r:.80}")
        template = self.template.clone()  # copies of this scope share the present one
        template.mutate(new_attrs.get("template", {}))
        self.template = template
        self._swap(template)

    def _read_present(self, present: Contract, reading: Any) -> float:
        try:
            return present._read(reading)
        except UnknownKey:
            if not callable(reading) and (self._state.ragged or reading in self._state.names):
                return math.nan  # a variable that has left the window, or has yet to come
            raise

    def _check_shardable(self, timed: bool) -> None:
        if self._counts_events(timed):
            raise IncompatibleState(
                "a scope counted in events cannot be spread over partitions, which have no "
                "shared order: count in time, with a period or a half-life and t="
            )
        super()._check_shardable(timed)

    def _counts_events(self, timed: bool) -> bool:
        raise NotImplementedError

    def _trace_plainly(
        self, reading: str, read: Any, order: int, batch: Batch, out: np.ndarray
    ) -> int:
        """Trace the first rows in plain doubles, if that will do, and return how many."""
        raise NotImplementedError

    def trace(self, *columns: Any, t: Any = None, **named: Any) -> np.ndarray:
        reading: str | Callable[[Any], float]
        if "reading" in named:
            reading = named.pop("reading")
        elif not columns:
            raise BadCall("trace needs columns of events, and a reading")
        else:
            columns, reading = columns[:-1], columns[-1]
        batch, kind = self._checked_batch(columns, named, t)
        return self._state.all_or_nothing(self._traced, batch, kind, reading)

    def _traced(self, batch: Batch, kind: int, reading: Any) -> np.ndarray:
        timed = self._admit(batch, kind)
        trace = (not self._ordered and quick_trace(self, timed, reading)) or partial(
            any_trace, self, reading
        )
        if timed is batch:
            return trace(batch)
        # An event without a time is skipped, and so repeats the reading before it.
        before = self.get()._read(reading)
        return np.append(before, trace(timed))[np.cumsum(batch.t != NEVER)]


class Rolling(Recent):
    """The last `size` events, or the events whose times lie in (now - period, now].

    A window is built by merging, so what has left it leaves no trace. Over a regressor it is a
    river regressor.

    >>> w = om.Rolling(om.Moments(), size=3)
    >>> for x in [3, 1e12, 5, 1, 2, 6]:
    ...     w.update(x)
    >>> w.get().sample_var
    7.0
    >>> w.trace([1, 1, 1], "max")
    array([6., 6., 1.])
    """

    size: int | None
    period: Span | None

    _replays = True

    def __init__(self, template: Any, size: int | None = None, period: Span | None = None) -> None:
        prototype = self._adopt(template)
        if (size is None) == (period is None):
            raise Error("give a window either size, in events, or period, in time")
        within = self.template._nesting()
        if any(isinstance(scope, Rolling) and scope.size for scope in within):
            raise Error(
                "a window is built by merging, and windows counted in events cannot be merged"
            )
        self.size = None if size is None else whole_number("size", size, 1, MAX_SIZE)
        self.period = None if period is None else checked_span("period", period)
        span = 0 if self.period is None else period_in_nanoseconds(self.period)
        timed = span or any(isinstance(scope, Decayed) for scope in within)
        self._hold(
            window_state(prototype, self.size or 0, span),
            timing=NEEDS_TIME if timed else IGNORES_TIME,
            erasing=span or FOREVER,
            max_jump=largest_jump(100 * span) if span else FOREVER,
        )

    def _counts_events(self, timed: bool) -> bool:
        return self.size is not None

    def _trace_plainly(
        self, reading: str, read: Any, order: int, batch: Batch, out: np.ndarray
    ) -> int:
        return trace_window(self._state, read, order, batch, out)


class Decayed(Recent):
    """Every event, with its weight halved each `half_life` events, or seconds where `t=` is given.

    Over a regressor it is a river regressor.

    >>> d = om.Decayed(om.Moments(), half_life=1)
    >>> d.update_many([2, None, 12], t=[0, 1, 2])
    >>> d.get().mean
    10.0
    """

    half_life: Span

    def __init__(self, template: Any, half_life: Span) -> None:
        prototype = self._adopt(template)
        self.half_life = checked_span("half_life", half_life)
        length = seconds_in(self.half_life)
        self._hold(
            decay_state(prototype, length),
            timing=NEEDS_TIME if isinstance(self.half_life, timedelta) else TAKES_TIME,
            erasing=ERASING_HALF_LIVES * length * SECOND,
            max_jump=largest_jump(20_000 * length * SECOND),
        )

    def _counts_events(self, timed: bool) -> bool:
        return not timed

    def _trace_plainly(
        self, reading: str, read: Any, order: int, batch: Batch, out: np.ndarray
    ) -> int:
        if reading == "sample_var":  # which needs the squared weights too
            return 0
        return trace_decay(
            self._state, read, order, batch, out, not isinstance(self.template, Moments)
        )


class RollingRegressor(Rolling, Regressing):
    """What `Rolling` makes of a regressor."""

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"template": unit_test_template(), "size": 50}


class DecayedRegressor(Decayed, Regressing):
    """What `Decayed` makes of a regressor."""

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        yield {"template": unit_test_template(), "half_life": 50}


Rolling._as_regressor, Decayed._as_regressor = RollingRegressor, DecayedRegressor
# A pipeline calls a step by the name of its class, and so does saved state.
RollingRegressor.__name__, DecayedRegressor.__name__ = "Rolling", "Decayed"
