"""Following a cumulative register. docs/sensors.md has the rules.

A reading that falls, or leaps, is astray until the next few show whether the register comes back.
A missing reading takes the weight from the one before it, so the stretch across it is no data.
"""

from typing import Any

import cython
import numpy as np
from cython import cast, cclass, cfunc, declare, double, exceptval, final, longlong
from cython.cimports.libc.limits import LLONG_MAX
from cython.cimports.libc.math import INFINITY, NAN, fmax

if not cython.compiled:
    from ..input.events import Batch, Event
    from .followers import Follower
    from .stretches import Outlet, lacks_value, last_number


DIP = declare(cython.const[double], 0.99)  # of the register, above which a fall may be rounding
# These are times the usual rate.
PLAUSIBLE = declare(cython.const[double], 4)
LEAP = declare(cython.const[double], 10)
LONGEST_HEAD = declare(cython.const[cython.int], 64)  # readings that are kept while none settles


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


@cfunc
@exceptval(check=False)
def unlikeness(rate: double, usual: double) -> double:
    return max(rate / usual, usual / rate) if rate > 0 and usual > 0 else INFINITY


@cfunc
@cython.nogil
@cython.inline
@exceptval(check=False)
def absurd_from(level: double) -> double:
    """How many times the usual rate cannot be use. A level of 0 or below may be an error code."""
    return 10_000 if level > 0 else 100


@cfunc
@exceptval(-1)
def distinct_values(readings: list) -> cython.int:
    count: cython.int = 0
    for i in range(len(readings)):
        j = 0
        while shown_by(readings[j]) != shown_by(readings[i]):
            j += 1
        count += j == i
    return count


