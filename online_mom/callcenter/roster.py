"""From some weeks of calls to the agents for each weekday and interval."""

import math
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np

from online_mom.callcenter.amounts import amount, share
from online_mom.callcenter.arrivals import (
    UNLIKELY,
    by_start,
    count_of,
    cut_short,
    intervals_in,
    span_of,
)
from online_mom.callcenter.calls import Calls
from online_mom.callcenter.demand import forecast
from online_mom.callcenter.planning import Queue
from online_mom.callcenter.pooling import pooled_means, pooled_volumes
from online_mom.callcenter.workload import Handling, handling_of, patience_of
from online_mom.contract import Contract
from online_mom.errors import Error, NotEnoughData
from online_mom.reports.frames import frame_library
from online_mom.scopes.keyed import Grouped
from online_mom.scopes.spans import SECOND

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
DAY = 86400


class Shift(NamedTuple):
    """One row of a plan."""

    weekday: str
    interval: str
    calls: float
    aht: float
    agents: int
    on_phones: int
    service_level: float
    occupancy: float


@dataclass(frozen=True)
class Goals:
    target: float = 0.8
    shrinkage: float = 0.0
    max_occupancy: float = 0.9

    def __post_init__(self) -> None:
        share("target", self.target)
        if amount("shrinkage", self.shrinkage) >= 1:
            raise Error(f"shrinkage must be a share below 1, such as 0.3, not {self.shrinkage!r}")
        if not 0.01 <= amount("max_occupancy", self.max_occupancy) <= 1:
            raise Error(f"max_occupancy must be a share from 0.01 to 1, not {self.max_occupancy!r}")


def plan(
    history: Any,
    target: float = 0.8,
    shrinkage: float = 0.0,
    max_occupancy: float = 0.9,
    *,
    backend: Any = "pandas",
) -> Any:
    """A frame of the agents for each weekday and interval, from a `Tumbling` of `Calls`.

    `on_phones` are the fewest who answer a `target` share of the queue's calls in time, with an
    occupancy of at most `max_occupancy`. `agents` are so many more that a `shrinkage` share of
    them may be away. `backend` is "pandas", "polars" or "pyarrow".

    A `Grouped` of such histories gives each queue's own plan, with a first column `key`.

    >>> history = om.Tumbling(Calls(within=20), period=1800)
    >>> mondays = np.array(["2026-03-02T09", "2026-03-09T09", "2026-03-16T09"], "M8[s]")
    >>> t = (mondays[:, None] + np.arange(0, 1800, 30)).ravel()  # simulated: 60 calls on each
    >>> history.update_many([0] * 180, [180] * 180, [False] * 180, t=t)
    >>> plan(history, shrinkage=0.25)[["weekday", "interval", "calls", "on_phones", "agents"]]
      weekday interval  calls  on_phones  agents
    0  Monday    09:00   60.0          9      12
    """
    import narwhals

    library = frame_library(backend)
    goals = Goals(target, shrinkage, max_occupancy)
    titles: tuple[str, ...] = Shift._fields
    if isinstance(history, Grouped) and history.n:
        rows: list[Any] = [row for item in history.items() for row in _keyed_shifts(*item, goals)]
        titles = ("key", *titles)
    else:
        rows = shifts(history, goals)
    columns = dict(zip(titles, map(list, zip(*rows, strict=True)), strict=True))
    return narwhals.from_dict(columns, backend=library).to_native()


def _keyed_shifts(key: Any, history: Any, goals: Goals) -> list[tuple[Any, ...]]:
    try:
        return [(key, *shift) for shift in shifts(history, goals)]
    except NotEnoughData as error:
        raise NotEnoughData(f"no plan for {key!r}: {error}. Drop it with pop()") from None


