"""The spellings of a date."""

import re
from datetime import UTC, datetime, time, timedelta

import pyarrow as pa
import pyarrow.compute as pc

from .conventions import Convention
from .problems import ReadError, shown
from .zones import with_letters

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: month for month, name in enumerate(_NAMES.split(), 1) for length in (3, 4, 9)
}
_PART = r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}[-/. ] ?{_PART}[-/., ] ?(\d{{1,4}})"
    r"(?:(?:t|,? +)(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?|(?:\d\d){0,2}) ?([ap]m)?"
    r" ?(?:(?:utc|gmt)?([-+])(\d\d?):?(\d\d)?|(z|ut|[a-z]{2,3}[tcz]|msk))?)?"
)
_OVER_12, _OVER_31 = r"(?:1[3-9]|2\d|3[01])", r"(?:3[2-9]|[4-9]\d)"
_CLUES = {  # 24/01/31 is no clue, as it may start with the year; no one writes month.day.year
    "dmy": rf"(?:{_OVER_12}[-/]\d\d?[-/](?:\d{{4}}|{_OVER_31})"
    r"|(?:[0-2]?\d|3[01])\. ?(?:0?\d|1[012])\. ?\d\d).*",
    "mdy": rf"\d\d?(?:/{_OVER_12}/|-{_OVER_12}-|\.{_OVER_12}\.)\d\d.*",
    "ymd": rf"{_OVER_31}[-/.]\d\d?[-/.]\d\d?(?:\D.*)?",
}
_SHORT = r"^\s*(?P<a>\d\d?)[-/.](?P<b>\d\d?)[-/.](?P<c>[0-2]\d|3[01])(?:\D|$)"


class DateOrder(Convention):
    """Where either end of a date could be the year, the days are the end that changes more."""

    def __init__(self, choice: str | None) -> None:
        super().__init__("--date-order", choice, _CLUES)

    def learn(self, texts: pa.Array) -> None:
        if self.choice:
            return
        super().learn(texts)
        short = pc.extract_regex(texts, _SHORT).drop_null()
        if self.choice in ("mdy", "ymd") or len(short) <= len(texts.drop_null()) / 2:
            return
        parts = (short.field(name).cast(pa.int8()).to_pylist() for name in "abc")
        dates = list(dict.fromkeys(zip(*parts, strict=True)))
        firsts, lasts = {date[0] for date in dates}, {date[2] for date in dates}
        only_by_year = _is_ordered(dates) and not _is_ordered([date[::-1] for date in dates])
        if only_by_year or len(lasts) > len(firsts):
            self.choice, self.doubtful = None, True
        elif len(firsts) > len(lasts) and max(firsts) > 12:
            self.choice = "dmy"


def _is_ordered(dates: list[tuple[int, ...]]) -> bool:
    return sorted(dates) in (dates, dates[::-1])


def parse_date(text: str, order: Convention, source_tz: str | None = None) -> datetime | None:
    """None if the text does not look like a date."""
    spelled = re.sub(r"^(\d{4})(\d\d)(\d\d)(?=[t ]\d)", r"\1-\2-\3", text.lower())
    spelled = re.sub(r"^(\d{4})[-/](\d\d?)$", r"\1-\2-01", spelled)  # a month is its first day
    match = _DATE.fullmatch(spelled.replace("\u202f", " "))
    if not match:
        return None
    a, b, c, hour, rest, half, sign, hours, minutes, letters = match.groups("")
    layout, hint = _layout(a, b, c, order.choice), ""
    if layout is None:
        layout = order.of(text)
        hint = f" with {order.flag} {layout}"
    try:
        moment = _day(dict(zip(layout, (a, b, c), strict=True)))
        if hour == "24" and not half and not rest.strip("0:.,"):
            moment, hour = moment + timedelta(days=1), "0"
        offset = sign and f"{sign}{hours:0>2}{minutes}"
        clock = time.fromisoformat(f"{_hour(int(hour or 0), half):02}{rest}{offset}")
    except (ValueError, OverflowError):
        raise ReadError(f"{shown(text)} is not a date{hint}") from None
    moment = datetime.combine(moment, clock)
    return with_letters(moment, letters, source_tz) if letters else moment


def compact_date(number: float, order: str | None) -> datetime:
    """Such as 20260413, 202604130705 or, with an order, 130426. Raises ValueError."""
    digits = repr(number).removesuffix(".0")
    digits = digits.zfill(len(digits) + len(digits) % 2)
    if len(digits) not in ((6, 8, 10, 12, 14) if order else (8, 10, 12, 14)):
        raise ValueError(digits)
    year_first = not order or (len(digits) > 6 and int(digits[:4]) >= 1900 and digits[4:6] < "13")
    width = 2 if len(digits) == 6 else 4
    form = "".join(
        rf"(?P<{part}>\d{{{width if part == 'y' else 2}}})"
        for part in ("ymd" if year_first else order or "")
    )
    if not (match := re.match(form, digits)):
        raise ValueError(digits)
    return datetime.combine(_day(match.groupdict()), time.fromisoformat(digits[8:] or "00"))


def short_date(number: float, order: str | None) -> datetime:
    """Such as 2604130705 or 260413070500: a year of two digits, and a time. Raises ValueError."""
    digits = repr(number).removesuffix(".0")
    digits = digits.zfill(len(digits) + len(digits) % 2)
    if not order or len(digits) not in (10, 12):
        raise ValueError(digits)
    day = _day({part: digits[2 * at : 2 * at + 2] for at, part in enumerate(order)})
    return datetime.combine(day, time.fromisoformat(digits[6:]))


def compact_month(number: float, order: str | None) -> datetime:
    """Such as 202604. Raises ValueError."""
    if order != "ymd" or number % 1 or not 190_000 < number < 210_000:
        raise ValueError(number)
    return datetime(*divmod(int(number), 100), 1)


def seconds_of(moment: datetime) -> float:
    """Since 1970, taking a time without a zone as it stands, wherever the program runs."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _layout(a: str, b: str, c: str, chosen: str | None) -> str | None:
    """The order of the parts, where the date itself shows it or it makes no difference."""
    if a.isalpha():
        return "mdy"
    if len(a) == 4 or (chosen == "ymd" and len(c) < 4):
        return "ymd"
    if b.isalpha() or (len(c) == 4 and int(a) == int(b)):
        return "dmy"
    return None


def _day(parts: dict[str, str]) -> datetime:
    if len(parts["y"]) not in (2, 4):
        raise ValueError(parts)
    year = int(parts["y"])
    if len(parts["y"]) == 2:
        year += 1900 if year >= 69 else 2000  # as POSIX does
    return datetime(year, _MONTHS.get(parts["m"]) or int(parts["m"]), int(parts["d"]))


def _hour(hour: int, half: str) -> int:
    if half and hour > 12:
        raise ValueError(hour)
    return hour % 12 + (12 if half == "pm" else 0) if half else hour
