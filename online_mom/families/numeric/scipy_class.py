"""The family class that `from_scipy` makes."""

import math
from functools import lru_cache
from numbers import Real
from pkgutil import resolve_name
from typing import Any, ClassVar

import numpy as np
from scipy import stats

from online_mom.errors import Error
from online_mom.families.custom import Custom, Made
from online_mom.families.family import Family
from online_mom.families.numeric.model import Model
from online_mom.persistence.pickling import Call, public


class FromScipy(Custom):
    _model: ClassVar[Model]

    def _order_to_read(self, name: str = "") -> int:
        return min(self._fit_order + len(self._model.guiding), self._sums.layout.order)

    def from_moments(self, *moments: Any) -> Any:
        return self._model.solve(*moments)

    def to_moments(self, *params: Any) -> Any:
        moments = self._model.moments(np.reshape(params, (len(params), -1)), 2)
        return moments.reshape(2, *np.shape(params[0]))

    def _implied(self, params: np.ndarray) -> list[Any]:
        return list(self._model.moments(params, 2 * self._fit_order)[1:])

    def _forward_slopes(self, params: np.ndarray) -> np.ndarray:
        return self._model.slopes(params, self._fit_order)[np.subtract(self._orders, 1)]

    def to_scipy(self, *params: Any) -> Any:
        return self._model.family, *params


def from_scipy(distribution: Any, **fixed: float) -> type[Family]:
    """A family class for a scipy distribution, with any known parameters as keywords.

    Its `params` are scipy's shapes, `loc` and `scale`. Counts have `loc=0` unless it is given.

    >>> from scipy import stats
    >>> g = om.from_scipy(stats.genextreme)()
    >>> g.update_many([1, 2, 4, 7, 12])
    >>> list(g.params), round(g.mean, 9)
    (['c', 'loc', 'scale'], 5.2)
    """
    if not isinstance(distribution, stats.rv_continuous | stats.rv_discrete):
        raise Error(
            "from_scipy takes a distribution that is not frozen, such as scipy.stats.gamma, "
            f"not a {type(distribution).__name__}"
        )
    for name, value in fixed.items():
        if not (isinstance(value, Real) and math.isfinite(value)):
            raise Error(f"{name} must be a finite number, not {value!r}")
    known = {"loc": 0.0} if isinstance(distribution, stats.rv_discrete) else {}
    known |= {name: float(value) for name, value in fixed.items()}
    listed = getattr(stats, distribution.name, None) is distribution
    return _make(distribution.name if listed else distribution, tuple(sorted(known.items())))


@lru_cache(256)
def _make(source: Any, fixed: tuple[tuple[str, float], ...]) -> Any:
    """scipy's own distributions go by name, as copies are unequal."""
    family = getattr(stats, source) if isinstance(source, str) else source
    with np.errstate(all="ignore"):
        model = Model(family, dict(fixed))
    members = {
        "__module__": __name__,
        "__doc__": f"scipy's {family.name}, fitted by its moments.",
        "_recipe": Call(public("from_scipy"), _scipy_named(source), **dict(fixed)),
        "_definition": (type(family).__name__, float(family.a), float(family.b), fixed),
        "_model": model,
        "parameters": model.ranges,
        "_given_values": model.fixed,
        "_orders": model.orders,
        "support": model.support,
        "whole": model.whole,
        "_infeasible": f"no {family.name} distribution was found that has these moments",
    }
    return Made(family.name, (FromScipy,), members)


def _scipy_named(source: Any) -> Any:
    return Call(resolve_name, f"scipy.stats:{source}") if isinstance(source, str) else source
