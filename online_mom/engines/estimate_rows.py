"""The rows of a distributed frame of estimates, whose columns are fixed before any data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from online_mom.engines.local import Recipe
from online_mom.errors import Error
from online_mom.persistence.saving import dumps
from online_mom.reports.fits import key_titles
from online_mom.reports.table import table_of
from online_mom.scopes.keyed import Grouped

_TYPES = {float: pa.float64(), str: pa.string()}
_NONE: dict[type, list[Any]] = {float: [np.nan], str: [None]}


@dataclass(frozen=True)
class Rows:
    recipe: Recipe
    params: tuple[Any, ...]
    figures: dict[str, type]

    @classmethod
    def of(cls, recipe: Recipe, params: Sequence[Any] | None) -> "Rows":
        empty = recipe.empty
        if not isinstance(empty, Grouped) or key_titles(empty) != ["group"]:
            raise Error(
                "a frame of estimates has one row for each key: name every key in by=, with a "
                "column for the interval in place of a Tumbling"
            )
        features = recipe.x if isinstance(recipe.x, list) else [recipe.x]
        known, figures = empty._leaf._column_names(features)
        known = (*known, *figures)
        chosen = known if params is None else (params,) if isinstance(params, str) else (*params,)
        for name in chosen:
            if name not in known:
                raise Error(f"there is no parameter {name!r}: there are {list(known)}")
        listed = {name: kind for name, kind in figures.items() if name in chosen}
        rows = cls(recipe, tuple(name for name in chosen if name not in figures), listed)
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
        ((_, keys),), table = table_of(groups)
        several = isinstance(self.recipe.by[0], list)
        key_columns = {
            name: [key[i] for key in keys] if several else keys
            for i, name in enumerate(self.key_names)
        }
        unknown = np.full(len(keys), np.nan)
        with_errors = filter(groups._leaf._has_error, self.params)
        columns = [
            ("n", table.n),
            ("n_missing", table.n_missing),
            *((str(name), table.params.get(name, unknown)) for name in self.params),
            *((f"{name}_se", table.std_errors.get(name, unknown)) for name in with_errors),
            *(
                (name, pa.array(table.figures.get(name, _NONE[kind] * len(keys)), _TYPES[kind]))
                for name, kind in self.figures.items()
            ),
            ("status", pa.array(table.status, pa.string())),
            ("state", pa.array([dumps(groups[key]) for key in keys], pa.binary())),
        ]
        names, arrays = zip(*columns, strict=True)
        return key_columns, pa.table(list(arrays), names=list(names))
