"""What least squares and instrumental variables share: named features and a fitted line."""

from collections.abc import Hashable, Iterable
from typing import Any, Self

import numpy as np
from river import base

from online_mom._kernels import variable_place
from online_mom.accumulators.bases import OfExamples
from online_mom.accumulators.cross import CrossMoments
from online_mom.accumulators.inputs import as_batch, as_column, raw_columns
from online_mom.errors import Error, IncompatibleState, InvalidObservation, NotEnoughData

INTERCEPT = "intercept"
Names = tuple[Hashable, ...]


def distinct_names(setting: str, names: Iterable[Hashable] | str) -> Names:
    listed = (names,) if isinstance(names, str) else names
    plain = tuple(name.item() if isinstance(name, np.generic) else name for name in listed)
    if len(set(plain)) < len(plain):
        raise Error(f"{setting} has a name twice: {list(plain)}")
    return plain


def canonical(names: Iterable[Hashable]) -> list[Hashable]:
    """An order that is the same however the names were met."""
    return sorted(names, key=lambda name: (str(name), isinstance(name, str)))


class Line(OfExamples, base.Regressor):
    """A regressor that is linear in the `features` of its state: by default, all but `target`."""

    intercept: bool
    features: Names | None

    def _choose(self, intercept: bool, target: Any, features: Iterable[Hashable] | None) -> None:
        self.intercept, self.target = bool(intercept), target
        self.features = None if features is None else distinct_names("features", features)
        self._check_names(self.features or ())

    def _view(self, moments: CrossMoments, needed: Names) -> Self:
        order = self._state.sums.layout.order
        if moments.order < order:
            raise IncompatibleState(
                f"robust errors need CrossMoments(order={order}), not order {moments.order}"
            )
        for name in needed if moments.n else ():
            _require(name, moments.variables)
        self._use(moments._state)
        return self

    def _check_names(self, names: Names) -> None:
        super()._check_names(names)
        if self.intercept and INTERCEPT in (names if self.features is None else self.features):
            raise InvalidObservation(
                "a feature cannot be called 'intercept': rename it, or pass intercept=False"
            )

    def _regressors(self, names: Names) -> Names:
        """The features among a state's variables, in the order that users know them."""
        _require(self.target, names)
        if self.features is not None:
            return self.features
        features = tuple(name for name in names if name != self.target)
        self._check_names(features)
        return features

    def _labels(self) -> Names:
        return (INTERCEPT,) * self.intercept + self._regressors(self._state.names)

    def _check_enough(self, needed: int) -> None:
        if not self._state.sums.weight:
            raise NotEnoughData("there are no events to fit")
        if self.n < needed:
            raise NotEnoughData(f"this fit needs {needed} events, and has {self.n}")

    @property
    def moments(self) -> CrossMoments:
        """The accumulator that this reads. The target is its variable `target`."""
        return CrossMoments._on(self._state)

    def _columns(self, X: Any, names: Iterable[Hashable]) -> tuple[int, list[np.ndarray]]:
        """The number of rows, and the named columns, checked. An absent one is zeros."""
        given = raw_columns(X)
        size = len(next(iter(given.values()))) if given else len(X)
        absent = np.broadcast_to(0.0, size)
        columns = {n: as_column(given.get(n, absent), variable_place(n)) for n in names}
        self._check(as_batch(columns, None))
        return size, list(columns.values())


def _require(name: Hashable, names: Names) -> None:
    if name not in names:
        raise IncompatibleState(f"there is no variable {name!r}: there are {list(names)}")


def like_rows(X: Any, values: np.ndarray) -> Any:
    """A pandas frame gets a series on its index, as in river. Anything else gets the array."""
    if type(X).__module__.partition(".")[0] != "pandas":
        return values
    import pandas

    return pandas.Series(values, index=X.index, copy=False)
