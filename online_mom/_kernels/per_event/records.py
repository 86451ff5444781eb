"""The compiled half of a stream of dicts, with or without a target."""

from typing import Any

import cython
from cython import address, cast, cclass, cfunc, declare, double, pointer
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.tuple import PyTuple_GET_ITEM
from cython.cimports.libc.math import NAN

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from ..input.events import Event
    from ..input.fields import variable_place
    from ..input.scalars import number, other_number
    from .streams import Features, Stream, Value


@cclass
class Multivariate(Stream):
    """A stream of records."""

    target_name: object
    only: tuple
    names: tuple  # of the last event, which the next one is likely to share

    def _expect(self, arity: int, target: Any = None, only: Any = None) -> None:
        """With an arity of 2, y is the variable `target`. `only` names all that x must bring."""
        hash(target)  # a name that is no key should fail here
        self._arity, self.target_name, self.only, self.names = arity, target, only, None

    def _check_names(self, names: tuple[Any, ...]) -> None:
        """Raise if the features of an event, or a batch, cannot be these."""
        if self._arity == 2 and self.target_name in names:
            raise InvalidObservation(
                f"a feature cannot have the target's name, {self.target_name!r}"
            )

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(Multivariate, other)
        same.target_name, same.only, same.names = self.target_name, self.only, self.names
        return 0

    @cfunc
    @cython.inline
    @cython.final
    @cython.exceptval(-1)
    def store(self, event: Event, i: cython.Py_ssize_t, value: Any) -> cython.int:
        if type(value) is float and abs(cast(double, value)) <= self.field.largest:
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
        elif abs(x) > self.field.largest:
            raise self.field.refusal(x, variable_place(event.names[i]))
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
        with_target: cython.bint = self._arity == 2
        names = self.names
        while names is None or not self.store_record(event, record, names, with_target):
            record = dict(record)
            names = tuple(record)
            self._check_names(names)
            self.names = names = (*names, self.target_name) if with_target else names
        return self.store(event, len(names) - 1, y) if with_target else 0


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

    def update(self, x: Features, w: Value = 1.0, t: Any = None) -> None:
        """Take in one event, with weight `w`, which happened at `t`."""
        self._feed(x, None, w, t)

    def revert(self, x: Features, w: Value = 1.0) -> None:
        """Undo an `update`, or raise `PrecisionLost` if too few digits would be left."""
        self._revert(x, None, w)


@cclass
class Examples(Multivariate):
    """A stream whose events are a dict of features and a target."""

    def update(self, x: Features, y: Value, w: Value = 1.0, t: Any = None) -> None:
        """Take in one event, with weight `w`, which happened at `t`."""
        self._feed(x, y, w, t)

    def learn_one(self, x: Features, y: Value, w: Value = 1.0, t: Any = None) -> None:
        """river's name for `update`."""
        self._feed(x, y, w, t)
