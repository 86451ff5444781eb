"""Files of readings that are no sound series: a clock was not set, or meters are mixed."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from online_mom.reports.for_people import span_text

from .job import Job
from .reading import Ambiguous, Chunk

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
        self._series: dict[tuple[str | None, ...], _Series] = {}
        self._rows = self._clashes = self._falls = 0
        self._first_clash = ""

    def add(self, chunk: Chunk) -> None:
        times, values = (
            chunk.times[self._time].seconds,
            chunk.numbers[self._job.y or self._job.x[0]],
        )
        for key, rows in _rows_by_key(chunk, np.flatnonzero(~np.isnan(times))):
            own = self._series.setdefault(key, _Series())
            held = np.concatenate([[own.value], values[rows]])
            gaps, rises = np.diff(np.concatenate([[own.time], times[rows]])), np.diff(held)
            clashes = (gaps == 0) & (abs(rises) > 0)
            if not self._first_clash and clashes.any():
                self._first_clash = chunk.place(rows[clashes.argmax()])
            self._rows += len(rows)
            self._clashes += np.count_nonzero(clashes)
            self._falls += np.count_nonzero(rises < 0)
            usual = gaps[(gaps > 0) & (gaps < _YEARS)]
            own.usual, own.count = own.usual + usual.sum(), own.count + len(usual)
            for at in np.flatnonzero((gaps >= _YEARS) & ~np.isnan(held[:-1])).tolist():
                own.vast += gaps[at]
                own.first_vast = own.first_vast or (
                    f"{chunk.place(rows[at - 1]) if at else own.place}: the next reading, at "
                    f"{chunk.place(rows[at])}, is {span_text(gaps[at])} later"
                )
            own.time, own.value, own.place = times[rows[-1]], held[-1], chunk.place(rows[-1])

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


def _rows_by_key(
    chunk: Chunk, rows: np.ndarray
) -> Iterator[tuple[tuple[str | None, ...], np.ndarray]]:
    columns = [*chunk.keys.values()]
    edges = np.zeros(max(len(rows) - 1, 0), bool)
    if columns:
        coded = [
            own.dictionary_encode(null_encoding="encode").indices.to_numpy() for own in columns
        ]
        rows = rows[np.lexsort([codes[rows] for codes in coded])]
        for codes in coded:
            edges |= np.diff(codes[rows]) != 0
    for own in np.split(rows, np.flatnonzero(edges) + 1) if len(rows) else ():
        yield tuple(column[own[0]].as_py() for column in columns), own
