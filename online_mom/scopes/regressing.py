"""river's names for a scope over a regressor."""

from collections.abc import Callable
from typing import Any

from river import base


class _NoTime:
    """A default other than None, which is a missing time."""

    def __repr__(self) -> str:
        return "None"


_NO_TIME = _NoTime()


class Regressing(base.Regressor):
    update: Callable[..., None]
    update_many: Callable[..., None]
    _predict_one: Callable[[Any], float]
    get: Callable[[], Any]
    _leaf: Any

    def learn_one(self, x: Any, y: Any, w: Any = 1.0, t: Any = _NO_TIME) -> None:
        if t is _NO_TIME:
            self.update(x, y, w=w)
        else:
            self.update(x, y, w=w, t=t)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        self.update_many(X, y, w=w, t=t)

    def predict_one(self, x: Any, t: Any = None) -> float:
        return (
            self.get().predict_one(x, t=t)
            if t is not None and self._leaf._timing
            else self._predict_one(x)
        )

    def predict_many(self, X: Any, **when: Any) -> Any:
        return self.get().predict_many(X, **when)

    def predict_interval(self, x: Any, level: float = 0.95, **when: Any) -> tuple[float, float]:
        return self.get().predict_interval(x, level, **when)


def unit_test_template() -> Any:
    from online_mom.regression.linear import LinearRegression

    return LinearRegression()
