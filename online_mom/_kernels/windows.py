"""The state of `Rolling`: the events of the window, summed when they are read.

Events fall into blocks as long as the window, which is therefore a tail of the last block (`runs`)
and the whole of the present one (`back`).
"""

from typing import Any

import cython
from cython import cast, ccall, cclass, cfunc, declare, double, final, longlong

if not cython.compiled:
    from .clock import NEVER
    from .events import Batch, Event
    from .runs import Run, add_events, dump_events, new_run, restore_events
    from .scoped import Scoped, advance_inner, no_shared_order
    from .states import State, require


@cfunc
@cython.exceptval(check=False)
def floored(t: longlong, period: longlong) -> longlong:
    remainder = t % period
    return t - remainder - (period if remainder < 0 else 0)


def window_state(prototype: State, size: longlong, period: longlong) -> "Window":
    """Of `size` events or, if that is 0, of `period` nanoseconds."""
    window: Window = Window.__new__(Window)
    window.begin(prototype)
    window.size, window.period, window.runs, window.back = size, period, [], []
    window.block = NEVER
    return window


@final
@cclass
class Window(Scoped):
    size = declare(longlong, visibility="readonly")
    period = declare(longlong, visibility="readonly")
    block: longlong  # when the present block began
    # Latecomers to the last block join it as new runs, merged like the digits of a binary counter.
    runs: list
    back: list  # only ever appended to, so that copies can share it
    count: cython.Py_ssize_t  # how many of `back` are this window's
    total: State  # of the first `summed` events of `back`
    summed: cython.Py_ssize_t

    @cfunc
    def present(self) -> list:
        return self.back[: self.count]

    @cfunc
    @cython.exceptval(-1)
    def append(self, event: Event) -> cython.int:
        if len(self.back) != self.count:  # a copy has gone on by itself
            self.back = self.present()
        self.back.append(event)
        self.count += 1
        return 0

    @cfunc
    def turn(self, keep_back: cython.bint) -> cython.int:
        self.runs = [new_run(self.present(), self.size > 0)] if keep_back and self.count else []
        self.back, self.count, self.total, self.summed = [], 0, None, 0
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        if w != event.w:
            event = event.weighted(w)
        if event.t > self.now:
            self.advance(event.t)
        if self.size:
            if self.count == self.size:
                self.turn(True)
            self.append(event)
        elif event.t >= self.block:
            self.append(event)
        elif self.now - event.t < self.period:
            self.add_straggler(event)
        else:
            self.n_late += 1
        return 0

    @cfunc
    def add_straggler(self, event: Event) -> cython.int:
        events, runs = [event], self.runs
        while runs and len(cast(Run, runs[len(runs) - 1]).events) <= len(events):
            events = cast(Run, runs.pop()).events + events
        runs.append(new_run(events, False))
        return 0

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        if t > self.now:
            self.now = t
            if self.period and (self.block == NEVER or t - self.period >= self.block):
                block = floored(t, self.period)
                self.turn(block - self.period == self.block)
                self.block = block
        return 0

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        """Only the rows that will still be in the window become events."""
        i: cython.Py_ssize_t
        first: cython.Py_ssize_t = 0
        if self.size:
            if batch.t is not None and batch.size:
                self.advance(batch.t.max())
            skipped: longlong = (self.count + batch.size - 1) // self.size - 1  # whole blocks
            if skipped > 0:
                first = skipped * self.size - self.count
                self.turn(False)
            for i in range(first, batch.size):
                event = batch.event(i)
                self.add(event, event.w)
            return 0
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

    @ccall
    def snapshot(self) -> State:
        if self.total is None:
            self.total, self.summed = self.prototype.blank(), 0
        total, self.total = self.total, None  # not kept half summed, should this be interrupted
        add_events(total, self.back, self.summed, self.count)
        self.total, self.summed = total, self.count
        result = total.copy()
        run: Run
        for run in self.runs:
            self.expire(run)
            tail = run.tail(self.prototype)
            if tail is not None:
                result.absorb(tail)
        advance_inner(result, self.now)
        return result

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
        twin = cast(Window, self.blank())
        self.copy_into(twin)
        twin.block, twin.back, twin.count = self.block, self.back, self.count
        twin.runs = [cast(Run, run).twin() for run in self.runs]
        if self.total is not None:
            twin.total, twin.summed = self.total.copy(), self.summed
        return twin

    @cfunc
    def vet(self, other: Scoped) -> cython.int:
        if self.size and self.count and cast(Window, other).count:
            raise no_shared_order("windows")
        return 0

    @cfunc
    def join(self, other: Scoped) -> cython.int:
        theirs = cast(Window, other)
        self.advance(theirs.now)
        if not self.count and not self.runs and (self.size or self.now == theirs.now):
            twin = cast(Window, theirs.copy())
            self.runs, self.back, self.count, self.total = twin.runs, twin.back, twin.count, None
            return 0
        event: Event
        for event in theirs.events():
            if self.now - event.t < self.period:
                self.add(event, event.w)
        return 0

    @ccall
    def fade(self, factor: double) -> cython.int:
        self.runs = [
            new_run(faded(cast(Run, run).events, factor), cast(Run, run).ordered)
            for run in self.runs
        ]
        self.back, self.total = faded(self.present(), factor), None
        return 0

    def tally(self) -> tuple[int, int, int]:
        n, n_missing, _ = self.snapshot().tally()  # summed backwards, so its late ones are not
        return n, n_missing + self.n_untimed, self.n_late

    def contents(self) -> Any:
        run: Run
        for run in self.runs:
            run.sort()
        blocks = [cast(Run, each).events for each in self.runs] + [self.present()]
        return [dump_events(events, self.levels) for events in blocks]

    def refill(self, contents: Any) -> None:
        *earlier, self.back = [restore_events(block, self.levels) for block in contents]
        self.count = len(self.back)
        self.runs = [new_run(events, self.size > 0) for events in earlier]
        event: Event
        if self.size:
            full = [len(events) for events in earlier] in ([], [self.size])
            require(full and bool(earlier) <= self.count <= self.size, "a window is the wrong size")
        elif self.now == NEVER:
            require(not earlier and not self.back, "a window has events but no time")
        else:
            self.block = floored(self.now, self.period)
            for event in self.back:
                require(self.block <= event.t <= self.now, "an event is outside its window")
            for events in earlier:
                for event in events:
                    require(
                        self.block - self.period <= event.t < self.block,
                        "an event is outside its window",
                    )
        self.snapshot()  # the prototype must be able to take these events


@cfunc
def faded(events: list, factor: double) -> list:
    return [cast(Event, event).weighted(cast(Event, event).w * factor) for event in events]
