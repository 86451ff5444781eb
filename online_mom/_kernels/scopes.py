"""The compiled half of the scopes: checking one event, its keys and its time, and passing it on."""

from time import time_ns
from typing import Any

import cython
from cython import address, cast, ccall, cclass, cfunc, declare, final, longlong

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from .clock import COUNTED, NAIVE, NEVER, UNSET, YEAR, Stamp, joined_kind, stamp_of
    from .decay import Decay
    from .events import new_event
    from .groups import Groups
    from .keys import plain_key
    from .linear import LeastSquares
    from .named import NamedSums
    from .numbers import weight_of
    from .records import as_record
    from .rows import add_value
    from .scoped import Scoped
    from .streams import Stream, Univariate
    from .sums import Sums

IGNORES_TIME, TAKES_TIME, NEEDS_TIME = range(3)


@final
@cclass
class Absent:
    """The default of an argument. Each has its own: counting references to one would be serial."""

    def __repr__(self) -> str:
        return "..."


@cfunc
@cython.inline
@cython.exceptval(check=False)
def given(argument: Any) -> cython.bint:
    return type(argument) is not Absent


@ccall
def arguments(values: list, named: dict, n_keys: cython.int, arity: cython.int) -> list:
    """The keys, x, y and w of a call, with None for a y or a w that it need not bring."""
    names = ["key"] * n_keys + ["x", "y"][:arity] + ["w"]
    if len(values) > len(names):
        raise TypeError(f"expected {', '.join(names)}, but got {len(values)} arguments")
    values = values + [named.pop(name, Absent()) for name in names[len(values) :]]
    if named:
        raise TypeError(f"expected {', '.join(names)}, but also got {', '.join(named)}")
    w = values.pop()
    for name, value in zip(names, values, strict=False):
        if not given(value):
            raise TypeError(f"expected {', '.join(names)}, but {name} is missing")
    return values + [None] * (2 - arity) + [w if given(w) else None]


