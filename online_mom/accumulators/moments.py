"""Running sums of the powers of one variable."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Self

import numpy as np

from online_mom._kernels import MAX_ORDER, Statistics, Sums
from online_mom.accumulators.feeding import Summarised, power_sums
from online_mom.accumulators.outside_sums import fill_from_sums
from online_mom.accumulators.summaries import Summary, on_outlier
from online_mom.contract import Contract
from online_mom.errors import (
    NO_DATA,
    Error,
    IncompatibleState,
    InvalidObservation,
    NotEnoughData,
    PrecisionLost,
)
from online_mom.inference.delta import complex_slopes, loadings_of, propagated
from online_mom.inference.dependence import widened_rows
from online_mom.inference.estimate import Estimate

_STATISTICS = ("mean", "var", "skew", "kurtosis")
_LOST = "the sums have lost their digits"
_ORDERS = {"mean": 1, "var": 2, "std": 2, "sample_var": 2, "skew": 3, "kurtosis": 4}


class Moments(Statistics, Summarised):
    """The moments of one variable up to `order` (1 to 16), one event or one batch at a time.

    Weights are relative unless `weights="counts"`, where `w=3` stands for three events.

    >>> m = om.Moments(order=4)
    >>> for x in [3, 1, 20, 6, 5]:
    ...     m.update(x)
    >>> m.mean, m.var, m.sample_var
    (7.0, 45.2, 56.5)
    """

    __slots__ = ()
    _state: Sums

    def __init__(
        self, order: int = 4, weights: str = "relative", independent: bool = False
    ) -> None:
        self._use(power_sums(order, weights, independent))

    @classmethod
    def _on(cls, state: Sums) -> Self:
        moments = cls.__new__(cls)
        moments._use(state)
        return moments

    @classmethod
    def from_power_sums(
        cls,
        sums: Iterable[Any],
        weights: str = "relative",
        independent: bool = False,
        *,
        pivot: Any = 0,
        min: Any = None,
        max: Any = None,
    ) -> Self:
        """The state behind `[n, Σd, Σd², ...]` from SQL or another system, where d is x - `pivot`.

        Integers, decimals and fractions are taken as exact. Floats have already lost digits if the
        mean is far from the pivot: a moment with under three left raises `PrecisionLost`. `min`
        and `max` are those of x itself, and stay unknown unless they are given.

        >>> om.Moments.from_power_sums([5, 35, 471]).var
        45.2
        >>> m = om.Moments.from_power_sums([5, 35, 471], pivot=1e9, min=1e9 + 1, max=1e9 + 20)
        >>> m.mean, m.var, m.max
        (1000000007.0, 45.2, 1000000020.0)
        """
        given = list(sums) if isinstance(sums, Iterable) else [sums]
        if not 2 <= len(given) <= MAX_ORDER + 1:
            raise InvalidObservation(
                f"expected n and 1 to {MAX_ORDER} sums, not {len(given)} values"
            )
        moments = cls(len(given) - 1, weights, independent)
        if given[0] != 0 or any(given):  # SQL's sums of no rows are null
            fill_from_sums(moments._state, given, pivot, min, max)
        return moments

    def _check_agrees(self, other: Contract) -> None:
        mine, theirs = self._state, other._state
        alike = type(other) is type(self) and theirs.layout is mine.layout
        if not (alike and theirs.is_independent() == mine.is_independent()):
            super()._check_agrees(other)

    def _values(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in _STATISTICS[: self.order]}

    def _ranges(self) -> dict[str, tuple[float, float]]:
        return {"var": (0.0, math.inf)}

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return _STATISTICS[: self.order], {}

    def _has_error(self, name: Any) -> bool:
        return 2 * _ORDERS[name] <= self.order

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        return {k: partial(self.central, k) for k in range(2, self.order + 1)}

    def _order_to_read(self, name: str) -> int | None:
        return _ORDERS.get(name)

    def _read_all(self, summary: Summary, name: str) -> Any:
        """One statistic of many states."""
        if name not in (*_ORDERS, "min", "max", "n", "n_missing", "weight", "n_eff"):
            raise Error(f"Moments has no statistic {name!r}")
        self._summary(_ORDERS.get(name, 0))
        return getattr(summary, name)

    def _fit_rows(
        self, summary: Summary, waves: Any = None
    ) -> tuple[dict[str, Any], Any, np.ndarray]:
        values = {name: getattr(summary, name) for name in _STATISTICS[: self.order]}
        status = np.full(len(summary.n), "ok", object)
        status[np.isnan(summary.central(self.order))] = _LOST
        status[summary.weight == 0] = NO_DATA
        loadings, cov = self._covariance(summary)
        variances = cov.diagonal().T
        return values, widened_rows(waves, loadings, variances, variances), status

    def _covariance(self, summary: Summary) -> tuple[np.ndarray, np.ndarray]:
        """The loadings, and the covariance by statistic, statistic and row.

        Both are for those statistics whose order is at most half the sums'.
        """
        count = min(self.order // 2, len(_STATISTICS))
        if not count:
            return (np.empty((0, 0, len(summary.n))),) * 2
        slopes = complex_slopes(_statistics, [summary.mean, *summary.centrals[: count - 1]])
        cov = propagated(slopes, summary.centrals) * summary.bessel / summary.n_eff
        if count > 1:  # the term of order 1/n², without which two values would fix the variance
            cov[1, 1] += 2 * (summary.sample_var / summary.n_eff) ** 2
        return loadings_of(slopes, summary.centrals), cov

    @np.errstate(all="ignore")
    def estimate(self) -> Estimate:
        """The mean, variance, skew and kurtosis, with standard errors.

        An error needs moments of twice the statistic's order, and is NaN without them.

        >>> m = om.Moments(order=2)
        >>> m.update_many([3, 1, 20, 6, 5])
        >>> round(m.estimate().std_errors["mean"], 4)
        3.3615
        """
        row = self._summarised([self._state])
        values, _, (status,) = self._fit_rows(row)
        if status != "ok":
            raise (PrecisionLost if status == _LOST else NotEnoughData)(status)
        loadings, cov = (table[..., 0] for table in self._covariance(row))
        estimate = Estimate(
            type(self).__name__,
            {name: value[0] for name, value in values.items()},
            cov,
            int(row.n[0]),
            dof=float(row.n_eff[0]) - 1,
            ranges=self._ranges(),
            notes=on_outlier(Summary(self._state.summary())),
            dependence=self._dependence(loadings, cov),
        )
        ends = (0.0 if row.min[0] >= 0 else -math.inf, 0.0 if row.max[0] <= 0 else math.inf)
        return estimate if self.independent else estimate._with(_ends={"mean": ends})

    def _summary(self, k: int) -> Summary:
        """The summary, if it has moments up to `k`."""
        if k not in range(self.order + 1):
            raise IncompatibleState(f"moment {k} is not kept at order {self.order}")
        self._state.vouch(0, k)
        return Summary(self._state.summary())

    @property
    def order(self) -> int:
        """The highest power that is kept."""
        return self._state.layout.order

    @property
    def weight(self) -> float:
        """The sum of the weights."""
        return self._state.weight

    @property
    def n_eff(self) -> float:
        """The effective number of events: (Σw)²/Σw², or Σw for counts."""
        return self._state.n_eff

    @property
    def min(self) -> float:
        """The least value. NaN once it has been reverted."""
        return self._summary(0).min

    @property
    def max(self) -> float:
        """The greatest value. NaN once it has been reverted."""
        return self._summary(0).max

    def central(self, k: int) -> float:
        """The mean of (x - mean)**k."""
        return self._summary(k).central(k)

    def raw(self, k: int) -> float:
        """The mean of x**k."""
        return self.power_sum(k) / self.weight if self._summary(k).weight else math.nan

    def power_sum(self, k: int) -> float:
        """The weighted sum of x**k."""
        self._summary(k)
        return self._state.power_sum(k)


def _statistics(mean: Any, *centrals: Any) -> list[Any]:
    """As many as these moments give of the mean, variance, skew, and kurtosis plus 3."""
    higher = [
        moment / centrals[0] / centrals[0] ** (k / 2 - 1)
        for k, moment in enumerate(centrals[1:], 3)
    ]
    return [mean, *centrals[:1], *higher]
