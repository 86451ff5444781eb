"""The Python half of a stream of numbers, of records, or of features with a target."""

from collections.abc import Sequence
from typing import Any, Self

from online_mom._kernels import (
    MAX_ORDER,
    Batch,
    Examples,
    NamedSums,
    Records,
    Sums,
    Univariate,
    check_width,
    empty_sums,
    full_layout,
    in_threads,
    largest_value,
    open_sums,
    variable_place,
)
from online_mom.accumulators.inputs import as_batch, as_column, as_columns, slices, without_nulls
from online_mom.contract import Contract, counts_from, whole_number
from online_mom.errors import InvalidObservation


def power_sums(order: int, weights: str) -> Sums:
    order = whole_number("order", order, 1, MAX_ORDER)
    return empty_sums(full_layout(1, order, counts_from(weights)))


def product_sums(order: int, weights: str) -> NamedSums:
    return open_sums(whole_number("order", order, 2, 4), counts_from(weights))


def largest_product(order: int) -> float:
    """As `largest_value`, with room for the squared weights that sandwich errors keep."""
    return largest_value(2) if order == 2 else 10.0 ** (180 // order)


class OfNumbers(Univariate, Contract):
    """Feeds a `Sums`."""

    __slots__ = ()
    _state: Sums

    def _use(self, state: Sums) -> None:
        """Read and feed this state. A subclass adds its support."""
        self._attach(state, largest_value(state.layout.order))

    @property
    def weights(self) -> str:
        """What a weight means: "relative" or "counts"."""
        return self._state.form["weights"]

    def _reformed(self, description: dict[str, Any]) -> Self:
        twin = self.clone()
        twin._use(power_sums(description["order"], description["weights"]))
        return twin

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        return as_batch(as_column(x), w)

    def update_many(self, x: Any, w: Any = None) -> None:
        """Take in a column of values: all of them or, if one is bad, none."""
        parts = slices(x) if w is None else []
        if not (parts and self._add_slices(parts)):
            self._add_batch(self._batch(x, None, w))

    def _add_slices(self, columns: Sequence[Any]) -> bool:
        """False, with nothing added, for a bad value."""

        def summed(column: Any) -> Sums:
            part = self._around(self._state.blank())
            for values in without_nulls(column):
                part._add_batch(self._batch(values, None, None))
            return part._state

        try:
            total, *parts = in_threads(summed, columns)
        except InvalidObservation:
            return False  # the whole column will give its true position
        for part in parts:
            total.absorb(part)
        self._state.absorb(total)
        return True


class OfRecords(Records, Contract):
    """Feeds a `NamedSums` from dicts."""

    __slots__ = ()
    _state: NamedSums

    def _use(self, state: NamedSums) -> None:
        self._attach(state, largest_product(state.sums.layout.order))
        self._expect(1, only=state.names if state.closed else None)

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        state = self._state
        columns = as_columns(x, state.names if state.closed else None)
        if not state.closed:
            check_width(len(columns), state.sums.layout.order, InvalidObservation)
        return as_batch(columns, w)

    def update_many(self, x: Any, w: Any = None) -> None:
        """Take in a frame or a dict of columns: every row or, if one is bad, none."""
        self._add_batch(self._batch(x, None, w))


class OfExamples(Examples, Contract):
    """Feeds a `NamedSums` from features and a target, which is the variable named `target`."""

    _state: NamedSums
    target: Any = None

    def _use(self, state: NamedSums) -> None:
        self._attach(state, largest_product(state.sums.layout.order))
        self._expect(2, self.target)

    def _reformed(self, description: dict[str, Any]) -> Self:
        twin = self.clone()
        twin._use(product_sums(description["order"], description["weights"]))
        return twin

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        columns = as_columns(x)
        self._check_names(tuple(columns))
        check_width(len(columns) + 1, self._state.sums.layout.order, InvalidObservation)
        return as_batch({**columns, self.target: as_column(y, variable_place(None))}, w)

    def update_many(self, x: Any, y: Any, w: Any = None) -> None:
        """Take in a frame of features and a column of targets: all rows or, if one is bad, none."""
        self._add_batch(self._batch(x, y, w))

    def learn_many(self, X: Any, y: Any, w: Any = None) -> None:
        """river's name for `update_many`."""
        self.update_many(X, y, w)
