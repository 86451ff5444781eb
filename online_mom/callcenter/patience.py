"""How long callers will wait, when most are answered before they show it."""

import copy
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from online_mom._kernels import (
    Batch,
    Composite,
    Field,
    NeverQueued,
    Positional,
    Queued,
    closed_sums,
    composite_state,
    waves_of,
)
from online_mom.accumulators.feeding import Leaf, largest_product, power_sums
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
FEW_HANG_UPS = "under 30 callers hung up while waiting, so the interval of patience is rough"


def tidy(count: float) -> float:
    """A count is whole unless the calls have weights."""
    return int(count) if count.is_integer() else count


class Patience(Positional, Leaf):
    """The mean time that callers will wait before they hang up, taken to be exponential.

    An answered call shows only that its caller would wait at least that long. So the mean is all
    the time that anyone waited, divided by the number who gave up. A hang-up with no wait says
    nothing of patience, and is counted apart in `never_queued`.

    >>> p = Patience()
    >>> p.update(30, abandoned=True)
    >>> p.update_many([10, 80, 120], [False, True, False])
    >>> p.mean
    120.0
    """

    _state: Composite
    weights: str

    def __init__(self, weights: str = "relative", independent: bool = False) -> None:
        self.weights = weights
        queued = Queued()
        sums = closed_sums(queued.names, [(0, 1)], counts_from(weights), flag(independent))
        state = composite_state(
            calls=(queued, sums), never_queued=(NeverQueued(), power_sums(2, weights, True))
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
        """The share of these calls that were abandoned, in the queue or before it."""
        state: Any = self._snapshot()
        weight, gave_up = state["calls"].sums.weight, state["calls"].moment(("abandoned",), False)
        return gave_up + state["never_queued"].weight / weight if weight else math.nan

    @property
    def never_queued(self) -> float:
        """How many callers hung up with a wait of 0."""
        return tidy(self._state["never_queued"].weight)

    @property
    def mean(self) -> float:
        """The mean patience, in the unit of the waits."""
        sums = self._state["calls"].copy()
        wait, share = (sums.moment((name,), False) for name in sums.names)
        if wait == 0 and (share or self.never_queued):
            raise InfeasibleMoments("every wait is 0")
        if not share > 0:
            raise NotEnoughData(
                "no caller has hung up while waiting, so patience has no known limit"
            )
        return wait / share

    @property
    def params(self) -> dict[str, float]:
        """The mean, by name."""
        return {"mean": self.mean}

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return ["mean"], {"p_abandon": float, "never_queued": float}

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
        state, mean, n = calls._state["calls"], calls.mean, calls.n
        share = state.moment(("abandoned",), False)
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
            notes=[FEW_HANG_UPS] * (share * n_eff < 29.5),
            statistics={"p_abandon": calls.p_abandon, "never_queued": calls.never_queued},
            dependence=Dependence.of(
                waves_of([state.sums], False), by_term, [[observed * mean * mean]]
            ),
        )
