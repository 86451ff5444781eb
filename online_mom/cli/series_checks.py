"""Files of readings that are no sound series: a clock was not set, or meters are mixed."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from online_mom.reports.for_people import span_text

from .cells import Ambiguous, Chunk
from .falls import NO_REGISTER, Falls
from .job import Job

_YEARS = 2 * 366 * 86_400
_DWARFS = 100  # times the mean of the other stretches


@dataclass(slots=True)
class _Series:
    time: float = math.nan  # of its latest reading
    value: float = math.nan
    place: str = ""
    usual: float = 0.0  # the seconds in stretches of under _YEARS
    count: int = 0  # of those stretches
    vast: float = 0.0  # the seconds in the others
    first_vast: str = ""


class SeriesChecks:
    """Watches the readings of each key, which come in order of time."""

    def __init__(self, job: Job, time: str) -> None:
        self._job, self._time = job, time
        self._series: dict[tuple[str | None, ...], _Series] = defaultdict(_Series)
        self._rows = self._clashes = self._falls = 0
        self._first_clash = ""
        self._steps = Falls()

    def add(self, chunk: Chunk) -> None:
        times = chunk.times[self._time].seconds
        rows, starts = _by_key(chunk, np.flatnonzero(~np.isnan(times)))
        if not len(rows):
            return
        times, values = times[rows], chunk.numbers[self._job.y or self._job.x[0]][rows]
        parts = [own.take(rows[starts]).to_pylist() for own in chunk.keys.values()]
        series = [self._series[key] for key in (zip(*parts, strict=True) if parts else [()])]
        since, held = np.roll(times, 1), np.roll(values, 1)
        since[starts], held[starts] = [own.time for own in series], [own.value for own in series]
        gaps = times - since

        clashes = rows[(gaps == 0) & (abs(values - held) > 0)]
        if len(clashes) and not self._first_clash:
            self._first_clash = chunk.place(clashes.min())
        self._rows += len(rows)
        self._clashes += len(clashes)
        self._falls += int(np.count_nonzero(values < held))
        self._steps.add(held, values)

        for at in np.flatnonzero((gaps >= _YEARS) & ~np.isnan(held)).tolist():
            which = int(np.searchsorted(starts, at, "right")) - 1
            own = series[which]
            own.vast += gaps[at]
            own.first_vast = own.first_vast or (
                f"{own.place if at == starts[which] else chunk.place(rows[at - 1])}: the next "
                f"reading, at {chunk.place(rows[at])}, is {span_text(gaps[at])} later"
            )
        is_usual = (gaps > 0) & (gaps < _YEARS)
        ends = np.append(starts[1:], len(rows)) - 1
        sums = [np.add.reduceat(np.where(is_usual, each, 0), starts) for each in (gaps, 1)]
        columns = [each.tolist() for each in (*sums, times[ends], values[ends], rows[ends])]
        for own, usual, count, time, value, row in zip(series, *columns, strict=True):
            own.usual, own.count = own.usual + usual, own.count + count
            own.time, own.value, own.place = time, value, chunk.place(row)

    def check_register(self) -> None:
        if self._steps.are_too_many:
            raise Ambiguous(NO_REGISTER)

    def check(self) -> None:
        # One register that is read twice in a tick of the clock only rises, and loses nothing.
        is_one_register = self._job.readings == "counter" and self._falls < self._clashes / 4
        if self._clashes >= max(2, self._rows / 4) and not is_one_register:
            raise Ambiguous(
                f"{self._first_clash}: {self._clashes:,} of {self._rows:,} readings differ from "
                "another at the same time, as if several sensors were mixed: tell them apart with "
                "--by or --where, or give a finer --time"
            )
        for own in () if self._job.max_gap else self._series.values():
            if own.count and own.vast > own.usual * max(1, _DWARFS / own.count):
                raise Ambiguous(
                    f"{own.first_vast}, which would outweigh the rest, as if a clock was wrong: "
                    "give --max-gap, such as 1d, to leave that gap out, or a longer one to keep it"
                )


def _by_key(chunk: Chunk, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These rows with each key's together, and the places where a key starts."""
    encoded = (own.dictionary_encode(null_encoding="encode") for own in chunk.keys.values())
    coded = [own.indices.to_numpy() for own in encoded]
    if coded:
        rows = rows[np.lexsort([codes[rows] for codes in coded])]
    is_start = np.arange(len(rows)) == 0
    for codes in coded:
        is_start[1:] |= np.diff(codes[rows]) != 0
    return rows, np.flatnonzero(is_start)
