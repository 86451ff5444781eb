"""The Python half of a stream of numbers, of records, or of features with a target."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, Self

import numpy as np

from online_mom._kernels import (
    ABSENT_IS_ZERO,
    LATE_IS_NOTED,
    MAX_ORDER,
    Batch,
    Examples,
    Field,
    NamedSums,
    Records,
    State,
    Sums,
    Univariate,
    empty_sums,
    full_layout,
    in_threads,
    largest_value,
    open_sums,
    summaries,
    variable_place,
    waves_of,
)
from online_mom.accumulators.absent import absent_of
from online_mom.accumulators.inputs import SLICE, as_batch, as_column, slices
from online_mom.accumulators.named_columns import named_batch
from online_mom.accumulators.summaries import ROWS_AT_ONCE, Summary
from online_mom.accumulators.time_columns import timed
from online_mom.contract import Contract
from online_mom.errors import Error, InvalidObservation
from online_mom.indexes import check_indexes
from online_mom.inference.dependence import Dependence
from online_mom.reports.table import Columns
from online_mom.settings import counts_from, flag, overridden, whole_number


def power_sums(order: int, weights: str, independent: bool) -> Sums:
    order = whole_number("order", order, 1, MAX_ORDER)
    return empty_sums(full_layout(1, order, counts_from(weights)), flag(independent))


def product_sums(order: int, weights: str, absent: Any, rule: int, independent: bool) -> NamedSums:
    """`rule` is for absent variables, unless `absent` is 0."""
    if not (absent is None or (isinstance(absent, Real) and absent == 0)):
        raise Error(f"absent must be None or 0, not {absent!r}")
    order = whole_number("order", order, 2, 4)
    return open_sums(
        order, counts_from(weights), rule if absent is None else ABSENT_IS_ZERO, flag(independent)
    )


def largest_product(order: int) -> float:
    """As `largest_value`, with room for the squared weights that sandwich errors keep."""
    return largest_value(2) if order == 2 else 10.0 ** (180 // order)


class Leaf(Contract):
    """An accumulator or an estimator: anything that takes events, and is no scope."""

    __slots__ = ()
    _textbook = False  # set on a view that is to ignore its accumulator's blocks

    @property
    def independent(self) -> bool:
        """Whether errors take the events as independent."""
        return self._textbook or self._state.is_independent()

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"independent": self.independent}

    def _take_columns(self, x: Any, y: Any, w: Any, t: Any) -> None:
        check_indexes(x, y, w, t)
        batch = self._batch(x, y, w)
        self._add_batch(batch if t is None else timed(batch, t)[0])


class OfNumbers(Univariate, Leaf):
    """Feeds single numbers to a state that has power sums."""

    __slots__ = ()

    def _use(self, state: State) -> None:
        """Read and feed this state. A subclass adds its support."""
        self._attach(state, Field(largest_value(state.power_sums().layout.order)))

    @property
    def weights(self) -> str:
        """What a weight means: "relative" or "counts"."""
        return self._state.form["weights"]

    def _reformed(self, description: dict[str, Any]) -> Self:
        other = self._emptied()
        other._use(self._new_state(_order_for(self, description), self.weights, self.independent))
        return other

    def _new_state(self, order: int, weights: str, independent: bool) -> State:
        return power_sums(order, weights, independent)

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        return as_batch(as_column(x), w)

    def update_many(self, x: Any, w: Any = None, t: Any = None) -> None:
        """Take in a column of values: all of them or, if one is bad, none."""
        if w is not None or t is not None:
            self._take_columns(x, None, w, t)
        elif not ((parts := slices(x)) and self._add_slices(parts)):
            self._add_batch(self._batch(x, None, None))

    def _add_slices(self, columns: Sequence[Any]) -> bool:
        """False, with nothing added, for a bad value."""

        def summed(i: int) -> State:
            part = self._around(self._state.blank())
            part._state.follow(self._state, i * SLICE, size)
            part._add_batch(self._batch(columns[i], None, None))
            return part._state

        size = sum(map(len, columns))
        try:
            total, *parts = in_threads(summed, range(len(columns)))
        except InvalidObservation:
            return False  # the whole column will give its true position
        for part in parts:
            total.append(part)
        self._state.all_or_nothing(self._state.append, total)
        return True


class Summarised(OfNumbers):
    """Its readings are formulas on a `Summary`, so it can read many states at once."""

    __slots__ = ()

    _reads_x_alone = True  # whether the power sums of x are all that a reading needs

    def _summarised(self, states: list[Any]) -> Summary:
        return Summary(summaries(states, self._state))

    def _waves(self, states: list[Any]) -> Any:
        return waves_of(states, True)

    def _order_to_read(self, name: str) -> int | None:
        """The highest moment that a reading needs, or None if it needs other sums too."""
        raise NotImplementedError

    def _read_all(self, summary: Summary, name: str) -> Any:
        """One reading of every row: NaN where there is none."""
        raise NotImplementedError

    def _fit_rows(
        self, summary: Summary, waves: Any = None
    ) -> tuple[dict[str, Any], Any, np.ndarray]:
        """Each row's parameters by name, the variances of those that have any, and its status."""
        raise NotImplementedError

    def _dependence(self, loadings: np.ndarray, own: np.ndarray) -> Dependence | None:
        """Of statistics with these loadings on the powers, from 1, of an event's deviation."""
        if self.independent or not len(own):
            return None
        return Dependence.of(self._waves([self._state]), np.insert(loadings, 0, 0, axis=1), own)

    def _tabulate(self, states: list[State]) -> Columns:
        if overridden(type(self), "estimate"):
            return super()._tabulate(states)
        pieces = []
        for start in range(0, len(states) or 1, ROWS_AT_ONCE):
            piece = states[start : start + ROWS_AT_ONCE]
            summary = self._summarised(piece)
            waves = None if self.independent else self._waves(piece)
            with np.errstate(all="ignore"):
                params, variances, status = self._fit_rows(summary, waves)
                errors = np.sqrt(np.maximum(variances, 0))
            pieces.append((summary.n, summary.n_missing, [*params.values()], errors, status))
        n, n_missing, values, errors, status = (
            np.concatenate(own, -1) for own in zip(*pieces, strict=True)
        )
        fitted, std_errors = (dict(zip(params, rows, strict=False)) for rows in (values, errors))
        return Columns(n.astype(int), n_missing.astype(int), fitted, std_errors, status)


