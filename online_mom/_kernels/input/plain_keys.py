"""Keys in their one plain form."""

from collections.abc import Iterable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from typing import Any

import cython
import numpy as np
from cython import ccall

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from .scalars import is_missing, refusal


@ccall
def plain_key(key: Any, depth: cython.int = 0) -> Any:
    """The built-in value that a key stands for. Every missing key is None."""
    if type(key) is str or type(key) is int or type(key) is bool:
        return key
    if isinstance(key, tuple):
        if depth > 4:
            raise InvalidObservation("a key has tuples nested more than 5 deep")
        return tuple([plain_key(part, depth + 1) for part in key])
    if isinstance(key, (np.datetime64, np.timedelta64)):
        unit = np.datetime_data(key.dtype)[0]
        coarse = key.astype(f"{key.dtype.kind}8[us]") if unit in ("ns", "ps", "fs", "as") else key
        if np.isnat(key) or (coarse == key and not isinstance(coarse.item(), int)):
            return coarse.item()
    elif isinstance(key, np.generic) and type(key.item()) is not type(key):
        return plain_key(key.item(), depth)
    elif is_missing(key):
        return None
    elif isinstance(key, float):
        return float(key) if key == key else None
    elif isinstance(key, Decimal):
        return None if key.is_nan() else key
    elif isinstance(key, str):
        return str.__str__(key)
    elif isinstance(key, int):
        return int(key)
    elif type(key) is datetime and key.utcoffset() != key.replace(fold=1 - key.fold).utcoffset():
        # Python takes the two passes through a repeated hour for equal.
        return key.replace(tzinfo=timezone(key.utcoffset()), fold=0)
    elif type(key) in (datetime, time):
        return key.replace(fold=0)
    elif type(key) in (date, timedelta, bytes):
        return key
    elif hasattr(key, "to_pydatetime") or hasattr(key, "to_pytimedelta"):  # pandas'
        if getattr(key, "tzinfo", None) is None:
            return plain_key(key.to_numpy(), depth)
        if not key.nanosecond:
            return plain_key(key.to_pydatetime(), depth)
    elif type(key).__name__ in ("UUID", "Period", "Interval"):
        return str(key)
    elif hasattr(key, "as_py"):
        return plain_key(key.as_py(), depth)
    raise refusal(key, "", "is not a key: use text, numbers, dates (to the microsecond) or tuples")


def codes_of_objects(keys: Iterable[Any]) -> tuple[Any, list[Any]]:
    """A code for each key, and the distinct plain keys that the codes stand for."""
    frozen = tuple(keys)
    codes: cython.int[::1] = np.empty(len(frozen), np.int32)
    known: dict = {}
    i: cython.Py_ssize_t
    for i in range(len(frozen)):
        key = frozen[i]
        if type(key) is not str and type(key) is not int:
            try:
                key = plain_key(key)
            except InvalidObservation as error:
                raise InvalidObservation(f"at position {i}, {error}") from None
        code = known.get(key)
        if code is None:
            code = known[key] = len(known)
        codes[i] = code
    return np.asarray(codes), list(known)