def shifts(history: Any, goals: Goals) -> list[Shift]:
    intervals = _checked(history)
    span, whole = span_of(intervals), intervals._plain()
    week = _Week(intervals)
    overall, patience, totals = handling_of(whole), patience_of(whole), whole._totals()
    offered = pooled_volumes(week.offered, week.weekdays).calls
    volumes = pooled_volumes(week.queued, week.weekdays)
    ahts, variances = pooled_means(week.handle, week.handled, totals.handle_variance())
    rows = []
    for day, slot in zip(*np.nonzero(volumes.days), strict=True):
        calls, aht = float(volumes.calls[day, slot]), float(ahts[slot])
        days, noise = volumes.days[day, slot], volumes.noise[day, slot]
        demand = forecast(calls, span, days, volumes.spreads, noise)
        handling = Handling(aht, overall.variability, variances[slot] / aht**2)
        queue = Queue(demand, handling, whole.within, patience)
        service = queue.meeting(goals.target)
        while service.occupancy > goals.max_occupancy:
            least = math.floor(service.agents * service.occupancy / goals.max_occupancy)
            service = queue.served_by(max(least, service.agents + 1))
        agents = math.ceil(service.agents / (1 - goals.shrinkage) - 1e-9)
        clock = datetime.min + timedelta(seconds=week.phase + slot * span)
        start = clock.strftime("%H:%M:%S" if span % 60 or week.phase % 60 else "%H:%M")
        given = service.agents, service.service_level, service.occupancy
        expected = max(float(offered[day, slot]), calls)
        rows.append(Shift(WEEKDAYS[day], start, expected, aht, agents, *given))
    return rows


def check_period(intervals: Any) -> None:
    if (span := span_of(intervals)) % 1 or DAY % span or span > 3600:
        raise Error(f"a plan needs intervals of up to an hour that divide a day, not {span:g} s")


def _checked(history: Any) -> Any:
    suits = isinstance(history, Contract) and isinstance(history._leaf, Calls)
    if not suits or (intervals := intervals_in(history)) is None:
        raise Error(f"history must be a Tumbling(Calls(), period=...), not {history!r:.80}")
    check_period(intervals)
    if not intervals.n:
        raise NotEnoughData("history has no calls")
    if history._n_keys:
        raise Error("for a plan of each queue, put one Grouped outside the Tumbling")
    return intervals


class _Week:
    """A history by local day and interval of the day. Only calls that `queued` need an agent."""

    def __init__(self, intervals: Any) -> None:
        parts, span = by_start(intervals), int(span_of(intervals))
        counts = {start: count_of(calls) for start, calls in parts.items()}
        calendar = intervals._state.calendar
        walls = np.array([*(map(calendar._wall, parts) if calendar.zone else parts)]) // SECOND
        self.phase = calendar.origin // SECOND % span
        dates, days = np.unique(walls // DAY, return_inverse=True)
        slots, width = walls % DAY // span, DAY // span
        self.weekdays = (dates + 3) % 7  # 1970 began on a Thursday
        totals = [calls._totals() for calls in parts.values()]
        # A day with no calls at all was a holiday, and is left out. An hour that a change of the
        # clock repeats counts once.
        self.offered, self.queued = np.zeros((2, len(dates), width))
        came = np.array([*counts.values()])
        left = [own["never_queued"] / (own["offered"] or 1) for own in totals]
        np.maximum.at(self.offered, (days, slots), came)
        np.maximum.at(self.queued, (days, slots), came - came * left)
        shape = self.queued.sum(axis=0)
        unseen = np.zeros(self.queued.shape, bool)
        for weekday in set(self.weekdays):
            own = self.weekdays == weekday
            counted = self.queued[own].sum(axis=0)
            unseen[own] = np.logical_or(*_closed_ends(counted, shape)) | (not counted.any())
        # The log may begin or end in the middle of a day, or of an interval.
        unseen[0] |= _closed_ends(self.queued[0], shape)[0]
        unseen[-1] |= _closed_ends(self.queued[-1], shape)[1]
        partial = np.isin([*counts], [*cut_short(intervals, counts)])
        unseen[days[partial], slots[partial]] = True
        self.offered[unseen] = self.queued[unseen] = np.nan
        self.handled, self.handle = (
            np.bincount(slots, [own.size(name) for own in totals], width)
            for name in ("handled", "handle")
        )


def _closed_ends(counts: np.ndarray, shape: np.ndarray) -> list[np.ndarray]:
    """Which intervals come before a day's opening, and which after its close.

    A silence at either end is chance, and not closure, if the usual `shape` of a day allows it.
    """
    before, after = (
        [np.cumsum(own[::step])[::step] == 0 for own in (counts, shape)] for step in (1, -1)
    )
    level = counts.sum() / max(shape[~(before[0] | after[0])].sum(), 1e-300)
    return [own if level * shape[own].sum() > UNLIKELY else usual for own, usual in (before, after)]
