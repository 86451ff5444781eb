"""A window's events as docs/state-format.md spells them."""

from typing import Any

import cython
from cython import address, cast, cfunc, declare, exceptval

if not cython.compiled:
    from ..arithmetic.words import move_field
    from .clock import NEVER
    from .events import Event
    from .plain_keys import plain_key
    from .saved_values import require, saved_time


EVENT_SIZE = declare(cython.const[cython.int], 32)


@cfunc
@exceptval(check=False)
def move_event(data: cython.p_uchar, event: Event, writing: cython.bint) -> cython.void:
    cursor = address(data)
    move_field(cursor, address(event.t), writing)
    move_field(cursor, address(event.rest), writing)
    move_field(cursor, address(event.w), writing)
    move_field(cursor, address(event.x), writing)


@cfunc
def move_values(data: cython.p_uchar, event: Event, writing: cython.bint) -> cython.int:
    for v in range(len(event.names or ())):
        move_field(address(data), event.values + v, writing)
    return 0


@cfunc
def dump_events(events: list, levels: cython.int) -> Any:
    """Four numbers an event, and for each its keys, names and values, where events have such."""
    numbers = bytearray(len(events) * EVENT_SIZE)
    extras, spellings = [], cython.declare(dict, {})
    event: Event
    for i, event in enumerate(events):
        move_event(cast(cython.p_uchar, numbers) + cast(cython.size_t, i) * EVENT_SIZE, event, True)
        if levels or event.names is not None:
            keys = (event.key, *(event.outer or ()))[:levels]
            values = bytearray(8 * len(event.names or ()))
            move_values(values, event, True)
            extras.append((keys, spellings.setdefault(event.names, len(spellings)), values))
    return [numbers, list(spellings), extras]


@cfunc
def restore_events(data: Any, levels: cython.int) -> list:
    numbers, spellings, extras = data
    count: cython.Py_ssize_t = len(numbers) // EVENT_SIZE
    require(type(numbers) is bytes and len(numbers) % EVENT_SIZE == 0, "events are cut short")
    require(len(extras) in (count, 0) and (len(extras) == count or not levels), "keys are missing")
    for names in spellings:
        distinct = names is None or (type(names) is tuple and len(set(names)) == len(names))
        require(distinct, "variables repeat")
    events = []
    for i in range(count):
        event: Event = Event.__new__(Event)
        move_event(cast(cython.p_uchar, numbers) + i * EVENT_SIZE, event, False)
        if event.t != NEVER:
            saved_time(event.t)
        sound: cython.bint = (
            0 <= event.w < 1e60 and -1e19 <= event.rest <= 1e3 and not abs(event.x) > 1e90
        )
        if extras:
            keys, spelling, values = extras[i]
            require(type(keys) is tuple and len(keys) == levels, "keys are missing")
            require(0 <= spelling < len(spellings), "an event has no variables")
            if levels:
                event.key, event.outer = plain_key(keys[0]), tuple([plain_key(k) for k in keys[1:]])
            if spellings[spelling] is not None:
                width: cython.Py_ssize_t = len(spellings[spelling])
                require(type(values) is bytes and len(values) == 8 * width, "values are missing")
                event.name(spellings[spelling])
                move_values(values, event, False)
                for v in range(width):
                    sound = sound and (abs(event.values[v]) <= 1e90 or event.x != event.x)
        require(sound, "an event has an impossible number")
        events.append(event)
    return events
