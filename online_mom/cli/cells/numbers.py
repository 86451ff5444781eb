"""Cells as numbers: decimal commas, thousands separators, durations and missing values."""

import contextlib
import math
import re
from datetime import time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from .conventions import Convention
from .file_options import Options
from .problems import Ambiguous, ReadError, shown
from .rule import Column, Rule, bytes_of, cast_or_none, floats_of, nulled, texts_in

MISSING = {
    "", "na", "n/a", "n.a.", "nan", "-nan", "null", "nil", "none", "<na>", "nat", r"\n", "-", "--",
    "–", "—", "unavailable", "unknown", "undefined", "missing", "no data", "not available",
    "#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!",
}  # fmt: skip
_USUAL_MISSING = ["", "NA", "N/A", "n/a", "NULL", "null"]
_TRUTH = {"true": 1.0, "false": 0.0}
_ANSWERS = dict.fromkeys(["y", "yes", "t", "on"], 1.0) | dict.fromkeys(["n", "no", "f", "off"], 0.0)
EXACT = 2**53  # doubles hold every integer up to here
_TYPOGRAPHY = str.maketrans("−．，０１２３４５６７８９\u00a0\u202f\u2009’'", "-.,0123456789     ")
_DURATION = re.compile(r"(-?)(?:(\d{1,9}) days?,? )?(\d{1,9}):([0-5]\d)(:[0-5]\d)?([.,]\d+)?")


def _written(mark: str, other: str) -> re.Pattern[str]:
    """Numbers with this decimal mark, their digits grouped by threes or in the Indian way."""
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} ]\d{{3}})+|[1-9]\d?(?:[{other}]\d\d)+[{other}]\d{{3}}"
    return re.compile(rf"[-+]?(?:(?:\d+|{grouped})(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][-+]?\d+)?")


def _clue(mark: str, other: str) -> str:
    """Numbers in which `mark` cannot separate thousands, or `other` must."""
    return (
        rf"[-+]?(?:\d*[{mark}](?:\d\d?|\d{{4,}})|(?:0?|\d{{4,}})[{mark}]\d{{3}}"
        rf"|\d*[{mark}]\d*[eE][-+]?\d+|\d+(?:[^\d{mark}:/-]\d{{2,3}})+[{mark}]\d+"
        rf"|\d+(?:[{other}]\d{{2,3}})+[{other}]\d{{3}})"
    )


_OTHER = {".": ",", ",": "."}
_WRITTEN = {mark: _written(mark, other) for mark, other in _OTHER.items()}
_CLUES = {mark: _clue(mark, other) for mark, other in _OTHER.items()}


def _has_measurements(cells: Column) -> bool:
    """Whether any number that is text, or stands among text, is other than 0 and 1."""
    if isinstance(cells, list):
        cells = [str(cell) for cell in cells]
    return pc.match_substring_regex(texts_in(cells), r"[2-9]|\d[.,]?1|1\d").true_count > 0


