"""One user's value to a double: NaN if it is missing, an error that says why if it is bad."""

import reprlib
from collections.abc import Iterable
from datetime import timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import cython
import numpy as np
from cython import address, ccall, cfunc, declare, double, exceptval, sizeof
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.math import INFINITY, NAN
from cython.cimports.libc.string import memcmp

from online_mom.errors import InvalidObservation

MAX_WEIGHT = declare(cython.const[double], 1e40)
EXACT = declare(cython.const[cython.longlong], 2**53)
# A NaN with a mark of its own. It stands for a variable that an event lacks, and for such an event.
LACKING = np.int64(0x7FF8000000000A65).view(float).item()
lack = declare(double, LACKING)
ONE_SECOND = declare(object, timedelta(seconds=1))
NUMPY_FLOAT = declare(object, np.floating)
NUMPY_INTEGER = declare(object, np.integer)
NUMPY_SPAN = declare(object, np.timedelta64)


@cfunc
@cython.inline
@exceptval(check=False)
def is_lacking(x: double) -> cython.bint:
    return memcmp(address(x), address(lack), sizeof(double)) == 0


@ccall
def is_missing(value: Any) -> cython.bint:
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


@ccall
def refusal(value: Any, place: str, problem: str) -> Any:
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    huge = isinstance(value, int) and value.bit_length() > 1000
    return InvalidObservation(f"{'an integer' if huge else reprlib.repr(value)}{place} {problem}")


@cfunc
@cython.inline
@exceptval(-1.5, check=True)
def number(value: Any, place: str) -> double:
    if type(value) is float:
        return value
    if type(value) is int:
        overflow: cython.int = 0
        whole = PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
        if not overflow and -EXACT <= whole <= EXACT:
            return whole
    return other_number(value, place)


@ccall
@exceptval(-1.5, check=True)
def other_number(value: Any, place: str) -> double:
    x: double
    if value is True or value is False:
        return value is True
    if isinstance(value, float):
        return float(value)
    if isinstance(value, int) or (
        isinstance(value, NUMPY_INTEGER) and not isinstance(value, NUMPY_SPAN)
    ):
        whole = int(value)
        if whole.bit_length() <= 53 or (whole.bit_length() < 1000 and float(whole) == whole):
            return whole
        problem = "has more digits than a double holds: subtract an origin, or convert it first"
    elif isinstance(value, NUMPY_FLOAT):
        return float(value)
    elif is_missing(value):
        return NAN
    elif isinstance(value, (np.bool_, Decimal, Real)) and not isinstance(value, NUMPY_SPAN):
        try:
            x = float(value)
        except (OverflowError, ValueError):
            x = INFINITY
        return x
    elif isinstance(value, timedelta):
        return value / ONE_SECOND
    elif isinstance(value, NUMPY_SPAN):
        return seconds_of(value, place)
    elif hasattr(value, "as_py"):  # an Arrow scalar
        return other_number(value.as_py(), place)
    else:
        problem = "is text, not a number" if isinstance(value, (str, bytes)) else "is not a number"
    raise refusal(value, place, problem)


@ccall
def seconds_of(spans: Any, place: str) -> Any:
    """Of one numpy duration, or of an array of them."""
    unit = np.datetime_data(spans.dtype)[0]
    if unit in ("Y", "M") or (unit == "generic" and not np.isnat(spans).all()):
        raise InvalidObservation(
            f"a duration{place} needs a unit of fixed length, not {spans.dtype}"
        )
    return spans / np.timedelta64(1, "s")


@cfunc
@cython.inline
@exceptval(-1)
def weight_of(value: Any) -> double:
    if type(value) is float and 0 <= cython.cast(double, value) <= MAX_WEIGHT:
        return value
    return other_weight(value)


@cfunc
@exceptval(-1)
def other_weight(value: Any) -> double:
    w = 1.0 if value is None else number(value, " as a weight")
    if not 0 <= w <= MAX_WEIGHT:
        raise bad_weight(value, "")
    return w


@ccall
def bad_weight(value: Any, place: str) -> Any:
    return refusal(value, place, f"is not a weight: weights run from 0 to {MAX_WEIGHT:g}")


@ccall
def largest_value(order: cython.int) -> double:
    """The size of value whose powers, times any weight and count, stay below overflow."""
    return min(1e90, 10.0 ** (240 // order))


def numbers_of(values: Iterable[Any], place: str) -> Any:
    items: list = values if type(values) is list else list(values)
    column = np.empty(len(items))
    out: double[::1] = column
    i: cython.Py_ssize_t
    for i in range(len(out)):
        if len(items) != len(out):
            raise RuntimeError("the list changed while it was read")
        value = items[i]
        try:
            out[i] = number(value, "")
        except InvalidObservation:
            out[i] = other_number(value, f"{place} at position {i}")
    return column
