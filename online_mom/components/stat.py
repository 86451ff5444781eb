"""One reading of a model as a river statistic."""

import math
from collections.abc import Callable, Hashable
from numbers import Real
from typing import Any, ClassVar

from river import stats

from online_mom._kernels import Fitted, OneReading, Records, Univariate
from online_mom.components.component import OfModel
from online_mom.errors import Error
from online_mom.settings import overridden, parameters_of


class Stat(OneReading, OfModel, stats.base.Univariate):
    """A parameter or a statistic by name, or a function of the model, as a river statistic.

    It starts from a copy of `model`. While the reading is undefined, `get` returns NaN or, for a
    pipeline whose next step cannot take that, `default`.

    >>> s = om.Stat(om.Rolling(om.Gamma(), size=3), "shape")
    >>> for x in [90, 2, 4, 6]:
    ...     s.update(x)
    >>> s.name, s.get()
    ('rolling_3_gamma_shape', 6.0)
    """

    default: float | None
    _documented: ClassVar = {
        "update": (
            "x, y=None, *, w=None, t=None",
            "Take in one event, as the model's `update` does.",
        ),
        "update_many": ("x, y=None, *, w=None, t=None", "The model's own `update_many`."),
        "revert": ("x, w=1.0", "The model's own `revert`, which river's `utils.Rolling` calls."),
    }

    def __init__(
        self, model: Any, reading: Hashable | Callable[[Any], float], default: float | None = None
    ) -> None:
        leaf = self._adopt(model)
        if not (default is None or isinstance(default, Real)):
            raise Error(f"default must be a number, not {default!r}")
        self.default = None if default is None or math.isnan(default) else float(default)
        present = self._present()
        if not callable(reading):
            if not isinstance(reading, Hashable):
                raise Error(f"reading must be a name or a function, not {reading!r}")
            leaf._check_reading(reading)
            if not isinstance(leaf.clone()._read(reading), Real):
                raise Error(f"{reading!r} of a {type(leaf).__name__} is not a number")
        parameters = [*leaf.parameters] if isinstance(present, Fitted) else []
        parameters *= not overridden(type(leaf), "params", str(reading))
        self._choose(
            reading,
            present._has_statistic(reading) and isinstance(present, Univariate),
            parameters.index(reading) if reading in parameters else -1,
            math.nan if self.default is None else self.default,
        )

    @property
    def name(self) -> str:
        """What `Agg` calls its feature. Models with other settings get other names."""
        return "_".join([*_words(self.model), self._label])

    @property
    def _label(self) -> str:
        return str(getattr(self.reading, "__name__", self.reading)).strip("<>")

    def update_many(self, *columns: Any, **named: Any) -> None:
        self.model.update_many(*columns, **named)

    def revert(self, *event: Any, **named: Any) -> None:
        if not isinstance(self.model, Univariate | Records):
            raise Error(f"a {type(self.model).__name__} cannot revert an event")
        self.model.revert(*event, **named)

    def _description(self) -> dict[str, Any]:
        custom = {"reading": self._label, "custom": True} if callable(self.reading) else {}
        return super()._description() | custom

    def _values(self) -> dict[Any, float]:
        return {self._label: self.get()}


def _words(model: Any) -> list[str]:
    """From the description, in which a span reads the same before and after it is saved."""
    described = model._description()
    words = [described["type"].lower()]
    for name, default in parameters_of(type(model).__init__).items():
        value = described.get(name, default)
        if name != "template" and value != default:
            words.append(str(value).removesuffix(".0"))
    return words + (_words(model.template) if "template" in described else [])
