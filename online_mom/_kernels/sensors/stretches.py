"""Where the stretches that are found in readings go."""

import cython
import numpy as np
from cython import cclass, cfunc, double, exceptval, final, longlong
from cython.cimports.libc.limits import LLONG_MAX
from cython.cimports.libc.math import NAN

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.events import Batch, Event
    from ..input.places import TIMED, Place
    from ..input.scalars import MAX_WEIGHT
    from ..states.protocol import State


@final
@cython.no_gc
@cython.freelist(8)
@cclass
class Outlet:
    """It passes on what lies from `floor` to `ceiling`, with time as its weight."""

    state: State
    per: double  # the nanoseconds that weigh 1
    max_gap: longlong
    largest: double  # of a value
    plain: cython.bint  # whether the state takes a bare number
    floor: longlong
    ceiling: longlong

    @cfunc
    def into(self, state: State) -> "Outlet":
        """One with the same settings, that passes on everything."""
        other: Outlet = Outlet.__new__(Outlet)
        other.per, other.max_gap = self.per, self.max_gap
        other.largest, other.plain = self.largest, self.plain
        other.state, other.floor, other.ceiling = state, NEVER, LLONG_MAX
        return other

    @cfunc
    @cython.inline
    @exceptval(-1)
    def hold(self, reading: Event, value: double, stop: longlong) -> cython.int:
        """From a reading's time to `stop`, with `value` in place of its last number."""
        if stop - reading.t > self.max_gap:
            return 0
        start: longlong = max(reading.t, self.floor)
        stop = min(stop, self.ceiling)
        if stop <= start or not reading.w:
            return 0
        if not abs(value) <= self.largest:
            return self.discard(reading)
        w = min(reading.w * ((stop - start) / self.per), MAX_WEIGHT)
        if self.plain:
            return self.state.add_placed(cython.address(value), w, Place(TIMED, 0, stop - 1))
        piece = reading.weighted(w)
        piece.t, piece.rest = stop - 1, 0.0
        last_number(piece)[0] = value
        return self.state.hold(piece, start)

    @cfunc
    @exceptval(-1)
    def discard(self, reading: Event) -> cython.int:
        """Count a reading as missing."""
        if not self.floor <= reading.t < self.ceiling:
            return 0
        missing = reading.weighted(reading.w)
        missing.x = NAN
        return self.state.add(missing, missing.w)

    @cfunc
    def hold_rows(self, batch: Batch, rated: cython.bint) -> cython.int:
        """From each row to the next. If `rated`, with the last column's rise as a rate."""
        count: cython.Py_ssize_t = batch.size - 1
        t: cython.const[longlong][::1] = np.ascontiguousarray(batch.t)
        ends: longlong[::1] = np.empty(count, np.int64)
        w: double[::1] = np.empty(count)
        rows, rate, max_gap = batch[:count], 1 / self.per, self.max_gap
        columns = rows.columns
        i: cython.Py_ssize_t
        if rated:
            register: cython.const[double][::1] = np.ascontiguousarray(
                batch.columns[len(columns) - 1], float
            )
            rates: double[::1] = np.empty(count)
            with cython.nogil:
                for i in range(count):
                    rates[i] = (register[i + 1] - register[i]) / ((t[i + 1] - t[i]) * rate)
            columns[len(columns) - 1] = np.asarray(rates)
        with cython.nogil:
            for i in range(count):
                length = t[i + 1] - t[i]
                ends[i], w[i] = t[i + 1] - 1, length * rate if length <= max_gap else 0.0
        weights = np.asarray(w) if rows.w is None else np.minimum(w * rows.w, MAX_WEIGHT)
        return self.state.hold_many(
            Batch(count, batch.names, columns, weights).time(ends, None), rows.t
        )


@cfunc
@cython.inline
@exceptval(check=False)
def last_number(event: Event) -> cython.pointer[double]:
    """The value itself, or the target of a regression."""
    return event.values + len(event.names) - 1 if event.values else cython.address(event.x)


@cfunc
@cython.inline
@exceptval(check=False)
def lacks_value(reading: Event) -> cython.bint:
    return reading.x != reading.x


def new_outlet(per: double, max_gap: longlong, largest: double, plain: cython.bint) -> Outlet:
    outlet: Outlet = Outlet.__new__(Outlet)
    outlet.per, outlet.max_gap, outlet.largest, outlet.plain = per, max_gap, largest, plain
    return outlet
