"""The standard report of a queue, from one state."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from online_mom._kernels import (
    Batch,
    Composite,
    Field,
    OfCalls,
    Outcome,
    closed_sums,
    composite_state,
)
from online_mom.accumulators.feeding import Leaf, largest_product
from online_mom.accumulators.inputs import as_batch, checked_column
from online_mom.callcenter.amounts import duration
from online_mom.callcenter.patience import ABANDONED, WAIT, tidy
from online_mom.callcenter.ratios import COUNTS, FIGURES, PRODUCTS, RANGES, Report, Totals
from online_mom.errors import NO_DATA
from online_mom.indexes import check_indexes
from online_mom.inference.estimate import Estimate, Interval
from online_mom.reports.table import Columns
from online_mom.settings import counts_from, flag, overridden

HANDLE = Field(
    largest_product(2),
    (0.0, math.inf, False),
    "is outside the support: handle times start at 0",
    " in 'handle'",
)


class Calls(OfCalls, Leaf):
    """Volume, service level, handle time, speed of answer and patience, each with its interval.

    A call is in time if it is answered after a wait of at most `within`. A figure that no call
    bears on yet is NaN.

    >>> c = Calls(within=20)
    >>> c.update(5, 200, False)
    >>> c.update_many([35, 60, 20], [100, None, 0], [False, True, False])
    >>> c.offered, c.answered, c.abandoned, c.service_level, c.aht, c.asa, c.patience
    (4, 3, 1, 0.5, 150.0, 20.0, 120.0)
    """

    _state: Composite
    within: float
    weights: str

    def __init__(
        self, within: Any = 20, weights: str = "relative", independent: bool = False
    ) -> None:
        self.within, self.weights = duration("within", within), weights
        outcome = Outcome(self.within)
        terms = [tuple(map(outcome.names.index, pair)) for pair in PRODUCTS]
        sums = closed_sums(outcome.names, terms, counts_from(weights), flag(independent), [])
        self._attach(composite_state(totals=(outcome, sums)), WAIT)
        self._expect({"wait": WAIT, "handle": HANDLE, "abandoned": ABANDONED})

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        wait, handle, abandoned = map(checked_column, self._fields, (x, *y))
        if len(handle) == len(abandoned) and (absent := np.isnan(handle)).any():
            handle = np.where(absent & (abandoned == 1), 0.0, handle)
        return as_batch({"wait": wait, "handle": handle, "abandoned": abandoned}, w)

    def update_many(
        self, wait: Any, handle: Any, abandoned: Any, w: Any = None, t: Any = None
    ) -> None:
        """Take in columns of calls: all of them or, if one is bad, none."""
        check_indexes(wait, handle, abandoned, w, t)
        self._take_columns(wait, (handle, abandoned), w, t)

    def _totals(self) -> Totals:
        return Totals(self._state["totals"].copy())

    @property
    def offered(self) -> float:
        """How many calls came: the sum of their weights."""
        return tidy(self._totals()["offered"])

    @property
    def answered(self) -> float:
        """How many calls reached an agent."""
        return tidy(self._totals()["answered"])

    @property
    def abandoned(self) -> float:
        """How many callers hung up, in the queue or before it."""
        return tidy(self._totals()["abandoned"])

    @property
    def never_queued(self) -> float:
        """How many callers hung up with a wait of 0."""
        return tidy(self._totals()["never_queued"])

    @property
    def service_level(self) -> float:
        """The share of the offered calls that were answered in time."""
        return self._totals().figure("service_level")

    @property
    def p_abandon(self) -> float:
        """The share of the offered calls that were abandoned."""
        return self._totals().figure("p_abandon")

    @property
    def aht(self) -> float:
        """The average handle time of the answered calls, leaving out times of 0."""
        return self._totals().figure("aht")

    @property
    def asa(self) -> float:
        """The average speed of answer: the mean wait of the answered calls."""
        return self._totals().figure("asa")

    @property
    def patience(self) -> float:
        """The mean time that callers will wait, as `Patience` estimates it."""
        return self._totals().figure("patience")

    @property
    def params(self) -> dict[str, float]:
        """The figures that have intervals, by name."""
        totals = self._totals()
        return {name: totals.figure(name) for name in FIGURES}

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return FIGURES, dict.fromkeys(COUNTS, float)

    def _tabulate(self, states: list[Any]) -> Columns:
        if overridden(type(self), "estimate"):
            return super()._tabulate(states)
        tallies = [state.tally() for state in states]
        n, n_missing = (np.array([own[key] for own in tallies], int) for key in ("n", "n_missing"))
        report = Report([state["totals"] for state in states or [self._state]])
        rows = slice(len(states))
        params, errors = (
            dict(zip(FIGURES, own[:, rows], strict=True))
            for own in (report.values.T, report.std_errors())
        )
        counts = {name: own[rows] for name, own in report.counts.items()}
        status = np.where(counts["offered"] > 0, "ok", NO_DATA).astype(object)
        return Columns(n, n_missing, params, errors, status, counts)

    def _ranges(self) -> dict[str, Interval]:
        return dict(RANGES)

    def estimate(self) -> Estimate:
        """The figures with errors that allow for dependence, and the counts as `statistics`.

        >>> c = Calls(independent=True)
        >>> c.update_many([5, 35, 60, 0] * 25, [200, 100, 0, 150] * 25, [0, 0, 1, 0] * 25)
        >>> [round(limit, 2) for limit in c.estimate().conf_int()["service_level"]]
        [0.4, 0.6]
        """
        return Report([self._state["totals"].copy()]).estimate()
