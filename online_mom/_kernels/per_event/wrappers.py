"""The compiled half of the components that wrap a model, and of `Stat`."""

from typing import Any

import cython
from cython import cast, cclass, cfunc, declare, double, final

from online_mom.errors import NoFit

if not cython.compiled:
    from ..input.events import Event
    from ..input.scope_arguments import Absent, given
    from .enclosing import Moving
    from .fitted import Fitted
    from .streams import Stream, Univariate, Value


@cclass
class Outermost(Stream):
    """A stream that no scope can hold."""

    @cfunc
    @cython.exceptval(-1)
    def encode(self, event: Event, x: Any, y: Any) -> cython.int:
        return self._batch(x, y, None)  # which refuses, with the reason


@cclass
class Wrapper(Outermost):
    """Shares its state with a model."""

    model = declare(Stream, visibility="readonly")
    direct: cython.bint  # the model takes single numbers, with no `update` of its own

    def _wrap(self, model: Stream, direct: bool) -> None:
        self.model, self._state, self._arity = model, model._state, model._arity
        self.direct = direct and isinstance(model, Univariate)

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(Wrapper, other)
        same.model, same.direct = self.model._around(other._state), self.direct
        return 0

    @cfunc
    @final
    def present(self) -> Stream:
        """The model or, if it is a window or a decay, what that holds now."""
        self.check_started()
        model = self.model
        while not self.direct and isinstance(model, Moving):
            model = model.get()
        return model


@cclass
class OneReading(Wrapper):
    reading = declare(object, visibility="readonly")
    attribute: cython.bint  # whether the reading is an attribute of the model
    place: cython.int  # of the reading among a family's parameters, or -1
    undefined: Any

    def _choose(self, reading: Any, attribute: bool, place: int, undefined: float) -> None:
        self.reading, self.attribute = reading, attribute
        self.place, self.undefined = place, undefined

    @cfunc
    def furnish(self, other: Stream) -> cython.int:
        same = cast(OneReading, other)
        same.reading, same.attribute = self.reading, self.attribute
        same.place, same.undefined = self.place, self.undefined
        return Wrapper.furnish(self, other)

    def update(
        self,
        x: Any,
        y: Any = Absent(),
        third: Any = Absent(),
        *,
        w: Value = None,
        t: Any = Absent(),
    ) -> None:
        model: Any = self.model
        if not given(y) and not given(t) and self.direct:
            if w is not None or not cast(Univariate, model).take_usual(x, 1.0):
                cast(Univariate, model).take(x, w)
        elif not given(y) and not given(t) and w is None:
            model.update(x)
        else:
            values = [value for value in (x, y, third) if given(value)]
            model.update(*values, **keywords(w, t))

    def get(self) -> float:
        """The reading as it stands."""
        model: Any = self.present()
        try:
            if self.place >= 0:
                family = cast(Fitted, model, typecheck=True)
                family.fit()
                return family.point[1 + self.place]
            value = (
                getattr(model, self.reading)
                if self.attribute
                else self.model._read_present(model, self.reading)
            )
        except NoFit:
            return self.undefined
        if type(value) is float:
            return value if cast(double, value) == cast(double, value) else self.undefined
        return value if value == value else self.undefined


@cfunc
def keywords(w: Any, t: Any) -> dict:
    named = {} if w is None else {"w": w}
    if given(t):
        named["t"] = t
    return named
