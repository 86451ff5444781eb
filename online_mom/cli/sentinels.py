"""Codes such as -9999, which loggers write for "no value" and which would ruin a fit."""

import sys
from collections.abc import Sequence

import numpy as np

from .cells import Ambiguous, Chunk

_NINES = [999, 999.9, 999.99, 9999, 9999.9, 9999.99, 99999, 99999.9, 999999, 9999999, 99999999]
_LOGGERS = [-99, -99.9, -99.99, -999.25, -6999, -7999, -8888, -127]
# The largest float32 and netCDF's fill value, to any number of digits, and an instrument's overload
_FLOATS = [float(f"{x:.{n}e}") for x in (2.0**128 - 2.0**104, 15 * 2.0**119) for n in range(1, 17)]
_FLOATS += [9.9e37, 9.91e37, sys.float_info.max]
_REGISTERS = [-32768, -32767, -3276.8, 32767, 65535, 6553.5, -(2**31), 2**31 - 1, 2**32 - 1]
_CODES = frozenset([*_LOGGERS, *_REGISTERS, *(s * c for c in _NINES + _FLOATS for s in (1, -1))])


class Sentinels:
    """Watches one column. A code is suspect only if it lies far from all the other values."""

    def __init__(self, column: str) -> None:
        self._column = column
        self._low, self._high = np.inf, -np.inf  # of the other values
        self._places: dict[float, str] = {}  # where each code first stands

    def add(self, chunk: Chunk, refused: Sequence[int]) -> None:
        values = chunk.numbers[self._column]
        if refused:
            values = values.copy()
            values[refused] = np.nan
        low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        while codes := _CODES & {low, high}:
            for code in codes:
                self._places.setdefault(code, chunk.place(int(np.argmax(values == code))))
            values = np.where(np.isin(values, list(codes)), np.nan, values)
            low, high = np.fmin.reduce(values), np.fmax.reduce(values)
        self._low, self._high = np.fmin(self._low, low), np.fmax(self._high, high)

    def check(self) -> None:
        for code, place in self._places.items():
            if self._stands_out(code):
                raise Ambiguous(f"{place}, column {self._column!r}: {advice(code)}")

    def is_code(self, value: float) -> bool:
        """For a feed, whose values are each judged by those before."""
        # With nothing to compare it to, a small code is as likely to be a reading.
        can_tell = self._low <= self._high or not -999 < value < 9999
        if value in _CODES:
            return can_tell and self._stands_out(value)
        if value < self._low:
            self._low = value
        if value > self._high:
            self._high = value
        return False

    def _stands_out(self, code: float) -> bool:
        # Real data reach 999 or -99 more often than -999, so those must stand further out.
        reach = code / (1.5 if code <= -999 else 3)
        return bool(self._low > reach if code < 0 else self._high < reach)


def advice(code: float) -> str:
    text = repr(float(code)).removesuffix(".0")
    return (
        f"{text} looks like a code for no value: "
        f"give --missing {text}, or --missing none if it is real"
    )
