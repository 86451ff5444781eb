"""The rows of a distributed frame of estimates, whose columns are fixed before any data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from online_mom.documents import dumps
from online_mom.engines.local import Recipe
from online_mom.errors import Error
from online_mom.regression.bases import INTERCEPT, Line
from online_mom.scopes.keyed import Collection, Grouped
from online_mom.scopes.tables import tabulate


@dataclass(frozen=True)
class Rows:
    recipe: Recipe
    params: tuple[Any, ...]
    with_errors: tuple[Any, ...]

    @classmethod
    def of(cls, recipe: Recipe, params: Sequence[Any] | None) -> "Rows":
        empty = recipe.empty
        scopes = list(empty._nesting()) if isinstance(empty, Grouped) else []
        if sum(isinstance(scope, Collection) for scope in scopes) != 1:
            raise Error(
                "a frame of estimates has one row for each key: name every key in by=, with a "
                "column for the interval in place of a Tumbling"
            )
        leaf, blank = empty._leaf, tabulate(empty, empty._state)
        known = tuple(blank.params)
        if isinstance(leaf, Line):
            known = (INTERCEPT,) * leaf.intercept + (leaf.features or tuple(recipe.x))
        chosen = known if params is None else (params,) if isinstance(params, str) else (*params,)
        if params is None and not known:
            raise Error(f"name the parameters of the {type(leaf).__name__} to list, with params=")
        for name in chosen:
            if known and name not in known:
                raise Error(f"there is no parameter {name!r}: there are {list(known)}")
        errors = tuple(name for name in chosen if name in blank.std_errors or not blank.params)
        rows = cls(recipe, chosen, errors)
        names = [*rows.key_names, *rows.of_groups(empty)[1].column_names]
        for name in names:
            if names.count(name) > 1:
                raise Error(f"the result would have two columns {name!r}: rename the frame's")
        return rows

    @property
    def key_names(self) -> list[Any]:
        (by,) = self.recipe.by
        return by if isinstance(by, list) else [by]

    def of_groups(self, groups: Any) -> tuple[dict[Any, list[Any]], pa.Table]:
        """The key columns, which each engine gives their types again, and all the others."""
        table = tabulate(groups, groups._state)
        keys = table.keys["key"]
        several = isinstance(self.recipe.by[0], list)
        key_columns = {
            name: [key[i] for key in keys] if several else keys
            for i, name in enumerate(self.key_names)
        }
        unknown = np.full(len(keys), np.nan)
        columns = [
            ("n", table.n),
            ("n_missing", table.n_missing),
            *((str(name), table.params.get(name, unknown)) for name in self.params),
            *((f"{name}_se", table.std_errors.get(name, unknown)) for name in self.with_errors),
            ("status", pa.array(table.status, pa.string())),
            ("state", pa.array([dumps(groups[key]) for key in keys], pa.binary())),
        ]
        names, arrays = zip(*columns, strict=True)
        return key_columns, pa.table(list(arrays), names=list(names))
