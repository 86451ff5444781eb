"""What every regressor's predictions share."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from online_mom.inference.estimate import Interval, t_quantile


class Predictive:
    """A regressor that knows how far a new event's target may lie from its prediction."""

    __slots__ = ()

    def _predictive(self, x: Mapping[Any, Any]) -> tuple[float, float, float]:
        """The centre, scale and freedom of the Student's t that a new target follows."""
        raise NotImplementedError

    def predict_interval(self, x: Mapping[Any, Any], level: float = 0.95) -> Interval:
        """The (low, high) of the target of a new event, of average weight and average noise.

        >>> r = om.LinearRegression()
        >>> r.learn_many({"T": [50, 55, 60, 65, 70]}, [800, 690, 610, 490, 410])
        >>> [round(limit) for limit in r.predict_interval({"T": 60})]
        [562, 638]
        """
        centre, scale, dof = self._predictive(x)
        reach = t_quantile(level, dof) * scale
        return centre - reach, centre + reach


def aligned_with(frame: Any, values: np.ndarray) -> Any:
    """A series on the index of a pandas frame, as river returns. For others, the array."""
    if type(frame).__module__.partition(".")[0] != "pandas":
        return values
    import pandas

    return pandas.Series(values, index=frame.index, copy=False)


def predictions_at(model: Any, x: dict[Any, float]) -> dict[Any, Callable[[], Any]]:
    """A regressor's `_probes`."""
    methods = ["predict_one"] + ["predict_interval"] * isinstance(model, Predictive)
    return {name: partial(getattr(model, name), x) for name in methods}
