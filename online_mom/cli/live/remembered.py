"""The events that were taken, as hashes: the latest in full, and a sample of the older ones."""

from collections import deque
from hashlib import blake2b
from itertools import chain
from typing import Any, TypeAlias

import numpy as np

from .feed_events import Event

REMEMBERED = 100_000  # more than a broker can have in flight
_LANDMARKS = 65_536

Marks: TypeAlias = tuple[int, int, int]  # the hashes of an event, of its id and of its values


def hashed(value: object) -> int:
    return int.from_bytes(blake2b(ascii(value).encode(), digest_size=8).digest(), "little")


def marks_of(sender: int, event: Event) -> Marks:
    id_mark = hashed((sender, event.id))
    return id_mark ^ event.content, id_mark, hashed((sender, event.values))


class History:
    def __init__(self) -> None:
        self.taken = 0  # an event's place is how many were taken before it
        self.places: dict[int, int] = {}  # of the latest event with each hash
        self.recurring: set[int] = set()  # events that were taken more than once
        self.landmarks: set[int] = set()  # forgotten events whose hashes divide by the stride
        self.stride = 1
        self._recent: deque[Marks] = deque()

    def add(self, marks: Marks) -> None:
        if marks[0] in self.places:
            self.recurring.add(marks[0])
        self._recent.append(marks)
        for mark in marks:
            self.places[mark] = self.taken
        self.taken += 1
        if len(self._recent) > REMEMBERED:
            self._forget(self._recent.popleft(), self.taken - REMEMBERED - 1)

    def _forget(self, marks: Marks, place: int) -> None:
        for mark in marks:
            if self.places.get(mark) == place:
                del self.places[mark]
                self.recurring.discard(mark)
        if marks[0] % self.stride == 0:
            self.landmarks.add(marks[0])
        if len(self.landmarks) > _LANDMARKS:
            self.stride *= 2
            self.landmarks = {mark for mark in self.landmarks if mark % self.stride == 0}

    def dump(self) -> dict[str, Any]:
        return {
            "taken": self.taken,
            "recent": np.fromiter(chain.from_iterable(self._recent), "<u8").tobytes(),
            "landmarks": np.fromiter(self.landmarks, "<u8").tobytes(),
            "stride": self.stride,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        recent = np.frombuffer(saved["recent"], "<u8").reshape(-1, 3).tolist()
        self.taken = saved["taken"] - len(recent)
        for marks in recent:
            self.add(tuple(marks))
        self.landmarks = set(np.frombuffer(saved["landmarks"], "<u8").tolist())
        self.stride = max(saved["stride"], 1)
