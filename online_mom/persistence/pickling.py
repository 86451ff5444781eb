"""Pickles hold saved state, and name only what is public, so that modules can move."""

import copyreg
from functools import lru_cache, partial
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


def users_attributes(stream: Any) -> dict[str, Any]:
    """All but those that the library's own classes declare."""
    names = [*getattr(stream, "__dict__", ()), *stream._users_slots]
    ours = _declared(type(stream))  # type: ignore[arg-type]
    return {
        name: getattr(stream, name) for name in names if name not in ours and hasattr(stream, name)
    }


def users_slots(cls: type) -> list[str]:
    return [name for name in copyreg._slotnames(cls) if name not in _declared(cls)]  # type: ignore[attr-defined]


@lru_cache(256)
def _declared(cls: type) -> set[str]:
    ours = [vars(base) for base in cls.__mro__ if not is_users(base)]
    return {name for members in ours for name in (*members, *members.get("__annotations__", ()))}
