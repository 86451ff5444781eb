"""Where intervals start: at multiples of a period, or at months, on the local clock."""

import math
from calendar import monthrange
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from itertools import pairwise
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from online_mom._kernels import KINDS, codes_of_integers, parse_time
from online_mom.errors import Error, InvalidObservation
from online_mom.scopes.spans import SECOND, period_in_nanoseconds

# A wild time must not fill memory with empty rows.
LONGEST_GAP = 100_000
MAX_EMPTY = 2_000_000

_HOUR = 3600 * SECOND
_WEEK = 168 * _HOUR
_LONG_AGO = -5 * 10**18  # before any time that an event can have
_EPOCH = datetime(1970, 1, 1)
_DAY = 24 * _HOUR
_MONDAY = 4 * _DAY
NAMED: dict[Any, timedelta] = {"day": timedelta(days=1), "week": timedelta(weeks=1)}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}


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

    def __init__(self, period: int, tz: str | None, origin: Any) -> None:
        if tz is not None and period % SECOND:
            raise Error("with tz, the period must be a whole number of seconds")
        self.period = period
        try:
            self.zone: tzinfo | None = None if tz is None else ZoneInfo(tz)
        except (KeyError, ValueError, OSError):
            raise Error(f"there is no time zone {tz!r}") from None
        self.origin = self._reduced(self._on_the_wall(origin))
        # No interval starts inside a quantum: clocks change by, and on, quarter hours.
        self.quantum = self._step if tz is None else math.gcd(self._step, _HOUR // 4, self.origin)
        self.phase = self.origin % self.quantum
        self.even = tz is None and self.quantum == period
        self.start = lru_cache(4096)(self._start)
        self._back = lru_cache(64)(self._back_from)

    @property
    def _step(self) -> int:
        return self.period

    @property
    def _usual_origin(self) -> int:
        return 0 if self.period % _WEEK else _MONDAY

    def _reduced(self, wall: int) -> int:
        """The first origin from 1970 on that gives the same edges."""
        return wall % self.period

    def _on_the_wall(self, origin: Any) -> int:
        if origin is None or isinstance(origin, timedelta):
            return self._usual_origin + (origin or timedelta(0)) // timedelta(microseconds=1) * 1000
        try:
            t, _, kind = parse_time(origin)
        except InvalidObservation:
            raise Error(
                f"origin must be the start of an interval, or a timedelta, not {origin!r:.60}"
            ) from None
        if t % (SECOND if self.zone else 1000):
            raise Error(f"origin must be a whole number of {'' if self.zone else 'micro'}seconds")
        return t if self.zone is None or KINDS[kind] == "naive" else self._wall(t)

    @property
    def described_origin(self) -> datetime | None:
        """On the local clock, or None for the usual one."""
        return None if self.origin == self._usual_origin else _as_datetime(self.origin)

    def _floor(self, wall: int) -> int:
        return wall - (wall - self.origin) % self.period

    def offset(self, t: int) -> int:
        return _offset_of(datetime.fromtimestamp(t // SECOND, self.zone))

    def _start(self, t: int) -> int:
        t -= (t - self.phase) % self.quantum
        if self.zone is None:
            return self._floor(t)
        while self.period > _HOUR and datetime.fromtimestamp(t // SECOND, self.zone).fold:
            t -= t % (_HOUR // 4) + self.quantum  # a repeated hour lengthens the interval before it
        offset = self.offset(t)
        wall = self._floor(t + offset)
        if self.period > _HOUR:
            return self.first_showing(wall)
        if self.offset(wall - offset) == offset:
            return wall - offset  # so a repeated hour makes intervals of its own
        while self.offset(t - self.quantum) == offset:  # back to the change of the clock
            t -= t % (_HOUR // 4) or _HOUR // 4
        jumped_over = self._wall(t - self.quantum) < wall
        return t if jumped_over else self.start(t - self.quantum)

    def first_showing(self, wall: int) -> int:
        """When the local clock first shows this time, or jumps over it."""
        local = _as_datetime(wall).replace(tzinfo=self.zone)
        start = wall - _offset_of(local)
        while self._wall(start - self.quantum) >= wall:
            start -= self.quantum
        return start

    def _wall(self, t: int) -> int:
        return t + self.offset(t)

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
        gaps = np.rint(np.diff(edges) / self.period).astype(np.int64) - 1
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
            steady = self.offset(earlier - 3 * _HOUR) == self.offset(start) == self.offset(earlier)
            if steady and self._floor(self._wall(start)) == self._wall(start):
                start, count, stride = earlier, count - stride, longest
            elif stride > 1:
                stride //= 2
            else:
                start, count = self.start(start - self.quantum), count - 1
        return start

    def codes(self, times: np.ndarray) -> tuple[np.ndarray, list[int]]:
        """A code for each time, and the distinct starts that the codes stand for."""
        codes, quanta = codes_of_integers(times, self.quantum, self.phase)
        if self.even:
            return codes, list(quanta)
        starts, which = np.unique([*map(self.start, quanta)], return_inverse=True)
        return which.astype(np.int32)[codes], starts.tolist()


class Months(Calendar):
    """Intervals of whole months. An origin on the 31st starts a shorter month on its last day."""

    def __init__(self, months: int, tz: str | None, origin: Any) -> None:
        if isinstance(origin, timedelta) and not 0 <= origin.days < 28:
            raise Error("months differ in length: give origin as a date, or as 0 to under 28 days")
        self.months = months
        super().__init__(months * 2_629_746 * SECOND, tz, origin)  # which is their mean length

    @property
    def _step(self) -> int:
        return _DAY

    @property
    def _usual_origin(self) -> int:
        return 0

    def _reduced(self, wall: int) -> int:
        given = _as_datetime(wall)
        month = (given.month - 1) % self.months + 1
        # A leap year has every day that the origin's own month may have.
        return (
            _as_nanoseconds(given.replace(1972 if (month, given.day) == (2, 29) else 1970, month))
            if given.day <= monthrange(1972, month)[1]
            else wall
        )

    def _edge(self, count: int) -> int:
        """On the local clock, so many intervals after the origin."""
        origin = _as_datetime(self.origin)
        year, month = divmod(12 * origin.year + origin.month - 1 + count * self.months, 12)
        return _as_nanoseconds(
            origin.replace(year, month + 1, min(origin.day, monthrange(year, month + 1)[1]))
        )

    def _count(self, wall: int) -> int:
        count = (wall - self.origin) // self.period + 1
        while self._edge(count) > wall:
            count -= 1
        return count

    def _floor(self, wall: int) -> int:
        return self._edge(self._count(wall))

    def _moved(self, start: int, count: int) -> int:
        if self.zone is None:
            return self._edge(self._count(start) + count)
        return self.first_showing(self._edge(self._count(self._wall(start)) + count))

    def after(self, start: int) -> int:
        return self._moved(start, 1)

    def back(self, t: int, count: int) -> int:
        return (
            _LONG_AGO if t - count * self.period < _LONG_AGO else self._moved(self.start(t), -count)
        )


def calendar_of(period: Any, tz: str | None, origin: Any) -> Calendar:
    if period in _MONTHS:
        return Months(_MONTHS[period], tz, origin)
    if isinstance(period, str) and period not in NAMED:
        names = ", ".join([*NAMED, *_MONTHS])
        raise Error(f"period must be seconds, a timedelta, or one of {names}, not {period!r}")
    span = period_in_nanoseconds(NAMED.get(period, period))
    return _usual_calendar(span, tz, None) if origin is None else Calendar(span, tz, origin)


_usual_calendar = lru_cache(32)(Calendar)  # so that clones share what it has worked out


def _as_datetime(wall: int) -> datetime:
    return _EPOCH + timedelta(microseconds=wall // 1000)


def _as_nanoseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1) * 1000


def _offset_of(moment: datetime) -> int:
    return _to_the_quarter_hour(moment.utcoffset() or timedelta(0))


@lru_cache(64)
def _to_the_quarter_hour(offset: timedelta) -> int:
    """As every zone has been for decades."""
    return round(offset / timedelta(minutes=15)) * _HOUR // 4
