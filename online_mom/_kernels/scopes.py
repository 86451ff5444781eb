"""The compiled half of the scopes: checking one event, its keys and its time, and passing it on."""

from typing import Any

import cython
from cython import address, cast, ccall, cclass, cfunc, declare, final, longlong

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from .clock import COUNTED, NAIVE, NEVER, UNSET, YEAR, Stamp, joined_kind, stamp_of
    from .events import new_event
    from .groups import Groups
    from .keys import plain_key
    from .linear import LeastSquares
    from .named import NamedSums
    from .numbers import weight_of
    from .rows import add_value
    from .scoped import Scoped
    from .streams import Stream, Univariate, as_record
    from .sums import Sums

ABSENT = declare(object, type("Absent", (), {"__repr__": lambda self: "..."})())
IGNORES_TIME, TAKES_TIME, NEEDS_TIME = range(3)


@ccall
def arguments(given: list, named: dict, n_keys: cython.int, arity: cython.int) -> list:
    """The keys, x, y and w of a call, with None for a y or a w that it need not bring."""
    names = ["key"] * n_keys + ["x", "y"][:arity] + ["w"]
    if len(given) > len(names):
        raise TypeError(f"expected {', '.join(names)}, but got {len(given)} arguments")
    values = given + [named.pop(name, ABSENT) for name in names[len(given) :]]
    if named:
        raise TypeError(f"expected {', '.join(names)}, but also got {', '.join(named)}")
    w = values.pop()
    for name, value in zip(names, values, strict=False):
        if value is ABSENT:
            raise TypeError(f"expected {', '.join(names)}, but {name} is missing")
    return values + [None] * (2 - arity) + [None if w is ABSENT else w]


@cclass
class Scope(Stream):
    _inner = declare(Stream, visibility="readonly")  # the template
    _leaf = declare(Stream, visibility="readonly")  # the accumulator or estimator at the core
    _n_keys = declare(cython.int, visibility="readonly")
    _timing = declare(cython.int, visibility="readonly")
    _max_jump = declare(longlong, visibility="readonly")
    _zoned = declare(cython.bint, visibility="readonly")
    plain_groups: cython.bint  # of single numbers, which need no Event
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
        self.plain_groups = type(state) is Groups and isinstance(template, Univariate)

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(Scope, twin)
        other._inner, other._leaf, other._n_keys = self._inner, self._leaf, self._n_keys
        other._timing, other._max_jump, other._zoned = self._timing, self._max_jump, self._zoned
        other.plain_groups = self.plain_groups
        return 0

    @cfunc
    @final
    def scoped(self) -> Scoped:
        if self._leaf is None:
            raise TypeError(f"{type(self).__name__}.__init__ was not called")
        return cast(Scoped, self._state)

    def update(
        self,
        first: Any = ABSENT,
        second: Any = ABSENT,
        third: Any = ABSENT,
        fourth: Any = ABSENT,
        fifth: Any = ABSENT,
        /,
        *,
        t: Any = ABSENT,
        w: Any = ABSENT,
        key: Any = ABSENT,
        x: Any = ABSENT,
        y: Any = ABSENT,
    ) -> None:
        """Take in one event: a key for each `Grouped`, the template's arguments, and `t=`."""
        state = self.scoped()
        if key is ABSENT and x is ABSENT and y is ABSENT and fourth is ABSENT:
            count: cython.int = (
                (first is not ABSENT) + (second is not ABSENT) + (third is not ABSENT)
            )
            if count == self._n_keys + self._arity and self._n_keys < 2:
                weight = None if w is ABSENT else w
                if self._n_keys == 0:
                    self.feed(state, None, None, first, second, weight, t)
                elif not (self.plain_groups and self.feed_known_group(first, second, weight)):
                    self.feed(state, plain_key(first), None, second, third, weight, t)
                return
        given = [value for value in (first, second, third, fourth, fifth) if value is not ABSENT]
        named = {k: v for k, v in {"key": key, "x": x, "y": y, "w": w}.items() if v is not ABSENT}
        *keys, x, y, w = arguments(given, named, self._n_keys, self._arity)
        keys = [plain_key(each) for each in reversed(keys)] or [None]
        self.feed(state, keys[0], tuple(keys[1:]), x, y, w, t)

    @cfunc
    @final
    @cython.exceptval(-1)
    def feed_known_group(self, key: Any, x: Any, w: Any) -> cython.bint:
        """The commonest case. It runs no Python once it has seen the lock open."""
        if type(key) is not str and type(key) is not int:
            return False
        value, weight = cast(Univariate, self._leaf).checked(x), weight_of(w)
        groups = cast(Groups, self._state)
        member = groups.members.get(key)
        if member is None or groups.depth:
            return False
        sums = cast(Sums, member)
        add_value(sums.row, address(sums.layout.shape), value, weight)
        return True

    @cfunc
    @final
    def feed(
        self, state: Scoped, key: Any, outer: tuple | None, x: Any, y: Any, w: Any, t: Any
    ) -> cython.int:
        event = new_event()
        self._leaf.encode(event, x, y)
        event.w = weight_of(w)
        if state.levels == self._n_keys:
            event.key, event.outer = key, outer
        elif self._n_keys:  # the leaf has groups of its own
            event.outer = (key, *(outer or ()))
        stamp = Stamp(NEVER, 0.0, UNSET)
        if self._timing and t is not ABSENT:
            stamp = stamp_of(t, "")
            event.t, event.rest = stamp.t, stamp.rest
        state.acquire()
        try:
            kind = state.kind
            if self._timing:
                if stamp.kind == UNSET:
                    if t is not ABSENT and (t is not None or self._is_timed()):
                        state.n_untimed += 1
                        return 0
                    stamp.kind = COUNTED
                if stamp.kind != kind:
                    kind = self._kind_with(stamp.kind)
                if (
                    stamp.t > state.now
                    and state.now != NEVER
                    and stamp.t - state.now > self._max_jump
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
        # A clock that still shows 1970 has not been set, and may jump to the present.
        if now != NEVER and abs(now) > YEAR and t - now > self._max_jump:
            raise InvalidObservation(
                f"the time{place} is {(t - now) // YEAR} years ahead of the feed, and would erase "
                "its state. If the time is right, call advance(t) first"
            )
        return 0

    def _check_jumps(self, times: cython.const[longlong][:]) -> None:
        now = self.scoped().now
        i: cython.Py_ssize_t
        for i in range(times.shape[0]):
            if times[i] > now:
                if now != NEVER and times[i] - now > self._max_jump:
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
