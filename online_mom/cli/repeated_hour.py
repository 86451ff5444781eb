"""The night when clocks go back. Sorting its local times would shuffle a counter's readings."""

import numpy as np

from .cells import Ambiguous, Chunk

_MONTHS = 4, 10, 11  # when clocks go back, in the south and in the north


class RepeatedHour:
    """Watches a register in order of time. A fall on such a night is not taken for a reset."""

    def __init__(self, register: str, time: str) -> None:
        self._register, self._time = register, time
        self._latest: dict[tuple, float] = {}  # by day and key
        self._first_fall = ""

    def add(self, chunk: Chunk) -> None:
        times, values = chunk.times[self._time], chunk.numbers[self._register]
        if times.kind != "naive":
            return
        days, seconds = np.divmod(times.seconds, 86400)
        early_on_sunday = (days % 7 == 3) & (seconds >= 3600) & (seconds <= 4 * 3600)
        for row in np.flatnonzero(early_on_sunday & ~np.isnan(values)).tolist():
            if np.datetime64(int(days[row]), "D").item().month not in _MONTHS:
                continue
            series = days[row], *(keys[row].as_py() for keys in chunk.keys.values())
            if values[row] < self._latest.get(series, -np.inf):
                self._first_fall = self._first_fall or chunk.place(row)
            self._latest[series] = values[row]

    def check(self) -> None:
        if self._first_fall:
            raise Ambiguous(
                f"{self._first_fall}: the counter falls in an hour that may have come twice, "
                "as the clocks went back: give the zone of these times with --source-tz"
            )
