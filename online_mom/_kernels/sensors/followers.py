"""Following readings in their order, and turning them into stretches."""

from typing import Any

import cython
from cython import cclass, cfunc, exceptval, longlong

if not cython.compiled:
    from ..input.events import Batch, Event, new_event
    from .stretches import Outlet, lacks_value, last_number


@cython.no_gc
@cclass
class Follower:
    """It holds each reading until the next. A missing one holds nothing."""

    latest: Event

    @cfunc
    @exceptval(-1)
    def take(self, reading: Event, outlet: Outlet) -> cython.int:
        if self.latest is not None and not lacks_value(self.latest):
            outlet.hold(self.latest, last_number(self.latest)[0], reading.t)
        self.latest = reading
        return 0

    @cfunc
    def finish(self, now: longlong, outlet: Outlet) -> cython.int:
        """Pass on what is still open, as it looks at `now`."""
        end = new_event()
        end.t = now
        return self.take(end, outlet)

    @cfunc
    def settled_after(self, head: tuple) -> longlong:
        """Given all its readings so far: from when on no earlier reading could change a stretch.

        That is the start of the first one that has yet to be passed on, or else LLONG_MAX.
        """
        return self.latest.t

    @cfunc
    def irregular_rows(self, batch: Batch, outlet: Outlet) -> Any:
        """The places of those that `take_rows` cannot have, in a batch that is in order."""
        return ()

    @cfunc
    def take_rows(self, batch: Batch, outlet: Outlet) -> cython.Py_ssize_t:
        """Take regular rows after the first two, which it has had. Returns how many it has then."""
        self.finish(batch.t[2], outlet)
        outlet.hold_rows(batch[2:], False)
        self.latest = None
        return batch.size - 1

    @cfunc
    def blank(self) -> "Follower":
        return Follower()

    @cfunc
    def readings(self) -> list:
        """Those that it keeps."""
        return [] if self.latest is None else [self.latest]

    @cfunc
    def resume(self, readings: list, rate: cython.double) -> "Follower":
        self.latest = readings[0] if readings else None
        return self

    @cfunc
    def usual_rate(self) -> cython.double:
        return 0.0

    @cfunc
    def copy(self) -> "Follower":
        return self.blank().resume(self.readings(), self.usual_rate())
