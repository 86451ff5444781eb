"""The state of `TimeWeighted` and `Rate`: stretches of time between readings, in an inner state.

Each shard is a leg of the feed. Its first and its last readings are kept, so that the stretches
between legs can be made when the state is read, in whatever order the legs were merged.
"""

from operator import attrgetter
from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, double, exceptval, final, longlong
from cython.cimports.cpython.ref import Py_REFCNT
from cython.cimports.libc.limits import LLONG_MAX

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from ..arithmetic.threads import in_threads
    from ..input.clock import NEVER, Stamp
    from ..input.event_bytes import dump_events, restore_events
    from ..input.events import Batch, Event, new_event
    from ..input.fields import Field
    from ..input.saved_values import require, saved_integer, saved_time
    from ..input.scalars import weight_of
    from ..input.scope_arguments import given
    from ..sensors.followers import Follower
    from ..sensors.registers import LONGEST_HEAD
    from ..sensors.stretches import Outlet, lacks_value
    from .protocol import FEW_ROWS, State, Tally
    from .scoped import Scoped


MOST_LEGS = declare(cython.const[cython.int], 512)  # beyond which the earliest are joined for good
ROWS_TO_HOLD = declare(cython.const[cython.int], 1 << 16)  # at once: they stay in the cache


@final
@cython.no_gc
@cclass
class Leg:
    first = declare(longlong, visibility="readonly")  # of its times
    last = declare(longlong, visibility="readonly")
    head: tuple  # its first readings
    # The stretches before this follow from the head, and the later ones are passed on.
    cut: longlong
    follower: Follower

    @cfunc
    def lengthen_head(self, reading: Event) -> cython.int:
        count = len(self.head)
        if count and lacks_value(reading) and lacks_value(self.head[count - 1]):
            count -= 1  # the last of a run stands for all of it
        self.head = (*self.head[:count], reading)
        self.cut = self.follower.settled_after(self.head)
        return 0

    @cfunc
    def copy(self) -> "Leg":
        return new_leg(self.first, self.last, self.head, self.cut, self.follower.copy())


@cfunc
def new_leg(first: longlong, last: longlong, head: tuple, cut: longlong, follower: Follower) -> Leg:
    leg: Leg = Leg.__new__(Leg)
    leg.first, leg.last, leg.head, leg.cut, leg.follower = first, last, head, cut, follower
    return leg


def timeline_state(
    prototype: State, follower: Follower, outlet: Outlet, merges: cython.bint
) -> "Timeline":
    """Unless the inner state `merges`, no head is kept back."""
    line: Timeline = Timeline.__new__(Timeline)
    line.begin(prototype)
    line.follower, line.outlet = follower, outlet.into(prototype.blank())
    line.merges, line.legs = merges, []
    return line


