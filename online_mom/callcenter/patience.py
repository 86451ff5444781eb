"""How long callers will wait, when most are answered before they show it."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from online_mom._kernels import Batch, Field, NamedSums, Positional, closed_sums, waves_of
from online_mom.accumulators.feeding import Leaf, largest_product
from online_mom.accumulators.inputs import as_batch, checked_column
from online_mom.errors import InfeasibleMoments, NotEnoughData
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate, Interval
from online_mom.settings import counts_from, flag

WAIT = Field(
    largest_product(2),
    (0.0, math.inf, False),
    "is outside the support: waits start at 0",
    " in 'wait'",
)
ABANDONED = Field(
    math.inf, (0.0, 1.0, True), "is neither true nor false, 1 nor 0", " in 'abandoned'"
)


class Patience(Positional, Leaf):
    """The mean time that callers will wait before they hang up, taken to be exponential.

    An answered call shows only that its caller would wait at least that long. So the mean is all
    the time that anyone waited, divided by the number who gave up.

    >>> p = Patience()
    >>> p.update(30, abandoned=True)
    >>> p.update_many([10, 80, 120], [False, True, False])
    >>> p.mean
    120.0
    """

    _state: NamedSums
    weights: str

    def __init__(self, weights: str = "relative", independent: bool = False) -> None:
        self.weights = weights
        state = closed_sums(
            ("wait", "abandoned"), [(0, 1)], counts_from(weights), flag(independent)
        )
        self._attach(state, WAIT)
        self._expect({"wait": WAIT, "abandoned": ABANDONED})

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        return as_batch(
            {"wait": checked_column(WAIT, x), "abandoned": checked_column(ABANDONED, y)}, w
        )

    def update(self, wait: Any, abandoned: Any, w: Any = 1.0, t: Any = None) -> None:
        """Take in one call: its time in the queue, and whether the caller hung up."""
        self._feed(wait, abandoned, w, t)

    def update_many(self, wait: Any, abandoned: Any, w: Any = None, t: Any = None) -> None:
        """Take in columns of calls: all of them or, if one is bad, none."""
        self._take_columns(wait, abandoned, w, t)

    @property
    def p_abandon(self) -> float:
        """The share of these calls that were abandoned."""
        return self._state.moment(("abandoned",), False)

    @property
    def mean(self) -> float:
        """The mean patience, in the unit of the waits."""
        with self._state as state:
            wait, share = state.moment(("wait",), False), self.p_abandon
        if not share > 0:
            raise NotEnoughData("no caller has hung up yet, so patience has no known limit")
        if not wait > 0:
            raise InfeasibleMoments("every wait is 0")
        return wait / share

    @property
    def params(self) -> dict[str, float]:
        """The mean, by name."""
        return {"mean": self.mean}

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return ["mean"], {"p_abandon": float}

    def _ranges(self) -> dict[str, Interval]:
        return {"mean": (0.0, math.inf)}

    def estimate(self) -> Estimate:
        """The mean, with the larger of its sandwich error and the exponential model's error.

        >>> p = Patience()
        >>> p.update_many([30, 10, 80, 120] * 50, [1, 0, 1, 0] * 50)
        >>> round(p.estimate().std_errors["mean"], 1)
        12.0
        """
        calls = copy.copy(self)
        state, mean, n, share = calls._state, calls.mean, calls.n, calls.p_abandon
        lost, n_eff = share * state.sums.weight, state.sums.n_eff
        pivots, sums = state.squared.wide()
        one, x, xx, a, xa, aa = sums.sum(axis=1) / lost / lost
        # wait / mean - abandoned has mean 0. These write it in the deviations from the pivots.
        loadings = np.array([pivots[0] / mean - pivots[1], 1 / mean, -1])
        observed = loadings @ [[one, x, a], [x, xx, xa], [a, xa, aa]] @ loadings
        implied = pivots[1] * one + a
        by_term = np.array([[0, 1, 0, -mean]]) / share
        return Estimate(
            "Patience",
            {"mean": mean},
            max(observed, implied) * mean * mean,
            n,
            dof=max(n_eff - 1, 1),
            ranges=self._ranges(),
            notes=["under 30 callers hung up, so the interval is rough"] * (share * n_eff < 29.5),
            statistics={"p_abandon": share},
            dependence=Dependence.of(
                waves_of([state.sums], False), by_term, [[observed * mean * mean]]
            ),
        )
