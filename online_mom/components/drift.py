"""A drift detector whose false-alarm rate holds for any distribution."""

import sys
from typing import Any

import numpy as np
from river import base
from scipy.special import ndtr, ndtri

from online_mom._kernels import Batch, Ranked, ranks_state
from online_mom.accumulators.inputs import as_batch, as_column
from online_mom.components.base import Component
from online_mom.contract import whole_number
from online_mom.errors import Error

# Each bet is on a change of a normal variable, up and down: (shift, factor of its scale, stake).
# Small shifts take longest to show, so most is staked on them.
_CHANGES = [
    (0.25, 1, 0.22),
    (0.6, 1, 0.08),
    (1.5, 1, 0.03),
    (0, 1.2, 0.07),
    (0, 1.5, 0.07),
    (0, 3, 0.03),
]
_Z = ndtri(np.linspace(0, 1, 257))
_BETS = np.column_stack(
    [ndtr((_Z - way * shift) / factor**way) for shift, factor, _ in _CHANGES for way in (1, -1)]
)
_STAKES = np.repeat([stake for _, _, stake in _CHANGES], 2)


class MomentDrift(Ranked, Component, base.DriftDetector):
    """Detects a change in level or spread. After an alarm it starts afresh.

    It goes by ranks, so independent values of any distribution, at any scale, raise a false alarm
    once in `false_alarm_every` events or a little less often. It is saved, but cannot be merged.

    >>> rng = np.random.default_rng(0)
    >>> d = om.MomentDrift(false_alarm_every=10_000)
    >>> for i, x in enumerate([*rng.gamma(2, 90, 1000), *rng.gamma(2, 180, 100)]):
    ...     d.update(x)
    ...     if d.drift_detected:
    ...         print(1000 < i < 1050)
    True
    """

    def __init__(self, false_alarm_every: int = 10_000) -> None:
        if isinstance(false_alarm_every, float) and false_alarm_every.is_integer():
            false_alarm_every = int(false_alarm_every)
        self.false_alarm_every = whole_number("false_alarm_every", false_alarm_every, 10, 10**15)
        self._attach(ranks_state(_BETS, _STAKES, self.false_alarm_every), sys.float_info.max)

    def update_many(self, x: Any) -> None:
        """Take in a column of values in its order: all or, if one is bad, none. See `n_drifts`."""
        self._add_batch(as_batch(as_column(x), None))

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        raise Error("a scope cannot hold a MomentDrift, which cannot be merged")

    def _values(self) -> dict[Any, float]:
        return {"n_drifts": self.n_drifts}
