"""A drift detector whose false-alarm rate holds for any distribution."""

import sys
from typing import Any

import numpy as np
from river import base
from scipy.special import ndtr, ndtri

from online_mom._kernels import Batch, Field, Ranked, ranks_state
from online_mom.accumulators.inputs import as_batch, as_column
from online_mom.components.component import Component
from online_mom.errors import Error
from online_mom.settings import whole_number

_RANKS = np.linspace(0, 1, 257)


def _normal(shift: float = 0, scale: float = 1) -> np.ndarray:
    """The cdf of ranks, once a standard normal variable has been shifted or scaled."""
    return ndtr((ndtri(_RANKS) - shift) / scale)


def _exponential(scale: float) -> np.ndarray:
    """As `_normal`, for a skewed variable such as a duration."""
    return 1 - (1 - _RANKS) ** (1 / scale)


# The stakes sum to 1. Most is on small changes, which take longest to show, and on rises.
# Saved state holds the winnings of each bet in this order.
_STAKED = [
    (0.30, _exponential(1.4), "level up"),
    (0.07, _exponential(1 / 1.4), "level down"),
    (0.17, _normal(0.27), "level up"),
    (0.15, _normal(-0.3), "level down"),
    (0.03, _normal(0.7), "level up"),
    (0.03, _normal(-0.7), "level down"),
    (0.01, _normal(1.8), "level up"),
    (0.01, _normal(-1.8), "level down"),
    (0.15, _normal(scale=1.35), "spread up"),
    (0.06, _normal(scale=1 / 1.35), "spread down"),
    (0.01, _normal(scale=2.5), "spread up"),
    (0.01, _normal(scale=1 / 2.5), "spread down"),
]
_STAKES = np.array([stake for stake, _, _ in _STAKED])
_BETS = np.column_stack([bet for _, bet, _ in _STAKED])


class MomentDrift(Ranked, Component, base.DriftDetector):
    """Detects a change in level or spread. After an alarm it starts afresh.

    It ranks the part of each value that earlier ones did not foretell. So values of any law
    raise a false alarm about once in `false_alarm_every` events, even if they are autocorrelated.
    It is saved, but cannot be merged.

    >>> rng = np.random.default_rng(0)
    >>> d = om.MomentDrift(false_alarm_every=10_000)
    >>> for i, x in enumerate([*rng.gamma(2, 90, 1000), *rng.gamma(2, 180, 100)]):
    ...     d.update(x)
    ...     if d.drift_detected:
    ...         print(1000 < i < 1050, d.change)
    True level up
    """

    false_alarm_every: int

    def __init__(self, false_alarm_every: float = 10_000) -> None:
        if isinstance(false_alarm_every, float) and false_alarm_every.is_integer():
            false_alarm_every = int(false_alarm_every)
        self.false_alarm_every = whole_number("false_alarm_every", false_alarm_every, 10, 10**15)
        self._attach(ranks_state(_BETS, _STAKES, self.false_alarm_every), Field(sys.float_info.max))

    def update_many(self, x: Any) -> None:
        """Take in a column of values in its order: all or, if one is bad, none. See `n_drifts`."""
        self._add_batch(as_batch(as_column(x), None))

    @property
    def change(self) -> str | None:
        """What the last alarm found: "level up", "level down", "spread up" or "spread down"."""
        evidence = np.array(self._state.last_evidence)
        return _STAKED[int((evidence / _STAKES).argmax())][2] if evidence.any() else None

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        raise Error("a scope cannot hold a MomentDrift, which cannot be merged")

    def _values(self) -> dict[Any, float]:
        return {"n_drifts": self.n_drifts}
