"""What every regressor's predictions share."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np

from online_mom.accumulators.named_columns import raw_columns
from online_mom.indexes import check_indexes
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Interval, t_quantile
from online_mom.settings import overridden


class Predicting:
    """A regressor that predicts a whole frame at once."""

    __slots__ = ()
    predict_one: Callable[[Any], float]

    def _predict_columns(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict_many(self, X: Any) -> Any:
        """`predict_one` of each row: a series of the frame's own kind, or else an array."""
        X = list(X) if isinstance(X, Iterator) else X
        check_indexes(X)
        if not overridden(type(self), "predict_one"):
            return series_like(X, self._predict_columns(X))
        rows = X if isinstance(X, list) and all(isinstance(row, Mapping) for row in X) else _rows(X)
        return series_like(X, np.array([self.predict_one(row) for row in rows], float))


def _rows(frame: Any) -> list[dict[Any, Any]]:
    columns = raw_columns(frame)
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class Predictive:
    """A regressor that knows how far a new event's target may lie from its prediction."""

    __slots__ = ()
    _state: Any

    def _predictive(self, x: Mapping[Any, Any]) -> tuple[float, float, float]:
        """The centre, scale and freedom of the Student's t of a new target, if independent."""
        raise NotImplementedError

    def _doubt_at(self, x: Mapping[Any, Any]) -> Dependence | None:
        """The dependence of the fitted value, if errors allow for any."""
        raise NotImplementedError

    def predict_interval(self, x: Mapping[Any, Any], level: float = 0.95) -> Interval:
        """The (low, high) of the target of a new event, of average weight and average noise.

        >>> r = om.LinearRegression()
        >>> r.learn_many({"T": [50, 55, 60, 65, 70]}, [800, 690, 610, 490, 410])
        >>> [round(limit) for limit in r.predict_interval({"T": 60})]
        [562, 638]
        """
        with self._state:
            centre, scale, dof = self._predictive(x)
            doubt = self._doubt_at(x) if 0 < scale < math.inf else None
        if doubt is not None:
            (factor,), (least,) = doubt.widen(doubt.own[0], dof)
            # The fit is less sure, and by as much again it has absorbed noise from the residuals.
            scale = math.sqrt(scale * scale + 2 * (factor - 1) * doubt.own[0, 0])
            dof = max(dof / factor, least)
        reach = t_quantile(level, dof) * scale
        return centre - reach, centre + reach


def series_like(frame: Any, values: np.ndarray) -> Any:
    """A series of the frame's own library, as river returns. For anything else, the array."""
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas":
        return sys.modules[library].Series(values, index=frame.index, copy=False)
    if library == "polars":
        return sys.modules[library].Series(values)
    return sys.modules[library].chunked_array([values]) if library == "pyarrow" else values


def predictions_at(model: Any, x: dict[Any, float]) -> dict[Any, Callable[[], Any]]:
    """A regressor's `_probes`."""
    methods = ["predict_one"] + ["predict_interval"] * isinstance(model, Predictive)
    return {name: partial(getattr(model, name), x) for name in methods}
