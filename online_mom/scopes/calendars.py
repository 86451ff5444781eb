"""Where intervals start: at multiples of a period on the local clock, through its changes."""

import math
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from online_mom._kernels import codes_of_integers
from online_mom.errors import Error
from online_mom.scopes.spans import SECOND

# A wild time must not fill memory with empty rows.
LONGEST_GAP = 100_000
MAX_EMPTY = 2_000_000

_HOUR = 3600 * SECOND
_WEEK = 168 * _HOUR
_LONG_AGO = -5 * 10**18  # before any time that an event can have
_EPOCH = datetime(1970, 1, 1)


def zone_name(tz: Any) -> str | None:
    if tz is None or isinstance(tz, str):
        return tz
    name = (
        "UTC"
        if tz is UTC or tz == timezone(timedelta(0))
        else getattr(tz, "key", None) or getattr(tz, "zone", None)
    )
    if not isinstance(name, str):
        raise Error(f"tz must be a ZoneInfo, or a name such as 'Europe/Paris', not {tz!r}")
    return name


class Calendar:
    """All times are nanoseconds since 1970 in UTC."""

    def __init__(self, period: int, tz: str | None) -> None:
        if tz is not None and period % SECOND:
            raise Error("with tz, the period must be a whole number of seconds")
        self.period = period
        try:
            self.zone: tzinfo | None = None if tz is None else ZoneInfo(tz)
        except (KeyError, ValueError, OSError):
            raise Error(f"there is no time zone {tz!r}") from None
        # No interval starts inside a quantum: clocks change by, and on, quarter hours.
        self.quantum = period if tz is None else math.gcd(period, _HOUR // 4)
        self.start = lru_cache(4096)(self._start)
        self._back = lru_cache(64)(self._back_from)

    def _offset(self, t: int) -> int:
        return _offset_of(datetime.fromtimestamp(t // SECOND, self.zone))

    def _start(self, t: int) -> int:
        t -= t % self.quantum
        if self.zone is None:
            return t
        while self.period > _HOUR and datetime.fromtimestamp(t // SECOND, self.zone).fold:
            t -= t % (_HOUR // 4) + self.quantum  # a repeated hour lengthens the interval before it
        offset = self._offset(t)
        wall = (t + offset) // self.period * self.period
        if self.period > _HOUR:
            return self.first_showing(wall)
        if self._offset(wall - offset) == offset:
            return wall - offset  # so a repeated hour makes intervals of its own
        while self._offset(t - self.quantum) == offset:  # back to the change of the clock
            t -= t % (_HOUR // 4) or _HOUR // 4
        jumped_over = self._wall(t - self.quantum) < wall
        return t if jumped_over else self.start(t - self.quantum)

    def first_showing(self, wall: int) -> int:
        """When the local clock first shows this time, or jumps over it."""
        local = (_EPOCH + timedelta(seconds=wall // SECOND)).replace(tzinfo=self.zone)
        start = wall - _offset_of(local)
        while self._wall(start - self.quantum) >= wall:
            start -= self.quantum
        return start

    def _wall(self, t: int) -> int:
        return t + self._offset(t)

    def after(self, start: int) -> int:
        """The start of the next interval."""
        if self.zone is None:
            return start + self.period
        t, step = start + max(self.quantum, self.period - 2 * _HOUR), min(self.period, _HOUR // 4)
        while self.start(t) <= start:
            t += step
        return self.start(t)

    def spanning(self, starts: Iterable[int], share: float) -> Iterator[tuple[int, int]]:
        """These starts and all between, each with 0, but a long gap as its start and its length."""
        edges = sorted(starts)
        gaps = np.diff(edges) // self.period - 1
        rising, budget = np.sort(gaps), max(share * MAX_EMPTY, 10 * len(edges))
        affordable = rising[(rising.cumsum() <= budget) & (rising <= LONGEST_GAP)]
        unlisted = rising[len(affordable)] if len(affordable) < len(rising) else math.inf
        for (start, end), gap in zip(pairwise(edges), gaps.tolist(), strict=True):
            yield start, 0
            start = self.after(start)
            if gap >= max(unlisted, 2):
                yield start, gap
                continue
            while start < end:
                yield start, 0
                start = self.after(start)
        yield edges[-1], 0

    def back(self, t: int, count: int) -> int:
        """The start of the interval `count` before the one that holds `t`."""
        start = self.start(t)
        if start - count * self.period < _LONG_AGO:
            return _LONG_AGO
        return start - count * self.period if self.zone is None else self._back(start, count)

    def _back_from(self, start: int, count: int) -> int:
        """In strides of up to a week, and one interval at a time across a change of the clock."""
        stride = longest = max(_WEEK // self.period, 1)
        while count:
            stride = min(stride, count)
            earlier = start - stride * self.period
            steady = (
                self._offset(earlier - 3 * _HOUR) == self._offset(start) == self._offset(earlier)
            )
            if steady and self._wall(start) % self.period == 0:
                start, count, stride = earlier, count - stride, longest
            elif stride > 1:
                stride //= 2
            else:
                start, count = self.start(start - self.quantum), count - 1
        return start

    def codes(self, times: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """A code for each time, and the distinct starts that the codes stand for."""
        codes, quanta = codes_of_integers(times // self.quantum)
        if self.zone is None:
            return codes, (np.asarray(quanta, np.int64) * self.quantum).tolist()
        starts, which = np.unique(
            [self.start(q * self.quantum) for q in quanta], return_inverse=True
        )
        return which[codes], starts.tolist()


def _offset_of(moment: datetime) -> int:
    """To the quarter hour, as every zone has been for decades."""
    return round((moment.utcoffset() or timedelta(0)) / timedelta(minutes=15)) * _HOUR // 4
