"""Which columns go where: from chunks of a file or a feed into a state."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import online_mom as om

if TYPE_CHECKING:
    from .reading import Chunk, Chunker, TimeColumn


@dataclass(frozen=True)
class Job:
    """One field for each option of the same name."""

    x: tuple[str, ...] = ()
    y: str | None = None
    by: tuple[str, ...] = ()
    time: str | None = None
    where: tuple[str, ...] = ()
    id: str | None = None
    topics: tuple[str, ...] = ()

    @property
    def wanted(self) -> dict[str, Any]:
        """The arguments of a reader."""
        return {
            "numbers": [*self.x, *filter(None, [self.y])],
            "keys": [*self.by, *filter(None, [self.id])],
            "times": [*filter(None, [self.time])],
            "where": self.where,
        }

    @property
    def subject(self) -> str:
        return " on ".join(filter(None, [self.y, ", ".join(self.x)]))

    def grouped(self, template: Any) -> Any:
        return om.Grouped(template) if self.by else template

    def feed(
        self, state: Any, chunk: "Chunk", reader: "Chunker", arrived: "TimeColumn | None" = None
    ) -> list[int]:
        """Add the rows that the state accepts. The reader is told of the others, which return."""
        keys = tuple(chunk.keys[name] for name in self.by)
        features = {name: chunk.numbers[name] for name in self.x}
        columns: list[Any] = [keys] if len(keys) > 1 else [*keys]
        columns += [features, chunk.numbers[self.y]] if self.y else features.values()
        times = chunk.times[self.time] if self.time else arrived
        if times and times.kind == "naive" and state._zoned:
            raise om.Error("these times have no zone, so they are local already: leave out --tz")
        timing = {"t": times.zoned} if times else {}
        try:
            state.update_many(*columns, **timing)
            return []
        except om.InvalidObservation:  # it has taken no row, so offer them one by one
            refused = []
        for row, event in enumerate(zip(*map(_cells, columns), strict=True)):
            try:
                state.update(*event, **{"t": timing["t"][row]} if timing else {})
            except (om.InvalidObservation, OverflowError) as error:  # or a date before year 1
                refused.append(row)
                reader.reject(chunk, row, error, self._culprit(error))
        return refused

    def _culprit(self, error: Exception) -> str | None:
        """The column that an error is about. A regression's errors name it themselves."""
        if self.time and (isinstance(error, OverflowError) or " time" in str(error)):
            return self.time
        return None if self.y else self.x[0]


def _cells(column: Any) -> list[Any]:
    if isinstance(column, dict):
        return [dict(zip(column, row, strict=True)) for row in _cells(tuple(column.values()))]
    if isinstance(column, tuple):
        return list(zip(*map(_cells, column), strict=True))
    return column.tolist()
