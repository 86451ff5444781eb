"""Whole events from variables that come in messages of their own."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

from ..job import Job
from .deliveries import TOPIC
from .feed_events import Event, Key

_SENDERS_KEPT = 100_000


class Pairing:
    """Holds each reading until its next. A reading of y makes an event; by time, any reading does.

    A sender that has sent all the variables in one message is not paired: what it omits is missing.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        self._target = len(job.x) if job.y else 0  # the place of the value that is fitted
        self._max_gap = float(job.max_gap or math.inf)
        self._held: dict[Key | None, dict[int, tuple[float, float]]] = {}  # None: for every key
        self._whole: set[tuple[str | None, Key]] = set()

    def paired(self, events: Iterable[Event]) -> Iterator[Event]:
        for event in events:
            if not event.absent:
                if len(self._whole) < _SENDERS_KEPT:
                    self._whole.add((event.topic, event.key))
                yield event
            elif len(event.absent) == len(event.values):
                if not self._job.readings:  # a message on another matter does not end a reading
                    yield event
            elif (event.topic, event.key) in self._whole:
                yield event
            else:
                yield from self._completed(event)

    def _completed(self, event: Event) -> Iterator[Event]:
        owner = None if self._is_for_every_key(event) else event.key
        self._held.setdefault(owner, {}).update(
            (at, (value, event.time))
            for at, value in enumerate(event.values)
            if at not in event.absent
        )
        if self._target in event.absent and self._job.readings != "time-weighted":
            return
        for key in [*self._held] if owner is None else [owner]:
            if key is not None and self._target in self._held[key]:
                held = self._held.get(None, {}) | self._held[key]
                readings = (held.get(at, (math.nan, 0.0)) for at in range(len(event.values)))
                values = tuple(
                    math.nan if event.time - since > self._max_gap else value
                    for value, since in readings
                )
                yield event._replace(key=key, values=values)

    def _is_for_every_key(self, event: Event) -> bool:
        """Such as the weather: it has no key, or its key is a topic that the options spell out."""
        job = self._job
        named = {*job.topics, *job.x, *(name.rpartition(":")[0] for name in job.x)}
        by_topic = any(name.partition(".")[0] == TOPIC for name in job.by)
        is_common = not any(event.key) or (by_topic and event.topic in named)
        return is_common and self._target in event.absent

    def dump(self) -> dict[str, Any]:
        held = [(key, [*own.items()]) for key, own in self._held.items()]
        return {"held": held, "whole": [*self._whole]}

    def restore(self, saved: dict[str, Any]) -> None:
        self._held = {key: dict(own) for key, own in saved["held"]}
        self._whole = set(saved["whole"])
