"""Time zones: their letters, and `--source-tz` for times that are written without one."""

from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from .problems import Ambiguous, ReadError
from .rule import Faults

_LETTERS = {
    -10: "hst", -9: "akst", -8: "pst akdt", -7: "mst pdt", -6: "mdt", -5: "est cdt", -4: "edt",
    -3: "adt brt", 0: "z ut utc gmt wet", 1: "cet mez west bst", 2: "cest mesz eet sast",
    3: "eest msk", 8: "awst hkt sgt", 9: "jst kst", 9.5: "acst", 10: "aest", 10.5: "acdt",
    11: "aedt", 12: "nzst", 13: "nzdt",
}  # fmt: skip
_HOURS = {name: hours for hours, names in _LETTERS.items() for name in names.split()}
_SHARED = "cst", "ist", "ast", "gst"  # CST is in Chicago and in China, IST in India and in Ireland
_QUARTER = 900  # seconds: clocks change on quarter hours


def with_letters(wall: datetime, letters: str, source_tz: str | None) -> datetime:
    """Letters mean what they do in the zone that the user gave, or else what they usually do."""
    for fold in (0, 1) if source_tz else ():
        local = wall.replace(tzinfo=ZoneInfo(source_tz or ""), fold=fold)
        if local.tzname() == letters.upper():
            return local
    if letters not in _HOURS:
        raise (Ambiguous if letters in _SHARED else ReadError)(
            f"{letters.upper()} is not one zone: give --source-tz with a zone that has it"
        )
    return wall.replace(tzinfo=timezone(timedelta(hours=_HOURS[letters])))


class WallClock:
    """Puts one file's times in a zone. In the hour that comes twice, the order of rows decides."""

    def __init__(self, name: str) -> None:
        self._zone = ZoneInfo(name)
        self._forwards = True
        self._passes: dict[tuple, tuple[float, int]] = {}  # by day and key: last time, and turns

    def in_utc(self, wall: np.ndarray, keys: Sequence[pa.Array]) -> tuple[np.ndarray, Faults]:
        known = wall[np.isfinite(wall)]
        if trend := np.sign(np.diff(known)).sum():
            self._forwards = trend > 0
        quarters, codes = np.unique(np.nan_to_num(wall) // _QUARTER, return_inverse=True)
        before, after = (np.array([self._offset(q, fold) for q in quarters]) for fold in (0, 1))
        utc, faults = wall - before[codes], {}
        for row in np.flatnonzero((before != after)[codes]).tolist():
            time, code = wall[row], codes[row]
            if before[code] < after[code]:
                if time % 3600:  # 02:00 may be the end of the hour before the jump
                    faults[row] = ReadError(f"the clocks of {self._zone} skip this time")
            elif (turns := self._turns(time, [key[row].as_py() for key in keys])) > 1:
                faults[row] = Ambiguous(
                    f"this time comes twice in {self._zone}, and the rows are not in order of "
                    "time to tell which is meant: sort them, or write the times with offsets"
                )
            elif turns == self._forwards:
                utc[row] = time - after[code]
        return utc, faults

    def _turns(self, time: float, key: list[str]) -> int:
        """How often this key's times have turned back within the repeated hour."""
        series = (time // 86400, *key)
        last, turns = self._passes.get(series, (np.nan, 0))
        turned = time < last if self._forwards else time > last
        turns += turned or (time == last and time % 3600 == 0 and not turns)  # hourly readings
        self._passes[series] = time, turns
        return turns

    def _offset(self, quarter: float, fold: int) -> float:
        wall = datetime(1970, 1, 1) + timedelta(seconds=quarter * _QUARTER)
        return (self._zone.utcoffset(wall.replace(fold=fold)) or timedelta()).total_seconds()
