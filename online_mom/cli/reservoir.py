"""A bounded random sample of the rows, to draw a fit over."""

from collections.abc import Sequence

import numpy as np


class Reservoir:
    """Up to `size` of the rows seen, each as likely as any other."""

    def __init__(self, width: int, size: int = 200_000) -> None:
        self._size, self._random = size, np.random.default_rng(0)
        self._lots, self.columns = np.empty(0), np.empty((width, 0))
        self._bar = 1.0  # a row stays while its lot is below this

    def add(self, columns: Sequence[np.ndarray]) -> None:
        lots = self._random.random(len(columns[0]))
        drawn = lots < self._bar
        self._lots = np.append(self._lots, lots[drawn])
        self.columns = np.hstack([self.columns, [column[drawn] for column in columns]])
        if len(self._lots) > self._size:
            order = np.argpartition(self._lots, self._size)
            self._bar, kept = self._lots[order[self._size]], order[: self._size]
            self._lots, self.columns = self._lots[kept], self.columns[:, kept]
