"""The state of `Rolling`: the events of the window, summed when they are read.

The feed is cut into laps, each as long as the window. So the window is always a tail of the last
lap (`runs`) and the whole of the present one (`back`).
"""

from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, double, exceptval, final, longlong

if not cython.compiled:
    from ..input.clock import NEVER, floored
    from ..input.event_bytes import dump_events, restore_events
    from ..input.events import Batch, Event, new_event
    from ..input.saved_values import require
    from .protocol import State, Tally
    from .scoped import Scoped, no_shared_order
    from .tails import Run, add_event, new_run


LEAST_SCALE = declare(cython.const[double], 2.0**-48)  # which keeps new weights from overflowing


def window_state(prototype: State, size: longlong, period: longlong) -> "Window":
    """Of `size` events or, if that is 0, of `period` nanoseconds."""
    window: Window = Window.__new__(Window)
    window.begin(prototype)
    window.size, window.period, window.runs, window.back = size, period, [], []
    window.lap, window.scale = NEVER, 1.0
    window.demand = [] if prototype.only_sums() is not None else [True]
    return window


@final
@cclass
class Window(Scoped):
    size = declare(longlong, visibility="readonly")
    period = declare(longlong, visibility="readonly")
    lap: longlong  # when the present lap began
    # An event that comes late for the last lap starts a run of its own. Runs of about the same
    # length are joined, so that there are only logarithmically many.
    runs: list
    back: list  # only ever appended to, so that copies can share it
    count: cython.Py_ssize_t  # how many of `back` are this window's
    total: State  # of the first `totalled` events of `back`
    totalled: cython.Py_ssize_t
    # Blocks would slow every reading, so the states have none until errors are first asked for.
    # That fills this list, which copies share.
    demand: list
    lean: cython.bint  # whether `total` is without blocks
    scale: double  # by which an outer decay has faded the weights, since they were last written

    @cfunc
    def present(self) -> list:
        return self.back[: self.count]

    @cfunc
    @cython.exceptval(-1)
    def push(self, event: Event) -> cython.int:
        if len(self.back) != self.count:  # a copy has gone on by itself
            self.back = self.present()
        self.back.append(event)
        self.count += 1
        return 0

    @cfunc
    def turn(self, keep_back: cython.bint) -> cython.int:
        self.runs = [new_run(self.present(), self.size > 0)] if keep_back and self.count else []
        self.back, self.count, self.total, self.totalled = [], 0, None, 0
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        if self.scale != 1:
            if self.scale < LEAST_SCALE:
                self.rescale()
            w /= self.scale
        if w != event.w:
            event = event.weighted(w)
        if event.t > self.now:
            self.advance(event.t)
        if self.size:
            if self.count == self.size:
                self.turn(True)
            self.push(event)
        elif event.t >= self.lap:
            self.push(event)
        elif self.now - event.t < self.period:
            self.add_straggler(event)
        else:
            self.n_late += 1
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add_quickly(self, key: Any, x: double, w: double) -> cython.bint:
        if self.depth or self.scale != 1 or not 0 < self.count < self.size:
            return False
        event = new_event()
        event.x, event.w = x, w
        self.push(event)
        return True

    @cfunc
    @exceptval(check=False)
    def minds_lengths(self) -> cython.bint:
        return True

    @cfunc
    @exceptval(-1)
    def hold(self, event: Event, start: longlong) -> cython.int:
        event.rest = start - event.t - 1
        return self.add(event, event.w) if self.size or event.t + self.period > self.now else 0

    @cfunc
    def hold_many(self, batch: Batch, starts: Any) -> cython.int:
        first = 0
        if self.period:
            first = np.searchsorted(batch.t, batch.t[batch.size - 1] - self.period)
        return State.hold_many(self, batch[first:], starts[first:])

    @cfunc
    def trim_stretches(self) -> cython.int:
        if not self.period:
            return 0
        trimmed = cast(Window, self.blank())
        self.copy_into(trimmed)
        trimmed.back, trimmed.count, trimmed.lap, trimmed.now = [], 0, NEVER, NEVER
        event: Event
        for event in self.events():
            within: double = event.t - (self.now - self.period)
            if within < -event.rest:
                event = event.weighted(event.w * within / -event.rest)
                event.rest = -within
            trimmed.add(event, event.w)
        trimmed.advance(self.now)
        return self.become(trimmed)

    @cfunc
    def add_straggler(self, event: Event) -> cython.int:
        events, runs = [event], self.runs[:]  # a replay may share the list
        while runs and len(cast(Run, runs[len(runs) - 1]).events) <= len(events):
            events = cast(Run, runs.pop()).events + events
        self.runs = [*runs, new_run(events, False)]
        return 0

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        if t > self.now:
            self.now = t
            if self.period and (self.lap == NEVER or t - self.period >= self.lap):
                lap = floored(t, self.period)
                self.turn(lap - self.period == self.lap)
                self.lap = lap
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        """Only the rows that will still be in the window become events."""
        i: cython.Py_ssize_t
        first: cython.Py_ssize_t = 0
        if self.size:
            if batch.t is not None and batch.size:
                self.advance(batch.t.max())
            skipped: longlong = (self.count + batch.size - 1) // self.size - 1  # whole laps
            if skipped > 0:
                first = skipped * self.size - self.count
                self.turn(False)
            return self.add_each(batch, first, batch.size)
        t: cython.const[longlong][:] = batch.t
        now = self.now
        for i in range(batch.size):
            now = max(now, t[i])
            self.n_late += now - t[i] >= self.period
        self.advance(now)
        for i in range(batch.size):
            if now - t[i] < self.period:
                event = batch.event(i)
                self.add(event, event.w)
        return 0

    @cfunc
    @cython.exceptval(-1)
    def expire(self, run: Run) -> cython.int:
        if self.size:
            run.start = self.count
            return 0
        return run.expire(self.now - self.period)

    @cfunc
    def pieces(self) -> list:
        """The states of the present lap and of each run's tail, which must not be changed."""
        lean: cython.bint = not self.demand
        if self.total is None or lean != self.lean:
            self.total, self.totalled, self.lean = self.prototype.blank(), 0, lean
        # If the summing is interrupted, no half-summed total must be left behind.
        total, self.total = self.total, None
        for i in range(self.totalled, self.count):
            add_event(total, cast(Event, self.back[i]), self.size + i, lean, False)
        self.total, self.totalled = total, self.count
        pieces = [total]
        run: Run
        for run in self.runs:
            self.expire(run)
            if run.start < len(run.events):
                pieces.append(run.tail(self.prototype, lean))
        return pieces

    @ccall
    def snapshot(self) -> State:
        pieces = self.pieces()
        result = cast(State, pieces.pop()).copy()
        while pieces:
            result.merge(cast(State, pieces.pop()), True)
        if self.lean and not self.prototype.is_independent():
            result.only_sums().source = self.replay()
        if self.now != NEVER:
            result.advance(self.now)
        if self.scale != 1:
            result.fade(self.scale)
            result.drop_faded()
        return result

    @cfunc
    def replay(self) -> "Replay":
        replay: Replay = Replay.__new__(Replay)
        replay.window, replay.back, replay.count = self, self.back, self.count
        replay.now, replay.demand = self.now, self.demand
        replay.runs = self.runs
        return replay

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        for piece in self.pieces():
            cast(State, piece).find_peers(event, found)
        return 0

    @cfunc
    def usual_worth(self) -> double:
        return min([cast(State, piece).usual_worth() for piece in self.pieces()])

    @cfunc
    def find_variables(self, arriving: cython.bint, t: longlong, found: dict) -> cython.int:
        events = self.events()
        event: Event
        for event in events[1:] if len(events) == self.size and arriving else events:
            stays: cython.bint = not self.period or t < event.t + self.period
            if stays and event.x == event.x and event.names is not None:
                found.update(dict.fromkeys(event.names))
        return 0

    @cfunc
    def copy_into(self, other: Scoped) -> cython.int:
        same = cast(Window, other)
        same.lap, same.back, same.count, same.scale = self.lap, self.back, self.count, self.scale
        same.demand = self.demand
        return Scoped.copy_into(self, other)

    @cfunc
    @cython.exceptval(-1)
    def become(self, spent: State) -> cython.int:
        self.runs, self.total = cast(Window, spent).runs, None
        return Scoped.become(self, spent)

    @cfunc
    def events(self) -> list:
        """Those in the window."""
        events = []
        run: Run
        for run in self.runs:
            self.expire(run)
            events += run.events[run.start :]
        return events + self.present()

    @ccall
    def blank(self) -> State:
        return window_state(self.prototype, self.size, self.period)

    @ccall
    def copy(self) -> State:
        other = cast(Window, self.blank())
        self.copy_into(other)
        other.runs = [cast(Run, run).copy() for run in self.runs]
        if self.total is not None:
            other.total, other.totalled, other.lean = self.total.copy(), self.totalled, self.lean
        return other

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        theirs = cast(Window, other)
        if self.size and self.count and theirs.count:
            raise no_shared_order("windows")
        self.advance(theirs.now)
        if not self.count and not self.runs and (self.size or self.now == theirs.now):
            own = cast(Window, theirs.copy())
            self.runs, self.back, self.count, self.total = own.runs, own.back, own.count, None
            self.scale = own.scale
            return 0
        event: Event
        for event in theirs.events():
            if self.now - event.t < self.period:
                self.add(event, faded_weight(event.w, theirs.scale))
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.scale *= factor
        return self.scale > 0

    @cfunc
    def rescale(self) -> cython.int:
        runs = [
            new_run(faded(cast(Run, run).events, self.scale), cast(Run, run).ordered)
            for run in self.runs
        ]
        self.runs, self.back, self.total = runs, faded(self.present(), self.scale), None
        self.scale = 1.0
        return 0

    @ccall
    def tally(self) -> Tally:
        # An inner scope is fed the events out of order, so its count of late ones means nothing.
        inner = self.snapshot().tally()
        return Tally(inner.n, inner.n_missing + self.n_untimed, self.n_late)

    @ccall
    def copy_to_read(self) -> State:
        self.pieces()  # so that the events are summed once here, and not again in each copy
        return self.copy()

    def contents(self) -> dict[str, Any]:
        run: Run
        for run in self.runs:
            run.sort()
        laps = [cast(Run, each).events for each in self.runs] + [self.present()]
        return {"runs": [dump_events(events, self.levels) for events in laps], "scale": self.scale}

    def refill(self, data: Any) -> None:
        *earlier, self.back = [restore_events(run, self.levels) for run in data["runs"]]
        self.count, self.scale = len(self.back), data.get("scale", 1.0)
        require(0 <= self.scale <= 1, "the scale of a window is out of range")
        self.runs = [new_run(events, self.size > 0) for events in earlier]
        event: Event
        if self.size:
            full = [len(events) for events in earlier] in ([], [self.size])
            require(full and bool(earlier) <= self.count <= self.size, "a window is the wrong size")
        elif self.now == NEVER:
            require(not earlier and not self.back, "a window has events but no time")
        else:
            self.lap = floored(self.now, self.period)
            for event in self.back:
                require(self.lap <= event.t <= self.now, "an event is outside its window")
            for events in earlier:
                for event in events:
                    require(
                        self.lap - self.period <= event.t < self.lap,
                        "an event is outside its window",
                    )
        self.snapshot()  # the prototype must be able to take these events


@final
@cython.no_gc
@cython.freelist(8)
@cclass
class Replay:
    """What a window held at one moment, from which the blocks of its snapshot can be made."""

    window: Window
    runs: list
    back: list
    count: cython.Py_ssize_t
    now: longlong
    demand: list

    def __call__(self) -> Any:
        self.demand[:] = [True]
        then = cast(Window, self.window.blank())
        then.back, then.count, then.now, then.demand = self.back, self.count, self.now, self.demand
        then.runs = [new_run(cast(Run, run).events, True) for run in self.runs]
        return then.snapshot().only_sums()


@cfunc
@cython.exceptval(check=False)
def faded_weight(w: double, factor: double) -> double:
    """An event that has any weight keeps enough to be counted."""
    return max(w * factor, 1e-289) if w else 0.0


@cfunc
def faded(events: list, factor: double) -> list:
    return [
        cast(Event, event).weighted(faded_weight(cast(Event, event).w, factor)) for event in events
    ]
