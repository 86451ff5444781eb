"""The formulas by which the compiled half of a family fits and reads, one number at a time."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from online_mom._kernels import READINGS, Formula
from online_mom.families.recording import record
from online_mom.settings import is_users

_MOST_SHARED = 256
_shared: dict[Any, tuple[Formula, ...]] = {}


def formulas_of(family: Any) -> tuple[Formula, ...]:
    """The library's families of equal settings share theirs, and so record them only once."""
    if is_users(type(family)):
        return _new_formulas()
    key = type(family), family.support, *family._fixed.items()
    if (formulas := _shared.get(key)) is None:
        if len(_shared) >= _MOST_SHARED:
            _shared.clear()
        formulas = _shared[key] = _new_formulas()
    return formulas


def _new_formulas() -> tuple[Formula, ...]:
    functions: list[Any] = [_solution, *(partial(_reading, name) for name in READINGS)]
    return tuple(Formula(function, record) for function in functions)


def _solution(family: Any, *moments: Any) -> Any:
    return family._solve(*(m.item() if isinstance(m, np.float64) else m for m in moments))


def _reading(name: str, family: Any, x: Any, *params: Any) -> Sequence[Any]:
    law = family._law(*params)
    # The library's own laws are valid wherever their parameters are in range.
    valid = not is_users(type(family)) or (law.scale > 0 and law.scipy._argcheck(*law.shapes))
    return [law.at_point(name, x) if valid else math.nan]
