"""The compiled half of the public classes: a stream checks users' input and feeds its state."""

from collections.abc import Mapping
from types import MethodDescriptorType
from typing import Any, Optional, Self, SupportsFloat

import cython
from cython import address, cast, ccall, cclass, cfunc, declare, double, final, pointer, sizeof
from cython.cimports.cpython.object import Py_TYPE, PyObject, PyObject_GenericSetAttr, PyTypeObject
from cython.cimports.libc.string import memcpy
from cython.cimports.online_mom._kernels.foreign import (
    PyDescr_NewMethod,
    PyMethodDef,
    PyMethodDescrObject,
)

from online_mom.errors import IncompatibleState, InvalidObservation

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..input.clock import stamp_of
    from ..input.columns import outside
    from ..input.events import Batch, Event, new_event
    from ..input.fields import Field, variable_place
    from ..input.places import IN_ORDER, TIMED, Place
    from ..input.scalars import weight_of
    from ..states.protocol import State
    from ..states.sums import Sums
    from ..sums.row import add_value


Value = Optional[SupportsFloat]  # noqa: UP045 (Cython takes | for integer arithmetic)
Features = Mapping[Any, Any]
NO_ARGUMENTS = declare(tuple, ())


def own_methods(cls: Any) -> None:
    """Give a subclass its own descriptors, because CPython's fast call needs the exact type.

    A method whose arguments shift with the template cannot show them in its `def`. So a class may
    give the signature and the docstring that users should see, in a dict `_documented`.
    """
    for name in dir(cls):
        method = getattr(cls, name, None)
        if type(method) is not MethodDescriptorType or name.startswith("_"):
            continue
        definition = cast(pointer[PyMethodDescrObject], method).d_method
        if name in vars(cls).get("_documented", ()):
            signature, text = cls._documented[name]
            doc = f"{name}($self, {signature})\n--\n\n{text}".encode()
            size: cython.Py_ssize_t = len(doc) + 1
            # This is never freed.
            memory = cast(pointer[PyMethodDef], allocate(sizeof(PyMethodDef) + size))
            memory[0], definition = definition[0], memory
            definition.ml_doc = cast(
                cython.p_char, memcpy(memory + 1, cast(cython.p_char, doc), size)
            )
        setattr(cls, name, PyDescr_NewMethod(cast(pointer[PyTypeObject], cls), definition))


@cfunc
@cython.exceptval(-1)
def refuse_unstarted(stream: Any) -> cython.int:
    raise TypeError(f"{type(stream).__name__}.__init__ was not called")