class OfRecords(Records, Leaf):
    """Feeds a `NamedSums` from dicts."""

    __slots__ = ()
    _state: NamedSums
    _takes_records = True

    def _use(self, state: NamedSums) -> None:
        self._attach(state, Field(largest_product(state.sums.layout.order)))
        self._expect(1, only=state.names if state.closed else None)

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        return _with_room(
            self._state, named_batch(x, w, self._state.names if self._state.closed else None)
        )

    def update_many(self, x: Any, w: Any = None, t: Any = None) -> None:
        """Take in a frame or a dict of columns: every row or, if one is bad, none."""
        self._take_columns(x, None, w, t)


class OfExamples(Examples, Leaf):
    """Feeds a `NamedSums` from features and a target, which is the variable named `target`."""

    _state: NamedSums
    _takes_records = True
    target: Any = None

    def _use(self, state: NamedSums) -> None:
        self._attach(state, Field(largest_product(state.sums.layout.order)))
        self._expect(2, self.target)

    def _reformed(self, description: dict[str, Any]) -> Self:
        return with_described_form(self, description, LATE_IS_NOTED)

    @property
    def absent(self) -> int | None:
        """0 if a feature that an event lacks always counts as 0, and otherwise None."""
        return absent_of(self._state)

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"absent": self.absent}

    def _has_statistic(self, name: Any) -> bool:
        return super()._has_statistic(name) and name not in self._state.names

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        target = {self.target: as_column(y, variable_place(None))}
        return _with_room(self._state, named_batch(x, w, None, target, self._check_names))

    def update_many(self, x: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Take in a frame of features and a column of targets: all rows or, if one is bad, none."""
        self._take_columns(x, y, w, t)

    def learn_many(self, X: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """river's name for `update_many`."""
        self.update_many(X, y, w, **({} if t is None else {"t": t}))


def _order_for(stream: Any, description: dict[str, Any]) -> int:
    """The described order if the stream could be a view of that, and otherwise its own."""
    own = stream._description()
    is_free = "order" not in stream._settings() and description.get("type") == own["type"]
    return description["order"] if is_free else own["order"]


def _with_room(state: NamedSums, batch: Batch) -> Batch:
    if not batch.ragged:  # or its rows are checked one by one, and some may leave a window
        state.check_room(len(batch.columns), InvalidObservation)
    return batch


def with_described_form(stream: Any, description: dict[str, Any], rule: int) -> Any:
    """Saved state keeps its own rule for absent variables."""
    other, weights = stream._emptied(), stream._state.form["weights"]
    other._use(
        product_sums(
            _order_for(stream, description),
            weights,
            description.get("absent"),
            rule,
            stream.independent,
        )
    )
    return other
