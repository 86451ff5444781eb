"""Telling an event that was seen before by its id."""

from collections import deque
from collections.abc import Iterable

import numpy as np

REMEMBERED = 100_000  # more than a broker can have in flight


class Repeats:
    """Remembers the latest ids. An event without one is never a repeat.

    >>> Repeats(["a"]).fresh(["b", "a", "b", None, None]).tolist()
    [True, False, False, True, True]
    """

    def __init__(self, ids: Iterable[str] = ()) -> None:
        self.ids = deque(dict.fromkeys(ids))  # oldest first
        self._known = set(self.ids)
        self.count = 0

    def fresh(self, ids: list[str | None]) -> np.ndarray:
        fresh = np.ones(len(ids), bool)
        order, known = self.ids, self._known
        for row, each in enumerate(ids):
            if each in known:
                fresh[row] = False
                self.count += 1
            elif each is not None:
                known.add(each)
                order.append(each)
                if len(order) > REMEMBERED:
                    known.remove(order.popleft())
        return fresh