@cclass
class Scope(Stream):
    _inner = declare(Stream, visibility="readonly")  # the template
    _leaf = declare(Stream, visibility="readonly")  # the accumulator or estimator at the core
    _n_keys = declare(cython.int, visibility="readonly")
    _timing = declare(cython.int, visibility="readonly")
    _max_jump = declare(longlong, visibility="readonly")
    _zoned = declare(cython.bint, visibility="readonly")
    shortcut: cython.bint  # for groups or decay of single numbers, which need no Event
    admitted: tuple  # the names of the last event
    reader: Stream

    def _enclose(
        self, template: Stream, state: Scoped, keys: int, timing: int, max_jump: int, zoned: bool
    ) -> None:
        """Each of the last four arguments is what this scope adds to those within it."""
        self._state, self._inner, self._leaf, self._arity = (
            state,
            template,
            template,
            template._arity,
        )
        self._n_keys, self._timing, self._max_jump, self._zoned = keys, timing, max_jump, zoned
        if isinstance(template, Scope):
            within = cast(Scope, template)
            self._leaf, self._n_keys = within._leaf, keys + within._n_keys
            self._timing, self._zoned = max(timing, within._timing), zoned or within._zoned
            self._max_jump = min(max_jump, within._max_jump)
        self.shortcut = type(state) in (Groups, Decay) and isinstance(template, Univariate)

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(Scope, twin)
        other._inner, other._leaf, other._n_keys = self._inner, self._leaf, self._n_keys
        other._timing, other._max_jump, other._zoned = self._timing, self._max_jump, self._zoned
        other.shortcut = self.shortcut
        return 0

    @cfunc
    @final
    def scoped(self) -> Scoped:
        if self._leaf is None:
            raise TypeError(f"{type(self).__name__}.__init__ was not called")
        return cast(Scoped, self._state)

    def update(
        self,
        first: Any = Absent(),
        second: Any = Absent(),
        third: Any = Absent(),
        fourth: Any = Absent(),
        fifth: Any = Absent(),
        /,
        *,
        t: Any = Absent(),
        w: Any = Absent(),
        key: Any = Absent(),
        x: Any = Absent(),
        y: Any = Absent(),
    ) -> None:
        """Take in one event: a key for each `Grouped`, the template's arguments, and `t=`."""
        if not (given(key) or given(x) or given(y) or given(fourth)):
            count: cython.int = given(first) + given(second) + given(third)
            if count == self._n_keys + self._arity and self._n_keys < 2:
                if self.shortcut and not given(t) and self.feed_number(first, second, w):
                    return
                if self._n_keys:
                    self.feed(plain_key(first), None, second, third, w, t)
                else:
                    self.feed(None, None, first, second, w, t)
                return
        values = [value for value in (first, second, third, fourth, fifth) if given(value)]
        named = {k: v for k, v in {"key": key, "x": x, "y": y, "w": w}.items() if given(v)}
        self.feed_arguments(arguments(values, named, self._n_keys, self._arity), t)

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
        """A number for a known group, or a decay by count. It needs no lock: it runs no Python."""
        weight = weight_of(w) if given(w) else 1.0
        if self._n_keys == 0:
            value = cast(Univariate, self._leaf).checked(first)
            if cast(Decay, self._state).depth or not cast(Decay, self._state).ticks:
                return False
            weight = cast(Decay, self._state).weigh(NEVER, 0.0, value, weight)
            member: object = cast(Decay, self._state).inner
        else:
            value = cast(Univariate, self._leaf).checked(second)
            if cast(Groups, self._state).depth or not (type(first) is str or type(first) is int):
                return False
            member = cast(Groups, self._state).members.get(first)
            if member is None:
                return False
        add_value(cast(Sums, member).row, address(cast(Sums, member).layout.shape), value, weight)
        return True

    @cfunc
    @final
    @cython.exceptval(-1)
    def feed(self, key: Any, outer: tuple | None, x: Any, y: Any, w: Any, t: Any) -> cython.int:
        state, event = self.scoped(), new_event()
        self._leaf.encode(event, x, y)
        event.w = weight_of(w) if given(w) else 1.0
        if state.levels == self._n_keys:
            event.key, event.outer = key, outer
        elif self._n_keys:  # the leaf has groups of its own
            event.outer = (key, *(outer or ()))
        stamp = Stamp(NEVER, 0.0, UNSET)
        if self._timing and given(t):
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
                if stamp.kind != kind:
                    kind = self._kind_with(stamp.kind)
                if stamp.t > state.now and (
                    state.now == NEVER or stamp.t - state.now > self._max_jump
                ):
                    self._check_jump(state.now, stamp.t, "")
            if event.names is not self.admitted and event.x == event.x:
                state.names, self.admitted = (
                    state.names_with(event.names, InvalidObservation),
                    event.names,
                )
            state.kind = kind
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
        return joined_kind(self.scoped().kind, kind, InvalidObservation)

    @ccall
    def _check_jump(self, now: longlong, t: longlong, place: str) -> cython.int:
        # Only the future is suspect, so that history is taken in any order.
        ahead: longlong = t - max(now, cast(longlong, time_ns()))
        if ahead > self._max_jump:
            raise InvalidObservation(
                f"the time{place} is {ahead // YEAR} or more years in the future, and would erase "
                "the state. If the time is right, call advance(t) first"
            )
        return 0

    def _check_jumps(self, times: cython.const[longlong][:]) -> None:
        now = self.scoped().now
        i: cython.Py_ssize_t
        for i in range(times.shape[0]):
            if times[i] > now:
                if now == NEVER or times[i] - now > self._max_jump:
                    self._check_jump(now, times[i], f" at position {i}")
                now = times[i]

    def _predict_one(self, x: Any) -> Any:
        state = self.scoped()
        state.acquire()
        try:
            if not isinstance(self._inner, LeastSquares):
                return self._inner._around(state.handed_out(state.snapshot())).predict_one(x)
            if self.reader is None:  # it keeps its plan from one snapshot to the next
                self.reader = self._inner._around(state.prototype)
            return cast(LeastSquares, self.reader).predicted(
                cast(NamedSums, state.snapshot()), as_record(x)
            )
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
