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
from cython.cimports.libc.math import exp2

if not cython.compiled:
    from ..input.clock import NEVER
    from ..input.events import Batch, Event
    from ..input.saved_values import dumped_time, require, saved_count, saved_time
    from .protocol import State, Tally
    from .scoped import Scoped, no_shared_order


HEADROOM = declare(cython.const[double], 16)  # half-lives of growth before weights are rescaled
FAINTEST = declare(
    cython.const[double], -465
)  # half-lives; 1e-140 is as good as 0, and no underflow


@cfunc
@nogil
@exceptval(check=False)
def growth(half_lives: double) -> double:
    return exp2(max(half_lives, FAINTEST))


def decay_state(prototype: State, half_life: double) -> "Decay":
    decay: Decay = Decay.__new__(Decay)
    decay.begin(prototype)
    decay.half_life, decay.inner, decay.origin = half_life, prototype.blank(), NEVER
    return decay


@final
@cclass
class Decay(Scoped):
    half_life = declare(double, visibility="readonly")  # in events or in seconds
    inner: State
    ticks: longlong  # the number of events, if they come without times
    origin: longlong  # the tick or time at which an event weighs 1
    rest: double  # of `now`
    steps: longlong  # from the origin to the tick whose weight is `factor`
    factor: double
    step: double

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
            self.inner.fade(growth(-self.age(position, 0.0)))
        self.origin = position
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
            self.reach(t, rest)
        if x != x or w == 0:
            return w
        if self.origin == NEVER or position - self.origin > HEADROOM * self.unit():
            self.rebase(position)
        if t == NEVER:
            return w * self.counted_growth()
        return w * growth(min(self.age(t, rest), HEADROOM))

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        return self.inner.add(event, self.weigh(event.t, event.rest, event.x, w))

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

    def add_slab(self, batch: Batch) -> None:
        rest: Any = 0.0 if batch.rest is None else batch.rest
        if batch.t is None:
            positions = np.arange(self.ticks + 1, self.ticks + 1 + batch.size)
            self.ticks += batch.size
        else:
            positions, latest = batch.t, batch.t.max()
            self.reach(latest, 0.0 if batch.rest is None else rest[positions == latest].max())
        used = np.ones(batch.size, bool) if batch.w is None else batch.w > 0
        for column in batch.columns:
            used &= column == column
        w = batch.w
        if used.any():
            self.rebase(max(self.origin, positions.max(initial=NEVER, where=used)))
            w = np.exp2(np.clip((positions - self.origin + rest) / self.unit(), FAINTEST, HEADROOM))
            w = w if batch.w is None else w * batch.w
        self.inner.add_batch(batch.replace(batch.names, batch.columns, w))

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        self.reach(t, 0.0)
        return self.inner.advance(t)

    @ccall
    def snapshot(self) -> State:
        result = self.inner.copy()
        if self.origin != NEVER:
            age = self.age(self.ticks, 0.0) if self.ticks else self.age(self.now, self.rest)
            # However long the silence, the last events keep enough weight to be read.
            result.fade(growth(max(-age, -130)))
        return result

    @ccall
    def blank(self) -> State:
        return decay_state(self.prototype, self.half_life)

    @ccall
    def copy(self) -> State:
        other: Decay = Decay.__new__(Decay)
        other.begin(self.prototype)
        self.copy_into(other)
        other.half_life, other.inner = self.half_life, self.inner.copy()
        other.ticks, other.origin, other.rest = self.ticks, self.origin, self.rest
        return other

    @cfunc
    def vet(self, other: State) -> cython.int:
        if self.ticks and cast(Decay, other).ticks:
            raise no_shared_order("states with a half-life")
        return self.inner.vet(cast(Decay, other).inner)

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        theirs = cast(Decay, other.copy())
        self.reach(theirs.now, theirs.rest)
        self.ticks += theirs.ticks
        origin = max(self.origin, theirs.origin)
        self.rebase(origin)
        theirs.rebase(origin)
        return self.inner.merge(theirs.inner, later)

    @ccall
    def fade(self, factor: double) -> cython.int:
        return self.inner.fade(factor)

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
            "inner": self.inner.dump(),
        }

    def refill(self, data: Any) -> None:
        ticks, origin, self.rest = data["ticks"], data["origin"], data["fraction"]
        self.ticks = saved_count(ticks)
        if origin is not None:
            self.origin = saved_count(origin) if self.ticks else saved_time(origin)
        sound = abs(self.rest) <= 1e3 and self.origin <= (self.ticks or self.now)
        require(sound, "a decayed state begins after it ends")
        self.inner.restore(data["inner"])
