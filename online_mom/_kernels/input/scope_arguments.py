"""The arguments of a scope's call, whose number depends on what the scope holds."""

from typing import Any

import cython
from cython import ccall, cclass, cfunc, final

from online_mom.errors import BadCall


@final
@cclass
class Absent:
    """The default of an argument. Each has its own, as one shared object would be slower."""

    def __repr__(self) -> str:
        return "..."


@cfunc
@cython.inline
@cython.exceptval(check=False)
def given(argument: Any) -> cython.bint:
    return type(argument) is not Absent


@ccall
def arguments(values: list, named: dict, n_keys: cython.int, arity: cython.int) -> list:
    """The keys, x, y and w of a call, with None for a y or a w that it need not bring.

    An event of three values has the last two as a tuple in y's place.
    """
    names = ["key"] * n_keys + ["x", "y", "a third value"][:arity] + ["w"]
    if arity == 1:  # the signature shows a y of None for every template
        if named.get("y", 0) is None:
            del named["y"]
        if len(values) == len(names) + 1 - ("w" in named) and values[n_keys + 1] is None:
            values = values[: n_keys + 1] + values[n_keys + 2 :]
    if len(values) > len(names):
        raise BadCall(f"expected {', '.join(names)}, but got {len(values)} arguments")
    values = values + [named.pop(name, Absent()) for name in names[len(values) :]]
    if named:
        raise BadCall(f"expected {', '.join(names)}, but also got {', '.join(named)}")
    w = values.pop()
    for name, value in zip(names, values, strict=False):
        if not given(value):
            raise BadCall(f"expected {', '.join(names)}, but {name} is missing")
    if arity == 3:
        values[n_keys + 1 :] = [tuple(values[n_keys + 1 :])]
    return values + [None] * (2 - arity) + [w if given(w) else None]
