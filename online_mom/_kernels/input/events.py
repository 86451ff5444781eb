"""Checked input on its way to a state: one `Event`, or a `Batch` of them in columns."""

from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    pointer,
    sizeof,
)
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from .clock import NEVER
    from .columns import Column, Support, column_of, first_outside, integer_at, load
    from .places import IN_ORDER, TICKED, TIMED, Place
    from .scalars import MAX_WEIGHT, bad_weight, is_lacking


@final
@cython.no_gc
@cython.freelist(64)
@cclass
class Event:
    """One checked event. It never changes once a state has seen it, so windows can share it."""

    x: double  # the value of a single variable; NaN for any event that is missing
    w: double
    t = declare(cython.longlong, visibility="readonly")  # nanoseconds since 1970, or NEVER
    # The nanoseconds that `t` rounded away or, for a stretch in a window, minus its length.
    rest: double
    place: Place  # what the states around tell those within, each time that it is added
    # Whether it comes before those that the state has, as in a window's tail.
    backwards: cython.bint
    names: tuple  # of several variables
    values: pointer[double]
    key: object  # for the innermost groups
    outer: tuple  # for the groups around those, from the inside out

    def __dealloc__(self) -> None:
        if self.values:
            PyMem_Free(self.values)

    @cfunc
    def name(self, names: tuple) -> pointer[double]:
        """Make room for the values of these variables, and return it."""
        if self.values:
            PyMem_Free(self.values)
            self.values = cython.NULL
        self.values = cast(pointer[double], allocate(len(names) * sizeof(double)))
        self.names = names
        return self.values

    @cfunc
    @cython.inline
    @exceptval(check=False)
    def numbers(self) -> pointer[double]:
        """The values of its variables, whether there is one or there are several."""
        return self.values if self.values else address(self.x)

    @cfunc
    @cython.inline
    @exceptval(check=False)
    def placed(self) -> Place:
        """Where it belongs: where a state has put it, or else at its time if it has one."""
        if self.place.kind != IN_ORDER or self.t == NEVER:
            return self.place
        return Place(TIMED, self.place.widest, self.t)

    @cfunc
    def weighted(self, w: double) -> "Event":
        other: Event = Event.__new__(Event)
        other.x, other.w, other.t, other.rest = self.x, w, self.t, self.rest
        other.key, other.outer, other.place = self.key, self.outer, self.place
        other.backwards = self.backwards
        if self.names is not None:
            memcpy(other.name(self.names), self.values, len(self.names) * sizeof(double))
        return other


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
    t = declare(object, visibility="readonly")
    rest = declare(object, visibility="readonly")
    ragged = declare(cython.bint, visibility="public")  # whether some values are LACKING
    place: Place  # if it is TICKED, `t` holds the ticks
    key_columns: list
    times: Column
    rests: Column
    codes: Column[4]
    pointers: pointer[Column]
    weights: pointer[Column]

    def __init__(self, size: int, names: Any, columns: Any, w: Any) -> None:
        self.size, self.names, self.columns, self.w = size, names, list(columns), w
        self.key_columns = []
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
        scratch = declare(double[1024])
        start: cython.Py_ssize_t
        for start in range(0, self.size if self.weights else 0, 1024):
            count: cython.int = min(1024, self.size - start)
            w, good = load(self.weights[0], start, count, scratch), declare(cython.longlong, 0)
            for i in range(count):
                good += (w[i] >= 0) & (w[i] <= MAX_WEIGHT)
            for i in range(count if good < count else 0):
                if not 0 <= w[i] <= MAX_WEIGHT:
                    raise bad_weight(self.w[start + i], f" at position {start + i}")

    def __dealloc__(self) -> None:
        PyMem_Free(self.pointers)

    @property
    def keys(self) -> list[Any]:
        return list(self.key_columns)

    @keys.setter
    def keys(self, keys: list[Any]) -> None:
        self.key_columns = []
        for level, (given, labels) in zip(range(4), keys, strict=False):
            codes = np.asarray(given, np.int32)
            self.codes[cast(cython.int, level)] = column_of(codes, self.size)
            self.key_columns.append((codes, labels))

    @ccall
    def time(self, t: Any, rest: Any) -> "Batch":
        """Give the rows their nanoseconds and fractions, either of which may be None."""
        self.t = self.rest = None
        if t is not None:
            t = np.asarray(t, np.int64)
            self.times, self.t = column_of(t, self.size), t
        if rest is not None:
            rest = np.asarray(rest, np.float64)
            self.rests, self.rest = column_of(rest, self.size), rest
        return self

    def __getitem__(self, rows: Any) -> "Batch":
        """The rows of a slice or of an array of positions."""
        size = len(range(self.size)[rows]) if isinstance(rows, slice) else len(rows)
        columns = [column[rows] for column in self.columns]
        part = Batch(size, self.names, columns, None if self.w is None else self.w[rows])
        part.keys = [(codes[rows], labels) for codes, labels in self.key_columns]
        part.ragged, part.place = self.ragged, self.place
        if self.t is None:
            return part
        return part.time(self.t[rows], None if self.rest is None else self.rest[rows])

    @cfunc
    def in_parts(self, count: cython.Py_ssize_t) -> list:
        """So many consecutive batches of about equal size."""
        return [self[self.size * i // count : self.size * (i + 1) // count] for i in range(count)]

    def replace(self, names: Any, columns: Any, w: Any) -> "Batch":
        other = Batch(self.size, names, columns, w)
        other.keys, other.place = self.key_columns, self.place
        return other.time(self.t, self.rest)

    @cfunc
    def within(self, support: Support) -> cython.bint:
        """Whether every value is missing or in the support."""
        for v in range(len(self.columns)):
            if first_outside(self.pointers[v], 0, self.size, support) is not None:
                return False
        return True

    @cfunc
    def event(self, i: cython.Py_ssize_t) -> Event:
        event = new_event()
        cell: double = 0
        event.w = load(self.weights[0], i, 1, cython.address(cell))[0] if self.weights else 1.0
        if self.names is None:
            event.x = load(self.pointers[0], i, 1, cython.address(cell))[0]
        else:
            values, kept = event.name(self.names), declare(cython.Py_ssize_t, 0)
            names: list = [] if self.ragged else None
            for v in range(len(self.names)):
                values[kept] = load(self.pointers[v], i, 1, cython.address(cell))[0]
                if self.ragged:
                    if is_lacking(values[kept]):
                        continue
                    names.append(self.names[v])
                if values[kept] != values[kept]:
                    event.x = NAN
                kept += 1
            if kept < len(self.names):
                event.names = tuple(names)
        event.place = self.place
        if self.place.kind == TICKED:
            event.place.position = integer_at(self.times, i)
        elif self.t is not None:
            event.t = integer_at(self.times, i)
        if self.rest is not None:
            event.rest = load(self.rests, i, 1, cython.address(cell))[0]
        for v in range(len(self.key_columns)):
            code = cast(cython.int, load(self.codes[v], i, 1, cython.address(cell))[0])
            key = self.key_columns[v][1][code]
            if v:
                event.outer = (*(event.outer or ()), key)
            else:
                event.key = key
        return event
