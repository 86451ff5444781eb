"""What the four scopes share: their template, their batches and their clock."""

from itertools import chain
from typing import Any, ClassVar, Self

from online_mom._kernels import (
    ABSENT_IS_ZERO,
    FOREVER,
    IGNORES_TIME,
    KINDS,
    LATE_IS_REFUSED,
    NEEDS_TIME,
    Batch,
    Scope,
    Scoped,
    State,
    arguments,
    extremes_of,
    parse_time,
)
from online_mom.accumulators.inputs import check_length
from online_mom.accumulators.time_columns import timed
from online_mom.contract import Contract
from online_mom.errors import Error, IncompatibleState, InvalidObservation
from online_mom.indexes import check_indexes
from online_mom.scopes.key_columns import key_column
from online_mom.scopes.spans import NEVER
from online_mom.settings import overridden

MAX_DEPTH = 4
MAX_KEYS = 3


class Enclosing(Scope, Contract):
    """Holds states of `template`, which is any accumulator, estimator or scope."""

    _state: Scoped
    _key_title: ClassVar[str] = ""  # of its column in a table, if it has keys
    _replays: ClassVar[bool] = False  # whether it keeps the events themselves
    _keeps_order: ClassVar[bool] = False  # whether each inner state gets a whole feed
    template: Any

    def _adopt(self, template: Any) -> State:
        """Keep an empty copy of the template, and return a blank state for it."""
        if not isinstance(template, Contract):
            raise Error(
                f"the template must be an accumulator, estimator or scope, not {template!r}"
            )
        if template.n or template.n_missing:
            raise Error("the template must be empty: pass template.clone()")
        if own := overridden(type(template), "update", "update_many", "learn_one", "learn_many"):
            raise Error(
                f"{type(template).__name__} has its own {own[0]}, which a scope would pass over, "
                "because it feeds the sums directly: transform the events before the scope"
            )
        if not self._keeps_order and any(scope._ordered for scope in template._nesting()):
            raise Error(
                "a TimeWeighted or a Rate needs each reading's neighbours, which a "
                f"{type(self).__name__} would part it from: put the {type(self).__name__} inside it"
            )
        self.template = template._emptied()
        if len(self._nesting()) > MAX_DEPTH:
            raise Error(f"scopes nest at most {MAX_DEPTH} deep")
        return self.template._state.blank()

    def _hold(
        self,
        state: Scoped,
        *,
        keys: int = 0,
        timing: int = IGNORES_TIME,
        erasing: float = FOREVER,
        max_jump: int = FOREVER,
        zoned: bool = False,
    ) -> None:
        self._enclose(
            self.template, state, keys, timing, int(min(erasing, FOREVER)), max_jump, zoned
        )
        if self._n_keys > MAX_KEYS:
            raise Error(f"Grouped nests at most {MAX_KEYS} deep: use tuples as keys")

    def _nesting(self) -> list[Any]:
        return [self, *self.template._nesting()]

    def _check_shardable(self, timed: bool) -> None:
        self.template._check_shardable(timed)

    def _rows(self, state: Any) -> tuple[list[tuple[str, list[Any]]], list[Any]]:
        levels: list[tuple[str, list[Any]]] = []
        kind, states = state.kind, [state]
        for scope in self._nesting():
            parts = [
                ([None], [own]) if isinstance(own, str) else scope._held(own, kind, 1 / len(states))
                for own in states
            ]
            levels = [
                (title, [key for key, (_, held) in zip(keys, parts, strict=True) for _ in held])
                for title, keys in levels
            ]
            if scope._key_title:
                levels.append((scope._key_title, [*chain.from_iterable(keys for keys, _ in parts)]))
            states = [*chain.from_iterable(held for _, held in parts)]
        return levels, states

    def _held(self, state: Any, kind: int, share: float) -> tuple[list[Any], list[Any]]:
        """The keys and the inner states of one of this scope's states, for a table.

        In place of a state may stand a remark. `share` is how much of the table this state is.
        """
        return [None], [state.snapshot()]

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"template": self.template._description()}

    def _check_agrees(self, other: Any) -> None:
        super()._check_agrees(other)
        if self._is_stray_for(other._state.now) or other._is_stray_for(self._state.now):
            raise IncompatibleState(
                "one shard is a single event from the future, which would erase the other"
            )

    def _reformed(self, description: dict[str, Any]) -> Self:
        return self._emptied({"template": self.template._reformed(description.get("template", {}))})

    def _handed_out(self, inner: State) -> Any:
        """A template that reads a state which this scope no longer shares."""
        return self.template._around(self._state.handed_out(inner))

    def _values(self) -> dict[Any, float]:
        return self._plain()._values()

    def _readings(self) -> dict[Any, Any]:
        return ({"n_late": self.n_late} if self.n_late else {}) | self._plain()._readings()

    @property
    def n_late(self) -> int:
        """How many events came too late for a window, or for `keep`."""
        with self._state as state:
            return state.tally()["n_late"]

    def advance(self, t: Any) -> None:
        """Let time pass to `t` without an event. An earlier time changes nothing."""
        if self._timing == IGNORES_TIME:
            raise Error("this scope does not go by time")
        now, _, kind = parse_time(t)

        def advance() -> None:
            self._set_kind(self._kind_with(kind), False)
            self._state.advance(now)

        self._state.all_or_nothing(advance)

    def update_many(self, *columns: Any, t: Any = None, **named: Any) -> None:
        batch, kind = self._checked_batch(columns, named, t)
        self._state.all_or_nothing(lambda: self._add(self._admit(batch, kind)))

    def _add(self, batch: Batch) -> None:
        state = self._state
        state.admit_each(batch) if batch.ragged else state.add_batch(batch)

    def _checked_batch(
        self, columns: tuple[Any, ...], named: dict[str, Any], t: Any
    ) -> tuple[Batch, int]:
        """The batch and the kind of its times."""
        *keys, x, y, w = arguments(list(columns), named, self._n_keys, self._arity)
        leaf: Any = self._leaf
        check_indexes(*keys, x, *(y if self._arity == 3 else [y]), w, t)
        batch = leaf._batch(x, y, w)
        leaf._check(batch)
        coded = [key_column(column) for column in reversed(keys)]
        for codes, _ in coded:
            check_length(batch.size, codes, "keys")
        batch.keys += coded
        return (batch, KINDS.index("counted")) if t is None else timed(batch, t)

    def _admit(self, batch: Batch, kind: int) -> Batch:
        """The batch's timed rows, unless the state refuses them. Call it in `all_or_nothing`."""
        state, size = self._state, batch.size
        if self._timing == NEEDS_TIME and batch.t is None:
            raise InvalidObservation("this scope goes by event time: give t=")
        if batch.t is not None and size and self._timing:
            earliest, latest = extremes_of(batch.t)
            if self._erasing < FOREVER:
                if self._is_stray_for(latest):
                    state.take_as_untimed()
                self._check_jumps(batch.t, latest)
            if earliest == NEVER:
                batch = batch[(batch.t != NEVER).nonzero()[0]]
        if self._timing and batch.size:
            self._set_kind(self._kind_with(kind), False)
        if batch.names is not None and batch.size:
            batch.ragged = batch.ragged or self._needs_judging(batch.names)
            if not batch.ragged:
                state.meet(
                    batch.names, NEVER if batch.t is None else batch.t.max(), InvalidObservation
                )
        state.n_untimed += size - batch.size
        return batch

    def _needs_judging(self, names: tuple[Any, ...]) -> bool:
        """Whether rows with these variables may be skipped or refused, and so go one by one."""
        state, known, given = self._state, set(self._state.names), set(names)
        if state.absence_rule() == LATE_IS_REFUSED:
            return state.ragged or bool(known and known != given)
        return state.absence_rule() != ABSENT_IS_ZERO and not known <= given


def documented(first: str, tracing: bool = False) -> dict[str, tuple[str, str]]:
    """The `_documented` of a scope whose own arguments, before the template's, are `first`."""
    shifting = (
        "A template that takes no `y` may leave it out, and one of three values takes the third "
        "after `y`. Each `Grouped` within takes a key first."
    )
    methods = {
        "update": (
            f"{first}x, y=None, w=1.0, *, t=None",
            f"Take in one event, which happened at `t`.\n\n{shifting}",
        ),
        "update_many": (
            f"{first}x, y=None, w=None, *, t=None",
            f"Take in columns of events: every row or, if one is bad, none.\n\n{shifting}",
        ),
    }
    trace = (
        "x, y=None, reading=None, *, w=None, t=None",
        "`update_many` that returns a reading after each event, or NaN where there is none.\n\n"
        "The reading, which is the last argument, names a parameter or a statistic, or is a "
        f"function of what `get` returns. {shifting}",
    )
    return methods | {"trace": trace} if tracing else methods
