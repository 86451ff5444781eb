"""Feeding a template from the named columns of a frame in memory."""

from dataclasses import dataclass
from typing import Any

from online_mom.accumulators.inputs import raw_columns
from online_mom.contract import Contract
from online_mom.errors import Error, InvalidObservation
from online_mom.scopes.keyed import Grouped
from online_mom.settings import overridden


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
        if not isinstance(template, Contract) or template.n or template.n_missing:
            raise Error("the template must be an empty accumulator, estimator or scope")
        if overridden(type(template), "update", "update_many") == ["update"]:
            raise Error(f"{type(template).__name__} has its own update, so it needs an update_many")
        by = list(by) if isinstance(by, tuple) else by
        n_keys = template._n_keys
        empty: Any = Grouped(template) if by is not None and not n_keys else template._emptied()
        levels = () if by is None else tuple(by) if n_keys > 1 and isinstance(by, list) else (by,)
        if len(levels) != empty._n_keys:
            raise Error(f"the template has {n_keys} levels of groups: give by= a column for each")
        if empty._arity == 3:
            x, y = _three_columns(empty._leaf, x, y)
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
    def columns(self) -> list[Any]:
        """The names of all the columns that are read."""
        given = [*self._values, *self.by, self.t, self.w]
        flat = [name for each in given for name in (each if isinstance(each, list) else [each])]
        return [name for name in dict.fromkeys(flat) if name is not None]

    def check_columns(self, present: list[Any]) -> None:
        for name in self.columns:
            if name not in present:
                raise InvalidObservation(f"there is no column {name!r}: there are {present}")

    def check_shardable(self, frame: Any) -> None:
        """Raise now for what would otherwise fail only once a cluster had done the work."""
        self.check_columns(list(frame.columns))
        self.empty._check_shardable(self.t is not None)
        # An empty batch and an empty merge meet the template's own demands, such as for t=.
        self.empty + self.reduce({name: [] for name in self.columns})

    def feed(self, stream: Any, frame: Any) -> Any:
        """Add a frame to a clone of `empty`, and return that."""
        columns = raw_columns(frame)
        self.check_columns(list(columns))
        arguments = [
            {name: columns[name] for name in each} if isinstance(each, list) else columns[each]
            for each in (*self.by, *self._values)
            if each is not None
        ]
        named = {
            key: columns[name] for key, name in (("t", self.t), ("w", self.w)) if name is not None
        }
        stream.update_many(*arguments, **named)
        return stream

    def reduce(self, frame: Any) -> Any:
        return self.feed(self.empty._emptied(), frame)


def _three_columns(leaf: Any, x: Any, y: Any) -> tuple[Any, list[Any]]:
    """The first column and the other two, wherever the list is cut between x= and y=."""
    names = [name for own in (x, y) for name in (own if isinstance(own, list | tuple) else [own])]
    names = [name for name in names if name is not None]
    if len(names) != 3:
        places = ", ".join(field.place.removeprefix(" in ") for field in leaf._fields)
        raise Error(f"{type(leaf).__name__} takes three columns, as x=[{places}], not {names}")
    return names[0], names[1:]
