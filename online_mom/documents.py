"""Pickles made by release 0.1 name this module and its function, so both must stay."""

from typing import Any

from online_mom.persistence.saving import parse, restored


def unpickle(cls: type, settings: dict[str, Any], data: bytes) -> Any:
    return restored(parse(data), cls(**settings))
