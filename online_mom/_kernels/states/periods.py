"""The state of `Tumbling`: an inner state for each period."""

import heapq
from typing import Any

import cython
import numpy as np
from cython import cast, ccall, cclass, cfunc, declare, double, exceptval, final, longlong

if not cython.compiled:
    from ..input.clock import NEVER, extremes_of, floored
    from ..input.events import Batch, Event
    from ..input.saved_values import dumped_time, require, saved_integer, saved_time
    from .members import FEW_TO_SORT, Keyed
    from .protocol import State
    from .scoped import Scoped


@ccall
def periods_state(prototype: State, calendar: Any, keep: longlong) -> "Periods":
    """Keeps the latest `keep` periods of the calendar, or all of them if that is 0."""
    periods: Periods = Periods.__new__(Periods)
    periods.begin(prototype)
    periods.oldest = periods.earliest = NEVER
    periods.calendar, periods.keep = calendar, keep
    periods.quantum, periods.phase, periods.even = calendar.quantum, calendar.phase, calendar.even
    return periods


@final
@cclass
class Periods(Keyed):
    """Its keys are the times at which its periods start."""

    calendar = declare(object, visibility="readonly")
    quantum: longlong  # a length of time such that periods start only at its multiples
    phase: longlong  # by which all of those are moved
    even: cython.bint  # whether each of them starts a period
    keep: longlong
    starts: list  # a heap of the keys, made when some are first to be dropped
    oldest = declare(longlong, visibility="readonly")  # the first start that is kept
    earliest = declare(longlong, visibility="readonly")  # of all events' times
    last: State  # of the last event, which came in the quantum at `last_quantum`
    last_quantum: longlong

    @cfunc
    def enrol(self, key: Any, state: State) -> State:
        if self.starts is not None:
            heapq.heappush(self.starts, key)
        return Keyed.enrol(self, key, state)

    @cfunc
    @exceptval(check=False)
    def recall(self, t: longlong) -> cython.void:
        if t != NEVER and (t < self.earliest or self.earliest == NEVER):
            self.earliest = t

    @cfunc
    def drop_old(self) -> cython.int:
        if self.keep and self.now != NEVER:
            self.oldest, self.last = self.calendar.back(self.now, self.keep - 1), None
            if self.starts is None:
                self.starts = sorted(self.members)
            while self.starts and self.starts[0] < self.oldest:
                self.pop(heapq.heappop(self.starts))
        return 0

    @cfunc
    @cython.exceptval(-1)
    def add(self, event: Event, w: double) -> cython.int:
        self.recall(event.t)
        quantum = floored(event.t - self.phase, self.quantum) + self.phase
        later: cython.bint = quantum > self.now
        self.now = max(self.now, event.t)
        if later:
            self.drop_old()
        if self.last is None or quantum != self.last_quantum or self.shelf.watched:
            start = quantum if self.even else self.calendar.start(quantum)
            if start < self.oldest:
                self.n_late += 1
                return 0
            self.last, self.last_quantum = self.member(start), quantum
        return self.last.add(event, w)

    @cfunc
    @exceptval(check=False)
    def minds_lengths(self) -> cython.bint:
        return True

    @cfunc
    @exceptval(-1)
    def hold(self, event: Event, start: longlong) -> cython.int:
        """Cut the stretch at the edges."""
        stop: longlong = event.t + 1
        per_nanosecond = event.w / (stop - start)
        self.recall(start)
        if stop - 1 > self.now:
            later: cython.bint = self.now == NEVER or self.start_of(stop - 1) > self.now
            self.now = stop - 1
            if later:
                self.drop_old()
        while stop > max(
            start, self.oldest
        ):  # from the end back, so that dropped ones cost nothing
            edge = self.start_of(stop - 1)
            piece = (
                event.weighted(per_nanosecond * (stop - max(edge, start)))
                if edge > start or stop <= event.t
                else event
            )
            piece.t, stop = stop - 1, edge
            self.revise()
            self.member(edge).hold(piece, max(edge, start))
        return 0

    @cfunc
    @cython.inline
    @exceptval(-1, check=True)
    def start_of(self, t: longlong) -> longlong:
        quantum = floored(t - self.phase, self.quantum) + self.phase
        return quantum if self.even else self.calendar.start(quantum)

    @cfunc
    def hold_many(self, batch: Batch, starts: Any) -> cython.int:
        if self.prototype.minds_lengths() or self.keep:
            return State.hold_many(self, batch, starts)
        codes, edges = self.calendar.codes(batch.t)
        whole = (np.array(edges)[codes] <= starts) & (batch.w > 0)
        cut, rows = np.flatnonzero(~whole), np.flatnonzero(whole)
        State.hold_many(self, batch[cut], starts[cut])
        if not len(rows):
            return 0
        self.recall(starts[rows[0]])
        return self.distribute(batch[rows], codes[rows], edges, self.levels)

    @ccall
    def add_batch(self, batch: Batch) -> cython.int:
        if batch.size <= FEW_TO_SORT:
            return self.add_each(batch, 0, batch.size)
        self.recall(extremes_of(batch.t)[0])
        codes, starts = self.calendar.codes(batch.t)
        if self.keep:
            own = np.array(starts)[codes]
            newest = np.maximum.accumulate(own)
            behind = np.flatnonzero((own < newest) | (own < self.oldest))
            newest, which = np.unique(newest[behind], return_inverse=True)
            oldest = np.array(
                [self.calendar.back(t, self.keep - 1) for t in newest.tolist()], np.int64
            )
            self.n_late += int((own[behind] < np.maximum(oldest[which], self.oldest)).sum())
            self.now = max(self.now, batch.t.max())
            self.drop_old()
            kept = np.flatnonzero(own >= self.oldest)
            batch, codes = batch[kept], codes[kept]
        return self.distribute(batch, codes, starts, self.levels)

    @ccall
    @cython.exceptval(-1)
    def advance(self, t: longlong) -> cython.int:
        Keyed.advance(self, t)
        return self.drop_old()

    @ccall
    def blank(self) -> State:
        return periods_state(self.prototype, self.calendar, self.keep)

    @cfunc
    def copy_into(self, other: Scoped) -> cython.int:
        same = cast(Periods, other)
        same.oldest, same.earliest, same.starts, same.last = self.oldest, self.earliest, None, None
        return Keyed.copy_into(self, other)

    @cfunc
    def saved_order(self) -> list:
        return sorted(self.shelf.whole())

    @ccall
    def snapshot(self) -> State:
        total = self.prototype.blank()
        for start in self.saved_order():
            total.merge(self.shelf.find(start), True)
        return total

    @cfunc
    def find_peers(self, event: Event, found: list) -> cython.int:
        """Those of its own period, and of the last other one that has any."""
        own = self.shelf.find(self.calendar.start(event.t))
        for state in reversed(self.shelf.whole().values()):
            if state is not own:
                cast(State, state).find_peers(event, found)
                if found:
                    break
        return 0 if own is None else own.find_peers(event, found)

    @cfunc
    def join(self, other: Scoped, later: cython.bint) -> cython.int:
        Keyed.join(self, other, later)
        self.recall(cast(Periods, other).earliest)
        return self.drop_old()

    def contents(self) -> dict[str, Any]:
        return Keyed.contents(self) | {"earliest": dumped_time(self.earliest)}

    def refill(self, data: Any) -> None:
        Keyed.refill(self, data)
        self.earliest = saved_time(data["earliest"])
        require(self.earliest <= self.now, "periods begin after they end")
        count = self.size
        self.drop_old()
        require(self.size == count, "a period is too old to be kept")

    @cfunc
    def saved_key(self, key: Any) -> Any:
        sound = -(2**63) < saved_integer(key) <= self.now and self.calendar.start(key) == key
        require(sound, "a period is not one of the calendar's")
        return key
