"""Functions of an event's values, such as log x. Each is written once, for events and batches."""

import cython
import numpy as np
from cython import (
    address,
    cast,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    nogil,
    pointer,
    sizeof,
)
from cython.cimports.libc.math import NAN
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.elementary import logarithm
    from .columns import CHUNK, load_into
    from .events import Batch


# Smaller values have reciprocals that the sums cannot hold.
LEAST_INVERTIBLE = declare(cython.const[double], 2e-45)
TINY = LEAST_INVERTIBLE


@cclass
class Transform:
    """Its results are one number or, if it has `names`, several. NaN leaves an event out."""

    names = declare(tuple, visibility="readonly")

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        """`x` and `out` each hold `count` values of their first variable, then of the next."""

    @cfunc
    @final
    def applied(self, batch: Batch) -> Batch:
        """A batch of the results, with the same weights, times and keys."""
        inputs: cython.int = len(batch.columns)
        outputs: cython.int = 1 if self.names is None else len(self.names)
        table = np.empty((outputs, batch.size))
        results: double[:, ::1] = table
        scratch: double[:, ::1] = np.empty((inputs + outputs, CHUNK))
        x, out = address(scratch[0, 0]), address(scratch[inputs, 0])
        start: cython.Py_ssize_t
        count: cython.int
        v: cython.int
        with nogil:
            for start in range(0, batch.size, 1024):
                count = min(CHUNK, batch.size - start)
                for v in range(inputs):
                    load_into(batch.pointers[v], start, count, x + v * count)
                self.apply(x, out, count)
                for v in range(outputs):
                    memcpy(address(results[v, start]), out + v * count, count * sizeof(double))
        return batch.replace(self.names, table, batch.w)


@final
@cclass
class Logarithm(Transform):
    """The logarithm of (x - origin) / unit, where that is above 0."""

    origin: double
    per_unit: double

    def __init__(self, origin: float = 0.0, unit: float = 1.0) -> None:
        self.origin, self.per_unit = origin, 1 / unit

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        origin, per_unit = self.origin, self.per_unit
        for i in range(count):
            share = (x[i] - origin) * per_unit
            result = logarithm(share)
            out[i] = result if share > 0 else NAN


@final
@cclass
class AboveZero(Transform):
    """The values above 0, as they are."""

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        for i in range(count):
            out[i] = x[i] if x[i] > 0 else NAN


@final
@cclass
class Product(Transform):
    """The product of two transforms of one variable."""

    first: Transform
    second: Transform

    def __init__(self, first: Transform, second: Transform) -> None:
        self.first, self.second = first, second

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        factors = declare(double[64])
        start: cython.int
        self.first.apply(x, out, count)
        for start in range(0, count, 64):
            self.second.apply(x + start, factors, min(count - start, 64))
            for i in range(min(count - start, 64)):
                out[start + i] *= factors[i]


@final
@cclass
class Reciprocal(Transform):
    """1 / x, of the values from `TINY` up."""

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        for i in range(count):
            out[i] = 1 / x[i] if x[i] >= LEAST_INVERTIBLE else NAN


@final
@cclass
class Smallness(Transform):
    """Of the values under `TINY`, a flag for each way of being so."""

    def __init__(self) -> None:
        self.names = ("zero", "negative", "tiny")

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        for i in range(count):
            out[i] = cast(double, x[i] == 0) if x[i] < LEAST_INVERTIBLE else NAN
            out[count + i] = x[i] < 0
            out[2 * count + i] = x[i] > 0


@final
@cclass
class Queued(Transform):
    """A wait and whether the caller hung up, which counts only if there was a wait."""

    def __init__(self) -> None:
        self.names = ("wait", "abandoned")

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        for i in range(count):
            wait, abandoned = x[i], x[count + i]
            out[i] = wait if abandoned == abandoned else NAN
            out[count + i] = abandoned if wait > 0 else 0.0


@final
@cclass
class NeverQueued(Transform):
    """Of a wait and whether the caller hung up: 1 for a hang-up with no wait."""

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        for i in range(count):
            out[i] = 1.0 if x[i] == 0 and x[count + i] == 1 else NAN


@final
@cclass
class Outcome(Transform):
    """What a call's wait, handle time and hang-up add to each total of a report."""

    within: double

    def __init__(self, within: float) -> None:
        self.names = ("lost", "gave_up", "lost_wait", "in_time", "handled", "wait", "handle")
        self.within = within

    @cfunc
    @nogil
    @exceptval(check=False)
    def apply(self, x: pointer[double], out: pointer[double], count: cython.int) -> cython.void:
        within = self.within
        waits, handles, lost = x, x + count, x + 2 * count
        # A loop for each result, so that the compiler can use vectors.
        for i in range(count):
            out[i] = lost[i] + 0.0 * (waits[i] + handles[i])  # NaN if any of the three is
        gave_up, lost_wait, in_time = out + count, out + 2 * count, out + 3 * count
        for i in range(count):
            gave_up[i] = lost[i] * cast(double, waits[i] > 0)
        for i in range(count):
            lost_wait[i] = lost[i] * waits[i]
        for i in range(count):
            in_time[i] = (1 - lost[i]) * cast(double, waits[i] <= within)
        handled, wait, handle = out + 4 * count, out + 5 * count, out + 6 * count
        for i in range(count):
            handled[i] = (1 - lost[i]) * cast(double, handles[i] > 0)
        for i in range(count):
            wait[i] = (1 - lost[i]) * waits[i]
        for i in range(count):
            handle[i] = (1 - lost[i]) * handles[i]
