"""Rows of totals whose label is absent or unknown. Their value gives them away."""

import math
from collections.abc import Iterator

import numpy as np

_FEWEST = 12  # values that a total sums
_DWARFS = 6  # times the largest of them. A real value is almost never both this and their sum.


class Totals:
    """Watches one column of one file for the sum of the values since its start or last total."""

    def __init__(self) -> None:
        self._sum = self._largest = 0.0
        self._count = 0
        self._earlier = 0.0  # the sum of the totals so far

    def rows_in(self, values: np.ndarray) -> Iterator[int]:
        start, size = 0, len(values)
        while start < len(values):
            row = self._first_total(values[start : start + size])
            if row is None:
                start, size = start + size, 2 * size
            else:  # the next may be near, and many long searches would take square time
                yield start + row
                start, size = start + row + 1, 64

    def _first_total(self, values: np.ndarray) -> int | None:
        """The values before it are taken in."""
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        if math.isnan(high):
            return None
        peak = max(high, -low)
        if peak >= _DWARFS * self._largest:
            known = np.nan_to_num(values)
            sums = self._sum + np.append(0, known[:-1]).cumsum()
            largest = np.maximum.accumulate(np.append(self._largest, abs(known[:-1])))
            counts = self._count + np.append(0, known[:-1] != 0).cumsum()
            # The rows may be rounded for display, and their total not.
            slack = abs(known) * np.where(counts < 100, 1e-9, 1e-4)
            section = (abs(known - sums) <= slack) & (counts >= _FEWEST)
            grand = (abs(known - sums - self._earlier) <= slack) & (self._earlier != 0)
            rows = np.flatnonzero((section | grand) & (abs(known) >= _DWARFS * largest))
            if len(rows):
                self._earlier += sums[rows[0]]
                self._sum, self._largest, self._count = 0.0, 0.0, 0
                return int(rows[0])
        total = values.sum()
        self._sum += np.nansum(values) if math.isnan(total) else total
        self._largest = max(self._largest, peak)
        self._count += len(values) if self._count > 100 else int((abs(values) > 0).sum())
        return None
