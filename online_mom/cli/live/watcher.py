"""The loop of `watch`: take, count, checkpoint, acknowledge, show."""

import signal
import time
from contextlib import closing
from typing import Any

import numpy as np

from online_mom._kernels import NEEDS_TIME

from ..job import Job
from ..reading import TOPIC, Chunk, Delivery, FeedReader, Options, TimeColumn
from ..saved import Saved
from .checkpoint import resumed
from .feed import Feed
from .repeats import Repeats
from .screen import Display

_PATIENCE = 0.1  # seconds between looks at the clock and at signals
_WORK_PER_REFRESH = 4  # so that a large table takes at most a fifth of the time


class Watcher:
    def __init__(
        self, job: Job, empty: Any, options: Options, display: Display, checkpoint: str | None
    ) -> None:
        self._job, self._display, self._checkpoint = job, display, checkpoint
        self._saved, self._repeats = Saved(empty, job), Repeats()
        self._by_arrival = not job.time and empty._timing == NEEDS_TIME
        wanted = job.wanted
        wanted["keys"] += [TOPIC] if job.id and job.topics else []
        self._reader = FeedReader(display.complain, options=options, **wanted)
        self._unsaved = self._unshown = True

    def follow(self, feed: Feed, checkpoint_every: float, refresh: float) -> None:
        """Until the feed ends, or a signal ends it."""
        with resumed(self._checkpoint, self._saved) as self._saved:
            self._repeats = Repeats(self._saved.ids)
            self._saved.session = feed.open(self._saved.session, self._display.say)
            for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
                if name != "SIGHUP" or signal.getsignal(signal.Signals[name]) != signal.SIG_IGN:
                    signal.signal(signal.Signals[name], lambda *_: feed.stop())
            with closing(feed), closing(self._display):
                self._secure(feed)  # the session's name, before the broker queues for it
                self._loop(feed, checkpoint_every, refresh)
        self._display.finish(self._saved.state, self._account(), self._unshown)
        if not self._saved.state.n:
            self._reader.check()

    def _loop(self, feed: Feed, checkpoint_every: float, refresh: float) -> None:
        save_at, show_at = time.monotonic() + checkpoint_every, time.monotonic() + refresh
        while not feed.ended:
            self._count(feed.take(min(_PATIENCE, refresh)))
            if feed.waiting or time.monotonic() >= save_at:
                self._secure(feed)
                save_at = time.monotonic() + checkpoint_every
            if (start := time.monotonic()) >= show_at and not feed.ended:
                try:
                    self._show()
                except OSError:  # whoever read the output has gone
                    self._secure(feed)
                    raise
                now = time.monotonic()
                show_at = now + max(refresh, _WORK_PER_REFRESH * (now - start))
        self._pass_time()
        self._secure(feed)

    def _count(self, delivery: Delivery) -> None:
        if not delivery.texts:
            return
        before = self._reader.tally.read
        chunk = self._reader.chunk(delivery)
        if chunk and self._job.id:
            chunk = chunk.only(self._repeats.fresh(self._ids(chunk, self._job.id)))
        if chunk:
            now = TimeColumn(np.full(len(chunk), time.time()), "seconds")
            arrived = now if self._by_arrival else None
            self._job.feed(self._saved.state, chunk, self._reader, arrived)
        if self._reader.tally.read > before:
            self._unsaved = self._unshown = True

    def _ids(self, chunk: Chunk, field: str) -> list[str | None]:
        """Each topic has ids of its own, as sensors number their messages alike."""
        ids = chunk.keys[field].to_pylist()
        if not self._job.topics:
            return ids
        topics = chunk.keys[TOPIC].to_pylist()
        return [each and f"{topic}\0{each}" for topic, each in zip(topics, ids, strict=True)]

    def _secure(self, feed: Feed) -> None:
        if self._checkpoint and self._unsaved:
            self._saved.ids = list(self._repeats.ids)
            self._saved.write(self._checkpoint)
        self._unsaved = False
        feed.acknowledge()

    def _pass_time(self) -> None:
        state = self._saved.state
        if self._by_arrival:
            before = state.n, state.n_missing
            state.advance(time.time())
            if (state.n, state.n_missing) != before:
                self._unsaved = self._unshown = True

    def _show(self) -> None:
        self._pass_time()
        if self._unshown:
            self._display.refresh(self._saved.state, self._account())
            self._unshown = False

    def _account(self) -> str:
        tally, repeated = self._reader.tally, self._repeats.count
        late = self._saved.state.n_late if self._saved.state._nesting() else 0
        return (
            f"{tally.read:,} events: {tally.kept - repeated:,} taken, {tally.filtered:,} filtered, "
            f"{repeated:,} repeated, {tally.bad:,} bad"
        ) + (f"; {late:,} have come too late for the window" if late else "")
