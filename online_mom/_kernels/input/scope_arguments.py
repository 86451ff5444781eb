"""The arguments of a scope's call, whose number depends on what the scope holds."""

from typing import Any

import cython
from cython import ccall, cclass, cfunc, final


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
    """The keys, x, y and w of a call, with None for a y or a w that it need not bring."""
    names = ["key"] * n_keys + ["x", "y"][:arity] + ["w"]
    if len(values) > len(names):
        raise TypeError(f"expected {', '.join(names)}, but got {len(values)} arguments")
    values = values + [named.pop(name, Absent()) for name in names[len(values) :]]
    if named:
        raise TypeError(f"expected {', '.join(names)}, but also got {', '.join(named)}")
    w = values.pop()
    for name, value in zip(names, values, strict=False):
        if not given(value):
            raise TypeError(f"expected {', '.join(names)}, but {name} is missing")
    return values + [None] * (2 - arity) + [w if given(w) else None]
