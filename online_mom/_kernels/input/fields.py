"""What one value of an event may be. The same check serves single events and columns."""

from functools import partial
from typing import Any

import cython
from cython import ccall, cclass, cfunc, declare, double, exceptval, final
from cython.cimports.libc.math import INFINITY

if not cython.compiled:
    from ..arithmetic.threads import in_threads, shares_of
    from .columns import Support, column_of, first_outside, outside
    from .scalars import number, refusal


@final
@cclass
class Field:
    """Values up to `largest` in size and within (low, high, whole). `problem` describes others."""

    support: Support
    largest = declare(double, visibility="readonly")
    problem: str
    place = declare(str, visibility="readonly")  # how a message names the field

    def __init__(
        self,
        largest: float,
        support: tuple[float, float, bool] = (-INFINITY, INFINITY, False),
        problem: str = "",
        place: str = "",
    ) -> None:
        low, high, whole = support
        self.support = Support(max(low, -largest), min(high, largest), whole)
        self.largest, self.problem, self.place = largest, problem, place

    @property
    def bounds(self) -> tuple[float, float, bool]:
        return self.support.low, self.support.high, self.support.whole

    @ccall
    @cython.inline
    @exceptval(-1.5, check=True)
    def checked(self, value: Any) -> double:
        x = number(value, self.place)
        if outside(x, self.support):
            raise self.refusal(x, self.place)
        return x

    @ccall
    def check_column(self, values: Any, place: str) -> Any:
        """Raise for the first bad value. Otherwise return the column."""
        for found in in_threads(partial(self.first_bad, values), shares_of(len(values), 1 << 19)):
            if found is not None:
                raise self.refusal(found[1], f"{place} at position {found[0]}")
        return values

    def first_bad(self, values: Any, span: slice) -> Any:
        return first_outside(column_of(values, len(values)), span.start, span.stop, self.support)

    @cfunc
    def refusal(self, x: double, place: str) -> Any:
        if abs(x) <= self.largest:
            return refusal(x, place, self.problem)
        overflow = f"is beyond {self.largest:g}, where its powers would overflow: rescale"
        return refusal(x, place, "is not finite" if abs(x) == INFINITY else overflow)


@ccall
def variable_place(name: Any) -> str:
    return " as the target" if name is None else f" in {name!r}"
