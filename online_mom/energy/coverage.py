"""How much of a period a side's data cover, and what a register's stretches cannot tell."""

from typing import Any

from online_mom.energy.sides import Side
from online_mom.errors import Error
from online_mom.scopes.keyed import Tumbling
from online_mom.scopes.sensors import Rate

_UNEVEN = 3  # stretches for each one that they are worth. Readings at random times give 2.


def coverage_of(given: Any, side: Side) -> float:
    """The share of the readings that are used or, for a register, of the time."""
    n = given.n
    if given._of_register and given.n_missing:
        raise Error("only a Rate knows how much time it has missed: give it, and not its get()")
    if not isinstance(given, Rate):
        return (n - side.n_dropped) / (n + given.n_missing)
    _check_register(given, side)
    if all(isinstance(own, Tumbling) and not own.keep for own in given.template._nesting()):
        return min(round(side.blocks.weight / given._full_weight, 14), 1.0)
    return n / (n + given.n_missing)  # a window has let go of most of the time


def _check_register(given: Rate, side: Side) -> None:
    if given._state.pooled:
        raise Error("a pool of registers does not know its gaps: give both sides as a Grouped")
    if side.n_dropped:
        raise Error(
            "a register that stuck may have caught up since, so its zeros cannot be left out "
            "afterwards: feed the repeated readings as missing"
        )
    if given.max_gap is None and side.model.n > _UNEVEN * side.blocks.n_eff:
        raise Error(
            "the register has gaps far longer than its usual step, across which one reading's "
            "weather would stand for all: give the Rate a max_gap"
        )
