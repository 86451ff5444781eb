"""Feeding a template from the named columns of a frame in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from online_mom.accumulators.named_columns import raw_columns
from online_mom.contract import Contract
from online_mom.errors import BadCall, Error, InvalidObservation
from online_mom.scopes.keyed import Grouped
from online_mom.settings import overridden

AsKeys = Callable[[Any], Any]


@dataclass(frozen=True)
class Recipe:
    """An empty state, and the columns that feed it."""

    empty: Any
    x: Any
    y: Any
    by: tuple[Any, ...]  # for each `Grouped`, a name or a list of names
    t: Any
    w: Any

    @classmethod
    def of(cls, template: Any, x: Any, y: Any, by: Any, t: Any, w: Any) -> "Recipe":
        empty, levels = grouped_by(template, by)
        if overridden(type(template), "update", "update_many") == ["update"]:
            raise Error(f"{type(template).__name__} has its own update, so it needs an update_many")
        if x is None:
            raise BadCall("name the column of values in x=, or that of stored states in state=")
        if not empty._leaf._takes_records and empty._arity > 1:
            x, *rest = _field_columns(empty._leaf, x, y)
            y = rest if len(rest) > 1 else rest[0]
        if (y is None) != (empty._arity == 1):
            raise Error("this template needs y=" if y is None else "this template takes no y=")
        leaf = empty._leaf
        if leaf._takes_records:
            x = list(x) if isinstance(x, list | tuple) else [x]
        elif isinstance(x, list | tuple):
            raise Error(f"{type(leaf).__name__} takes one column as x=, not {x!r}")
        return cls(empty, x, y, levels, t, w)

    @property
    def _values(self) -> list[Any]:
        """What each of an event's own arguments is called."""
        return [self.x, *(self.y if self.empty._arity == 3 else [self.y])]

    @property
    def roles(self) -> dict[str, list[Any]]:
        """The columns that are read, by the argument that named them."""
        given = {"x": [self.x], "y": self._values[1:], "by": self.by, "t": [self.t], "w": [self.w]}
        return {role: flat_names(names) for role, names in given.items()}

    @property
    def columns(self) -> list[Any]:
        """The names of all the columns that are read."""
        return list(dict.fromkeys(name for names in self.roles.values() for name in names))

    def check_columns(self, present: list[Any]) -> None:
        for name in self.columns:
            if name not in present:
                raise InvalidObservation(f"there is no column {name!r}: there are {present}")

    def check_shardable(self) -> None:
        """Raise now for what would otherwise fail only once a cluster had done the work."""
        self.empty._check_shardable(self.t is not None)
        # An empty batch and an empty merge meet the template's own demands, such as for t=.
        self.empty + self.reduce({name: [] for name in self.columns})

    def feed(self, stream: Any, frame: Any, as_keys: AsKeys | None = None) -> Any:
        """Add a frame to a clone of `empty`, and return that. `as_keys` converts key columns."""
        columns = raw_columns(frame)
        self.check_columns(list(columns))
        self._add(stream, self.keys_in(columns, as_keys), columns)
        return stream

    def keys_in(self, columns: dict[Any, Any], as_keys: AsKeys | None) -> list[Any]:
        """For each `Grouped`, its column of keys, or a dict of several."""
        if as_keys:
            columns = {name: as_keys(columns[name]) for name in flat_names(self.by)}
        return [_picked(columns, each) for each in self.by]

    def _add(self, stream: Any, keys: list[Any], columns: dict[Any, Any]) -> None:
        values = [_picked(columns, each) for each in self._values if each is not None]
        named = {
            key: columns[name] for key, name in (("t", self.t), ("w", self.w)) if name is not None
        }
        stream.update_many(*keys, *values, **named)

    def reduce(self, frame: Any, as_keys: AsKeys | None = None) -> Any:
        return self.feed(self.empty._emptied(), frame, as_keys)


def grouped_by(template: Any, by: Any) -> tuple[Any, tuple[Any, ...]]:
    """An empty stream that takes these keys, and the name or names for each `Grouped` in it."""
    if not isinstance(template, Contract) or template.n or template.n_missing:
        raise Error("the template must be an empty accumulator, estimator or scope")
    by = list(by) if isinstance(by, tuple) else by
    n_keys = template._n_keys
    empty: Any = Grouped(template) if by is not None and not n_keys else template._emptied()
    levels = () if by is None else tuple(by) if n_keys > 1 and isinstance(by, list) else (by,)
    if len(levels) != empty._n_keys:
        raise Error(f"the template has {n_keys} levels of groups: give by= a column for each")
    return empty, levels


def flat_names(given: Any) -> list[Any]:
    """Of arguments that are each a name, a list of names or None."""
    names = (name for each in given for name in (each if isinstance(each, list) else [each]))
    return [name for name in names if name is not None]


def _picked(columns: dict[Any, Any], each: Any) -> Any:
    return {name: columns[name] for name in each} if isinstance(each, list) else columns[each]


def _field_columns(leaf: Any, x: Any, y: Any) -> list[Any]:
    """A column for each of an event's values, wherever the list is cut between x= and y=."""
    names = flat_names([list(own) if isinstance(own, tuple) else own for own in (x, y)])
    if len(names) != leaf._arity:
        places = ", ".join(field.place.removeprefix(" in ") for field in leaf._fields)
        raise Error(f"{type(leaf).__name__} takes the columns x=[{places}], not {names}")
    return names
