"""Event times as whole nanoseconds since 1970, whatever form they come in."""

from collections.abc import Iterable
from datetime import UTC, date, datetime
from functools import partial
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
    from ..arithmetic.threads import in_threads, shares_of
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

NANOSECONDS_IN = {("s", 1): 10**9, ("ms", 1): 10**6, ("us", 1): 10**3, ("ns", 1): 1}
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
    elif isinstance(value, str):
        raise refusal(value, place, "is text, not a time: parse it, as pandas.to_datetime does")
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
    spans = shares_of(len(times), 1 << 18)
    if len(spans) == 1:
        return extremes_in(times)
    parts = in_threads(extremes_in, [times[span] for span in spans])
    return min(map(min, parts)), max(map(max, parts))


def extremes_in(times: Any) -> tuple[int, int]:
    t: cython.const[longlong][::1] = np.ascontiguousarray(times)
    low: longlong = t[0]
    high: longlong = t[0]
    with cython.nogil:
        for i in range(t.shape[0]):
            low, high = min(low, t[i]), max(high, t[i])
    return low, high


def times_of_datetime64(column: Any, aware: bool) -> tuple[Any, Any, int]:
    if not column.dtype.isnative or np.datetime_data(column.dtype) not in NANOSECONDS_IN:
        unit = np.datetime_data(column.dtype)[0]
        unit = unit if (unit, 1) in NANOSECONDS_IN else "ns" if unit.endswith("s") else "s"
        column = column.astype(f"M8[{unit}]")
    factor = NANOSECONDS_IN[np.datetime_data(column.dtype)]
    ticks = np.ascontiguousarray(column).view(np.int64)
    t = ticks if factor == 1 else np.empty(len(ticks), np.int64)
    for wild in in_threads(partial(scale_times, ticks, factor, t), shares_of(len(t), 1 << 18)):
        if wild is not None:
            raise wild_time(column[wild], f" at position {wild}")
    return t, None, AWARE if aware else NAIVE


def scale_times(ticks: Any, factor: longlong, t: Any, span: slice) -> Any:
    """Write a span in nanoseconds, unless it is in them. Returns the place of a wild time."""
    own: cython.const[longlong][::1] = ticks[span]
    out: longlong[::1] = t[span] if factor > 1 else np.empty(0, np.int64)
    low: longlong = EARLIEST * (SECOND // factor)
    high: longlong = LATEST * (SECOND // factor)
    never: longlong = NEVER
    wild: longlong = 0
    i: cython.Py_ssize_t
    with cython.nogil:
        for i in range(own.shape[0]):
            wild |= (own[i] != never) & ((own[i] < low) | (own[i] >= high))
        for i in range(0 if wild else out.shape[0]):
            out[i] = own[i] * (1 if own[i] == never else factor)
    for i in range(own.shape[0] if wild else 0):
        if own[i] != never and not low <= own[i] < high:
            return span.start + i
    return None


@cfunc
@cython.exceptval(check=False)
def floored(t: longlong, period: longlong) -> longlong:
    """The last multiple of `period` that is not after `t`."""
    remainder = t % period
    return t - remainder - (period if remainder < 0 else 0)
