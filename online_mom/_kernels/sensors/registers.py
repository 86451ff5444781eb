"""Following a cumulative register. docs/sensors.md has the rules.

A reading is judged by the one after it, so the last stretch stays open until that comes.
"""

from typing import Any

import cython
import numpy as np
from cython import cast, cclass, cfunc, declare, double, exceptval, final, longlong
from cython.cimports.libc.limits import LLONG_MAX
from cython.cimports.libc.math import NAN, fmax

if not cython.compiled:
    from ..input.events import Batch, Event
    from .followers import Follower
    from .stretches import Outlet, last_number


DIP = declare(cython.const[double], 0.99)  # of the register, above which a fall may be rounding
PLAUSIBLE = declare(cython.const[double], 4)  # times the rates on either side
ABSURD = declare(cython.const[double], 1000)  # likewise
LONGEST_HEAD = declare(cython.const[cython.int], 64)  # readings of a register that will not rise


@cfunc
@cython.inline
@exceptval(check=False)
def shown_by(reading: Event) -> double:
    return last_number(reading)[0]


@cfunc
@cython.inline
@exceptval(check=False)
def rate_between(a: Event, b: Event) -> double:
    """For each nanosecond."""
    return (shown_by(b) - shown_by(a)) / (b.t - a.t)


@final
@cython.no_gc
@cclass
class Register(Follower):
    rollover: double  # or 0
    before: Event  # the good reading before `latest`
    fallen: Event  # a later one that is under `latest`, and may be a fault or a new start
    still: Event  # the last that was equal to that
    rate: double  # of the last stretch, or NaN

    def __init__(self, rollover: double) -> None:
        self.rollover, self.rate, self.skips_missing = rollover, NAN, True

    @cfunc
    @exceptval(-1)
    def take(self, reading: Event, outlet: Outlet) -> cython.int:
        last = self.latest if self.fallen is None else self.still
        if reading.x != reading.x or (last is not None and reading.t == last.t):
            return 0
        if last is None:
            self.latest = reading
            return 0
        x, top = shown_by(reading), shown_by(self.latest)
        if self.fallen is not None:
            return self.take_after_fall(reading, x, top, outlet)
        if x >= top:
            self.close(rate_between(self.latest, reading), outlet)
            self.before, self.latest = self.latest, reading
        elif self.before is not None and x > 0 and 0 <= 10 * (x - shown_by(self.before)) < top - x:
            outlet.discard(self.latest)  # a spike
            self.latest = reading
        else:
            self.fallen = self.still = reading
        return 0

    @cfunc
    @exceptval(-1)
    def take_after_fall(self, reading: Event, x: double, top: double, outlet: Outlet) -> cython.int:
        low, onward = shown_by(self.fallen), rate_between(self.still, reading)
        if x == low:
            self.still = reading
            return 0
        usual = self.rate if self.before is None else rate_between(self.before, self.latest)
        usual = usual if usual == usual else 0.0
        nearer: cython.bint = abs(rate_between(self.latest, reading) - usual) <= abs(onward - usual)
        if x < low or (x >= top and 2 * low >= top) or (x >= DIP * top and nearer):
            outlet.discard(self.fallen)
            self.fallen = self.still = None
            return self.take(reading, outlet)
        self.restart(onward, outlet)
        if self.still.t > self.fallen.t:
            outlet.hold(self.fallen, 0.0, self.still.t)
        self.before, self.latest, self.fallen, self.still = self.still, reading, None, None
        return 0

    @cfunc
    @cython.inline
    @exceptval(-1)
    def close(self, onward: double, outlet: Outlet) -> cython.int:
        """Pass on the stretch up to `latest`, now that the rate after it is known."""
        if self.before is None:
            return 0
        start, stop = self.before, self.latest
        rise, length = shown_by(stop) - shown_by(start), stop.t - start.t
        if (
            rise > shown_by(start)
            and onward > 0
            and rise / length > ABSURD * fmax(onward, self.rate)
        ):
            return outlet.discard(start)  # the register of another meter, or a false 0 before this
        self.rate = rise / length
        return outlet.hold(start, rise / (length / outlet.per), stop.t)

    @cfunc
    @exceptval(-1)
    def restart(self, onward: double, outlet: Outlet) -> cython.int:
        """Pass on the stretches up to `fallen`, from which the register counts on."""
        self.close(NAN, outlet)
        low, top, length = (
            shown_by(self.fallen),
            shown_by(self.latest),
            self.fallen.t - self.latest.t,
        )
        most, rise = PLAUSIBLE * fmax(self.rate, onward) * length, self.rollover - top + low
        rolled: cython.bint = (
            0 <= rise <= fmax(most if most == most else self.rollover / 2, self.rollover / 100)
        )
        if not (self.rollover and rolled):
            reset: cython.bint = 0 < low <= (min(most, top / 2) if most == most else top / 10)
            rise = low if reset else 0.0 if low >= DIP * top else NAN
        return outlet.hold(self.latest, rise / (length / outlet.per), self.fallen.t)

    @cfunc
    def finish(self, now: longlong, outlet: Outlet) -> cython.int:
        return self.close(NAN, outlet) if self.fallen is None else self.restart(NAN, outlet)

    @cfunc
    def settled_after(self, head: tuple) -> longlong:
        shown = [shown_by(each) for each in head[max(len(head) - 4, 0) :]]
        rising = (
            len(shown) == 4 and shown[0] < shown[1] < shown[2] < shown[3] and self.fallen is None
        )
        if self.latest is None or not (rising or len(head) >= LONGEST_HEAD):
            return LLONG_MAX
        return self.latest.t if self.before is None else self.before.t

    @cfunc
    def irregular_rows(self, batch: Batch, outlet: Outlet) -> Any:
        t: cython.const[longlong][::1] = np.ascontiguousarray(batch.t)
        x: cython.const[double][::1] = np.ascontiguousarray(
            batch.columns[len(batch.columns) - 1], float
        )
        flags: cython.uchar[::1] = np.zeros(batch.size, np.uint8)
        steepest = outlet.largest / outlet.per
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(1, x.shape[0]):
                rise, length = x[i] - x[i - 1], cast(double, t[i] - t[i - 1])
                flags[i] = not ((rise >= 0) & (rise <= x[i - 1]) & (rise < steepest * length))
        found = np.asarray(flags).view(bool)
        for column in batch.columns[: len(batch.columns) - 1]:
            found |= column != column
        return np.flatnonzero(found).tolist()

    @cfunc
    def take_rows(self, batch: Batch, outlet: Outlet) -> cython.Py_ssize_t:
        if (
            self.fallen is not None
            or self.before is None
            or self.before.t != batch.t[0]
            or self.latest.t != batch.t[1]
        ):
            return 2
        if shown_by(self.before) != batch.columns[len(batch.columns) - 1][0]:  # its time came twice
            return 2
        outlet.hold_rows(batch[: batch.size - 1], True)
        self.before, self.latest = batch.event(batch.size - 2), batch.event(batch.size - 1)
        self.rate = rate_between(batch.event(batch.size - 3), self.before)
        return batch.size

    @cfunc
    def blank(self) -> Follower:
        return Register(self.rollover)

    @cfunc
    def readings(self) -> list:
        return [self.before, self.latest, self.fallen, self.still]

    @cfunc
    def resume(self, readings: list, rate: double) -> Follower:
        self.before, self.latest, self.fallen, self.still = readings
        self.rate = rate
        return self

    @cfunc
    def usual_rate(self) -> double:
        return self.rate
