"""Simulated events that suit a template, and the ways to feed them."""

import inspect
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_mom._kernels import OfCalls, Univariate
from online_mom.accumulators.named_columns import raw_columns
from online_mom.checks.comparison import expect
from online_mom.errors import Error
from online_mom.scopes.sensors import Rate
from online_mom.settings import overridden

SIZE = 240


@dataclass
class Events:
    """Columns for `update_many`. One event has a missing value, and weights are unequal."""

    columns: list[Any]
    named: dict[str, np.ndarray]
    x: int  # the place of x among the columns

    @classmethod
    def suited_to(cls, template: Any, x: Any, y: Any) -> "Events":
        rng = np.random.default_rng(0)
        leaf = template._leaf
        if x is None:
            x, y = _simulated(leaf, rng)
        if not leaf._takes_records:
            x = first = np.array(x, float)
        else:
            record = {name: np.array(column, float) for name, column in raw_columns(x).items()}
            x, first = record, next(iter(record.values()))
        if any(isinstance(scope, Rate) for scope in template._nesting()):
            y = None if y is None else np.abs(y).cumsum()
            first[:] = first if leaf._takes_records else np.abs(first).cumsum()
        size = len(first)
        first[size // 3] = math.nan
        keys = [rng.choice(["a", "b"], size) for _ in range(template._n_keys)]
        named = {"w": rng.uniform(0.5, 2, size)}
        if takes_time(template):
            named["t"] = np.linspace(0, 200, size) + rng.uniform(0, 3, size)
            if is_ordered(template):
                named["t"].sort()
        others = [] if template._arity == 1 else [y] if template._arity == 2 else y
        return cls([*keys, x, *map(np.asarray, others)], named, len(keys))

    def __len__(self) -> int:
        return len(self.named["w"])

    def take(self, rows: Any) -> tuple[list[Any], dict[str, Any]]:
        columns = [
            {name: own[rows] for name, own in column.items()}
            if isinstance(column, dict)
            else column[rows]
            for column in self.columns
        ]
        return columns, {name: column[rows] for name, column in self.named.items()}

    def by_event(self, stream: Any, rows: Any = slice(None)) -> Any:
        for i in np.arange(len(self))[rows].tolist():
            columns, named = self.take(i)
            expect(stream.update(*columns, **named) is None, "update returns something")
        return stream

    def by_batch(self, stream: Any, rows: Any = slice(None)) -> Any:
        columns, named = self.take(rows)
        stream.update_many(*columns, **named)
        return stream


def is_ordered(template: Any) -> bool:
    return any(part._ordered for part in (*template._nesting(), template._leaf))


def takes_time(template: Any) -> bool:
    """A subclass's own `update` may not."""
    return all(
        "t" in inspect.signature(getattr(template, name)).parameters
        for name in overridden(type(template), "update", "update_many")
    )


def _simulated(leaf: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    if isinstance(leaf, Univariate):
        low, high, whole = leaf._bounds
        if high - low < 1e12:
            x = low + (high - low) * rng.beta(2, 3, SIZE)
        else:
            x = max(low, 0) + rng.gamma(2, 3, SIZE)
        return np.round(x) if whole else x, None
    if isinstance(leaf, OfCalls):
        wait, abandoned = rng.gamma(1, 40, SIZE) * (rng.random(SIZE) < 0.7), rng.random(SIZE) < 0.3
        return wait, (np.where(abandoned, math.nan, rng.gamma(2, 90, SIZE)), abandoned)
    columns = {name: rng.gamma(2, 3, SIZE) for name in _variables(leaf) or "ab"}
    return columns, sum(columns.values()) + rng.normal(size=SIZE)


def _variables(leaf: Any) -> tuple[Any, ...]:
    try:
        return leaf._state.cross_sums().names
    except TypeError:
        raise Error(
            f"events for a {type(leaf).__name__} cannot be simulated: pass x and y"
        ) from None
