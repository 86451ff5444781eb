"""The state of `Decayed`. New events weigh ever more, so that old ones are seldom touched."""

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
    nogil,
)
from cython.cimports.libc.math import M_LN2, exp2, expm1, ilogb

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.events import Batch, Event
    from ..input.saved_values import dumped_time, require, saved_count, saved_time
    from .protocol import State, Tally
    from .scoped import Scoped, no_shared_order


HEADROOM = declare(cython.const[double], 16)  # half-lives of growth before weights are rescaled
# The least weight of an event, in half-lives. It is still counted, but cannot be felt in any
# moment.
FAINTEST = declare(cython.const[double], -960)
# At least. The 32 cells then reach back so far that what lies before them weighs little.
CELLS_A_HALF_LIFE = declare(cython.const[double], 6.5)


@cfunc
@nogil
@exceptval(check=False)
def growth(half_lives: double) -> double:
    return exp2(max(half_lives, FAINTEST))


@cfunc
@exceptval(check=False)
def mean_fading(half_lives: double) -> double:
    """The mean weight over so long a stretch, if its end weighs 1."""
    length = half_lives * M_LN2
    return -expm1(-length) / length if length > 0 else 1.0


def decay_state(prototype: State, half_life: double) -> "Decay":
    decay: Decay = Decay.__new__(Decay)
    decay.begin(prototype)
    decay.half_life, decay.inner, decay.origin = half_life, prototype.blank(), NEVER
    decay.widest = min(max(ilogb(min(half_life, 1e15) * 1e9 / CELLS_A_HALF_LIFE), 1), 62)
    return decay


