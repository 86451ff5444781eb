"""Checks on the values in saved state, which may be damaged."""

from typing import Any

import cython
from cython import ccall, cfunc, longlong

from online_mom.errors import InvalidState

if not cython.compiled:
    from .clock import EARLIEST, LATEST, NEVER, SECOND


@ccall
def require(condition: cython.bint, problem: str) -> cython.int:
    if not condition:
        raise InvalidState(f"saved state is inconsistent: {problem}")
    return 0


@cfunc
def saved_integer(value: Any) -> Any:
    require(type(value) is int, "a count or a time is not an integer")
    return value


@cfunc
def saved_count(value: Any) -> Any:
    require(0 <= saved_integer(value) < 2**62, "a count is out of range")
    return value


@cfunc
def dumped_time(t: longlong) -> Any:
    return None if t == NEVER else t


@cfunc
def saved_time(value: Any) -> Any:
    if value is None:
        return NEVER
    require(EARLIEST * SECOND <= saved_integer(value) <= LATEST * SECOND, "a time is out of range")
    return value
