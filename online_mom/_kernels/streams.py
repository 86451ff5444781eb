"""The compiled half of the public classes: a stream checks users' input and feeds its state."""

from collections.abc import Mapping
from types import MethodDescriptorType
from typing import Any, Optional, Self, SupportsFloat

import cython
from cython import address, cast, ccall, cclass, cfunc, declare, double, pointer
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.object import Py_TYPE, PyObject, PyTypeObject
from cython.cimports.cpython.tuple import PyTuple_GET_ITEM
from cython.cimports.libc.math import INFINITY, NAN
from cython.cimports.libc.string import memcpy
from cython.cimports.online_mom._kernels.descriptors import PyDescr_NewMethod, PyMethodDescrObject

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from .columns import Support, outside
    from .events import Batch, Event, first_outside, new_event
    from .named import NamedSums
    from .numbers import bad_value, number, other_number, weight_of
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


@cclass
class Multivariate(Stream):
    """A stream of records. An estimator that feeds its state other values has a `_translate`."""

    target_name: object
    only: tuple
    translates: cython.bint
    names: tuple  # of the last event, which the next one is likely to share

    def _expect(self, arity: int, target: Any = None, only: Any = None) -> None:
        """With an arity of 2, y is the variable `target`. `only` names all that x must bring."""
        hash(target)  # a name that is no key should fail here
        self._arity, self.target_name, self.only, self.names = arity, target, only, None
        self.translates = hasattr(self, "_translate")

    def _check_names(self, names: tuple[Any, ...]) -> None:
        """Raise if the features of an event, or a batch, cannot be these."""
        if self._arity == 2 and self.target_name in names:
            raise InvalidObservation(
                f"a feature cannot have the target's name, {self.target_name!r}"
            )

    @cfunc
    def furnish(self, twin: Stream) -> cython.int:
        other = cast(Multivariate, twin)
        other.target_name, other.only, other.translates = (
            self.target_name,
            self.only,
            self.translates,
        )
        other.names = self.names
        return 0

    @cfunc
    @cython.inline
    @cython.final
    @cython.exceptval(-1)
    def store(self, event: Event, i: cython.Py_ssize_t, value: Any) -> cython.int:
        if type(value) is float and abs(cast(double, value)) <= self.largest:
            event.values[i] = value
            return 0
        return self.store_other(event, i, value)

    @cfunc
    @cython.final
    def store_other(self, event: Event, i: cython.Py_ssize_t, value: Any) -> cython.int:
        try:
            x = number(value, "")
        except InvalidObservation:
            x = other_number(value, variable_place(event.names[i]))
        if x != x:
            event.x = NAN
        elif abs(x) > self.largest:
            raise bad_value(x, variable_place(event.names[i]), self.largest, self.demand)
        event.values[i] = x
        return 0

    @cfunc
    @cython.final
    @cython.exceptval(-1)
    def store_record(
        self, event: Event, record: dict, names: tuple, with_target: cython.bint
    ) -> cython.bint:
        """False if the record does not have just these names, in this order."""
        count = len(names) - with_target
        if len(record) != count:
            return False
        event.name(names)
        cursor: cython.Py_ssize_t = 0
        name, value = declare(pointer[PyObject]), declare(pointer[PyObject])
        i: cython.Py_ssize_t
        for i in range(count):
            if not PyDict_Next(record, address(cursor), address(name), address(value)):
                return False
            held = cast(object, value)  # comparing names may run code that changes the record
            if name != PyTuple_GET_ITEM(names, i) and cast(object, name) != names[i]:
                return False
            self.store(event, i, held)
        return True

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        if self.translates:
            event.key, x = self._translate(x, y)
        record = as_record(x)
        i: cython.Py_ssize_t = 0
        if self.only is not None:
            event.name(self.only)
            for name in self.only:
                if name not in record:
                    raise InvalidObservation(
                        f"the event lacks {name!r}: it needs {list(self.only)}"
                    )
                self.store(event, i, record[name])
                i += 1
            return 0
        with_target: cython.bint = self._arity == 2 and not self.translates
        names = self.names
        while names is None or not self.store_record(event, record, names, with_target):
            record = dict(record)
            names = tuple(record)
            if not self.translates:
                self._check_names(names)
            self.names = names = (*names, self.target_name) if with_target else names
        return self.store(event, len(names) - 1, y) if with_target else 0

    @cfunc
    @cython.final
    def event_of(self, x: Any, y: Any, w: Any) -> Event:
        if self._state is None:
            raise TypeError(f"{type(self).__name__}.__init__ was not called")
        event = new_event()
        self.encode(event, x, y)
        event.w = weight_of(w)
        return event

    @ccall
    @cython.exceptval(-1)
    def _feed(self, x: Any, y: Any, w: Any) -> cython.int:
        event, state = self.event_of(x, y, w), self._state
        state.acquire()
        try:
            return state.add(event, event.w)
        finally:
            state.release()

    def _revert(self, x: Any, y: Any, w: Any) -> None:
        event = self.event_of(x, y, w)
        with self._state:
            cast(NamedSums, self._state, typecheck=True).revert(event)


@cfunc
def as_record(x: Any) -> dict:
    if type(x) is dict:
        return x
    if not hasattr(x, "items"):
        raise InvalidObservation(f"an event is a dict of names and values, not {type(x).__name__}")
    return dict(x.items())


@cclass
class Records(Multivariate):
    """A stream whose events are one dict each."""

    def update(self, x: Features, w: Value = 1.0) -> None:
        """Take in one event, with weight `w`."""
        self._feed(x, None, w)

    def revert(self, x: Features, w: Value = 1.0) -> None:
        """Undo an `update`, or raise `PrecisionLost` if too few digits would be left."""
        self._revert(x, None, w)


@cclass
class Examples(Multivariate):
    """A stream whose events are a dict of features and a target."""

    def update(self, x: Features, y: Value, w: Value = 1.0) -> None:
        """Take in one event, with weight `w`."""
        self._feed(x, y, w)

    def learn_one(self, x: Features, y: Value, w: Value = 1.0) -> None:
        """river's name for `update`."""
        self._feed(x, y, w)