@cclass
class Stream:
    _state = declare(State, visibility="readonly")
    _arity = declare(cython.int, visibility="readonly")  # how many values an event has
    field: Field  # what any value may be
    slots: tuple  # the names of those that a user's subclass adds
    _forwarded = declare(tuple, visibility="public")  # the settings given to its **kwargs, or None

    def _attach(self, state: State, field: Field) -> None:
        self._arity, self.field, self.slots = 1, field, self._users_slots
        self.bind(state)

    @cfunc
    def bind(self, state: State) -> cython.int:
        """Read and feed this state."""
        self._state = state
        return 0

    @cfunc
    @final
    @cython.inline
    @cython.exceptval(-1)
    def check_started(self) -> cython.int:
        return refuse_unstarted(self) if self._state is None else 0

    @ccall
    def _around(self, state: State) -> Self:
        """A stream with the same settings that reads, and feeds, another state."""
        cls = Py_TYPE(self)
        other = cast(
            Stream, cls.tp_new(cast(type, cls), cast(pointer[PyObject], NO_ARGUMENTS), cython.NULL)
        )
        other._arity, other.field, other.slots = self._arity, self.field, self.slots
        other._forwarded = self._forwarded
        for name in self.slots or ():
            if hasattr(self, name):
                setattr(other, name, getattr(self, name))
        other.bind(state)
        self.furnish(other)
        if cls.tp_dictoffset:
            # A copy shares its keys with other instances, so that CPython finds methods quickly.
            PyObject_GenericSetAttr(other, "__dict__", self.__dict__.copy())
        return other

    @cfunc
    def furnish(self, other: "Stream") -> cython.int:
        """Give another stream of this class the settings that a compiled subclass keeps."""
        return 0

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        """Check one event's arguments, and write them into `event`. Of three, `y` is two."""
        raise NotImplementedError

    @cfunc
    @final
    def event_of(self, x: Any, y: Any, w: Any) -> Event:
        self.check_started()
        event = new_event()
        self.encode(event, x, y)
        event.w = weight_of(w)
        return event

    @ccall
    @cython.exceptval(-1)
    def _feed(self, x: Any, y: Any, w: Any, t: Any) -> cython.int:
        event, state = self.event_of(x, y, w), self._state
        if t is not None:
            event.t = stamp_of(t, "").t
        state.acquire()
        try:
            return state.add(state.admit(event), event.w)
        finally:
            state.release()

    @ccall
    def _revert(self, x: Any, y: Any, w: Any) -> cython.int:
        event, state = self.event_of(x, y, w), self._state
        state.acquire()
        try:
            return state.become(state.without(event))
        finally:
            state.release()

    def _check(self, batch: Batch) -> None:
        """Raise for the first value that is bad."""
        for v, column in enumerate(batch.columns):
            place = "" if batch.names is None else variable_place(batch.names[v])
            self.field.check_column(column, place)

    def _add_batch(self, batch: Batch) -> None:
        state = self._state
        # This is summed without the lock.
        part: State = None if batch.ragged else state.summed(batch, self.field.support)
        if part is None:
            self._check(batch)
        try:
            if part is None:
                state.all_or_nothing(state.admit_each, batch)
            else:
                state.all_or_nothing(state.append, part)
        except IncompatibleState as error:
            raise InvalidObservation(str(error)) from None

    @cfunc
    def predict_from(self, state: State, x: Any) -> Any:
        """`predict_one` as if this held another state."""
        return self._around(state).predict_one(x)

    @cfunc
    def predictive(self, record: dict) -> tuple[double, double, double]:
        """The centre, scale and freedom of the Student's t that a new target follows."""
        return self._predictive(record)

    @property
    def _bounds(self) -> tuple[float, float, bool]:
        return self.field.bounds

    @property
    def n(self) -> int:
        """How many events were used. One of weight 0 is not."""
        with self._state:
            return self._state.tally().n

    @property
    def n_missing(self) -> int:
        """How many events were skipped because something in them was missing."""
        with self._state:
            return self._state.tally().n_missing


@cclass
class Univariate(Stream):
    """A stream of single numbers, whose state needs no lock."""

    _sums = declare(Sums, visibility="readonly")

    @cfunc
    def bind(self, state: State) -> cython.int:
        self._state, self._sums = state, state.power_sums()
        return 0

    @cfunc
    @cython.inline
    @final
    def own(self) -> Sums:
        self.check_started()
        return self._sums

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        event.x = self.field.checked(x)
        return 0

    @cfunc
    @cython.inline
    @final
    @cython.exceptval(-1)
    def take(self, x: Any, w: Any) -> cython.int:
        self.check_started()
        value = self.field.checked(x)
        return self._state.add_values(address(value), weight_of(w))

    @cfunc
    @final
    @cython.exceptval(-1)
    def take_at(self, x: Any, w: Any, t: Any) -> cython.int:
        self.check_started()
        value, weight = self.field.checked(x), weight_of(w)
        if type(t) is float and self._state is self._sums and self._sums.add_near(value, weight, t):
            return 0
        stamp = stamp_of(t, "")
        place = Place(TIMED if stamp.kind else IN_ORDER, 0, stamp.t)
        return self._state.add_placed(address(value), weight, place)

    @cfunc
    @cython.inline
    @final
    @cython.exceptval(check=False)
    def take_usual(self, x: Any, w: Any) -> cython.bint:
        """Add a good float of weight 1 to plain sums that have no block to open, if it is one."""
        if type(x) is not float or type(w) is not float or self._state is not self._sums:
            return False
        if self._sums is None or cast(double, w) != 1 or outside(x, self.field.support):
            return False
        if cast(cython.uint, self._sums.row.n) == self._sums.due:
            return False
        add_value(self._sums.row, address(self._sums.layout.shape), x, 1.0)
        return True

    def update(self, x: Value, w: Value = 1.0, t: Any = None) -> None:
        """Take in one value of weight `w`. With its time `t`, errors ignore arrival order."""
        if t is None:
            if not self.take_usual(x, w):
                self.take(x, w)
        else:
            self.take_at(x, w, t)

    def revert(self, x: Value, w: Value = 1.0) -> None:
        """Undo an `update`, or raise `PrecisionLost` if too few digits would be left."""
        self._revert(x, None, w)
