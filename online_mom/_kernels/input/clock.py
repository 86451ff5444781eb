"""Event times as whole nanoseconds since 1970, whatever form they come in."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from typing import Any

import cython
import numpy as np
from cython import ccall, cfunc, declare, double, exceptval, longlong, struct
from cython.cimports.cpython.datetime import (
    datetime_tzinfo,
    import_datetime,
    timedelta_days,
    timedelta_microseconds,
    timedelta_seconds,
)
from cython.cimports.libc.limits import LLONG_MIN
from cython.cimports.libc.math import floor, rint

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from ..arithmetic.threads import in_threads
    from .scalars import is_missing, number, refusal


import_datetime()

# The kinds of time. A state takes the highest that it has met.
UNSET = declare(cython.const[cython.int], 0)
SECONDS = declare(cython.const[cython.int], 1)
NAIVE = declare(cython.const[cython.int], 2)
AWARE = declare(cython.const[cython.int], 3)
COUNTED = declare(cython.const[cython.int], 4)  # no times: events age by their order
KINDS = ("unset", "seconds", "naive", "aware", "counted")

FOREVER = 2**63 - 1
NEVER = declare(longlong, LLONG_MIN)  # numpy's NaT
SECOND = declare(cython.const[longlong], 1000000000)
# 1850 and 2140, in seconds: the difference of any two times fits in 64 bits.
EARLIEST = declare(cython.const[longlong], -3786825600)
LATEST = declare(cython.const[longlong], 5364662400)

DATETIME = declare(object, datetime)
NAIVE_EPOCH = declare(object, datetime(1970, 1, 1))
AWARE_EPOCH = declare(object, datetime(1970, 1, 1, tzinfo=UTC))

Stamp = struct(t=longlong, rest=double, kind=cython.int)  # rest: what `t` rounds away


@ccall
def wild_time(value: Any, place: str) -> Any:
    return refusal(value, place, "is not a time from 1850 to 2139 (numbers are seconds since 1970)")


@cfunc
@exceptval(check=False)
def stamp_of_seconds(seconds: double) -> Stamp:
    """Its kind is UNSET if the time is missing or out of range."""
    if not EARLIEST <= seconds < LATEST:
        return Stamp(NEVER, 0.0, UNSET)
    whole = floor(seconds)
    if whole == seconds:
        return Stamp(cython.cast(longlong, whole) * SECOND, 0.0, SECONDS)
    fraction = (seconds - whole) * 1e9
    nanoseconds = rint(fraction)
    microseconds = rint(fraction / 1e3)
    if whole + microseconds / 1e6 == seconds:  # what was written, where doubles lie far apart
        nanoseconds = microseconds * 1e3
    t = cython.cast(longlong, whole) * SECOND + cython.cast(longlong, nanoseconds)
    return Stamp(t, fraction - nanoseconds, SECONDS)


@cfunc
def stamp_of(value: Any, place: str) -> Stamp:
    """Its kind is UNSET if the time is missing."""
    seconds: double
    if type(value) is float:
        seconds = value
    elif type(value) is DATETIME:
        return stamp_of_datetime(value, place)
    elif type(value) is int:
        seconds = number(value, place or " as a time")
    elif is_missing(value):
        return Stamp(NEVER, 0.0, UNSET)
    elif isinstance(value, datetime):  # pandas' has nanoseconds too
        plain = datetime.combine(value.date(), value.timetz())
        stamp = stamp_of_datetime(plain, place)
        stamp.t += getattr(value, "nanosecond", 0)
        return stamp
    elif isinstance(value, date):
        return stamp_of_datetime(datetime(value.year, value.month, value.day), place)
    elif isinstance(value, np.datetime64):
        if np.isnat(value):
            return Stamp(NEVER, 0.0, UNSET)
        if not EARLIEST <= value.astype("M8[s]").astype(np.int64) < LATEST:
            raise wild_time(value, place)
        return Stamp(value.astype("M8[ns]").astype(np.int64), 0.0, NAIVE)
    elif hasattr(value, "as_py"):
        return stamp_of(value.as_py(), place)
    else:
        seconds = number(value, place or " as a time")
    stamp = stamp_of_seconds(seconds)
    if stamp.kind == UNSET and seconds == seconds:
        raise wild_time(value, place)
    return stamp


@cfunc
def stamp_of_datetime(value: Any, place: str) -> Stamp:
    naive: cython.bint = datetime_tzinfo(value) is None
    since = value - (NAIVE_EPOCH if naive else AWARE_EPOCH)
    seconds: longlong = timedelta_days(since)
    seconds = seconds * 86400 + timedelta_seconds(since)
    if not EARLIEST <= seconds < LATEST:
        raise wild_time(str(value), place)
    t = seconds * SECOND + timedelta_microseconds(since) * 1000
    return Stamp(t, 0.0, NAIVE if naive else AWARE)


@ccall
@exceptval(-1)
def joined_kind(a: cython.int, b: cython.int, error: Any) -> cython.int:
    if a == b or min(a, b) == UNSET:
        return max(a, b)
    if max(a, b) == COUNTED:
        raise error("some events have a time and some have none: decay counts one or the other")
    if min(a, b) == NAIVE:
        raise error("naive and aware times are mixed: give all of them a time zone, or none")
    return max(a, b)


def parse_time(value: Any) -> tuple[int, float, int]:
    stamp = stamp_of(value, "")
    if stamp.kind == UNSET:
        raise refusal(value, "", "is not a time")
    return stamp.t, stamp.rest, stamp.kind


def times_of_objects(values: Iterable[Any]) -> tuple[Any, Any, int]:
    """Nanoseconds (NEVER where missing), their fractions, and the kind of all of them."""
    frozen = tuple(values)
    t: longlong[::1] = np.empty(len(frozen), np.int64)
    rest: double[::1] = np.empty(len(frozen))
    kind: cython.int = UNSET
    i: cython.Py_ssize_t
    for i in range(len(frozen)):
        try:
            stamp = stamp_of(frozen[i], "")
        except InvalidObservation:
            stamp = stamp_of(frozen[i], f" at position {i}")
        t[i], rest[i] = stamp.t, stamp.rest
        kind = joined_kind(kind, stamp.kind, InvalidObservation)
    return np.asarray(t), np.asarray(rest), kind


def times_of_seconds(column: Any) -> tuple[Any, Any, int]:
    seconds: cython.const[double][:] = column
    t: longlong[::1] = np.empty(len(seconds), np.int64)
    rest: double[::1] = np.empty(len(seconds))
    i: cython.Py_ssize_t
    for i in range(len(seconds)):
        stamp = stamp_of_seconds(seconds[i])
        if stamp.kind == UNSET and seconds[i] == seconds[i]:
            raise wild_time(seconds[i], f" at position {i}")
        t[i], rest[i] = stamp.t, stamp.rest
    return np.asarray(t), np.asarray(rest), SECONDS


def extremes_of(times: Any) -> tuple[int, int]:
    """The least and the greatest of some int64, in one pass."""
    step = max(len(times) // 8 + 1, 1 << 19)
    lows, highs = zip(
        *in_threads(extremes_in, [times[i : i + step] for i in range(0, len(times), step)]),
        strict=True,
    )
    return min(lows), max(highs)


def extremes_in(times: Any) -> tuple[int, int]:
    t: cython.const[longlong][::1] = np.ascontiguousarray(times)
    low: longlong = t[0]
    high: longlong = t[0]
    with cython.nogil:
        for i in range(t.shape[0]):
            low, high = min(low, t[i]), max(high, t[i])
    return low, high


def times_of_datetime64(column: Any, aware: bool) -> tuple[Any, Any, int]:
    column = column.astype(column.dtype.newbyteorder("="), copy=False)
    ticks = column.view(np.int64)
    if len(column):
        earliest, latest = extremes_of(ticks)
        if earliest == NEVER:
            earliest = ticks.min(where=ticks != NEVER, initial=latest)
        for end in np.array([earliest, latest]).view(column.dtype):
            if not np.isnat(end) and not EARLIEST <= end.astype("M8[s]").astype(np.int64) < LATEST:
                raise wild_time(end, f" at position {(column == end).argmax()}")
    t = np.ascontiguousarray(column, "M8[ns]").view(np.int64)
    return t, None, AWARE if aware else NAIVE


@cfunc
@cython.exceptval(check=False)
def floored(t: longlong, period: longlong) -> longlong:
    """The last multiple of `period` that is not after `t`."""
    remainder = t % period
    return t - remainder - (period if remainder < 0 else 0)
