"""The state of `Baseline`: the moments of temperature and energy by hour, day and season."""

from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    longlong,
    pointer,
)
from cython.cimports.libc.math import NAN, floor

if not cython.compiled:
    from ..input.clock import NEVER, floored
    from ..input.events import Event
    from ..input.saved_values import require, saved_integer
    from .locking import Shared
    from .named import NamedSums
    from .protocol import State, Tally


SEASONS = 52  # each of about a week
DAY_KINDS = 8  # Monday to Sunday, and holidays
QUARTER_HOUR = declare(cython.const[longlong], 900_000_000_000)
DAY = declare(cython.const[longlong], 86_400_000_000_000)


def schedule_state(total: State, offset: Any, holidays: frozenset) -> "Schedule":
    """`offset` gives the local clock's lead at a time, or is None. Holidays are days since 1970."""
    schedule: Schedule = Schedule.__new__(Schedule)
    schedule.total, schedule.offset, schedule.holidays = total, offset, holidays
    schedule.sheets, schedule.editions, schedule.quarter = {}, {}, NEVER
    return schedule


@cfunc
@cython.inline
@exceptval(check=False)
def pool_slots(a: pointer[double], b: pointer[double]) -> cython.void:
    """A slot is n, the weight, the means of x and y, and the central sums of xx, xy and yy."""
    a[0] += b[0]
    if b[1] > 0:
        share, dx, dy = b[1] / (a[1] + b[1]), b[2] - a[2], b[3] - a[3]
        cross = a[1] * share
        a[4], a[5], a[6] = (
            a[4] + b[4] + cross * dx * dx,
            a[5] + b[5] + cross * dx * dy,
            a[6] + b[6] + cross * dy * dy,
        )
        a[1], a[2], a[3] = a[1] + b[1], a[2] + share * dx, a[3] + share * dy


def pool_sheets(a: double[:, ::1], b: double[:, ::1]) -> None:
    for i in range(min(a.shape[0], b.shape[0])):
        pool_slots(address(a[i, 0]), address(b[i, 0]))


@final
@cclass
class Schedule(Shared):
    total = declare(State, visibility="readonly")  # the sums of all events
    # By hour, a slot for each season and kind of day. Hours 24 to 47 have the exact zeros.
    sheets = declare(dict, visibility="readonly")
    editions = declare(dict, visibility="readonly")  # by hour, a token that each change replaces
    offset: Any
    holidays: frozenset
    quarter: longlong  # the last quarter hour that was placed, with its hour and slot
    hour: cython.int
    slot: cython.int

    @cfunc
    @exceptval(-1)
    def locate(self, t: longlong) -> cython.int:
        quarter = floored(t, QUARTER_HOUR)
        if quarter != self.quarter:
            wall: longlong = quarter + (0 if self.offset is None else self.offset(quarter))
            day: longlong = floored(wall, DAY) // DAY
            years = (day + 0.5) / 365.2425
            kind: cython.int = 7 if day in self.holidays else (day + 700_003) % 7
            self.slot = 8 * cast(cython.int, 52 * (years - floor(years))) + kind
            self.hour, self.quarter = (wall - day * DAY) // (4 * QUARTER_HOUR), quarter
        return 0

    def places(self, times: cython.const[longlong][:]) -> Any:
        """The hour and the slot of each time, which are -1 if it is missing."""
        found: longlong[:, ::1] = np.full((2, times.shape[0]), -1)
        for i in range(times.shape[0]):
            if times[i] != NEVER:
                self.locate(times[i])
                found[0, i], found[1, i] = self.hour, self.slot
        return np.asarray(found)

    @cfunc
    def sheet(self, hour: Any) -> Any:
        """One that is about to change."""
        if hour not in self.sheets:
            self.sheets[hour] = np.zeros((SEASONS * DAY_KINDS, 7))
        self.editions[hour] = object()
        return self.sheets[hour]

    @cfunc
    @exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        if event.t == NEVER and event.x == event.x:
            event = event.weighted(w)
            event.x = NAN
        if event.x == event.x and w:
            self.locate(event.t)
            single, x = declare(double[7]), event.numbers()
            single[0], single[1] = 1, w
            single[2], single[3] = x[0], x[1]
            single[4], single[5] = 0, 0
            single[6] = 0
            sheet: double[:, ::1] = self.sheet(self.hour + 24 * (x[1] == 0))
            pool_slots(address(sheet[self.slot, 0]), single)
        return self.total.add(event, w)

    def drop(self, hour: int, slots: Any) -> None:
        """Take slots out of a sheet, but not out of the total."""
        self.sheet(hour)[slots] = 0

    @ccall
    def follow(self, earlier: State, skipped: longlong, size: longlong) -> cython.int:
        return self.total.follow(cast(Schedule, earlier).total, skipped, size)

    @ccall
    def blank(self) -> State:
        return schedule_state(self.total.blank(), self.offset, self.holidays)

    @ccall
    def copy(self) -> State:
        other: Schedule = schedule_state(self.total.copy(), self.offset, self.holidays)
        other.sheets = {hour: own.copy() for hour, own in self.sheets.items()}
        other.editions = self.editions.copy()
        return other

    @cfunc
    @exceptval(-1)
    def become(self, spent: State) -> cython.int:
        other = cast(Schedule, spent)
        self.total, self.sheets, self.editions = other.total, other.sheets, other.editions
        return 0

    @cfunc
    @exceptval(-1)
    def merge(self, other: State, later: cython.bint) -> cython.int:
        theirs = cast(Schedule, other, typecheck=True)
        for hour, own in list(theirs.sheets.items()):
            pool_sheets(self.sheet(hour), own.copy())
        return self.total.merge(theirs.total, later)

    @ccall
    def fade(self, factor: double) -> cython.int:
        for hour in list(self.sheets):
            self.sheet(hour)[:, [1, 4, 5, 6]] *= factor
        return self.total.fade(factor)

    @cfunc
    def drop_faded(self) -> cython.int:
        self.total.drop_faded()
        if not self.total.tally().n:
            self.sheets, self.editions = {}, {}
        return 0

    @cfunc
    def footprint(self) -> cython.Py_ssize_t:
        return 1 + 100 * len(self.sheets)

    @ccall
    def tally(self) -> Tally:
        return self.total.tally()

    @ccall
    def worth(self) -> double:
        return self.total.worth()

    @ccall
    def is_independent(self) -> cython.bint:
        return self.total.is_independent()

    @ccall
    def cross_sums(self) -> "NamedSums":
        return self.total.cross_sums()

    def dump(self) -> Any:
        sheets = []
        for hour in sorted(self.sheets):
            slots = np.flatnonzero(self.sheets[hour][:, 0])
            sheets.append(
                (
                    hour,
                    slots.astype("<u2").tobytes(),
                    self.sheets[hour][slots].astype("<f8").tobytes(),
                )
            )
        return {"total": self.total.dump(), "sheets": sheets}

    def restore(self, data: Any) -> None:
        self.total.restore(data["total"])
        for hour, slots, numbers in data["sheets"]:
            rows = np.frombuffer(numbers, "<f8").reshape(-1, 7)
            sound = (
                np.isfinite(rows).all()
                and (rows[:, :2] >= 0).all()
                and (abs(rows[:, 2]) < 1e3).all()
            )
            require(0 <= saved_integer(hour) < 48 and sound, "a schedule has an impossible number")
            self.sheet(hour)[np.frombuffer(slots, "<u2")] = rows
