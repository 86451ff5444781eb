"""Checked input on its way to a state: one `Event`, or a `Batch` of them in columns."""

from typing import Any

import cython
from cython import cast, cclass, cfunc, declare, double, final, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from .blocks import BLOCK
    from .clock import NEVER
    from .columns import Column, Support, any_outside, column_of, load, outside
    from .numbers import MAX_WEIGHT, bad_weight


@cfunc
def allocate(size: cython.size_t) -> cython.p_void:
    memory = PyMem_Malloc(size + 1)
    if not memory:
        raise MemoryError
    return memory


@final
@cython.no_gc
@cython.freelist(64)
@cclass
class Event:
    """Not changed once a state has seen it, so windows can share it."""

    x: double  # the value of a single variable; NaN for any event that is missing
    w: double
    t = declare(cython.longlong, visibility="readonly")  # nanoseconds since 1970, or NEVER
    rest: double  # the fraction of a nanosecond that `t` rounded away
    names: tuple  # of several variables
    values: pointer[double]
    key: object  # for the innermost groups
    outer: tuple  # for the groups around those, from the inside out

    def __dealloc__(self) -> None:
        if self.values:
            PyMem_Free(self.values)

    @cfunc
    def name(self, names: tuple) -> pointer[double]:
        if self.values:
            PyMem_Free(self.values)
            self.values = cython.NULL
        self.values = cast(pointer[double], allocate(len(names) * sizeof(double)))
        self.names = names
        return self.values

    @cfunc
    def weighted(self, w: double) -> "Event":
        twin: Event = Event.__new__(Event)
        twin.x, twin.w, twin.t, twin.rest = self.x, w, self.t, self.rest
        twin.key, twin.outer = self.key, self.outer
        if self.names is not None:
            memcpy(twin.name(self.names), self.values, len(self.names) * sizeof(double))
        return twin


@cfunc
def new_event() -> Event:
    event: Event = Event.__new__(Event)
    event.t = NEVER
    return event


@final
@cclass
class Batch:
    """Equally long numpy columns. `keys` holds (codes, labels) pairs, from the inside out."""

    size = declare(cython.Py_ssize_t, visibility="readonly")
    names = declare(tuple, visibility="readonly")
    columns = declare(list, visibility="readonly")
    w = declare(object, visibility="readonly")
    t = declare(object, visibility="public")
    rest = declare(object, visibility="public")
    keys = declare(list, visibility="public")
    pointers: pointer[Column]
    weights: pointer[Column]

    def __init__(self, size: int, names: Any, columns: Any, w: Any) -> None:
        self.size, self.names, self.columns, self.w, self.keys = size, names, list(columns), w, []
        width: cython.Py_ssize_t = len(self.columns)
        if width != (1 if names is None else len(names)):
            raise TypeError("a batch needs one column for each name")
        self.pointers = cast(pointer[Column], allocate((width + 1) * sizeof(Column)))
        for v in range(width):
            self.pointers[v] = column_of(self.columns[v], self.size)
        if w is not None:
            self.weights = self.pointers + width
            self.weights[0] = column_of(w, self.size)

    def check_weights(self) -> None:
        if (
            self.w is not None
            and self.size
            and not (self.w.min() >= 0 and float(self.w.max()) <= MAX_WEIGHT)
        ):
            i = int((~((self.w >= 0) & (self.w.astype(float) <= MAX_WEIGHT))).argmax())
            raise bad_weight(self.w[i], f" at position {i}")

    def __dealloc__(self) -> None:
        PyMem_Free(self.pointers)

    def __getitem__(self, rows: Any) -> "Batch":
        """The rows of a slice or of an array of positions."""
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        columns = [column[rows] for column in self.columns]
        part = Batch(size, self.names, columns, None if self.w is None else self.w[rows])
        part.t = None if self.t is None else self.t[rows]
        part.rest = None if self.rest is None else self.rest[rows]
        part.keys = [(codes[rows], labels) for codes, labels in self.keys]
        return part

    def replace(self, names: Any, columns: Any, w: Any) -> "Batch":
        twin = Batch(self.size, names, columns, w)
        twin.t, twin.rest, twin.keys = self.t, self.rest, self.keys
        return twin

    @cfunc
    def event(self, i: cython.Py_ssize_t) -> Event:
        event = new_event()
        cell: double = 0
        event.w = load(self.weights[0], i, 1, cython.address(cell))[0] if self.weights else 1.0
        if self.names is None:
            event.x = load(self.pointers[0], i, 1, cython.address(cell))[0]
        else:
            values = event.name(self.names)
            for v in range(len(self.names)):
                values[v] = load(self.pointers[v], i, 1, cython.address(cell))[0]
                if values[v] != values[v]:
                    event.x = NAN
        if self.t is not None:
            event.t = self.t.item(i)
            event.rest = 0.0 if self.rest is None else self.rest.item(i)
        if self.keys:
            keys = [labels[codes.item(i)] for codes, labels in self.keys]
            event.key, event.outer = keys[0], tuple(keys[1:])
        return event


@cfunc
def first_outside(
    columns: pointer[Column], width: cython.int, size: cython.Py_ssize_t, support: Support
) -> tuple:
    """The column, position and value of a value outside the support, or None."""
    scratch = declare(double[1024])
    start: cython.Py_ssize_t
    v: cython.int
    i: cython.int
    for start in range(0, size, 1024):
        count: cython.int = min(BLOCK, size - start)
        for v in range(width):
            values = load(columns[v], start, count, scratch)
            if any_outside(values, count, support):
                for i in range(count):
                    if outside(values[i], support):
                        return v, start + i, values[i]
    return None
