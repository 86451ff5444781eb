"""States on their way between tasks. They travel as bytes, which no retry can change."""

import math
import zlib
from collections.abc import Callable, Iterable
from datetime import datetime
from decimal import Decimal
from typing import Any

from online_mom.persistence.saving import dumps, loads


def merged(states: Iterable[bytes], like: Any) -> Any:
    """A new stream of all the states, opened one at a time."""
    opened = (loads(state, like=like) for state in states)
    total = next(opened, None)
    if total is None:
        return like.clone()
    for part in opened:
        total += part
    return total


def split(groups: Any, place: Callable[[Any], Any]) -> dict[Any, bytes]:
    """A saved `Grouped` for each place that some of the keys go to."""
    state = groups._state
    keys: dict[Any, list[Any]] = {}
    for key in state.members:
        keys.setdefault(place(key), []).append(key)
    parts = {}
    for where, own in keys.items():
        part = state.handed_out(state.blank())
        for key in own:
            part.pool(key, state.members[key], True)
        parts[where] = dumps(groups._around(part))
    return parts


def label(key: Any) -> bytes:
    """The same for equal keys, in every process. Checkpoints hold it, so it must never change."""
    return ascii(_canonical(key)).encode()


def bucket(key: Any, count: int) -> int:
    return zlib.crc32(label(key)) % count


def _canonical(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_canonical, key))
    if isinstance(key, int | float | Decimal):
        return str(float(key)) if abs(key) == math.inf else key.as_integer_ratio()
    if isinstance(key, datetime) and key.tzinfo:
        return key.timestamp()
    return key if key is None or isinstance(key, str | bytes) else str(key)