@final
@cython.no_gc
@cclass
class Register(Follower):
    rollover: double  # or 0
    astray: list  # the readings after `latest`, which is the last one that is trusted
    usual: double  # the last rate above 0, or NaN

    def __init__(self, rollover: double) -> None:
        self.rollover, self.usual, self.astray = rollover, NAN, []

    @cfunc
    @exceptval(-1)
    def take(self, reading: Event, outlet: Outlet) -> cython.int:
        if lacks_value(reading):
            self.break_off(reading.t)
        elif self.latest is None:
            self.latest = reading
        elif self.astray:
            self.take_astray(reading, outlet)
        elif reading.t > self.latest.t:
            rise, length = shown_by(reading) - shown_by(self.latest), reading.t - self.latest.t
            unbroken: cython.bint = self.latest.w > 0 and length <= outlet.max_gap
            if (rise == 0 and unbroken) or 0 < rise <= LEAP * self.usual * length:
                self.trust(reading, rise, outlet)
            else:
                self.astray = [reading]
        return 0

    @cfunc
    def break_off(self, t: longlong) -> cython.int:
        kept = self.readings()
        if kept and cast(Event, kept[len(kept) - 1]).t < t:
            kept.append(cast(Event, kept.pop()).weighted(0))
            self.resume(kept, self.usual)
        return 0

    @cfunc
    @cython.inline
    @exceptval(-1)
    def trust(self, reading: Event, rise: double, outlet: Outlet) -> cython.int:
        """Pass on the stretch up to a reading. A `rise` of NaN is no data."""
        start, rate = self.latest, rise / (reading.t - self.latest.t)
        self.latest, self.usual = reading, rate if rate > 0 else self.usual
        return outlet.hold(start, rate * outlet.per, reading.t)

    @cfunc
    def take_astray(self, reading: Event, outlet: Outlet) -> cython.int:
        astray, count = self.astray, len(self.astray)
        last: Event = astray[count - 1]
        if reading.t == last.t:
            return 0
        x, top = shown_by(reading), shown_by(self.latest)
        if self.catches_up(reading):
            self.discard_after(0, outlet)
            return self.take(reading, outlet)
        if not x >= shown_by(last) >= top and self.comes_back(reading):
            self.discard_after(self.on_the_way_to(x), outlet)
            return self.take(reading, outlet)
        fell: cython.bint = shown_by(astray[0]) < top
        if fell and count > 1:
            before: Event = astray[count - 2]
            resting = shown_by(before) == shown_by(last) == x and (before.w > 0) == (last.w > 0)
            if resting and reading.t - before.t <= outlet.max_gap:
                astray.pop()  # an outage may last for ever
        astray.append(reading)
        if distinct_values(astray) > 3 or len(astray) > (LONGEST_HEAD if fell else 8):
            self.give_in(outlet)
        return 0

    @cfunc
    @exceptval(-1)
    def catches_up(self, reading: Event) -> cython.bint:
        """Whether those astray repeat the value from before a gap, which this one makes up for."""
        last: Event = self.astray[len(self.astray) - 1]
        if not shown_by(self.astray[0]) == shown_by(last) == shown_by(self.latest):
            return False
        overall = rate_between(self.latest, reading)
        return rate_between(last, reading) > PLAUSIBLE * fmax(self.usual, overall) > 0

    @cfunc
    @exceptval(-1)
    def on_the_way_to(self, x: double) -> cython.int:
        """How many of the first readings astray rise from the trusted one towards `x`."""
        count, low = 0, shown_by(self.latest)
        while low <= shown_by(self.astray[count]) <= x:
            count, low = count + 1, shown_by(self.astray[count])
        return count

    @cfunc
    def discard_after(self, count: cython.int, outlet: Outlet) -> cython.int:
        astray, self.astray = self.astray[count:], self.astray[:count]
        each: Event
        for each in astray:
            outlet.discard(each)
            if not each.w:
                self.break_off(each.t)
        return 0

    @cfunc
    @exceptval(-1)
    def comes_back(self, reading: Event) -> cython.bint:
        """Whether a reading goes on from the trusted one, more likely than from those astray."""
        x, top = shown_by(reading), shown_by(self.latest)
        shown = [shown_by(each) for each in self.astray]
        last: double = shown[len(shown) - 1]
        least: double = min(shown)
        if x < DIP * top or x == last:
            return False
        path = [self.latest, *self.astray, reading]
        rates = [rate_between(path[i - 1], path[i]) for i in range(1, len(path))]
        if x < last:  # after a leap, unless that was a counter's steady climb before its reset
            return x > 0 and 10 * abs(x - top) < last - x and unlikeness(rates[0], rates[1]) > LEAP
        if 2 * least >= top or last >= top:
            return last < top <= x
        usual: double = self.usual if self.usual == self.usual else rates[0]
        return unlikeness(max(rates[1:]), usual) >= min(
            unlikeness(rate_between(self.latest, reading), usual), 20.0
        )

    @cfunc
    def give_in(self, outlet: Outlet) -> cython.int:
        """The register has gone on from the first reading that is astray."""
        astray, self.astray = self.astray, []
        reading: Event = astray[0]
        onward: double = NAN  # the first rate above 0 that is not a return from a fall
        for i in range(len(astray) - 1, 0, -1):
            rate = rate_between(astray[i - 1], astray[i])
            onward = rate if rate > 0 and shown_by(astray[i - 1]) >= shown_by(reading) else onward
        self.trust(
            reading,
            self.rise_to(shown_by(reading), fmax(self.usual, onward) * (reading.t - self.latest.t)),
            outlet,
        )
        for i in range(1, len(astray)):
            self.take(astray[i], outlet)
        return 0

    @cfunc
    @exceptval(check=False)
    def rise_to(self, x: double, expected: double) -> double:
        """What was used on the way to a new level, or NaN. `expected` is NaN if nothing says."""
        top = shown_by(self.latest)
        if x >= top:
            return NAN if x - top > expected * absurd_from(top) else x - top
        most, rolled = PLAUSIBLE * expected, self.rollover - top + x
        if self.rollover and 0 <= rolled <= fmax(
            most if most == most else self.rollover / 2, self.rollover / 100
        ):
            return rolled
        if 0 < x <= (min(most, top / 2) if most == most else top / 10):
            return x  # a reset
        return 0.0 if x >= DIP * top else NAN

    @cfunc
    def finish(self, now: longlong, outlet: Outlet) -> cython.int:
        """A register that rests at a fall may yet come back, so that time is no data."""
        while self.astray:
            if distinct_values(self.astray) == 1 and shown_by(self.astray[0]) < DIP * shown_by(
                self.latest
            ):
                self.astray = self.astray[:1]
            self.give_in(outlet)
        return 0

    @cfunc
    def settled_after(self, head: tuple) -> longlong:
        present = [each for each in head if not lacks_value(each)]
        last = present[max(len(present) - 5, 0) :]
        rising = len(last) == 5 and not self.astray
        for i in range(1, len(last)):
            rising = rising and last[i - 1].t < last[i].t and rate_between(last[i - 1], last[i]) > 0
        longest = LONGEST_HEAD if self.astray else LONGEST_HEAD - 16  # a calm moment, if one comes
        return self.latest.t if rising or len(head) >= longest else LLONG_MAX

    @cfunc
    def irregular_rows(self, batch: Batch, outlet: Outlet) -> Any:
        """A leap is regular if it is not absurd, and three more rises bear it out."""
        t: cython.const[longlong][::1] = np.ascontiguousarray(batch.t)
        x: cython.const[double][::1] = np.ascontiguousarray(
            batch.columns[len(batch.columns) - 1], float
        )
        flags: cython.uchar[::1] = np.zeros(batch.size, np.uint8)
        steepest, usual, max_gap = outlet.largest / outlet.per, 0.0, outlet.max_gap
        i: cython.Py_ssize_t
        with cython.nogil:
            for i in range(1, x.shape[0]):
                rate = (x[i] - x[i - 1]) / (t[i] - t[i - 1])
                unmoved: cython.bint = rate == 0 and t[i] - t[i - 1] > max_gap
                if unmoved or not 0 <= rate <= min(0.999 * LEAP * usual, steepest):
                    borne: cython.bint = (
                        i + 3 < x.shape[0] and x[i] < x[i + 1] < x[i + 2] < x[i + 3]
                    )
                    flags[i] = not (
                        borne and 0 < rate < min(usual * absurd_from(x[i - 1]) / 2, steepest)
                    )
                usual = usual if rate == 0 else rate if 0 < rate < steepest else 0.0
        found = np.asarray(flags).view(bool)
        for column in batch.columns[: len(batch.columns) - 1]:
            found |= column != column
        if batch.w is not None:
            found |= batch.w == 0
        return np.flatnonzero(found).tolist()

    @cfunc
    def take_rows(self, batch: Batch, outlet: Outlet) -> cython.Py_ssize_t:
        if self.astray or self.latest.t != batch.t[1]:
            return 2
        outlet.hold_rows(batch[1:], True)
        x, i = batch.columns[len(batch.columns) - 1], batch.size - 1
        self.latest = batch.event(i)
        if x[i] > x[1]:
            i = np.searchsorted(x[1:], x[i]) + 1  # the last rise
            self.usual = rate_between(batch.event(i - 1), batch.event(i))
        return batch.size

    @cfunc
    def blank(self) -> Follower:
        return Register(self.rollover)

    @cfunc
    def readings(self) -> list:
        return Follower.readings(self) + self.astray

    @cfunc
    def resume(self, readings: list, rate: double) -> Follower:
        self.astray, self.usual = readings[1:], rate
        return Follower.resume(self, readings, rate)

    @cfunc
    def usual_rate(self) -> double:
        return self.usual
