"""The arguments of constructors: what they are, and checks on them."""

import inspect
from collections.abc import Callable, Hashable
from functools import cache, wraps
from itertools import islice, pairwise
from types import MethodDescriptorType
from typing import Any

from online_mom.errors import Error


class Process:
    is_command = False  # if so, no model will meet river, and need not import its classes


@cache
def parameters_of(constructor: Callable[..., None]) -> dict[str, Any]:
    """The default of each argument."""
    arguments = list(inspect.signature(constructor).parameters.values())[1:]
    return {a.name: a.default for a in arguments if a.kind not in (a.VAR_KEYWORD, a.VAR_POSITIONAL)}


@cache
def takes_any_keyword(constructor: Callable[..., None]) -> bool:
    return any(a.kind is a.VAR_KEYWORD for a in inspect.signature(constructor).parameters.values())


def inherited_settings(cls: type) -> dict[str, bool]:
    """What a user's subclass can reach through **kwargs, and whether the library defines each."""
    names: dict[str, bool] = {}
    owners: list[Any] = [base for base in cls.__mro__ if "__init__" in vars(base)]
    for owner, parent in pairwise(owners):
        if not (is_users(owner) and takes_any_keyword(owner.__init__)):
            break
        own = parameters_of(owners[0].__init__)
        names |= {n: not is_users(parent) for n in parameters_of(parent.__init__) if n not in own}
    return names


def noting_forwarded(constructor: Callable[..., None]) -> Callable[..., None]:
    """Only a call can tell the settings that a subclass passes on from those that it fixes."""
    arguments = inspect.signature(constructor).parameters.values()
    named_places = sum(a.kind <= a.POSITIONAL_OR_KEYWORD for a in arguments) - 1

    @wraps(constructor)
    def noting(self: Any, /, *values: Any, **named: Any) -> None:
        constructor(self, *values, **named)
        if type(self).__init__ is noting:
            known = [n for n, ours in self._inherited.items() if ours or hasattr(self, n)]
            given = (*islice(self._inherited, len(values[named_places:])), *named)
            self._forwarded = tuple(n for n in given if n in known or n in self._ranges())

    noting.notes_forwarded = True  # type: ignore[attr-defined]
    return noting


def counts_from(weights: str) -> bool:
    if weights not in ("relative", "counts"):
        raise Error(f"weights must be 'relative' or 'counts', not {weights!r}")
    return weights == "counts"


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__") or not low <= value <= high:
        raise Error(f"{name} must be a whole number from {low} to {high:,}, not {value!r}")
    return int(value)


def is_users(cls: type) -> bool:
    """Whether a class is defined outside the library."""
    return not cls.__module__.startswith("online_mom.")


def overridden(cls: type, *names: str) -> list[str]:
    """Those of these attributes that a class takes from user code."""
    if not is_users(cls):
        return []
    owners = {name: next((c for c in cls.__mro__ if name in vars(c)), None) for name in names}
    return [
        name
        for name, owner in owners.items()
        if owner
        and is_users(owner)
        and not owner.__module__.startswith("river.")
        and not isinstance(vars(owner)[name], MethodDescriptorType)  # a copy of a compiled method
    ]


def flag(independent: Any) -> bool:
    if not (isinstance(independent, Hashable) and independent in (False, True)):
        raise Error(f"independent must be True or False, not {independent!r}")
    return bool(independent)
