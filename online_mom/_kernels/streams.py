"""The compiled half of the public classes: a stream checks users' input and feeds its state."""

from collections.abc import Mapping
from types import MethodDescriptorType
from typing import Any, Optional, Self, SupportsFloat

import cython
from cython import address, cast, ccall, cclass, cfunc, declare, double, pointer
from cython.cimports.cpython.object import Py_TYPE, PyObject, PyTypeObject
from cython.cimports.libc.math import INFINITY
from cython.cimports.libc.string import memcpy
from cython.cimports.online_mom._kernels.descriptors import PyDescr_NewMethod, PyMethodDescrObject

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from .columns import Support, outside
    from .events import Batch, Event, first_outside
    from .named import NamedSums
    from .numbers import bad_value, number, weight_of
    from .rows import add_value
    from .states import State
    from .sums import Sums

Value = Optional[SupportsFloat]  # noqa: UP045 (Cython takes | for integer arithmetic)
Features = Mapping[Any, Any]
NO_ARGUMENTS = declare(tuple, ())


def own_methods(cls: Any) -> None:
    """Give a subclass its own descriptors: CPython's fast call needs the exact type."""
    for name in ("update", "get", "learn_one", "predict_one", "cdf"):
        method = getattr(cls, name, None)
        if type(method) is MethodDescriptorType:
            definition = cast(pointer[PyMethodDescrObject], method).d_method
            setattr(cls, name, PyDescr_NewMethod(cast(pointer[PyTypeObject], cls), definition))


@cclass
class Stream:
    _state = declare(State, visibility="readonly")
    _arity = declare(cython.int, visibility="readonly")  # x alone, or x and y
    support: Support
    largest: double
    demand: str

    def _attach(
        self,
        state: State,
        largest: float,
        support: tuple[float, float, bool] = (-INFINITY, INFINITY, False),
        demand: str = "",
    ) -> None:
        """Take values up to `largest` in size and within (low, high, whole), as `demand` says."""
        low, high, whole = support
        self._state, self._arity, self.largest, self.demand = state, 1, largest, demand
        self.support = Support(max(low, -largest), min(high, largest), whole)

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        """Check one event's arguments, and write them into `event`."""
        raise NotImplementedError

    @ccall
    def _around(self, state: State) -> Self:
        """A twin of this stream that reads, and feeds, another state."""
        cls = Py_TYPE(self)
        twin = cast(
            Stream, cls.tp_new(cast(type, cls), cast(pointer[PyObject], NO_ARGUMENTS), cython.NULL)
        )
        twin._state, twin._arity = state, self._arity
        twin.support, twin.largest, twin.demand = self.support, self.largest, self.demand
        self.furnish(twin)
        if cls.tp_dictoffset:
            twin.__dict__.update(self.__dict__)
        return twin

    @cfunc
    def furnish(self, twin: "Stream") -> cython.int:
        return 0

    def _check(self, batch: Batch) -> None:
        """Raise for the first value that is bad."""
        found = first_outside(batch.pointers, len(batch.columns), batch.size, self.support)
        if found is not None:
            v, i, x = found
            place = "" if batch.names is None else variable_place(batch.names[v])
            raise bad_value(x, f"{place} at position {i}", self.largest, self.demand)

    def _add_batch(self, batch: Batch) -> None:
        state = self._state
        part: State = None
        if isinstance(state, Sums):
            part = cast(Sums, state).summed(batch, self.support)
        elif isinstance(state, NamedSums):
            part = cast(NamedSums, state).summed(batch, self.support)
        if part is None:
            self._check(batch)
        with state:
            if isinstance(part, NamedSums) and cast(NamedSums, part).sums.row.n:
                cast(NamedSums, state).meet(batch.names, InvalidObservation)
            state.add_batch(batch) if part is None else state.absorb(part)

    @property
    def _bounds(self) -> tuple[float, float, bool]:
        return self.support.low, self.support.high, self.support.whole

    @property
    def n(self) -> int:
        """How many events were used. One of weight 0 is not."""
        with self._state:
            return self._state.tally()[0]

    @property
    def n_missing(self) -> int:
        """How many events were skipped because something in them was missing."""
        with self._state:
            return self._state.tally()[1]


@ccall
def variable_place(name: Any) -> str:
    return " as the target" if name is None else f" in {name!r}"


@cclass
class Univariate(Stream):
    """A stream of single numbers."""

    @cfunc
    @cython.inline
    @cython.final
    def own(self) -> Sums:
        if type(self._state) is not Sums:
            raise TypeError(f"{type(self).__name__}.__init__ was not called")
        return cast(Sums, self._state)

    @cfunc
    @cython.inline
    @cython.final
    @cython.exceptval(-1.5, check=True)
    def checked(self, x: Any) -> double:
        value = number(x, "")
        if outside(value, self.support):
            raise bad_value(value, "", self.largest, self.demand)
        return value

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        event.x = self.checked(x)
        return 0

    def update(self, x: Value, w: Value = 1.0) -> None:
        """Take in one value, with weight `w`."""
        value, weight = self.checked(x), weight_of(w)
        sums = self.own()
        add_value(sums.row, address(sums.layout.shape), value, weight)

    def revert(self, x: Value, w: Value = 1.0) -> None:
        """Undo an `update`, or raise `PrecisionLost` if too few digits would be left."""
        value, weight = self.checked(x), weight_of(w)
        sums = self.own()
        if value != value:
            sums.unmiss()
        else:
            result = sums.reverted(address(value), weight)
            memcpy(sums.row, result.row, sums.layout.shape.bytes)
