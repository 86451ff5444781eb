"""The rows of a frame of estimates, whose columns are fixed before any data."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np
import pyarrow as pa

from online_mom.engines.local import Recipe, flat_names
from online_mom.errors import BadCall, Error
from online_mom.persistence.saving import dumps
from online_mom.reports.fits import key_titles
from online_mom.reports.table import table_of
from online_mom.scopes.keyed import Collection, Grouped, Tumbling

START = "start"
_TYPES = {float: pa.float64(), str: pa.string()}


@dataclass(frozen=True)
class Rows:
    recipe: Recipe
    scopes: tuple[Any, ...]  # the outer `Grouped` and `Tumbling`, whose keys name a row
    params: tuple[Any, ...]
    figures: dict[str, type]
    output_mode: str  # of a stream

    @classmethod
    def of(cls, recipe: Recipe, params: Sequence[Any] | None, output_mode: str) -> "Rows":
        empty = recipe.empty
        scopes = tuple(takewhile(lambda scope: isinstance(scope, Collection), empty._nesting()))
        if not scopes or len(scopes) != len(key_titles(empty)):
            raise Error(
                "a frame of estimates has one row for each key or interval: give by=, or a "
                "Tumbling with t=, and put any other scope inside those"
            )
        if any(isinstance(scope, Tumbling) and scope.keep for scope in scopes):
            raise Error("a frame of estimates has every interval: drop keep=, and filter its rows")
        if recipe.x is None and empty._leaf._takes_records:
            raise BadCall("the columns must be known in advance: name the states' features in x=")
        known, figures = empty._leaf._column_names(flat_names([recipe.x]))
        known = (*known, *figures)
        chosen = known if params is None else (params,) if isinstance(params, str) else (*params,)
        for name in chosen:
            if name not in known:
                raise Error(f"there is no parameter {name!r}: there are {list(known)}")
        listed = {name: kind for name, kind in figures.items() if name in chosen}
        own = tuple(name for name in chosen if name not in figures)
        rows = cls(recipe, scopes, own, listed, output_mode)
        check_distinct([*rows.key_names, *rows.schema.names])
        return rows

    @property
    def empty(self) -> Any:
        """The `Grouped` that has a key for each row."""
        return Grouped(self.scopes[-1].template)

    @property
    def schema(self) -> pa.Schema:
        """Of the columns after the keys."""
        return self.of_groups(self.empty)[1].schema

    @property
    def _levels(self) -> list[Any]:
        """For each scope, the name of its column, or a list of several."""
        by = iter(self.recipe.by)
        return [START if isinstance(scope, Tumbling) else next(by) for scope in self.scopes]

    @property
    def key_names(self) -> list[Any]:
        return flat_names(self._levels)

    @property
    def has_intervals(self) -> bool:
        return any(isinstance(scope, Tumbling) for scope in self.scopes)

    def start_type(self, times: pa.DataType) -> pa.DataType:
        """The type of the intervals' starts, from that of the events' times."""
        zone = next(scope.tz for scope in self.scopes if isinstance(scope, Tumbling))
        if zone or getattr(times, "tz", None):
            return pa.timestamp("us", zone or "UTC")
        is_number = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal
        return pa.float64() if any(test(times) for test in is_number) else pa.timestamp("us")

    def flattened(self, stream: Any) -> Any:
        """What the recipe has made, as a `Grouped` like `empty`."""
        if len(self.scopes) == 1 and not self.has_intervals:
            return stream
        whole, empty = stream._state, self.empty
        found: list[tuple[tuple[Any, ...], Any]] = [((), whole)]
        for scope in self.scopes:
            found = [
                ((*path, key), member)
                for path, state in found
                for key, member in zip(*scope._members(state, whole.kind), strict=True)
            ]
        flat = whole.handed_out(empty._state.blank())
        for path, member in found:
            flat.pool(path if len(path) > 1 else path[0], member, True)
        return empty._around(flat)

    def of_groups(self, groups: Any) -> tuple[dict[Any, list[Any]], pa.Table]:
        """The key columns, which each engine gives their types again, and all the others."""
        ((_, keys),), table = table_of(groups)
        self._check_features(table.params)
        key_columns: dict[Any, list[Any]] = {}
        for depth, level in enumerate(self._levels):
            own = [key[depth] for key in keys] if len(self.scopes) > 1 else keys
            if isinstance(level, list):
                key_columns |= {name: [key[i] for key in own] for i, name in enumerate(level)}
            else:
                key_columns[level] = own
        unknown = np.full(len(keys), np.nan)
        with_errors = filter(groups._leaf._has_error, self.params)
        columns = [
            ("n", table.n),
            ("n_missing", table.n_missing),
            *((str(name), _column(table.params.get(name, unknown))) for name in self.params),
            *((f"{name}_se", _column(table.std_errors.get(name, unknown))) for name in with_errors),
            *(
                (name, _column(table.figures.get(name, [None] * len(keys)), kind))
                for name, kind in self.figures.items()
            ),
            ("status", pa.array(table.status, pa.string())),
            ("state", pa.array([dumps(groups[key]) for key in keys], pa.binary())),
        ]
        names, arrays = zip(*columns, strict=True)
        return key_columns, pa.table(list(arrays), names=list(names))

    def _check_features(self, found: dict[Any, Any]) -> None:
        """Stored states may have other features than those that x= names."""
        if "state" in self.recipe.roles and self.recipe.x is not None:
            expected = {*self.recipe.empty._leaf._column_names(self.recipe.x)[0]}
            if others := [name for name in found if name not in expected]:
                raise Error(f"the states have {others}, which x={self.recipe.x} would leave out")


def _column(values: Any, kind: type = float) -> pa.Array:
    """With null for NaN, which SQL engines sort above every number."""
    return pa.array(values, _TYPES[kind], from_pandas=True)


def check_distinct(names: list[Any]) -> None:
    for name in names:
        if names.count(name) > 1:
            raise Error(f"the result would have two columns {name!r}: rename the frame's")
