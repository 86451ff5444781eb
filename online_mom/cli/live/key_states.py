"""One key's part of a feed's state, for which the library's own methods are too coarse."""

from typing import Any

import online_mom as om
from online_mom._kernels import parse_time, plain_key
from online_mom.persistence.saving import parse

from .feed_events import Key


def _name(key: Key) -> Any:
    return plain_key(key if len(key) > 1 else key[0])


def _holding(state: Any, members: dict[Any, Any]) -> Any:
    """Built anew, so that its clock is that of these members."""
    groups = state._state.handed_out(state._state.blank())
    groups.n_untimed = state._state.n_untimed
    for name, member in members.items():
        groups.pool(name, member, False)
    return state._around(groups)


def refilled(like: Any, saved: bytes) -> Any:
    """The saved events under the settings of `like`, which the caller knows to suit them."""
    state = like.clone()
    state._state.restore(parse(saved).data)
    return state


def saved_part(state: Any, key: Key) -> bytes:
    if not key:
        return om.dumps(state)
    member = state._state.find(_name(key))
    return b"" if member is None else om.dumps(_holding(state, {_name(key): member}))


def with_part(state: Any, key: Key, part: bytes) -> Any:
    """The state, with this key as it was when `saved_part` gave the part."""
    if not key:
        return refilled(state, part)
    others = {name: own for name, own in state._state.members.items() if name != _name(key)}
    return _holding(state, others | (refilled(state, part)._state.members if part else {}))


def advanced_apart(state: Any, present: Any, exceptions: dict[Key, Any]) -> Any:
    """A copy as of `present`, but for some keys that have a present of their own."""
    times = {_name(key): time for key, time in exceptions.items()}
    members = {name: own.copy() for name, own in state._state.members.items()}
    for name, own in members.items():
        own.advance(parse_time(times.get(name, present))[0])
    return _holding(state, members)
