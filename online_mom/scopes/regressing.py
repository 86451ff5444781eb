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

    def learn_one(self, x: Any, y: Any, w: Any = 1.0, t: Any = _NO_TIME) -> None:
        if t is _NO_TIME:
            self.update(x, y, w=w)
        else:
            self.update(x, y, w=w, t=t)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        self.update_many(X, y, w=w, t=t)

    def predict_one(self, x: Any) -> float:
        return self._predict_one(x)

    def predict_many(self, X: Any) -> Any:
        return self.get().predict_many(X)

    def predict_interval(self, x: Any, level: float = 0.95) -> tuple[float, float]:
        return self.get().predict_interval(x, level)


def unit_test_template() -> Any:
    from online_mom.regression.linear import LinearRegression

    return LinearRegression()
