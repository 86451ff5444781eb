"""The compiled half of a stream whose events are a few numbers, each with a rule of its own."""

from typing import Any

import cython
from cython import cast, ccall, cclass, cfunc, declare, final
from cython.cimports.libc.math import NAN

from online_mom.errors import InvalidObservation

if not cython.compiled:
    from ..input.events import Event
    from ..input.fields import Field
    from .records import as_record
    from .streams import Features, Stream, Value


@cclass
class Positional(Stream):
    """Its `update` takes one argument for each field."""

    _fields = declare(tuple, visibility="readonly")
    names: tuple

    def _expect(self, fields: dict[Any, Field]) -> None:
        self._arity, self.names, self._fields = len(fields), tuple(fields), tuple(fields.values())

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(Positional, other)
        same.names, same._fields = self.names, self._fields
        return 0

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        values = event.name(self.names)
        values[0] = cast(Field, self._fields[0]).checked(x)
        values[1] = cast(Field, self._fields[1]).checked(y)
        if values[0] != values[0] or values[1] != values[1]:
            event.x = NAN
        return 0


@cclass
class OneFeature(Positional):
    """A regressor on the feature `on` or, if that is None, on the only one."""

    on = declare(object, visibility="readonly")

    def _choose(self, on: Any) -> None:
        self.on = on

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        cast(OneFeature, other).on = self.on
        return Positional.furnish(self, other)

    @ccall
    def _name_among(self, names: Any) -> Any:
        if self.on is not None:
            return self.on
        if len(names) > 1:
            raise InvalidObservation(f"say with on= which is the {self.names[0]}: {list(names)}")
        return next(iter(names), None)

    @cfunc
    @final
    def feature_in(self, x: Any) -> Any:
        """None if it is absent: unlike a regression's feature, it can never count as 0."""
        record = as_record(x)
        return record.get(self._name_among(record) if self.on is None else self.on)

    def _feature(self, x: Features) -> float:
        return cast(Field, self._fields[0]).checked(self.feature_in(x))

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        return Positional.encode(self, event, self.feature_in(x), y)

    def update(self, x: Features, y: Value, w: Value = 1.0, t: Any = None) -> None:
        """Take in one event, with weight `w`, which happened at `t`."""
        self._feed(x, y, w, t)

    def learn_one(self, x: Features, y: Value, w: Value = 1.0, t: Any = None) -> None:
        """river's name for `update`."""
        self._feed(x, y, w, t)


@cclass
class OfCalls(Positional):
    """Its events are a wait, a handle time, and whether the caller hung up."""

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        handle, abandoned = cast(tuple, y)
        Positional.encode(self, event, x, handle)
        values = event.values
        values[2] = cast(Field, self._fields[2]).checked(abandoned)
        if values[2] == 1 and values[1] != values[1]:  # nobody handled it, so nothing is missing
            values[1] = 0.0
        event.x = 0.0 * (values[0] + values[1] + values[2])  # NaN if any of the three is
        return 0

    def update(self, wait: Any, handle: Any, abandoned: Any, w: Value = 1.0, t: Any = None) -> None:
        """Take in one call, which arrived at `t`. An abandoned one needs no handle time."""
        self._feed(wait, (handle, abandoned), w, t)
