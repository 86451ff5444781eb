"""`Grouped` and `Tumbling`: a state for each key, or for each interval of time."""

from collections.abc import Callable, Iterator, Sequence
from datetime import date, tzinfo
from typing import Any, Self

from online_mom._kernels import (
    FOREVER,
    NEEDS_TIME,
    Keyed,
    Periods,
    State,
    groups_state,
    parse_time,
    periods_state,
    plain_key,
)
from online_mom.contract import Contract, merge
from online_mom.errors import BadCall, IncompatibleState, UnknownKey
from online_mom.reports.frames import as_frame
from online_mom.reports.table import table_of
from online_mom.scopes.calendars import NAMED, calendar_of, zone_name
from online_mom.scopes.nesting import Enclosing, documented
from online_mom.scopes.spans import NEVER, Span, as_given, checked_span, largest_jump
from online_mom.settings import whole_number


class Collection(Enclosing):
    """Reads like a dict whose values are copies: changing one does not change the collection."""

    _state: Keyed

    def _members(self, state: Any, kind: int) -> tuple[list[Any], list[State]]:
        """The keys, as users know them, in order, and their states."""
        raise NotImplementedError

    def _held(self, state: Any, kind: int, share: float) -> tuple[list[Any], list[Any]]:
        return self._members(state, kind)

    def _blocks(self) -> list[tuple[Any, Contract]]:
        with self._state as state:
            items = self.items()
            apart = self._keeps_order and len(items) > 1  # each is a feed of its own
            for _, part in items:
                if apart:  # or a quiet sensor's last reading would hold until the others' present
                    part._state.stand_alone()
                if state.now != NEVER:
                    part._state.advance(state.now)
        blocks = [(key, part._plain()) for key, part in items]
        for _, block in blocks if apart else ():
            block._state.stand_alone()
        return blocks

    def _plain(self) -> Contract:
        if isinstance(self.template, Enclosing):
            return merge([self.template._plain(), *(block for _, block in self._blocks())])
        return self.total()

    def _readings(self) -> dict[Any, Any]:
        return {"len": len(self)} | super()._readings()

    def __len__(self) -> int:
        return self._state.size

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def keys(self) -> list[Any]:
        """The keys that have had events, in order."""
        with self._state as state:
            return self._members(state, state.kind)[0]

    def values(self) -> list[Any]:
        """A plain copy of the template for each key."""
        return [value for _, value in self.items()]

    def items(self) -> list[tuple[Any, Any]]:
        """Each key with a plain copy of the template that holds its events."""
        with self._state as state:
            keys, states = self._members(state, state.kind)
            return [
                (key, self._handed_out(own.copy())) for key, own in zip(keys, states, strict=True)
            ]

    def total(self) -> Any:
        """A plain copy of the template that holds every event."""
        with self._state as state:
            return self._handed_out(state.snapshot())

    def to_frame(
        self, backend: Any = "pandas", names: Sequence[str] | None = None, percentiles: Any = None
    ) -> Any:
        """A row for each key: `n`, `n_missing`, each parameter and its `_se`, figures, `status`.

        `backend` is "pandas", "polars" or "pyarrow". Tuples and nested scopes make several key
        columns, which `names` can rename. `percentiles` chooses those of a `LocalMoments`.
        """
        leaf = self._leaf if percentiles is None else self._leaf.clone({"percentiles": percentiles})
        return as_frame(table_of(self, leaf), backend, names)


class Grouped(Collection):
    """A state for each key: text, a number, a date or a tuple of those. Missing keys are None.

    >>> q = om.Grouped(om.Moments())
    >>> q.update("sales", 100)
    >>> q.update_many(["help", "sales", "help"], [30, 200, 50])
    >>> q["sales"].mean, q.total().mean, q.keys()
    (150.0, 95.0, ['help', 'sales'])
    """

    _key_title = "group"
    _keeps_order = True
    _documented = documented("key, ")

    def __init__(self, template: Any) -> None:
        self._hold(groups_state(self._adopt(template)), keys=1)

    def _members(self, state: Any, kind: int) -> tuple[list[Any], list[State]]:
        try:
            keys = sorted(state.members)
        except TypeError:
            keys = sorted(state.members, key=_rank)
        return keys, [*map(state.members.__getitem__, keys)]

    def total(self) -> Any:
        """A plain copy of the template that holds every event."""
        if self._leaf._ordered and any(scope._replays for scope in self._nesting()):
            raise IncompatibleState(
                "the windows of several series cannot be one window, where their steps would mix: "
                "read each group, or put the Grouped inside the Rolling"
            )
        return super().total()

    def __contains__(self, key: Any) -> bool:
        return self._state.find(plain_key(key)) is not None

    def __getitem__(self, key: Any) -> Any:
        with self._state as state:
            return self._handed_out(_known(key, state.find(plain_key(key))).copy_to_read())

    def __delitem__(self, key: Any) -> None:
        self.pop(key)

    def pop(self, key: Any) -> Any:
        """Drop a group, and return it."""
        with self._state as state:
            return self._handed_out(_known(key, state.pop(plain_key(key))))

    def rollup(self, by: int | Sequence[int] | Callable[[Any], Any]) -> Self:
        """Coarser groups: by some positions of tuple keys, or by a function of the key.

        >>> q = om.Grouped(om.Moments())
        >>> q.update_many([("sales", "am"), ("sales", "pm"), ("help", "pm")], [1, 3, 8])
        >>> q.rollup(0)["sales"].mean
        2.0
        """

        def coarser(key: Any) -> Any:
            if callable(by):
                return by(key)
            if not isinstance(key, tuple) and key is not None:
                raise BadCall(f"the key {key!r} is not a tuple: roll up by a function")
            try:
                return key and (tuple(key[i] for i in by) if isinstance(by, Sequence) else key[by])
            except (IndexError, TypeError):
                raise BadCall(f"the key {key!r} has no position {by!r}") from None

        with self._state as state:
            result = state.handed_out(state.blank())
            result.n_untimed = state.n_untimed
            for key, own in list(state.members.items()):
                result.pool(plain_key(coarser(key)), own, False)
        return self._around(result)