@final
@cclass
class Timeline(Scoped):
    follower: Follower  # a blank one
    outlet: Outlet  # to the inner state
    merges: cython.bint
    # Whether it has let go of its sensors' readings.
    pooled = declare(cython.bint, visibility="readonly")
    legs: list  # in order; only the last is ever changed
    spare: Event  # an earlier reading, which is used again if nothing else holds it by then

    @property
    def first(self) -> int:
        """The time of the first reading."""
        return self.legs[0].first if self.legs else NEVER

    @property
    def last(self) -> int:
        """The time of the last reading."""
        return self.present_leg().last if self.legs else NEVER

    @cfunc
    @cython.inline
    def present_leg(self) -> Leg:
        return cast(Leg, self.legs[len(self.legs) - 1])

    @cfunc
    @exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        if not self.legs:
            self.legs = [
                new_leg(
                    event.t, event.t, (), LLONG_MAX if self.merges else NEVER, self.follower.blank()
                )
            ]
        leg = self.present_leg()
        if event.t < leg.last:
            self.n_late += 1
            return 0
        leg.last, self.now, self.outlet.floor = event.t, max(self.now, event.t), leg.cut
        leg.follower.take(event, self.outlet)
        if lacks_value(event):
            self.outlet.state.add(event, w)
        if leg.cut == LLONG_MAX:
            leg.lengthen_head(event)
        return 0

    @cfunc
    @exceptval(-1)
    def add_next(self, field: Field, x: Any, w: Any, stamp: Stamp) -> cython.bint:
        if not (self.outlet.plain and self.legs):
            return False
        value, weight = field.checked(x), weight_of(w) if given(w) else 1.0
        event, self.spare = self.spare, self.present_leg().follower.latest
        if event is None or Py_REFCNT(event) > 1:
            event = new_event()
        event.x, event.w, event.t, event.rest = value, weight, stamp.t, stamp.rest
        self.acquire()
        try:
            self.add(event, weight)
        finally:
            self.release()
        return True

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        count = min(batch.size >> 20, 8) if self.outlet.plain else 1
        if count > 1:  # in threads, each with a leg of its own, if those prove to be in order
            slabs = batch.in_parts(count)
            lines = in_threads(self.leg_of, slabs)
            ends = [self.last] + [each.now for each in lines]
            if all([ends[i] <= lines[i].first for i in range(count)]):
                for line in lines:
                    self.append(line)
                return 0
        return self.add_slabs(batch)

    def leg_of(self, batch: Batch) -> State:
        line = cast(Timeline, self.blank())
        line.add_slabs(batch)
        return line

    @cfunc
    def add_slabs(self, batch: Batch) -> cython.int:
        for start in range(0, batch.size, ROWS_TO_HOLD):
            rows = self.in_time(batch[start : start + ROWS_TO_HOLD])
            done: cython.Py_ssize_t = 0
            for stop in (
                *(self.follower.irregular_rows(rows, self.outlet) if rows.size > FEW_ROWS else ()),
                rows.size,
            ):
                self.add_regular(rows, done, stop)
                done = stop
        return 0

    @cfunc
    def in_time(self, batch: Batch) -> Batch:
        """The rows that are not late."""
        t, last = batch.t, self.last
        if t[0] >= last and (t[1:] >= t[: batch.size - 1]).all():
            return batch
        kept = np.flatnonzero(t >= np.maximum(np.maximum.accumulate(t), last))
        self.n_late += batch.size - len(kept)
        return batch[kept]

    @cfunc
    def add_regular(
        self, batch: Batch, start: cython.Py_ssize_t, stop: cython.Py_ssize_t
    ) -> cython.int:
        """Each row after the first is regular. Only a few at the ends go one by one."""
        while stop - start > FEW_ROWS:
            self.add_each(batch, start, start + 8)
            leg, start = self.present_leg(), start + 8
            if leg.cut <= batch.t[start - 2]:
                start += leg.follower.take_rows(batch[start - 2 : stop], self.outlet) - 2
                leg.last = batch.t[start - 1]
                self.now = max(self.now, leg.last)
        return self.add_each(batch, start, stop)

    @ccall
    @exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        self.now = max(self.now, t)
        return 0

    @cfunc
    def bridge(self, legs: list, outlet: Outlet) -> Leg:
        """Pass on the stretches between legs, and return the one leg that those then make."""
        whole = cast(Leg, legs[0]).copy()
        leg: Leg
        for leg in legs[1:]:
            for reading in leg.head:
                outlet.floor, outlet.ceiling = whole.cut, leg.cut
                whole.follower.take(reading, outlet)
                if whole.cut == LLONG_MAX:
                    whole.lengthen_head(reading)
            if leg.cut != LLONG_MAX:
                outlet.floor = whole.cut
                whole.follower.finish(leg.cut, outlet)
                whole.follower, whole.cut = leg.follower.copy(), min(whole.cut, leg.cut)
            whole.last = leg.last
        outlet.ceiling = LLONG_MAX
        return whole

    @ccall
    def snapshot(self) -> State:
        result = self.outlet.state.copy_to_read()
        if self.legs:
            outlet = self.outlet.into(result)
            start = new_leg(NEVER, NEVER, (), NEVER, self.follower.blank())
            self.bridge([start, *self.legs], outlet).follower.finish(self.now, outlet)
        if result.minds_lengths() and self.now != NEVER:
            # A reading at an edge has yet to hold in the next interval.
            result.advance(self.now - 1)
            result.trim_stretches()
        return result

    @ccall
    def stand_alone(self) -> cython.int:
        self.outlet, self.legs = self.outlet.into(self.snapshot()), []
        self.pooled = self.now != NEVER
        return 0

    @ccall
    def blank(self) -> State:
        return timeline_state(self.prototype, self.follower, self.outlet, self.merges)

    @ccall
    def copy(self) -> State:
        other = cast(Timeline, self.blank())
        self.copy_into(other)
        other.outlet.state, other.legs = self.outlet.state.copy(), self.legs[:]
        if self.legs:
            other.legs[len(self.legs) - 1] = self.present_leg().copy()
        return other

    @cfunc
    def copy_into(self, other: Scoped) -> cython.int:
        cast(Timeline, other).pooled = self.pooled
        return Scoped.copy_into(self, other)

    @cfunc
    @exceptval(-1)
    def become(self, spent: State) -> cython.int:
        self.outlet, self.legs = cast(Timeline, spent).outlet, cast(Timeline, spent).legs
        return Scoped.become(self, spent)

    @cfunc
    def vet(self, other: State) -> cython.int:
        return self.outlet.state.vet(cast(Timeline, other).outlet.state)

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        theirs = cast(Timeline, other.copy())
        if not later:  # another sensor's, which neither goes on from these nor overlaps them
            self.stand_alone()
            theirs.stand_alone()
        elif (self.pooled or theirs.pooled) and NEVER not in (self.now, theirs.now):
            raise IncompatibleState(
                "a pool of sensors no longer has their readings, so the time between shards would "
                "be lost: merge the Grouped first, and then take its total"
            )
        self.pooled = self.pooled or theirs.pooled
        legs = sorted(self.legs + theirs.legs, key=attrgetter("first", "last"))
        for i in range(1, len(legs)):
            if cast(Leg, legs[i]).first < cast(Leg, legs[i - 1]).last:
                raise IncompatibleState(
                    "these shards overlap in time: only runs of one sensor's readings that follow "
                    "each other can be merged. For several sensors, put a Grouped outside"
                )
        self.outlet.state.merge(theirs.outlet.state, later)
        if len(legs) > MOST_LEGS:
            legs = [self.bridge(legs[: MOST_LEGS // 2], self.outlet), *legs[MOST_LEGS // 2 :]]
        self.legs, self.now = legs, max(self.now, theirs.now)
        return 0

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        return self.snapshot().find_peers(event, found) + self.last_alone(event, found)

    @cfunc
    def last_alone(self, event: Event, found: list) -> cython.int:
        """The last reading is a peer too, though it has yet to hold for any time."""
        reading = self.present_leg().follower.latest if self.legs else None
        if reading is not None:
            alone = self.prototype.blank()
            alone.add(reading, reading.w)
            alone.find_peers(event, found)
        return 0

    @cfunc
    def find_variables(self, arriving: cython.bint, t: longlong, found: dict) -> cython.int:
        return self.snapshot().find_variables(arriving, t, found)

    @cfunc
    def has_one_event(self) -> cython.bint:
        return len(self.legs) == 1 and self.present_leg().first == self.present_leg().last

    @cfunc
    def usual_worth(self) -> double:
        return self.outlet.state.usual_worth()

    @cfunc
    def footprint(self) -> cython.Py_ssize_t:
        return self.outlet.state.footprint()

    @ccall
    def tally(self) -> Tally:
        inner = self.snapshot().tally()
        return Tally(inner.n, inner.n_missing + self.n_untimed, self.n_late)

    def contents(self) -> dict[str, Any]:
        legs = []
        leg: Leg
        for leg in self.legs:
            legs.append(
                {
                    "times": (leg.first, leg.last, leg.cut),
                    "head": dump_events(list(leg.head), 0),
                    "kept": dump_events(leg.follower.readings(), 0),
                    "rate": leg.follower.usual_rate(),
                }
            )
        return {"inner": self.outlet.state.dump(), "legs": legs, "pooled": bool(self.pooled)}

    def refill(self, data: Any) -> None:
        self.outlet.state.restore(data["inner"])
        self.pooled = data["pooled"] is True
        for own in data["legs"]:
            (first, last, cut), head = own["times"], restore_events(own["head"], 0)
            kept = restore_events(own["kept"], 0)
            start = self.present_leg().last if self.legs else NEVER + 1
            times = [start, saved_time(first), saved_time(last), self.now]
            sound = times == sorted(times) and all(
                [first <= each.t <= last for each in head + kept]
            )
            require(sound and len(head) <= LONGEST_HEAD, "a sensor's readings are out of order")
            self.legs.append(
                new_leg(
                    first,
                    last,
                    tuple(head),
                    saved_integer(cut),
                    self.follower.blank().resume(kept, own["rate"]),
                )
            )
        self.snapshot()  # the prototype must be able to take these readings
