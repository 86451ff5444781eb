"""Columns are matched by position, so pandas indexes that say otherwise are refused."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from online_mom.errors import InvalidObservation


def has(value: Any, name: str) -> bool:
    """`hasattr` of the type, since a series takes microseconds to find that it lacks a name."""
    return _has(type(value), name)


_has: Any = lru_cache(1024)(hasattr)


def check_indexes(*arguments: Any) -> None:
    """Each argument is a column, a frame, or a dict or a tuple of columns."""
    first = None
    for argument in arguments:
        if argument is None or type(argument) is np.ndarray:
            continue
        several = isinstance(argument, tuple) and argument and has(argument[0], "__len__")
        for part in (
            argument.values()
            if isinstance(argument, Mapping)
            else argument
            if several
            else [argument]
        ):
            if has(part, "iloc"):
                first = part.index if first is None else first
                if len(first) == len(part.index) and not first.equals(part.index):
                    raise InvalidObservation(
                        "the pandas indexes differ, so it is unclear which rows belong together: "
                        "align them, or pass .to_numpy() to go by position"
                    )
