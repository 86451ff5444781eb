"""Users' times and spans as nanoseconds, and back."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import FOREVER, KINDS, parse_time, plain_key
from online_mom.errors import Error

Span = float | timedelta | np.timedelta64
NEVER = np.iinfo(np.int64).min
SECOND = 10**9
YEAR = 31_557_600 * SECOND


def checked_span(name: str, span: Any) -> float | timedelta:
    """A span as a plain number or a plain timedelta."""
    if isinstance(span, np.timedelta64):
        if np.datetime_data(span.dtype)[0] in ("Y", "M", "generic"):
            raise Error(f"{name} must have a fixed length, which {span!r} has not")
        span = span.astype("m8[us]").item()
    if isinstance(span, timedelta):
        span = timedelta(span.days, span.seconds, span.microseconds)
    elif isinstance(span, Real) and not isinstance(span, bool):
        span = span.item() if isinstance(span, np.generic) else span
    if type(span) not in (int, float, timedelta) or not 1e-9 <= seconds_in(span) < 1e300:
        raise Error(f"{name} must be a positive number or a timedelta, not {span!r}")
    return span


def seconds_in(span: float | timedelta) -> float:
    return span.total_seconds() if isinstance(span, timedelta) else span


def period_in_nanoseconds(period: float | timedelta) -> int:
    seconds = seconds_in(period)
    if seconds * SECOND > 100 * YEAR:
        raise Error(f"period must be at most 100 years, not {period!r}")
    return int(seconds) * SECOND + (
        period.microseconds * 1000 if isinstance(period, timedelta) else round(seconds % 1 * SECOND)
    )


def largest_jump(harmless: float) -> int:
    """How far an event may lie in the future, if a jump of `harmless` erases nothing real."""
    return int(min(max(YEAR, harmless), FOREVER))


def as_given(t: int, kind: int, zone: tzinfo | None) -> float | datetime:
    """A time in the form that the feed uses, rounded up so that it lies in its own interval."""
    if zone is None and KINDS[kind] not in ("naive", "aware"):
        seconds = t / SECOND
        while t % SECOND and parse_time(seconds)[0] < t:
            seconds = math.nextafter(seconds, math.inf)
        return seconds
    moment = datetime(1970, 1, 1) + timedelta(microseconds=-(-t // 1000))
    if KINDS[kind] == "naive":
        return moment
    return plain_key(moment.replace(tzinfo=UTC).astimezone(zone or UTC))
