"""Merging a column of saved states, in place of events."""

from dataclasses import dataclass
from typing import Any

from online_mom._kernels import timed_cells, with_one_member, with_one_period
from online_mom.accumulators.inputs import check_length
from online_mom.accumulators.time_columns import time_column
from online_mom.engines.local import Recipe, flat_names, grouped_by
from online_mom.errors import BadCall, IncompatibleState, InvalidObservation, InvalidState
from online_mom.indexes import has
from online_mom.persistence.saving import loads
from online_mom.scopes.key_columns import key_column
from online_mom.scopes.keyed import Grouped, Tumbling
from online_mom.scopes.spans import NEVER, SECOND

_ZONES = 14 * 3600 * SECOND  # by which a local date may differ from the events' times in UTC


@dataclass(frozen=True)
class StoredRecipe(Recipe):
    """Each row's state goes under the row's keys, and in the interval that holds the row's time.

    `x` only names the variables that the states have, for the columns of a table.
    """

    state: Any
    depth: int  # how many of the outer scopes are not in the stored states

    @classmethod
    def of_states(
        cls, template: Any, state: Any, x: Any, y: Any, by: Any, t: Any, w: Any
    ) -> "StoredRecipe":
        empty, levels = grouped_by(template, by)
        if y is not None or w is not None or not (x is None or empty._leaf._takes_records):
            raise BadCall(
                "stored states already hold their events: with state=, drop x=, y= and w="
            )
        depth = len(levels) + (t is not None)
        outer = empty._nesting()[:depth]
        if sum(isinstance(scope, Tumbling) for scope in outer) != (t is not None) or not all(
            isinstance(scope, Grouped | Tumbling) for scope in outer
        ):
            raise BadCall(
                "with state=, each by= needs an outer Grouped, and t= an outer Tumbling, which "
                "needs t=. Otherwise states are merged in the order of their rows"
            )
        features = None if x is None else list(x) if isinstance(x, list | tuple) else [x]
        return cls(empty, features, None, levels, t, None, state, depth)

    @property
    def roles(self) -> dict[str, list[Any]]:
        return {"state": [self.state], "by": flat_names(self.by), "t": flat_names([self.t])}

    def check_shardable(self) -> None:
        self.empty._check_shardable(True)

    def _add(self, stream: Any, keys: list[Any], columns: dict[Any, Any]) -> None:
        saved = _cells(columns[self.state])
        outer = self.empty._nesting()[: self.depth]
        like = outer[-1].template if outer else self.empty
        coded = [key_column(column) for column in keys]
        for codes, _ in coded:
            check_length(len(saved), codes, "keys")
        if self.t is not None:
            times, _, kind = time_column(columns[self.t])
            check_length(len(saved), times, "times")
            kind = stream._kind_with(kind)
        for row, data in enumerate(saved):
            if data is None:
                continue
            part = _opened(data, like, f"in {self.state!r} at position {row}")
            if not outer:
                stream += part
                continue
            held, own_keys = part._state, [labels[codes[row]] for codes, labels in coded]
            for scope in reversed(outer):
                if isinstance(scope, Grouped):
                    held = with_one_member(scope._state, own_keys.pop(), held)
                elif times[row] == NEVER:
                    raise InvalidObservation(f"the state at position {row} has no time")
                else:
                    _check_within(part._state, scope._state.calendar, times[row], row)
                    held = with_one_period(scope._state, times[row], kind, held)
            stream._state.append(held)


def _check_within(state: Any, calendar: Any, t: int, row: int) -> None:
    """A state's blocks show roughly when its events were."""
    sums = state.only_sums()
    if cells := sums and timed_cells(sums):
        (starts, width, _), start = cells, calendar.start(int(t))
        if starts[0] + width + _ZONES < start or starts[-1] - _ZONES > calendar.after(start):
            raise IncompatibleState(
                f"the state at position {row} has events outside the interval that holds its t, "
                "as a week has at the end of a month: store shorter intervals"
            )


def _cells(column: Any) -> list[Any]:
    """With None for every null."""
    if has(column, "to_pylist"):
        return column.to_pylist()
    if has(column, "iloc"):
        return column.to_numpy(object, na_value=None).tolist()
    return list(column)


def _opened(data: Any, like: Any, place: str) -> Any:
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InvalidState(f"{data!r:.60} {place} is not the bytes of a saved state")
    try:
        part = loads(data, like=like)
    except InvalidState as error:
        raise InvalidState(f"{place}, {error}") from None
    like._check_agrees(part)
    return part