@final
@cclass
class Decay(Scoped):
    half_life = declare(double, visibility="readonly")  # in events or in seconds
    inner: State
    widest: cython.int  # the level of the inner blocks, if they go by time
    ticks: longlong  # the number of events, if they come without times
    origin: longlong  # the tick or time at which an event weighs 1
    rest: double  # of `now`
    steps: longlong  # from the origin to the tick whose weight is `factor`
    factor: double
    step: double
    busy: double  # the half-lives that the feed has run for, each silence counting as at most one

    @cfunc
    @exceptval(check=False)
    def unit(self) -> double:
        """The half-life in ticks or in nanoseconds."""
        return self.half_life if self.ticks else self.half_life * 1e9

    @cfunc
    @exceptval(check=False)
    def age(self, position: longlong, rest: double) -> double:
        """Half-lives from the origin to a tick or a time."""
        return (position - self.origin + rest) / self.unit()

    @cfunc
    def rebase(self, position: longlong) -> cython.int:
        if self.origin != NEVER and position != self.origin:
            self.inner.fade(exp2(-self.age(position, 0.0)))
        self.origin = position
        return 0

    @cfunc
    @cython.inline
    @exceptval(-1)
    def make_room(self, position: longlong) -> cython.int:
        """Rescale the weights if an event here would be too heavy."""
        if self.origin == NEVER or position - self.origin > HEADROOM * self.unit():
            self.rebase(position)
        return 0

    @cfunc
    @exceptval(check=False)
    def reach(self, t: longlong, rest: double) -> cython.void:
        if t > self.now or (t == self.now and rest > self.rest):
            self.now, self.rest = t, rest

    @cfunc
    @exceptval(check=False)
    def counted_growth(self) -> double:
        """The weight of the present tick: every 16th from `growth`, the rest by one product."""
        steps = self.ticks - self.origin
        if steps != self.steps + 1 or steps & 15 == 0 or self.factor == 0:
            self.steps = steps & ~15
            self.factor, self.step = growth(self.steps / self.half_life), growth(1 / self.half_life)
        while self.steps < steps:
            self.steps += 1
            self.factor *= self.step
        return self.factor

    @cfunc
    @exceptval(-1)
    def weigh(self, t: longlong, rest: double, x: double, w: double) -> double:
        """Let time reach an event, and return its weight."""
        position = t
        if t == NEVER:
            self.ticks += 1
            position = self.ticks
        else:
            if self.now != NEVER and t > self.now:
                self.busy += min((t - self.now) / self.unit(), 1.0)
            self.reach(t, rest)
        if x != x or w == 0:  # a skipped event is weighed too, but does not make the others fade
            return w if self.origin == NEVER else w * growth(min(self.age(position, rest), 100))
        self.make_room(position)
        if t == NEVER:
            return w * self.counted_growth()
        return w * growth(min(self.age(t, rest), HEADROOM))

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        event.place.widest = min(event.place.widest or self.widest, self.widest)
        return self.inner.add(event, self.weigh(event.t, event.rest, event.x, w))

    @cfunc
    @exceptval(check=False)
    def minds_lengths(self) -> cython.bint:
        return True

    @cfunc
    @exceptval(-1)
    def hold(self, event: Event, start: longlong) -> cython.int:
        event.w = self.weigh(
            event.t, 0.0, event.x, event.w * mean_fading((event.t + 1 - start) / self.unit())
        )
        event.place.widest = min(event.place.widest or self.widest, self.widest)
        return self.inner.hold(event, start)

    @cfunc
    def hold_many(self, batch: Batch, starts: Any) -> cython.int:
        if self.inner.minds_lengths():
            return State.hold_many(self, batch, starts)
        w: double[::1] = (batch.t + 1 - starts) / self.unit()
        for i in range(batch.size):
            w[i] = mean_fading(w[i])
        return self.add_batch(batch.replace(batch.names, batch.columns, batch.w * np.asarray(w)))

    @cfunc
    @cython.exceptval(-1)
    def add_quickly(self, key: Any, x: double, w: double) -> cython.bint:
        if self.depth or not self.ticks:
            return False
        self.inner.add_values(address(x), self.weigh(NEVER, 0.0, x, w))
        return True

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        for start in range(0, batch.size, 1 << 20):
            self.add_slab(batch[start : start + (1 << 20)])
        return 0

    @cfunc
    def busy_over(self, times: cython.const[longlong][:]) -> double:
        now, busy, unit = times[0] if self.now == NEVER else self.now, 0.0, self.unit()
        for i in range(times.shape[0]):
            busy += min(cast(double, max(times[i] - now, 0)), unit)
            now = max(now, times[i])
        return busy / unit

    @cfunc
    def usual_worth(self) -> double:
        n: double = self.tally().n
        ratio = exp2(-(self.ticks / self.half_life if self.ticks else self.busy) / max(n - 1, 1.0))
        return min((1 + ratio) / (1 - ratio), self.inner.usual_worth())

    def add_slab(self, batch: Batch) -> None:
        rest: Any = 0.0 if batch.rest is None else batch.rest
        if batch.t is None:
            positions = np.arange(self.ticks + 1, self.ticks + 1 + batch.size)
            self.ticks += batch.size
        else:
            positions, latest = batch.t, batch.t.max()
            self.busy += self.busy_over(batch.t)
            self.reach(latest, 0.0 if batch.rest is None else rest[positions == latest].max())
        used = np.ones(batch.size, bool) if batch.w is None else batch.w > 0
        for column in batch.columns:
            used &= column == column
        w = batch.w
        if used.any():
            self.make_room(positions.max(initial=NEVER, where=used))
            w = np.exp2(np.clip((positions - self.origin + rest) / self.unit(), FAINTEST, HEADROOM))
            w = w if batch.w is None else w * batch.w
        batch = batch.replace(batch.names, batch.columns, w)
        batch.place.widest = min(batch.place.widest or self.widest, self.widest)
        self.inner.add_batch(batch)

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        self.reach(t, 0.0)
        return self.inner.advance(t)

    @ccall
    def snapshot(self) -> State:
        result = self.inner.copy_to_read()
        if self.origin != NEVER:
            age = self.age(self.ticks, 0.0) if self.ticks else self.age(self.now, self.rest)
            # However long the silence, the last events keep enough weight to be read.
            result.fade(growth(max(-age, -130)))
            result.drop_faded()
        return result

    @ccall
    def blank(self) -> State:
        return decay_state(self.prototype, self.half_life)

    @ccall
    def copy(self) -> State:
        return self.around(self.inner.copy())

    @ccall
    def copy_to_read(self) -> State:
        return self.around(self.inner.copy_to_read())

    @cfunc
    def around(self, inner: State) -> "Decay":
        other: Decay = Decay.__new__(Decay)
        other.begin(self.prototype)
        self.copy_into(other)
        other.half_life, other.inner, other.widest = self.half_life, inner, self.widest
        return other

    @cfunc
    def copy_into(self, other: Scoped) -> cython.int:
        same = cast(Decay, other)
        same.ticks, same.origin = self.ticks, self.origin
        same.rest, same.busy = self.rest, self.busy
        same.factor = 0
        return Scoped.copy_into(self, other)

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        self.inner = cast(Decay, spent).inner
        return Scoped.become(self, spent)

    @cfunc
    def vet(self, other: State) -> cython.int:
        return self.inner.vet(cast(Decay, other).inner)

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        theirs = cast(Decay, other.copy())
        if self.ticks and theirs.ticks:
            raise no_shared_order("states with a half-life")
        self.reach(theirs.now, theirs.rest)
        self.ticks, self.busy = self.ticks + theirs.ticks, max(self.busy, theirs.busy)
        origin = max(self.origin, theirs.origin)
        self.rebase(origin)
        theirs.rebase(origin)
        return self.inner.merge(theirs.inner, later)

    @ccall
    def fade(self, factor: double) -> cython.int:
        return self.inner.fade(factor)

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        return self.inner.find_peers(event, found)

    @cfunc
    def find_variables(self, arriving: cython.bint, t: longlong, found: dict) -> cython.int:
        return self.inner.find_variables(arriving, t, found)

    @cfunc
    def footprint(self) -> cython.Py_ssize_t:
        return self.inner.footprint()

    @ccall
    def tally(self) -> Tally:
        tally = self.inner.tally()
        tally.n_missing += self.n_untimed
        return tally

    def contents(self) -> dict[str, Any]:
        return {
            "ticks": self.ticks,
            "origin": dumped_time(self.origin),
            "fraction": self.rest,
            "busy": self.busy,
            "inner": self.inner.dump(),
        }

    def refill(self, data: Any) -> None:
        ticks, origin, self.rest = data["ticks"], data["origin"], data["fraction"]
        self.ticks = saved_count(ticks)
        if origin is not None:
            self.origin = saved_count(origin) if self.ticks else saved_time(origin)
        sound = abs(self.rest) <= 1e3 and self.origin <= (self.ticks or self.now)
        require(sound, "a decayed state begins after it ends")
        self.busy = data.get("busy", 0.0)
        require(self.busy >= 0, "a decayed state has run for less than no time")
        self.inner.restore(data["inner"])
