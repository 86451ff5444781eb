"""What the four scopes share: their template, their batches and their clock."""

from collections.abc import Iterator
from typing import Any, Self

from online_mom._kernels import (
    IGNORES_TIME,
    KINDS,
    NEEDS_TIME,
    Batch,
    Scope,
    Scoped,
    State,
    arguments,
    parse_time,
)
from online_mom.accumulators.inputs import check_length
from online_mom.contract import Contract
from online_mom.errors import Error, InvalidObservation
from online_mom.scopes.keys import key_column
from online_mom.scopes.times import FOREVER, NEVER, time_column

MAX_DEPTH = 4
MAX_KEYS = 3


class Enclosing(Scope, Contract):
    """Holds states of `template`, which is any accumulator, estimator or scope."""

    _state: Scoped
    template: Any

    def _adopt(self, template: Any) -> State:
        """Keep an empty copy of the template, and return a blank state for it."""
        if not isinstance(template, Contract):
            raise Error(
                f"the template must be an accumulator, estimator or scope, not {template!r}"
            )
        if template.n or template.n_missing:
            raise Error("the template must be empty: pass template.clone()")
        self.template = template.clone()
        if len(list(self._nesting())) > MAX_DEPTH:
            raise Error(f"scopes nest at most {MAX_DEPTH} deep")
        return self.template._state.blank()

    def _hold(
        self,
        state: Scoped,
        *,
        keys: int = 0,
        timing: int = IGNORES_TIME,
        max_jump: int = FOREVER,
        zoned: bool = False,
    ) -> None:
        self._enclose(self.template, state, keys, timing, max_jump, zoned)
        if self._n_keys > MAX_KEYS:
            raise Error(f"Grouped nests at most {MAX_KEYS} deep: use tuples as keys")

    def _nesting(self) -> Iterator["Enclosing"]:
        """This scope and those within it."""
        yield self
        if isinstance(self.template, Enclosing):
            yield from self.template._nesting()

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"template": self.template._description()}

    def _reformed(self, description: dict[str, Any]) -> Self:
        return self.clone({"template": self.template._reformed(description["template"])})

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
            return state.tally()[2]

    def advance(self, t: Any) -> None:
        """Let time pass to `t` without an event. An earlier time changes nothing."""
        if self._timing == IGNORES_TIME:
            raise Error("this scope does not go by time")
        now, _, kind = parse_time(t)
        with self._state as state:
            state.kind = self._kind_with(kind)
            state.advance(now)

    def update_many(self, *columns: Any, t: Any = None, **named: Any) -> None:
        """Take in columns of what `update` takes: every row or, if one is bad, none."""
        batch, kind = self._checked_batch(columns, named, t)
        with self._state as state:
            state.add_batch(self._admit(batch, kind))

    def _checked_batch(
        self, columns: tuple[Any, ...], named: dict[str, Any], t: Any
    ) -> tuple[Batch, int]:
        """The batch and the kind of its times."""
        *keys, x, y, w = arguments(list(columns), named, self._n_keys, self._arity)
        leaf: Any = self._leaf
        batch = leaf._batch(x, y, w)
        leaf._check(batch)
        coded = [key_column(column) for column in reversed(keys)]
        for codes, _ in coded:
            check_length(batch.size, codes, "keys")
        batch.keys += coded
        if t is None or self._timing == IGNORES_TIME:
            return batch, KINDS.index("counted")
        times, fractions, kind = time_column(t)
        check_length(batch.size, times, "times")
        return batch.time(times, fractions), kind

    def _admit(self, batch: Batch, kind: int) -> Batch:
        """Under the lock: raise if the state cannot take the batch, or return its timed rows."""
        state, size = self._state, batch.size
        if self._timing == NEEDS_TIME and batch.t is None:
            raise InvalidObservation("this scope goes by event time: give t=")
        if batch.t is not None and size:
            if self._max_jump < FOREVER:
                self._check_jumps(batch.t)
            if batch.t.min() == NEVER:
                batch = batch[(batch.t != NEVER).nonzero()[0]]
        kind = self._kind_with(kind) if self._timing and batch.size else state.kind
        if batch.names is not None and batch.size:
            state.names = state.names_with(batch.names, InvalidObservation)
        state.kind = kind
        state.n_untimed += size - batch.size
        return batch
