"""The arguments of constructors: what they are, and checks on them."""

import inspect
from collections.abc import Callable, Hashable
from functools import cache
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
