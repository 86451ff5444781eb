"""The spellings of a date."""

import re
from datetime import UTC, datetime, time

from .conventions import Convention
from .problems import ReadError, shown

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)
}
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}[-/. ] ?{_PART}[-/., ] ?(\d{{1,4}})"
    r"(?:(?:t|,? +)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?|) ?([ap]m)?"
    r" ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?"
)
_OVER_12 = r"(?:1[3-9]|2\d|3[01])"
ORDER_CLUES = {  # 24-01-31 is no clue, as it may start with the year; no one writes month.day.year
    "dmy": rf"(?:{_OVER_12}(?:/\d\d?/|-\d\d?-\d\d)|\d\d?\. ?(?:0?\d|1[012])\. ?)\d\d.*",
    "mdy": rf"\d\d?(?:/{_OVER_12}/|-{_OVER_12}-|\.{_OVER_12}\.)\d\d.*",
}


def parse_date(text: str, order: Convention) -> datetime | None:
    """None if the text does not look like a date."""
    match = _DATE.fullmatch(text.lower().replace("\u202f", " "))
    if not match:
        return None
    a, b, c, hour, rest, half, zone = match.groups()
    layout = _layout(a, b, c)
    hint = ""
    if layout is None:
        layout = order.of(text)
        hint = f" with {order.flag} {layout}"
    year, month, day = ((a, b, c)[layout.index(part)] for part in "ymd")
    try:
        date = datetime(_year(year), _MONTHS.get(month) or int(month), int(day))
        return datetime.combine(date, _clock(int(hour), rest, half, zone)) if hour else date
    except ValueError:
        raise ReadError(f"{shown(text)} is not a date{hint}") from None


def seconds_of(moment: datetime) -> float:
    """Since 1970, taking a time without a zone as it stands, wherever the program runs."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _layout(a: str, b: str, c: str) -> str | None:
    """The order of the parts, where the date itself shows it or it makes no difference."""
    if a.isalpha():
        return "mdy"
    if len(a) == 4:
        return "ymd"
    if b.isalpha() or (len(c) == 4 and int(a) == int(b)):
        return "dmy"
    return None


def _year(digits: str) -> int:
    if len(digits) not in (2, 4):
        raise ValueError(digits)
    year = int(digits)
    return year if len(digits) == 4 else year + (1900 if year >= 69 else 2000)  # as POSIX does


def _clock(hour: int, rest: str, half: str | None, zone: str | None) -> time:
    if half:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if half == "pm" else 0)
    offset = "Z" if zone and zone.isalpha() else zone or ""
    return time.fromisoformat(f"{hour:02}{rest}{offset}")