def _known(key: Any, state: State | None) -> State:
    if state is None:
        raise UnknownKey(f"there is no group {key!r:.100}")
    return state


def _rank(key: Any) -> tuple[Any, ...]:
    """An order for keys of any types together, with None last."""
    if isinstance(key, tuple):
        return False, "tuple", tuple(map(_rank, key))
    if isinstance(key, int | float):
        return False, "number", key
    return key is None, f"{type(key)}{getattr(key, 'tzinfo', None) is None}", key


class Tumbling(Collection):
    """A state for each interval of `period`, by event time. Its key is the interval's start.

    `period` is a span, or "day", "week", "month", "quarter" or "year". Intervals follow the clock
    of `tz` if one is given. They are counted from the start of 1970, whole weeks from a Monday,
    unless `origin` is a time at which one starts. With `keep`, only that many of the latest stay.

    >>> b = om.Tumbling(om.Moments(), period=1800)
    >>> b.update_many([10, 20, 60], t=[5, 4000, 1000])
    >>> b[0].mean, b.to_frame()["n"].tolist()
    (35.0, [2, 0, 1])
    """

    _state: Periods
    _key_title = "start"
    _documented = documented("")
    period: Span | str
    origin: Any
    keep: int | None
    tz: str | None

    def __init__(
        self,
        template: Any,
        period: Span | str,
        keep: int | None = None,
        tz: str | tzinfo | None = None,
        origin: Any = None,
    ) -> None:
        prototype = self._adopt(template)
        self.period = period if isinstance(period, str) else checked_span("period", period)
        self.tz, self.origin = zone_name(tz), origin
        self.keep = None if keep is None else whole_number("keep", keep, 1, 10**9)
        calendar = calendar_of(self.period, self.tz, origin)
        span = calendar.period
        self._hold(
            periods_state(prototype, calendar, self.keep or 0),
            timing=NEEDS_TIME,
            erasing=span * max(self.keep - 1, 1) if self.keep else FOREVER,
            max_jump=largest_jump(100 * span * self.keep) if self.keep else FOREVER,
            zoned=tz is not None,
        )

    def _description(self) -> dict[str, Any]:
        """The same edges have the same description, however they were given."""
        calendar = self._state.calendar
        return super()._description() | {
            "period": NAMED.get(self.period, self.period),
            "origin": calendar.described_origin,
        }

    def _reformed(self, description: dict[str, Any]) -> Self:
        """Saved state keeps its edges, unless this has an origin of its own."""
        other = super()._reformed(description)
        return (
            other._emptied({"origin": description.get("origin")}) if self.origin is None else other
        )

    def _shown(self, starts: list[int], kind: int) -> list[Any]:
        return [as_given(start, kind, self._state.calendar.zone) for start in starts]

    def _members(self, state: Any, kind: int) -> tuple[list[Any], list[State]]:
        starts = sorted(state.members)
        return self._shown(starts, kind), [state.members[start] for start in starts]

    def _held(self, state: Any, kind: int, share: float) -> tuple[list[Any], list[Any]]:
        """With the empty intervals, up to the present. The longest gaps may be one row each."""
        if state.earliest == NEVER:
            return [], []
        calendar = state.calendar
        ends = calendar.start(max(state.earliest, state.oldest)), calendar.start(state.now)
        starts, states = [], []
        for start, unlisted in calendar.spanning({*state.members, *ends}, share):
            starts.append(start)
            own = state.members.get(start, state.prototype)
            states.append(
                f"{unlisted:,} empty intervals from here on are not listed" if unlisted else own
            )
        return self._shown(starts, kind), states

    def _start(self, t: Any) -> int:
        nanoseconds, _, kind = parse_time(t)
        if type(t) is date and self.tz:  # the local day
            nanoseconds = self._state.calendar.first_showing(nanoseconds)
        else:
            self._kind_with(kind)
        return self._state.calendar.start(nanoseconds)

    def __contains__(self, t: Any) -> bool:
        return self._state.find(self._start(t)) is not None

    def __getitem__(self, t: Any) -> Any:
        """The interval that holds `t`, which may be empty. One that `keep` has dropped is gone."""
        with self._state as state:
            start = self._start(t)
            if start < state.oldest:
                raise UnknownKey(
                    f"the interval of {t!r} is older than the {self.keep} that are kept"
                )
            own = state.find(start)
            return self._handed_out((state.prototype if own is None else own).copy_to_read())
