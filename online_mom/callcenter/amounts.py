"""Checks on the plain numbers that describe a queue and its targets."""

import math
from datetime import timedelta
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import other_number
from online_mom.errors import Error


def amount(name: str, value: Any, positive: bool = False) -> float:
    is_number = isinstance(value, (float, int, Real)) and not isinstance(value, np.timedelta64)
    number = float(value) if is_number else math.nan
    if not 0 <= number < math.inf or (positive and number == 0):
        kind = "above 0" if positive else "of 0 or more"
        raise Error(f"{name} must be a finite number {kind}, not {value!r:.60}")
    return number


def duration(name: str, value: Any, positive: bool = False) -> float:
    """An `amount`, or the seconds of a timedelta."""
    if isinstance(value, timedelta | np.timedelta64):
        value = other_number(value, f" as {name}")
    return amount(name, value, positive)


def share(name: str, value: Any) -> float:
    if not 0 < (number := amount(name, value)) < 1:
        raise Error(f"{name} must be a share between 0 and 1, such as 0.8, not {value!r}")
    return number
