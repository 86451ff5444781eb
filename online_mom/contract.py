"""What accumulators, estimators and scopes all do alike: clone, merge, copy, pickle and show."""

import copy
import html
import inspect
import math
from collections.abc import Callable, Iterable
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeVar

from online_mom._kernels import Batch, State, Stream, Univariate, own_methods
from online_mom.errors import (
    Error,
    IncompatibleState,
    InfeasibleMoments,
    NotEnoughData,
    PrecisionLost,
)

_Base = Stream if TYPE_CHECKING else object


@cache
def parameters_of(constructor: Callable[..., None]) -> dict[str, Any]:
    """The default of each argument."""
    arguments = list(inspect.signature(constructor).parameters.values())[1:]
    return {a.name: a.default for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)}


class Contract(_Base):  # type: ignore[valid-type, misc]
    """Goes after a compiled stream among a class's bases, and before any of river's.

    As in river, each argument of `__init__` is kept in an attribute of the same name. All data
    lives in `_state`; the instance's own attributes are settings, which its twins share.
    """

    __slots__ = ()

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own_methods(cls)

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        """The arguments of `update_many` as columns for the state, their values not yet checked."""
        raise NotImplementedError

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in parameters_of(type(self).__init__)}

    def _description(self) -> dict[str, Any]:
        """Plain values that say what this is. They are saved, and must agree for a merge."""
        name = vars(type(self)).get("_saved_as", type(self).__name__)
        description = {"type": name, **self._settings(), **self._state.form}
        if not type(self).__module__.startswith("online_mom."):
            description["custom"] = True
        return description

    def _reformed(self, description: dict[str, Any]) -> Self:
        """An empty twin whose state has the described form, which a view's may not share."""
        return self.clone()

    def _check_agrees(self, other: "Contract") -> None:
        check_descriptions(self._description(), other._description())

    def _snapshot(self) -> State:
        with self._state as state:
            return state.copy()

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """The same settings and no data, as in river."""
        settings = self._settings()
        for name, value in (new_params or {}).items():
            # river spells a nested estimator as a pair of its class and its parameters.
            nested = isinstance(settings.get(name), Contract) and isinstance(value, tuple)
            settings[name] = settings[name].clone(value[1]) if nested else value
        fresh = type(self)(**settings)
        if include_attributes:
            check_descriptions(fresh._state.form, self._state.form)
            return fresh._around(self._snapshot())
        return fresh if new_params else fresh._around(self._state.blank())

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Contract):
            return NotImplemented
        self._check_agrees(other)
        theirs = other._snapshot()  # so that no two locks are ever held at once
        with self._state as state:
            state.absorb(theirs)
        return self

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Contract):
            return NotImplemented
        self._check_agrees(other)
        total = self._snapshot()
        with other._state as theirs:
            total.absorb(theirs)
        return self._around(total)

    def __radd__(self, other: int) -> Self:
        return self.__copy__() if isinstance(other, int) and other == 0 else NotImplemented

    def __copy__(self) -> Self:
        return self._around(self._snapshot())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if id(self._state) not in memo:  # views that are copied together stay linked
            memo[id(self._state)] = self._snapshot()
        twin = self._around(memo[id(self._state)])
        if hasattr(self, "__dict__"):
            twin.__dict__.update(copy.deepcopy(self.__dict__, memo))
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        from online_mom.documents import dumps, unpickle

        return unpickle, (type(self), self._settings(), dumps(self))

    def _plain(self) -> "Contract":
        """The accumulator or estimator of everything that a scope holds."""
        return self

    def _values(self) -> dict[Any, float]:
        """The numbers that stand for this in a table, a jackknife or a `repr`."""
        return self.params  # type: ignore[attr-defined]

    def _read(self, reading: Any) -> float:
        """A parameter or a statistic by name, or a function of this. NaN while there is no fit."""
        try:
            return reading(self) if callable(reading) else self._plain()._named(reading)
        except (NotEnoughData, InfeasibleMoments, PrecisionLost):
            return math.nan

    def _named(self, name: Any) -> float:
        statistic = isinstance(name, str) and hasattr(type(self), name)
        if statistic and name not in getattr(self._state, "names", ()):
            return getattr(self, name)
        if isinstance(self, Univariate):  # whose readings are all known before any data
            raise Error(f"{type(self).__name__} has no reading {name!r}")
        return self._values().get(name, math.nan)

    def _ranges(self) -> dict[Any, tuple[float, float]]:
        """The (low, high) of those values that are bounded."""
        return {}

    def _readings(self) -> dict[Any, Any]:
        return self._values()

    def _facts(self) -> tuple[str, dict[str, Any]]:
        defaults = parameters_of(type(self).__init__)
        chosen = [
            f"{k}={v!r}"
            for k, v in self._settings().items()
            if v is not defaults.get(k) and v != defaults.get(k)
        ]
        facts: dict[str, Any] = {"n": self.n}
        if self.n_missing:
            facts["n_missing"] = self.n_missing
        try:
            facts |= self._readings() if self.n else {}
        except (Error, ArithmeticError) as error:
            facts["status"] = str(error)
        return f"{type(self).__name__}({', '.join(chosen)})", facts

    def __repr__(self) -> str:
        title, facts = self._facts()
        return f"<{title}: {', '.join(f'{shown(k)}={shown(v)}' for k, v in facts.items())}>"

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        title, facts = self._facts()
        return html_table(title, facts.items())


def shown(value: Any) -> str:
    """Short text for a person, with no control characters in it."""
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def html_table(caption: str, rows: Iterable[Iterable[Any]]) -> str:
    lines = ("".join(f"<td>{html.escape(shown(cell))}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><caption>{html.escape(caption)}</caption>{body}</table>"


def check_descriptions(mine: dict[str, Any], theirs: dict[str, Any]) -> None:
    for name in {**mine, **theirs}:
        a, b = (
            value.total_seconds() if isinstance(value, timedelta) else value
            for value in (mine.get(name), theirs.get(name))
        )
        if isinstance(a, dict) and isinstance(b, dict):
            check_descriptions(a, b)
        elif a != b and name != "seed":
            raise IncompatibleState(f"{name} differs: {a!r:.200} and {b!r:.200}")


def counts_from(weights: str) -> bool:
    if weights not in ("relative", "counts"):
        raise Error(f"weights must be 'relative' or 'counts', not {weights!r}")
    return weights == "counts"


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise Error(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


Part = TypeVar("Part", bound=Contract)


def merge(parts: Iterable[Part]) -> Part:
    """The state of all the parts' events together. No part is changed.

    >>> shards = [om.Moments(), om.Moments()]
    >>> shards[0].update_many([3, 1])
    >>> shards[1].update_many([20, 6, 5])
    >>> om.merge(shards).var
    45.2
    """
    remaining = iter(parts)
    first = next(remaining, None)
    if not isinstance(first, Contract):
        raise Error("merge needs at least one accumulator, estimator or scope")
    total = copy.copy(first)
    for part in remaining:
        total += part
    return total
