"""Which columns go where: from chunks of a file or a feed into a state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

import online_mom as om

if TYPE_CHECKING:
    from .cells import Chunk, Chunker, TimeColumn


@dataclass(frozen=True)
class Job:
    """One field for each option of the same name. All are text, as saved state holds them."""

    x: tuple[str, ...] = ()
    y: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None
    where: tuple[str, ...] = ()
    id: str | None = None
    topics: tuple[str, ...] = ()
    w: str | None = None
    clock: str | None = None  # a second --time, which holds the time of day
    readings: str | None = None  # "time-weighted" or "counter", after the flag that was given
    max_gap: str | None = None  # in seconds
    rollover: str | None = None

    @property
    def wanted(self) -> dict[str, Any]:
        """The arguments of a reader."""
        return {
            "numbers": [*self.x, *filter(None, [self.y, self.w])],
            "keys": [*self.by, *filter(None, [self.id])],
            "times": [*filter(None, [self.time])],
            "clock": self.clock,
            "where": self.where,
        }

    @property
    def labels(self) -> tuple[str | None, str | None]:
        """What x and y are called in a result, which for a counter is of its rate."""
        x, y = ", ".join(self.x) or None, self.y
        if self.readings != "counter":
            return x, y
        return (x, f"{y} an hour") if y else (f"{x} an hour", None)

    @property
    def subject(self) -> str:
        return " on ".join(filter(None, self.labels[::-1]))

    def grouped(self, template: Any) -> Any:
        """The state to feed: `template` by time or by rate if asked, and that for each key."""
        max_gap, rollover = (float(n) if n else None for n in (self.max_gap, self.rollover))
        if self.readings == "counter":
            template = om.Rate(template, max_gap=max_gap, rollover=rollover)
        elif self.readings:
            template = om.TimeWeighted(template, max_gap=max_gap)
        return om.Grouped(template) if self.by else template

    def feed(
        self, state: Any, chunk: "Chunk", reader: "Chunker", arrived: "TimeColumn | None" = None
    ) -> list[int]:
        """Add the rows that the state accepts. The reader is told of the others, which return."""
        keys = tuple(chunk.keys[name] for name in self.by)
        numbers, named = self._weighted(chunk)
        features = {name: numbers[name] for name in self.x}
        columns: list[Any] = [keys] if len(keys) > 1 else [*keys]
        columns += [features, numbers[self.y]] if self.y else features.values()
        times = chunk.times[self.time] if self.time else arrived
        if times and times.kind == "naive" and state._zoned:
            raise om.Error(
                "these times have no zone: leave out --tz if they are local already, "
                "or give the zone that they are in with --source-tz"
            )
        if times:
            named["t"] = times.zoned
        try:
            state.update_many(*columns, **named)
            return []
        except om.InvalidObservation:  # it has taken no row, so offer them one by one
            refused = []
        for row, event in enumerate(zip(*map(_cells, columns), strict=True)):
            try:
                state.update(*event, **{name: own[row] for name, own in named.items()})
            except (om.InvalidObservation, OverflowError) as error:  # or a date before year 1
                refused.append(row)
                reader.reject(chunk, row, error, self._culprit(error))
        return refused

    def _weighted(self, chunk: "Chunk") -> tuple[dict[str, np.ndarray], dict[str, Any]]:
        """The numbers, and the argument for their weights. A row with no weight is missing."""
        if not self.w:
            return chunk.numbers, {}
        lacking = np.isnan(chunk.numbers[self.w])
        numbers = {name: np.where(lacking, np.nan, own) for name, own in chunk.numbers.items()}
        return numbers, {"w": np.where(lacking, 1.0, numbers[self.w])}

    def _culprit(self, error: Exception) -> str | None:
        """The column that an error is about. A regression's errors name it themselves."""
        if self.time and (isinstance(error, OverflowError) or " time" in str(error)):
            return self.time
        if self.w and "weight" in str(error):
            return self.w
        return None if self.y else self.x[0]


def _cells(column: Any) -> list[Any]:
    if isinstance(column, dict):
        return [dict(zip(column, row, strict=True)) for row in _cells(tuple(column.values()))]
    if isinstance(column, tuple):
        return list(zip(*map(_cells, column), strict=True))
    return column.tolist()
