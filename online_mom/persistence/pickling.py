"""Pickles hold saved state, and name only what is public, so that modules can move."""

import copyreg
from functools import partial
from pkgutil import resolve_name
from typing import Any

from online_mom.persistence.descriptions import public_path
from online_mom.persistence.saving import dumps
from online_mom.settings import is_users


class Call:
    """Unpickles as the result of a call."""

    def __init__(self, function: Any, *arguments: Any, **named: Any) -> None:
        self.function = partial(function, **named) if named else function
        self.arguments = arguments

    def __reduce__(self) -> tuple[Any, ...]:
        return self.function, self.arguments

    def __call__(self, *arguments: Any, **named: Any) -> Any:  # pickle wants to see a callable
        return self.function(*self.arguments)(*arguments, **named)


def public(name: str) -> Call:
    return Call(resolve_name, public_path(name))


def reduced(stream: Any) -> tuple[Any, ...]:
    template = Call(stream._pickled_class(), **stream._settings())
    return public("loads"), (dumps(stream), template), users_attributes(stream)


def users_attributes(stream: Any) -> Any:
    """All but the settings and what the library's own classes declare."""
    cls = type(stream)
    ours = {
        name
        for c in cls.__mro__
        if not is_users(c)
        for name in (*vars(c), *vars(c).get("__annotations__", ()))
    }
    names = {*getattr(stream, "__dict__", ()), *copyreg._slotnames(cls)}  # type: ignore[attr-defined]
    return {name: getattr(stream, name) for name in sorted(names - ours) if hasattr(stream, name)}
