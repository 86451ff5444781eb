"""A feed's events one by one, as the steps that look back at earlier ones need them."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from online_mom._kernels import NEEDS_TIME

from ..cells import Chunk, TimeColumn
from ..job import Job

DAY = 86_400
SKEW = 60.0  # seconds by which clocks that are right may differ

Key: TypeAlias = tuple[str | None, ...]  # a part for each --by


class Event(NamedTuple):
    line: int
    key: Key
    topic: str | None
    time: float  # seconds, from --time or else at arrival; NaN if missing
    values: tuple[float, ...]  # each --x, then --y and --w; NaN if missing
    absent: tuple[int, ...] = ()  # the places of the values that the message does not mention
    id: str | None = None
    content: int = 0  # a hash, by which a repeat is told from another event with its id


Reject: TypeAlias = Callable[[Event, object, str | None], None]  # with the reason and the column


def add_events(
    state: Any, job: Job, events: Sequence[Event], kind: Any, reject: Reject
) -> Sequence[Event]:
    """Returns the events that the state accepts. `kind` is how their times were written."""
    if not events:
        return events
    lines, keys, _, seconds, values, *_ = zip(*events, strict=True)
    numbers = zip(job.wanted["numbers"], zip(*values, strict=True), strict=True)
    parts = zip(job.by, zip(*keys, strict=True), strict=True)
    times = TimeColumn(np.array(seconds), kind)
    chunk = Chunk(
        {name: np.array(own) for name, own in numbers},
        {name: pa.array(own, pa.string()) for name, own in parts},
        {job.time: times} if job.time else {},
        "",
        np.array(lines),
    )
    rejections: Any = _Rejections(events, reject)
    refused = set(job.feed(state, chunk, rejections, times if goes_by_time(state) else None))
    return [event for row, event in enumerate(events) if row not in refused] if refused else events


def goes_by_time(state: Any) -> bool:
    return bool(state._timing == NEEDS_TIME)


class _Rejections(NamedTuple):
    """Stands for the reader, which `Job.feed` tells of the rows that are refused."""

    events: Sequence[Event]
    report: Reject

    def reject(self, _chunk: Chunk, row: int, reason: object, column: str | None = None) -> None:
        self.report(self.events[row], reason, column)
