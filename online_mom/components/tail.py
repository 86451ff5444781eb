"""An anomaly score from the tail of a fitted distribution."""

from collections.abc import Hashable
from typing import Any, ClassVar

from river import base
from scipy.special import cython_special

from online_mom._kernels import Tails
from online_mom.accumulators.local_moments import LocalMoments
from online_mom.components.component import OfModel
from online_mom.errors import Error
from online_mom.families.family import Family
from online_mom.regression.predictions import Predictive
from online_mom.scopes.sensors import Rate
from online_mom.settings import overridden, whole_number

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

    tail: str
    _documented: ClassVar = {
        "learn_one": (
            "x, y=None, w=None, t=None",
            "Take in one event. Its value is `x[on]` or, without `on`, `y`.",
        ),
        "score_one": (
            "x, y=None, **others",
            "One less the chance of a value so far out. 0 while there is no fit, or no value.",
        ),
    }

    def __init__(
        self, model: Any, on: Hashable = None, tail: str = "both", grace_period: int = 30
    ) -> None:
        self._adopt(model)
        if tail not in [*_SIDES]:
            raise Error(f"tail must be 'both', 'upper' or 'lower', not {tail!r}")
        if any(isinstance(scope, Rate) for scope in self.model._nesting()):
            raise Error(
                "a Rate's model is of rates, so it cannot score the register's own readings"
            )
        self.tail, fit = tail, self._present()
        if not isinstance(fit, Family | LocalMoments | Predictive):
            raise Error(
                "a TailScorer needs a family, a LocalMoments, or a regressor with predictive "
                f"intervals, not a {type(fit).__name__}"
            )
        self._watch(
            on,
            whole_number("grace_period", grace_period, 0, 10**9),
            _SIDES[tail],
            _student_cdf,
            isinstance(fit, Family) and fit.whole,
            bool(overridden(type(fit), "cdf")),
        )

    @property
    def _supervised(self) -> bool:
        return self.on is None