class Numbers(Rule):
    """Reads the numbers of one column. Durations become seconds.

    Columns share their decimal mark with `beside`. Without `exact`, long integers are rounded.

    >>> [Numbers().one(cell) for cell in ("1.234,5", "0:03:25", "NA", 7)]
    [1234.5, 205.0, None, 7.0]
    """

    type = pa.float64()

    def __init__(
        self, options: Options | None = None, beside: "Numbers | None" = None, exact: bool = True
    ) -> None:
        options = options or Options()
        # Semicolons come from where 1.234 is a thousand or more. Elsewhere it is what it seems.
        self._trusts_points = options.delimiter != ";"
        clues = _CLUES | {".": _CLUES["."] + r"|[-+]?\d+\.\d*"} if self._trusts_points else _CLUES
        self._decimal: Convention = (
            beside._decimal if beside else Convention("--decimal", options.decimal, clues)
        )
        self._duration, self._exact = options.duration, exact
        self._words = _TRUTH | _ANSWERS
        self._missing = MISSING | {code.strip().lower() for code in options.missing}
        self._codes: list[float] = []  # so that -9999 is also -9999.0
        for code in options.missing:
            with contextlib.suppress(ValueError):
                self._codes.append(float(code.replace(",", ".")))

    def is_missing(self, cell: object) -> bool:
        return cell is None or (isinstance(cell, str) and cell.strip().lower() in self._missing)

    def one(self, cell: object) -> float | None:
        if self.is_missing(cell):
            return None
        if isinstance(cell, str):
            value = self._parse(cell.strip())
        elif isinstance(cell, float):
            value = cell
        elif isinstance(cell, int | Decimal):
            value = self._double(str(Decimal(cell)))
        elif isinstance(cell, timedelta):
            value = cell.total_seconds()
        elif isinstance(cell, time):
            value = self._parse(cell.isoformat())
        elif isinstance(cell, list | dict):
            kind, part = ("a list", "0") if isinstance(cell, list) else ("an object", "FIELD")
            raise ReadError(f"{kind} is not a number: in watch, add .{part} to the name for a part")
        else:
            raise ReadError(f"{shown(cell)} is not a number")
        if math.isinf(value):
            raise ReadError(f"{shown(cell)} is not finite")
        return None if math.isnan(value) or value in self._codes else value

    def learn(self, cells: Column) -> None:
        # Among measurements, N may be "not read" and T "a trace", which are not 0 and 1.
        if self._words is not _TRUTH and any(map(_has_measurements, (cells[:64], cells))):
            self._words = _TRUTH
        if self._decimal.choice is None:
            texts = texts_in(cells)
            if b"." in (data := bytes_of(texts)) or b"," in data:
                self._decimal.learn(texts)

    def clean(self, cells: pa.Array) -> pa.Array | None:
        if pa.types.is_string(cells.type):
            values = self._cast(cells)
        elif pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
            values = cells.cast(self.type, safe=False)
        else:
            return None
        if values is None:
            return None
        if (abs(floats_of(values)) >= (EXACT if self._exact else math.inf)).any():
            return None
        return nulled(values, self._codes) if self._codes else values

    def _double(self, digits: str) -> float:
        value = float(digits)
        is_long = self._exact and EXACT <= abs(value) < math.inf and digits[1:].isdecimal()
        if is_long and Decimal(digits) != value and value not in self._codes:
            raise ReadError(f"{digits} has more digits than a double holds: subtract an origin")
        return value

    def _mark(self) -> str | None:
        return self._decimal.choice or ("." if self._trusts_points else None)

    def _cast(self, texts: pa.Array) -> pa.Array | None:
        mark = self._mark()
        if mark != "." and b"." in bytes_of(texts):
            return None
        if mark == ",":
            texts = pc.replace_substring(texts, ",", ".")
        if (values := cast_or_none(texts, self.type)) is not None:
            return values
        return cast_or_none(nulled(pc.ascii_trim_whitespace(texts), _USUAL_MISSING), self.type)

    def _parse(self, text: str) -> float:
        if text.isdecimal() or (self._mark() == "." and text.replace(".", "", 1).isdecimal()):
            return self._double(text)
        plain = text.translate(_TYPOGRAPHY)
        fitting = [mark for mark, form in _WRITTEN.items() if form.fullmatch(plain)]
        if fitting:
            mark = fitting[0]
            if "." in plain or "," in plain:
                mark = self._decimal.of(plain) if len(fitting) > 1 else self._decimal.choice or mark
            if mark not in fitting:
                raise ReadError(f"{shown(text)} is not a number with --decimal {mark}")
            return self._double(plain.replace(" ", "").replace(_OTHER[mark], "").replace(mark, "."))
        if duration := _DURATION.fullmatch(plain):
            return self._seconds(duration)
        if text.lower() in self._words:
            return self._words[text.lower()]
        raise ReadError(f"{shown(text)} is not a number")

    def _seconds(self, duration: re.Match[str]) -> float:
        sign, days, first, second, third, fraction = duration.groups("")
        if sign and days:  # Python and pandas mean the sign for the days alone, others for all
            raise ReadError(f"{shown(duration[0])} is a negative duration in days")
        form = "hh:mm" if third or days else "mm:ss" if fraction else self._duration
        if form is None:
            raise Ambiguous(
                f"{shown(duration[0])} is ambiguous: give --duration mm:ss or --duration hh:mm"
            )
        whole = (int(first) * 60 + int(second)) * (60 if form == "hh:mm" else 1)
        whole += int(days or 0) * 86400 + int(third[1:] or 0)
        return float(f"{sign}{whole}.{fraction[1:]}")
