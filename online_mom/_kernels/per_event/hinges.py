"""The compiled half of a change-point model: predicting from its last fit."""

from typing import Any

import cython
import numpy as np
from cython import cast, cclass, cfunc, declare, double, exceptval, final

if not cython.compiled:
    from ..input.fields import Field
    from .positional import OneFeature
    from .streams import Features


@final
@cclass
class Hinges:
    """A base, and up to two slopes, each about its knot and between a low and a high end."""

    base: double
    slopes: double[2]
    knots: double[2]
    lows: double[2]
    highs: double[2]

    def __init__(self, base: float, slopes: list[float], segments: list[Any]) -> None:
        self.base = base
        for i in range(min(len(slopes), 2)):
            self.slopes[i] = slopes[i]
            self.knots[i], self.lows[i], self.highs[i] = segments[i]

    @cfunc
    @exceptval(check=False)
    def at(self, x: double) -> double:
        total = 0.0
        for i in range(2):
            total += self.slopes[i] * (min(max(x, self.lows[i]), self.highs[i]) - self.knots[i])
        return self.base + total if x == x else x

    def __call__(self, x: Any) -> Any:
        """At a number, or at each of an array."""
        if isinstance(x, float):
            return self.at(x)
        result = np.array(x, float, order="C")
        values: double[::1] = result.reshape(-1)
        for i in range(values.shape[0]):
            values[i] = self.at(values[i])
        return result


@cclass
class OnHinges(OneFeature):
    """Needs a `_predicted(x)` that fits the state and hands the result to `_keep`."""

    hinges: Hinges
    _curve = declare(object, visibility="readonly")
    edition: cython.ulonglong  # of the state that they fit

    def _keep(self, curve: Any, edition: int) -> None:
        self._curve, self.hinges, self.edition = curve, curve.hinges, edition

    @cython.ccall
    def _is_fitted(self) -> cython.bint:
        return self.hinges is not None and self._state.is_edition(self.edition)

    def predict_one(self, x: Features) -> float:
        """The energy at an event's temperature. Until there is a fit: the mean so far, or 0."""
        value = cast(Field, self._fields[0]).checked(self.feature_in(x))
        if OnHinges._is_fitted(self):
            return self.hinges.at(value)
        return float(self._predicted(value))
