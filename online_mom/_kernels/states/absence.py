"""What it means that an event lacks a variable that earlier events had, or brings a new one.

A variable that has only been 0 or 1 is an indicator, and is 0 where it is absent. An event that
lacks any other is skipped, just as if its value were missing.
"""

from typing import TYPE_CHECKING, Any

import cython
from cython import cfunc, double, sizeof
from cython.cimports.libc.string import memset

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from ..input.events import Event
    from ..input.scalars import lack
    from .protocol import LATE_IS_REFUSED

if not cython.compiled and TYPE_CHECKING:
    from .named import NamedSums


@cfunc
def judged(event: Event, peers: list, rule: cython.int) -> Event:
    """The event, or a skipped one in its place, in view of the named sums of earlier events."""
    names = set(event.names)
    peer: NamedSums
    for peer in peers:
        if peer.needs_more_than(names):
            return skipped_for(event, tuple(peer.measured_beyond(names)))
    fed = [peer for peer in peers if peer.sums.row.n] if rule == LATE_IS_REFUSED else []
    for i in range(len(event.names) if fed else 0):
        name = event.names[i]
        if event.values[i] not in (0, 1) and not any([name in peer.positions() for peer in fed]):
            raise InvalidObservation(late_variable(name))
    return event


@cfunc
def skipped_for(event: Event, lacked: tuple) -> Event:
    """It names what it lacked, so that a window of nothing but such events still knows."""
    skipped = event.weighted(event.w)
    memset(skipped.name(lacked), 0, len(lacked) * sizeof(double))
    skipped.x = lack
    return skipped


@cfunc
def late_variable(name: Any) -> str:
    return (
        f"variable {name!r} turns up after events that lacked it, and is not an indicator of 0 and "
        "1: give it from the first event on, or pass absent=0 if it was 0 until now"
    )
