"""What the models of energy against the outdoor temperature share."""

import math
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import numpy as np
from river import base

from online_mom._kernels import (
    Batch,
    Field,
    NamedSums,
    OneFeature,
    State,
    closed_sums,
    variable_place,
)
from online_mom.accumulators.feeding import Leaf, largest_product
from online_mom.accumulators.inputs import as_batch, as_column, checked_column
from online_mom.accumulators.named_columns import as_columns, raw_columns
from online_mom.energy.bins import COLDEST, HOTTEST
from online_mom.errors import Error
from online_mom.regression.predictions import Predicting, Predictive
from online_mom.settings import counts_from, flag

IMPLAUSIBLE = (
    f"is not an outdoor temperature in °C or °F, which run from {COLDEST} to {HOTTEST}: "
    "give a missing reading as None or NaN"
)


def weather_sums(weights: str, independent: bool) -> NamedSums:
    return closed_sums(("temperature", None), [(0, 1)], counts_from(weights), flag(independent))


class OfWeather(OneFeature, Leaf, Predicting, Predictive, base.Regressor):
    _takes_records = True

    def _watch(self, on: Hashable, state: State) -> None:
        if not isinstance(on, Hashable):
            raise Error(f"on must be the name of one feature, not {on!r}")
        self._choose(on.item() if isinstance(on, np.generic) else on)
        place = variable_place("temperature" if on is None else self.on)
        largest = largest_product(2)
        temperature = Field(math.inf, (COLDEST, HOTTEST, False), IMPLAUSIBLE, place)
        self._attach(state, Field(largest))
        self._expect({"temperature": temperature, None: Field(largest, place=variable_place(None))})

    def _temperatures(self, X: Any) -> np.ndarray:
        if isinstance(X, Iterable) and not hasattr(X, "shape") and not hasattr(X, "items"):
            X = list(X)
            if X and all(isinstance(row, Mapping) for row in X):
                X = {self.on: [row.get(self._name_among(row)) for row in X]}
        columns = raw_columns(X)
        name = self._name_among(columns)
        return checked_column(self._fields[0], as_columns(columns, [name])[name]).astype(
            float, copy=False
        )

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        return as_batch(
            {"temperature": self._temperatures(x), None: as_column(y, variable_place(None))}, w
        )

    def update_many(self, x: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Take in a frame with the temperature and a column of energy: all rows or none."""
        self._take_columns(x, y, w, t)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """river's name for `update_many`."""
        self.update_many(X, y, w, **({} if t is None else {"t": t}))
