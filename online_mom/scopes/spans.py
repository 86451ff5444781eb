"""Users' times and spans as nanoseconds, and back."""

import math
from datetime import UTC, datetime, timedelta, tzinfo
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import (
    FOREVER,
    KINDS,
    parse_time,
    plain_key,
    times_of_datetime64,
    times_of_objects,
    times_of_seconds,
)
from online_mom.accumulators.inputs import as_column, decoded, dtype_of
from online_mom.errors import Error, InvalidObservation
from online_mom.indexes import has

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


def time_column(times: Any) -> tuple[np.ndarray, np.ndarray | None, int]:
    """Nanoseconds (NEVER where missing), the fractions rounded away, and the kind of time."""
    times = decoded(times)
    dtype = dtype_of(times)
    aware = any(getattr(dtype, name, None) for name in ("tz", "time_zone"))
    if isinstance(times, np.ma.MaskedArray):
        return times_of_objects(times)
    if aware and hasattr(dtype, "base"):  # pandas would make an object of each
        times = np.asarray(times, dtype.base)
    elif has(times, "has_nulls"):  # polars, whose __array__ is slow
        times = times.to_numpy()
    if hasattr(times, "__array__"):
        array = np.require(times, requirements=["A", "E"])  # an aligned, plain array
        if array.ndim != 1:
            raise InvalidObservation(f"expected a column of times, not {times!r:.60}")
        if array.dtype.kind == "M":
            return times_of_datetime64(array, aware)
        if array.dtype.kind in "iuf":
            return times_of_seconds(as_column(array.astype(float, copy=False)))
    elif isinstance(times, str | bytes) or not hasattr(times, "__iter__"):
        raise InvalidObservation(f"expected a column of times, not {times!r:.60}")
    return times_of_objects(times)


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
