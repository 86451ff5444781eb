"""The loop of `watch`: take, count, checkpoint, acknowledge, show."""

import math
import signal
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_mom.errors import Error, NotEnoughData

from ..cells import Options
from ..falls import NO_REGISTER, Falls
from ..job import Job
from .checkpoint import Checkpoint, locked
from .decoding import Decoder
from .deliveries import Delivery
from .feed import Feed
from .feed_events import Event, Key
from .repeats import UnclearReplay
from .resuming import resumed
from .screen import Display
from .tracker import Intake, Tracker, View

_PATIENCE = 0.1  # seconds between looks at the clock and at signals
_WORK_PER_REFRESH = 4  # so that a large table takes at most a fifth of the time


@dataclass(frozen=True)
class Settings:
    checkpoint: str | None
    checkpoint_every: float
    refresh: float
    alarm: float | None
    show_within: float  # seconds of the feed's own time, so that no interval is dropped unseen


class Watcher:
    def __init__(
        self, job: Job, options: Options, feed: Feed, display: Display, settings: Settings
    ) -> None:
        self._job, self._feed, self._display, self._settings = job, feed, display, settings
        self._decoder = Decoder(job, options, display.complain)
        self._checkpoint: Checkpoint | None = None
        self._unshown = True
        self._counts: tuple[int, int] | None = None  # of the last view
        self._shown_to = math.nan  # in the feed's time
        self._falls = Falls()
        self._registers: dict[Key, tuple[float, float]] = {}  # the latest time and reading
        self._keys_shown_to: dict[Key, float] = {}  # as a key's clock may be far from the others'

    def follow(self, empty: Any) -> None:
        """Until the feed ends, or a signal ends it."""
        path, alarm, feed = self._settings.checkpoint, self._settings.alarm, self._feed
        with ExitStack() as stack:
            self._tracker, session = Tracker(self._job, empty, alarm), None
            if path:
                stack.enter_context(locked(path))
                self._tracker, session = resumed(path, self._job, empty, alarm)
            session = feed.open(session, self._display.say)
            for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
                if name != "SIGHUP" or signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
                    signal.signal(signal.Signals[name], lambda *_: feed.stop())
            stack.enter_context(closing(feed))
            stack.enter_context(closing(self._display))
            self._checkpoint = Checkpoint(path, self._tracker, session) if path else None
            self._secure()  # the session's name, before the broker queues for it
            failure = self._loop()
            if isinstance(failure, UnclearReplay) and not failure.exact:
                raise failure  # some of the latest events were counted twice, so nothing is saved
            self._tracker.finish(self._reject)
            view = self._view()
            if self._checkpoint:
                self._checkpoint.write_whole()
            feed.acknowledge()
        if not isinstance(failure, OSError):
            self._display.finish(view, self._account(view), self._unshown)
        if failure:
            raise failure
        self._check_something_counted(view)

    def _loop(self) -> Exception | None:
        """Returns a failure that has left the state sound, and so worth saving."""
        feed, settings = self._feed, self._settings
        save_at = time.monotonic() + settings.checkpoint_every
        show_at = time.monotonic() + settings.refresh
        while not feed.ended:
            try:
                delivery = feed.take(min(_PATIENCE, settings.refresh))
            except (Error, OSError) as error:
                return error
            self._count(delivery)
            if failure := self._tracker.repeats.refusal or self._display.failure:
                return failure
            if self._falls.are_too_many:
                return Error(NO_REGISTER)
            if feed.waiting or time.monotonic() >= save_at:
                self._secure()
                save_at = time.monotonic() + settings.checkpoint_every
            if (start := time.monotonic()) >= show_at and not feed.ended:
                self._show()
                now = time.monotonic()
                show_at = now + max(settings.refresh, _WORK_PER_REFRESH * (now - start))
        return None

    def _count(self, delivery: Delivery) -> None:
        if not delivery.texts:
            return
        before = self._decoder.reader.tally.read
        for events in self._parts(self._decoder.events(delivery)):
            if self._job.readings == "counter":
                self._note_falls(events)
            intake = Intake(events, self._decoder.kind, time.time())
            for alarm in self._tracker.take(intake, self._reject):
                when = alarm.event.time
                self._display.alarm(alarm, self._tracker.moment(when) if when == when else None)
            if self._checkpoint:
                self._checkpoint.note(intake)
            self._unshown = True
        self._unshown |= self._decoder.reader.tally.read > before

    def _note_falls(self, events: list[Event]) -> None:
        steps = []
        for event in events:
            since, before = self._registers.get(event.key, (-math.inf, math.nan))
            if event.time >= since and not math.isnan(reading := event.values[-1]):
                self._registers[event.key] = event.time, reading
                steps.append((before, reading))
        self._falls.add(*np.reshape(steps, (-1, 2)).T)

    def _parts(self, events: list[Event]) -> Iterator[list[Event]]:
        """Between two parts the state is shown, as the later one may push intervals out."""
        start, within = 0, self._settings.show_within
        for at, event in enumerate(events if within < math.inf else ()):
            if abs(event.time - self._shown_to) < within:
                self._keys_shown_to[event.key] = self._shown_to
            elif event.time == event.time and not (
                abs(event.time - self._keys_shown_to.get(event.key, math.nan)) < within
            ):
                if at > start:
                    yield events[start:at]
                if self._shown_to == self._shown_to:
                    self._show()
                start, self._shown_to = at, event.time
                self._keys_shown_to[event.key] = event.time
        if events:
            yield events[start:]

    def _reject(self, event: Event, reason: object, column: str | None) -> None:
        self._decoder.reject(event, reason, column)
        self._unshown = True

    def _secure(self) -> None:
        if self._checkpoint:
            self._checkpoint.secure()
        self._feed.acknowledge()

    def _view(self) -> View:
        view = self._tracker.view(time.time())
        counts = view.state.n, view.state.n_missing
        by_clock = not self._job.time
        if counts != self._counts or (by_clock and self._job.readings == "time-weighted"):
            if self._checkpoint and by_clock and not self._unshown and not self._job.readings:
                self._checkpoint.note()  # a window has emptied in silence
            self._counts, self._unshown = counts, True
        return view

    def _show(self) -> None:
        if self._unshown or not self._job.time:
            view = self._view()
            if self._unshown or self._display.shows_clock:
                self._display.refresh(view, self._account(view))
            self._unshown = False

    def _account(self, view: View) -> str:
        # An event that has waited since an earlier run can turn out otherwise in this one.
        tally, repeated = self._decoder.reader.tally, max(self._tracker.repeats.count, 0)
        refused = self._tracker.repeats.refused
        late = view.state.n_late if view.state._nesting() else 0
        return (
            f"{tally.read:,} events: {max(tally.kept - repeated - refused, 0):,} taken, "
            f"{tally.filtered:,} filtered, {repeated:,} repeated, {tally.bad:,} bad"
            + (f", {refused:,} refused" if refused else "")
            + (f"; {late:,} have come too late" if late else "")
        )

    def _check_something_counted(self, view: View) -> None:
        if view.state.n or self._tracker.any_whole:
            return
        self._decoder.reader.check()
        tally = self._decoder.reader.tally
        if tally.kept > self._tracker.repeats.count:
            names = " and ".join(map(repr, self._job.wanted["numbers"]))
            scope = " under one key" if self._job.by and self._job.y else ""
            raise NotEnoughData(f"there is nothing to fit: no event had a value of {names}{scope}")
        if tally.bad:
            raise NotEnoughData("there is nothing to fit: the events were bad, as reported above")
