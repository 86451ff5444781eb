"""From the texts that a feed delivers to events."""

import dataclasses
import json
import time
from collections.abc import Callable
from itertools import repeat
from typing import Any

import numpy as np

from ..cells import Chunk, Options
from ..job import Job
from ..reading.names import positions
from ..sentinels import Sentinels, advice
from .deliveries import Delivery, FeedReader
from .feed_events import Event
from .payloads import Payloads
from .remembered import hashed
from .repeats import counter_in


class Decoder:
    def __init__(self, job: Job, options: Options, complain: Callable[[str], None]) -> None:
        self._job, self._payloads = job, Payloads(job)
        self.reader = FeedReader(complain, options=options, **job.wanted)
        self.kind: Any = None  # how the times of --time are written
        self._decimal, self._lines = options.decimal, 0
        self._has_format = bool(job.topics)
        judged = [] if "none" in options.missing else job.wanted["numbers"]
        self._sentinels = {name: Sentinels(name) for name in judged}

    def events(self, delivery: Delivery) -> list[Event]:
        events, start, end = [], 0, len(delivery.texts)
        while not self._has_format and start < end:  # any line may be the first bare number
            self._payloads.note_opening(delivery.texts[start], self._decimal)
            events += self._decoded(_part(delivery, start, start + 1))
            start += 1
        return events + self._decoded(_part(delivery, start, end)) if start < end else events

    def _decoded(self, delivery: Delivery) -> list[Event]:
        job, first = self._job, self._lines + 1
        self._lines += len(delivery.texts)
        texts = self._payloads.rewritten(delivery.texts, delivery.topics)
        chunk = self.reader.chunk(dataclasses.replace(delivery, texts=texts))
        self._has_format = chunk is not None
        if not (chunk := chunk and self._without_codes(chunk)):
            return []
        places = (chunk.lines - first).tolist()
        numbers = np.array([chunk.numbers[name] for name in job.wanted["numbers"]])
        values = [*zip(*numbers.tolist(), strict=True)]
        absent: list[tuple[int, ...]] = [()] * len(chunk)
        if len(numbers) > 1 or job.readings:
            for row in np.flatnonzero(np.isnan(numbers).any(axis=0)).tolist():
                absent[row] = self._absent_from(texts[places[row]])
        times = [time.time()] * len(chunk)
        if job.time:
            times, self.kind = chunk.times[job.time].seconds.tolist(), chunk.times[job.time].kind
        keys = zip(*(chunk.keys[name].to_pylist() for name in job.by), strict=True)
        columns = (
            chunk.lines.tolist(),
            keys if job.by else repeat(()),
            map(delivery.topics.__getitem__, places) if delivery.topics else repeat(None),
            times,
            values,
            absent,
            *self._identities(chunk, [texts[at] for at in places], times, values),
        )
        return [*map(Event._make, zip(*columns, strict=False))]

    def _without_codes(self, chunk: Chunk) -> Chunk:
        keep = np.ones(len(chunk), bool)
        for name, column in self._sentinels.items():
            for row, value in enumerate(chunk.numbers[name].tolist()):
                if column.is_code(value) and keep[row]:
                    keep[row] = False
                    self.reader.reject(chunk, row, advice(value), name)
        return chunk if keep.all() else chunk.only(keep)

    def _identities(
        self, chunk: Chunk, texts: list[str], times: list[float], values: list[Any]
    ) -> tuple[Any, Any]:
        """Counters come round and are shared, so the whole message must agree. Other ids are
        unique, so a repeat may differ in fields that are not read.
        """
        if not self._job.id:
            return repeat(None), repeat(0)
        ids = chunk.keys[self._job.id].to_pylist()
        return ids, [
            hashed(text.strip() if counter_in(id) is not None else (own, self._job.time and when))
            for id, text, when, own in zip(ids, texts, times, values, strict=True)
        ]

    def _absent_from(self, text: str) -> tuple[int, ...]:
        try:
            fields = [*json.loads(text.strip())]
        except (ValueError, TypeError, RecursionError):  # a row of CSV, which has every column
            return ()
        names = self._job.wanted["numbers"]
        return tuple(at for at, name in enumerate(names) if not positions(name, fields))

    def reject(self, event: Event, reason: object, column: str | None) -> None:
        """Count an event as bad after all, and say where it was."""
        origin = "message" if self._job.topics else "line"
        self.reader.reject(Chunk({}, {}, {}, origin, np.array([event.line])), 0, reason, column)


def _part(delivery: Delivery, start: int, end: int) -> Delivery:
    broken = {at - start: why for at, why in delivery.broken.items() if start <= at < end}
    return Delivery(
        delivery.texts[start:end], broken, delivery.topics and delivery.topics[start:end]
    )
