"""Writing down the arithmetic of a formula, so that the kernels can repeat it on other numbers.

The formula is called with stand-ins that behave like numpy's numbers. Where it branches on one, the
outcome is written down too, and other numbers that would branch otherwise get a recording of
their own.
"""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from online_mom._kernels import OPERATIONS, Program
from online_mom.settings import is_users

_MIRRORED = {np.greater: np.less, np.greater_equal: np.less_equal}
_COMPARISONS = (np.less, np.less_equal, np.equal)
_MOST_STEPS = 2000
_NEUTRAL = {np.add: 0, np.subtract: 0, np.multiply: 1, np.divide: 1, np.power: 1}


def record(function: Callable[..., Any], family: Any, inputs: list[Any]) -> Program | None:
    """None if the function does anything to its numbers that cannot be written down."""
    tape = _Tape(inputs)
    try:
        results = [tape.cell(result) for result in function(family, *tape.inputs)]
    except Exception:  # whatever it is, the function will meet it again when given real numbers
        return None
    if tape.spoilt or (is_users(type(family)) and _differs(function, family, inputs, results)):
        return None
    return tape.program(results)


def _differs(
    function: Callable[..., Any], family: Any, inputs: list[Any], results: list[Any]
) -> bool:
    """Whether the function treats real numbers otherwise, as it may by asking for their type."""
    try:
        real = function(family, *inputs)
    except (ArithmeticError, ValueError):
        return all(np.isfinite([result.value for result in results]))
    return not np.allclose(real, [result.value for result in results], 1e-9, 0, equal_nan=True)


class _StandIn(NDArrayOperatorsMixin):
    def __init__(self, tape: "_Tape", value: Any) -> None:
        self.tape, self.value = tape, np.float64(value)
        self.is_comparison = False
        self.reciprocal: _StandIn | None = None  # if this was made as 1 over that
        self.decides = False  # whether the formula has branched on it

    @property
    def real(self) -> "_StandIn":
        return self

    def __array__(self, *arguments: Any, **named: Any) -> NoReturn:
        self.tape.spoilt = True  # even if the function catches this error
        raise TypeError("this cannot be recorded")

    __float__ = __int__ = __index__ = __complex__ = __round__ = __floor__ = __ceil__ = __array__

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **named: Any) -> Any:
        in_place = named.keys() == {"out"} and named["out"][0] is operands[0]
        if method != "__call__" or (named and not in_place):
            self.__array__()
        return self.tape.apply(ufunc, operands)

    def __array_function__(self, function: Any, types: Any, operands: Any, named: Any) -> Any:
        if function in (np.any, np.all):
            return self
        return self.tape.apply(np.where, operands) if function is np.where else self.__array__()

    def __bool__(self) -> bool:
        (self if self.is_comparison else self.tape.apply(np.equal, [self, 0])).decides = True
        return bool(self.value)


class _Tape:
    def __init__(self, inputs: list[Any]) -> None:
        self.inputs = [_StandIn(self, value) for value in inputs]
        self.spoilt = False
        self.constants: dict[str, _StandIn] = {}
        self.steps: dict[Any, tuple[Any, list[_StandIn], _StandIn]] = {}

    def cell(self, value: Any) -> _StandIn:
        if isinstance(value, _StandIn):
            return value
        return self.constants.setdefault(float(value).hex(), _StandIn(self, float(value)))

    def apply(self, function: Any, operands: Sequence[Any]) -> _StandIn:
        first, last = operands[0], operands[-1]
        known = None if isinstance(last, _StandIn) else last
        if known is not None and known == _NEUTRAL.get(function):
            return first
        if function is np.power and known in (0.5, 2):
            return np.sqrt(first) if known == 0.5 else first * first
        if function is np.divide and isinstance(last, _StandIn) and last.reciprocal is not None:
            return first * last.reciprocal
        if function is np.divide and known is not None and 1e-100 < abs(known) < 1e100:
            return first * (1 / known)  # which is quicker, and within a rounding
        if function in _MIRRORED:
            return self.write(_MIRRORED[function], [last, first])
        # Truth is 1 or 0, so "and" is a product.
        return self.write(np.multiply if function is np.bitwise_and else function, operands)

    def write(self, function: Any, operands: Sequence[Any]) -> _StandIn:
        """A step that has been taken before is not taken again."""
        if len(self.steps) >= _MOST_STEPS or len(operands) > 4:
            raise TypeError("the formula is too long to record")
        cells = [self.cell(operand) for operand in operands]
        result = _StandIn(self, function(*(cell.value for cell in cells)))
        result.is_comparison = function in _COMPARISONS
        if function is np.divide and cells[0] is self.cell(1):
            result.reciprocal = cells[1]
        operation = function.__name__ if function.__name__ in OPERATIONS else function
        return self.steps.setdefault((operation, *map(id, cells)), (operation, cells, result))[2]

    def program(self, results: list[_StandIn]) -> Program:
        steps = self.steps.values()
        cells = [*self.inputs, *self.constants.values(), *(result for _, _, result in steps)]
        places = {id(cell): place for place, cell in enumerate(cells)}
        return Program(
            [cell.value for cell in cells],
            [
                (
                    operation,
                    [places[id(cell)] for cell in operands],
                    places[id(result)],
                    int(result.value) if result.decides else -1,
                )
                for operation, operands, result in steps
            ],
            [places[id(cell)] for cell in results],
        )
