"""The compiled half of the scopes: checking one event, its keys and its time, and passing it on."""

from time import time_ns
from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, final, longlong

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from ..input.clock import (
        COUNTED,
        NAIVE,
        NEVER,
        SECONDS,
        UNSET,
        Stamp,
        joined_kind,
        stamp_of,
        stamp_of_seconds,
    )
    from ..input.events import new_event
    from ..input.plain_keys import plain_key
    from ..input.scalars import weight_of
    from ..input.scope_arguments import Absent, arguments, given
    from ..states.protocol import State
    from ..states.scoped import Scoped
    from .streams import Stream, Univariate


IGNORES_TIME, TAKES_TIME, NEEDS_TIME = range(3)
# How far a true time may be ahead of the computer's: 14 hours for a zone, and one for skew.
LEEWAY = declare(cython.const[longlong], 54_000_000_000_000)


@cclass
class Scope(Stream):
    _inner = declare(Stream, visibility="readonly")  # the template
    _leaf = declare(Stream, visibility="readonly")  # the accumulator or estimator at the core
    _n_keys = declare(cython.int, visibility="readonly")
    _timing = declare(cython.int, visibility="readonly")
    # The least jump in time that erases the state.
    _erasing = declare(longlong, visibility="readonly")
    _max_jump = declare(longlong, visibility="readonly")  # for a feed that runs in the future
    _zoned = declare(cython.bint, visibility="readonly")
    shortcut: cython.bint  # the template takes single numbers, which may need no Event
    held: Scoped
    reader: Stream  # a template of this scope's own, which keeps its plans between predictions

    def _enclose(
        self,
        template: Stream,
        state: Scoped,
        keys: int,
        timing: int,
        erasing: int,
        max_jump: int,
        zoned: bool,
    ) -> None:
        """Each of the last five arguments is what this scope adds to those within it."""
        self.bind(state)
        self._inner, self._arity = template, template._arity
        self._leaf, self._n_keys = template._leaf, keys + template._n_keys
        self._timing, self._zoned = max(timing, template._timing), zoned or template._zoned
        self._erasing = min(erasing, template._erasing)
        self._max_jump = min(max_jump, template._max_jump)
        self.shortcut = isinstance(template, Univariate)

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(Scope, other)
        same._inner, same._leaf, same._n_keys = self._inner, self._leaf, self._n_keys
        same._timing, same._max_jump, same._zoned = self._timing, self._max_jump, self._zoned
        same.shortcut, same._erasing = self.shortcut, self._erasing
        return 0

    @cfunc
    def bind(self, state: State) -> cython.int:
        self._state = self.held = state  # type: ignore[assignment]
        return 0

    @cfunc
    @final
    @cython.inline
    def scoped(self) -> Scoped:
        self.check_started()
        return self.held

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1)
    def feed_plainly(self, first: Any, second: Any, third: Any, w: Any, t: Any) -> cython.bint:
        """Take a call with at most one key, and the event by position. False for any other."""
        count: cython.int = given(first) + given(second) + given(third)
        if count != self._n_keys + self._arity or self._n_keys > 1:
            return False
        if self.shortcut and not given(t) and self.feed_number(first, second, w):
            return True
        if self.shortcut and type(t) is float and not self._n_keys and self.feed_next(first, w, t):
            return True
        if self._n_keys:
            self.feed(plain_key(first), None, second, third, w, t)
        elif self._arity == 3:
            self.feed(None, None, first, (second, third), w, t)
        else:
            self.feed(None, None, first, second, w, t)
        return True

    def update(
        self,
        first: Any = Absent(),
        second: Any = Absent(),
        third: Any = Absent(),
        fourth: Any = Absent(),
        fifth: Any = Absent(),
        sixth: Any = Absent(),
        /,
        *,
        t: Any = Absent(),
        w: Any = Absent(),
        key: Any = Absent(),
        x: Any = Absent(),
        y: Any = Absent(),
    ) -> None:
        named: cython.bint = given(key) or given(x) or given(y)
        if named or given(fourth) or not self.feed_plainly(first, second, third, w, t):
            just_four: cython.bint = given(fourth) and not given(fifth) and not named
            if just_four and self._arity == 3 and self._n_keys == 1:
                self.feed(plain_key(first), None, second, (third, fourth), w, t)
                return
            values = [v for v in (first, second, third, fourth, fifth, sixth) if given(v)]
            names = {k: v for k, v in {"key": key, "x": x, "y": y, "w": w}.items() if given(v)}
            self.feed_arguments(arguments(values, names, self._n_keys, self._arity), t)

    @cfunc
    @final
    def feed_arguments(self, values: list, t: Any) -> cython.int:
        *keys, x, y, w = values
        keys = [plain_key(each) for each in reversed(keys)] or [None]
        return self.feed(keys[0], tuple(keys[1:]), x, y, w, t)

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1)
    def feed_number(self, first: Any, second: Any, w: Any) -> cython.bint:
        value = self._leaf.field.checked(second if self._n_keys else first)
        return self._state.add_quickly(first, value, weight_of(w) if given(w) else 1.0)

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1)
    def feed_next(self, x: Any, w: Any, seconds: cython.double) -> cython.bint:
        state, stamp = self.held, stamp_of_seconds(seconds)
        if state.depth or not stamp.kind == state.kind == SECONDS or state.now == NEVER:
            return False
        if not 0 <= stamp.t - state.now < self._erasing:
            return False
        return state.add_next(self._leaf.field, x, w, stamp)

    @cfunc
    @final
    @cython.exceptval(-1)
    def feed(self, key: Any, outer: tuple | None, x: Any, y: Any, w: Any, t: Any) -> cython.int:
        state, event = self.scoped(), new_event()
        self._leaf.encode(event, x, y)
        event.w = weight_of(w) if given(w) else 1.0
        event.key, event.outer = key, outer
        stamp = Stamp(NEVER, 0.0, UNSET)
        if given(t):
            stamp = stamp_of(t, "")
            event.t, event.rest = stamp.t, stamp.rest
        state.acquire()
        try:
            kind = state.kind
            if self._timing:
                if stamp.kind == UNSET:
                    if given(t) and (t is not None or self._is_timed()):
                        state.n_untimed += 1
                        return 0
                    stamp.kind = COUNTED
                if stamp.t > state.now and (
                    state.now == NEVER or stamp.t - state.now >= self._erasing
                ):
                    self._check_jump(state.now, stamp.t, "")
                if stamp.kind != kind:
                    kind = self._kind_with(stamp.kind)
            event = state.admit(event)
            if event.t < state.now and self._is_stray_for(event.t):
                state.take_as_untimed()
            if kind != state.kind or state.unsure:
                self._set_kind(kind, given(t))
            return state.add(event, event.w)
        finally:
            state.release()

    @ccall
    def _is_timed(self) -> cython.bint:
        return self._timing == 2 or UNSET < self.scoped().kind < COUNTED

    @ccall
    def _kind_with(self, kind: cython.int) -> cython.int:
        """The kind of the clock once it has met this kind of time."""
        if kind == COUNTED and self._timing == 2:
            raise InvalidObservation("this scope goes by event time: give t=")
        if kind == NAIVE and self._zoned:
            raise InvalidObservation(
                "with tz, a naive time is ambiguous: give aware times or seconds"
            )
        return joined_kind(
            UNSET if self.scoped().unsure else self.scoped().kind, kind, InvalidObservation
        )

    @ccall
    def _set_kind(self, kind: cython.int, offered: cython.bint) -> cython.int:
        """`offered` is whether the call had a `t`. One of None may yet prove a missing time."""
        state = self.scoped()
        if state.unsure and kind != COUNTED:
            state.take_as_untimed()
        state.unsure = kind == COUNTED and offered and (state.unsure or state.kind == UNSET)
        state.kind = kind
        return 0

    def _swap(self, template: Stream) -> None:
        """Read the same states by another template."""
        self._inner, self._leaf, self.reader = template, template._leaf, None

    @ccall
    def _check_jump(self, now: longlong, t: longlong, place: str) -> cython.int:
        """Only the future is suspect, so that history is taken in any order."""
        clock: longlong = time_ns()
        live: cython.bint = now != NEVER and now <= clock + LEEWAY
        if t > clock + LEEWAY if live else t - max(now, clock) > self._max_jump:
            raise InvalidObservation(
                f"the time{place} is {(t - clock) / 864e11:,.1f} days in the future, and would "
                "erase the state. If the time is right, call advance(t) first"
            )
        return 0

    @ccall
    def _is_stray_for(self, t: longlong) -> cython.bint:
        """Whether all that is held is one event from the future, which would erase one at `t`.

        A first event cannot be told from the start of a simulation, but the next one shows.
        """
        state = self.scoped()
        if t == NEVER or state.now <= t or state.now - t < self._erasing:
            return False
        return t <= time_ns() + LEEWAY < state.now and state.has_one_event()

    def _check_jumps(self, times: cython.const[longlong][:], latest: longlong) -> None:
        now: longlong = self.scoped().now
        i: cython.Py_ssize_t
        if latest <= time_ns() + LEEWAY:
            return
        if now == NEVER and times[0] > time_ns() + LEEWAY:  # the other rows say where the feed is
            now = min(np.partition(times, (len(times) - 1) // 2)[(len(times) - 1) // 2], times[0])
        for i in range(times.shape[0]):
            if times[i] > now:
                if now == NEVER or times[i] - now >= self._erasing:
                    self._check_jump(now, times[i], f" at position {i}")
                now = times[i]

    def _predict_one(self, x: Any) -> Any:
        state = self.scoped()
        state.acquire()
        try:
            if self.reader is None:
                self.reader = self._inner._around(state.prototype)
            return self.reader.predict_from(state.handed_out(state.snapshot()), x)
        finally:
            state.release()


@cclass
class Moving(Scope):
    """A scope with one present state."""

    def get(self) -> Any:
        """A plain copy of the template, holding the events as they count now."""
        state = self.scoped()
        state.acquire()
        try:
            return self._inner._around(state.handed_out(state.snapshot()))
        finally:
            state.release()
