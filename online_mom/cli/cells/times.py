"""Cells as times: dates, or numbers in some unit."""

import contextlib
import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .dates import DateOrder, compact_date, compact_month, parse_date, seconds_of, short_date
from .file_options import Options
from .numbers import Numbers
from .problems import Ambiguous, ReadError, shown
from .rule import Column, Rule, cast_or_none, nulled, texts_in

Kind: TypeAlias = Literal["aware", "naive", "seconds"]

_DESCRIBED = {"aware": "a date with a zone", "naive": "a date with no zone", "seconds": "a number"}
_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SERIAL_ZERO = datetime(1899, 12, 30)
_SAMPLE = 1000
_MOST = 0.9  # of a column must be dates, so that a slip is the bad cell
_COMPACT = {"yyyymmdd": compact_date, "yymmddhhmm": short_date, "yyyymm": compact_month}


@dataclass(frozen=True)
class TimeColumn:
    """Times as seconds (since 1970, for dates), NaN where missing, and how they were written.

    >>> TimeColumn(np.array([86400.0]), "naive").values
    array(['1970-01-02T00:00:00.000000'], dtype='datetime64[us]')
    """

    seconds: np.ndarray
    kind: Kind | None  # None while every cell has been missing

    @property
    def values(self) -> np.ndarray:
        """Dates as datetime64, in UTC if they had a zone. Numbers stay seconds."""
        if self.kind == "seconds":
            return self.seconds
        return np.rint(self.seconds * 1e6).astype("datetime64[us]")

    @property
    def zoned(self) -> np.ndarray | pa.Array:
        """As `values`, but dates that had a zone say so."""
        return (
            pa.array(self.values, pa.timestamp("us", "UTC"))
            if self.kind == "aware"
            else self.values
        )


class Times(Rule):
    """Reads one column of times as seconds. All must be of the `kind` of the first.

    >>> times = Times()
    >>> times.one("2 Jan 1970 01:00 +01:00"), times.kind
    (86400.0, 'aware')
    """

    type = pa.float64()

    def __init__(self, options: Options | None = None, kind: Kind | None = None) -> None:
        self._options = options = options or Options()
        self.kind = kind
        self._numbers = Numbers(options, exact=False)
        self._order = DateOrder(options.date_order)
        self._unit: str | None = options.time_unit

    def one(self, cell: object) -> float | None:
        moment = self._read(cell)
        if moment is None:
            return None
        kind: Kind = "seconds"
        if isinstance(moment, datetime):
            kind, moment = "aware" if moment.tzinfo else "naive", seconds_of(moment)
        self.kind = self.kind or kind
        if kind != self.kind:
            raise ReadError(f"{shown(cell)} is {_DESCRIBED[kind]}, not {_DESCRIBED[self.kind]}")
        return moment

    def learn(self, cells: Column) -> None:
        texts = texts_in(cells)
        if self.kind in ("aware", "naive") and self._from_iso(texts[:_SAMPLE]) is not None:
            return
        if self.kind != "seconds":
            self._order.learn(texts)
        self._numbers.learn(texts)
        if self._unit is None:
            numbers = self._numbers.many(cells[:_SAMPLE])[0].drop_null().to_numpy()
            self._unit = self._unit_of(numbers[~np.isnan(numbers)].tolist())

    def clean(self, cells: pa.Array) -> pa.Array | None:
        if self.kind is None and len(cells):
            with contextlib.suppress(ReadError):
                self.one(cells[0].as_py())
        if self.kind != "seconds":
            return self._from_iso(cells) if self.kind else None
        if self._unit not in _PER_SECOND or (numbers := self._numbers.clean(cells)) is None:
            return None
        return pc.divide(numbers, _PER_SECOND[self._unit])

    def _from_iso(self, cells: pa.Array) -> pa.Array | None:
        aware = self.kind == "aware"
        stamped = pa.types.is_timestamp(cells.type) and bool(cells.type.tz) == aware
        if (
            stamped
            or (pa.types.is_date(cells.type) and not aware)
            or pa.types.is_string(cells.type)
        ):
            if self._options.missing and pa.types.is_string(cells.type):
                cells = nulled(cells, list(self._options.missing))
            stamps = cast_or_none(cells, pa.timestamp("us", "UTC" if aware else None))
            if stamps is not None:
                return pc.divide(stamps.cast(pa.int64()).cast(self.type, safe=False), 1e6)
        return None

    def _read(self, cell: object) -> datetime | float | None:
        if isinstance(cell, date):
            return cell if isinstance(cell, datetime) else datetime.combine(cell, time())
        if self._numbers.is_missing(cell):
            return None
        zone = self._options.source_tz
        if isinstance(cell, str) and (moment := parse_date(cell.strip(), self._order, zone)):
            return moment
        try:
            number = self._numbers.one(cell)
            is_clock = isinstance(cell, time | timedelta) or (isinstance(cell, str) and ":" in cell)
            return number if number is None or is_clock else self._in_unit(number)
        except Ambiguous:
            raise
        except (ValueError, OverflowError):
            raise ReadError(f"{shown(cell)} is not a time") from None

    def _in_unit(self, number: float) -> datetime | float:
        self._unit = self._unit or self._unit_of([number])
        if self._unit is None:
            hint = (
                "--time-unit excel for a spreadsheet's" if number < 80_000 else "--date-order for a"
            )
            raise Ambiguous(f"{number:.15g} is ambiguous: give {hint} date, or --time-unit s")
        if self._unit == "excel":
            return _SERIAL_ZERO + self._days(number)
        if self._unit in _COMPACT:
            return _COMPACT[self._unit](number, self._options.date_order)
        return number / _PER_SECOND[self._unit]

    @staticmethod
    def _days(number: float) -> timedelta:
        """The roundest span that has these digits: 0.08333 days is 2:00, and not 1:59:59.7."""
        decimals = max(len(repr(number).partition(".")[2]), 4)
        seconds, doubt = number * 86400, 86400 * 0.51 / 10**decimals
        step = next((s for s in (60, 1) if abs(math.remainder(seconds, s)) <= doubt), 0.001)
        return timedelta(milliseconds=round(seconds / step) * round(step * 1000))

    def _unit_of(self, numbers: list[float]) -> str | None:
        """The unit that the size of these times points to, if any."""
        if not numbers:
            return None
        shares = {form: _share(numbers, form, self._options.date_order) for form in _COMPACT}
        if max(shares.values()) >= _MOST:
            return max(shares, key=shares.__getitem__)
        if all(20_000 <= number < 80_000 for number in numbers):  # as days, 1954 to 2119
            return None
        # Until 2033, ten digits are seconds since 1970, though they may spell a short date.
        forms = ["yyyymmdd"] if 1e8 <= numbers[0] < 2e9 else [*_COMPACT]
        doubts = (_share(numbers, form, o) for form in forms for o in ("ymd", "dmy", "mdy"))
        if max(numbers) >= 1e5 and max(doubts) >= _MOST:
            return None
        size = np.median(numbers)  # 1e11 seconds from 1970 is the year 5138
        return next((unit for unit, per in _PER_SECOND.items() if size < 1e11 * per), "ns")


def _share(numbers: list[float], form: str, order: str | None) -> float:
    """Of the numbers that are dates in this form."""
    dates = 0
    for number in numbers:
        with contextlib.suppress(ValueError):
            own = None if form == "yyyymmdd" and number >= 1e8 else order
            dates += 1900 <= _COMPACT[form](number, own).year < 2100
    return dates / len(numbers)
