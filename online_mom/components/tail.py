"""An anomaly score from the tail of a fitted distribution."""

from collections.abc import Hashable
from typing import Any

from river import base
from scipy.special import cython_special

from online_mom._kernels import Tails
from online_mom.components.base import OfModel
from online_mom.contract import whole_number
from online_mom.errors import Error
from online_mom.families.base import Family
from online_mom.regression.linear import LinearRegression

_SIDES = {"both": 0, "upper": 1, "lower": -1}
# By its type, which spares scipy the choice among overloads at each call.
_student_cdf = cython_special.stdtr["double"]


class TailScorer(Tails, OfModel, base.AnomalyDetector):
    """Scores a value by how far out it lies in a fitted family, or from a regressor's prediction.

    The score is one less the chance of a value so far out in `tail`: "both", "upper" or "lower".
    So a threshold of 0.999 flags one event in a thousand where the model holds. The value is
    `x[on]` or, without `on`, `y`. Scores are 0 until the model holds `grace_period` events. It
    starts from a copy of `model`, which may be in a `Rolling` or a `Decayed`.

    >>> scorer = om.TailScorer(om.Exponential(), on="handle", tail="upper", grace_period=2)
    >>> for handle in [50, 150]:
    ...     scorer.learn_one({"handle": handle})
    >>> round(scorer.score_one({"handle": 300}), 4)
    0.9502
    """

    def __init__(
        self, model: Any, on: Hashable = None, tail: str = "both", grace_period: int = 30
    ) -> None:
        self._adopt(model)
        if tail not in [*_SIDES]:
            raise Error(f"tail must be 'both', 'upper' or 'lower', not {tail!r}")
        self.tail, fit = tail, self._present()
        if isinstance(fit, Family):
            cdf = type(fit).cdf
        elif hasattr(fit, "_predictive"):
            cdf = _student_cdf
        else:
            raise Error(
                "a TailScorer needs a family, or a regressor with predictive intervals, "
                f"not a {type(fit).__name__}"
            )
        self._watch(
            on,
            whole_number("grace_period", grace_period, 0, 10**9),
            _SIDES[tail],
            cdf,
            isinstance(fit, Family) and fit._whole,
            isinstance(fit, LinearRegression) and not (fit.l2 or fit.robust),
        )

    @property
    def _supervised(self) -> bool:
        return self.on is None
