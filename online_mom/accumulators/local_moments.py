"""The data's own percentiles, from moments within bins."""

import copy
import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import (
    Composite,
    Empirical,
    Quantiled,
    State,
    at_each,
    composite_state,
    local_sums,
)
from online_mom.accumulators.feeding import OfNumbers, power_sums
from online_mom.accumulators.moments import Moments
from online_mom.errors import NO_DATA, Error, NotEnoughData
from online_mom.inference.estimate import Estimate, check_share
from online_mom.inference.order_statistics import estimate_quantiles
from online_mom.settings import whole_number

BINS = 64


class LocalMoments(Quantiled, OfNumbers):
    """The distribution of the data themselves, with no family, from moments in up to `bins` bins.

    It is exact up to `4 * bins` distinct values. The same events give the same answers in any
    order, and from any shards. `percentiles` are those that `estimate()` and tables show.

    >>> s = om.LocalMoments()
    >>> s.update_many([3, 1, 20, 6, 5])
    >>> s.median, s.ppf(0.8), s.cdf(5)
    (5.0, 6.0, 0.6)
    """

    _state: Composite

    def __init__(
        self,
        bins: int = BINS,
        percentiles: Iterable[float] = (50, 80, 90, 95, 99),
        weights: str = "relative",
        independent: bool = False,
    ) -> None:
        self.bins = whole_number("bins", bins, 8, 4096)
        self.percentiles = checked_percentiles(percentiles)
        self._use(self._new_state(4, weights, independent))

    def _new_state(self, order: int, weights: str, independent: bool) -> State:
        return composite_state(
            x=(None, power_sums(4, weights, independent)), bins=(None, local_sums(self.bins))
        )

    @property
    def _shares(self) -> dict[str, float]:
        return {f"p{p:.10g}": _share(p) for p in self.percentiles}

    def _values(self) -> dict[str, float]:
        return {name: self.ppf(q) for name, q in self._shares.items()}

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return self._shares, {}

    def _named(self, name: Any) -> float:
        return self.ppf(_share(name[1:])) if _is_percentile(name) else super()._named(name)

    def _check_reading(self, name: Any) -> None:
        if not _is_percentile(name):
            super()._check_reading(name)

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        points = {"cdf": 7.0, "sf": 1.0, "ppf_bounds": 0.9, "trimmed_mean": 0.1}
        return {name: partial(getattr(self, name), x) for name, x in points.items()}

    @property
    def moments(self) -> Moments:
        """A copy of the moments of the same events."""
        return Moments._on(self._sums.copy())

    @property
    def median(self) -> float:
        """`ppf(0.5)`, which of two middle values is the lower."""
        return self.ppf(0.5)

    def ppf_bounds(self, q: Any) -> tuple[Any, Any]:
        """The (low, high) that certainly hold the data's own quantile.

        >>> s = om.LocalMoments(bins=8)
        >>> s.update_many(range(1, 1001))
        >>> low, high = s.ppf_bounds(0.9)
        >>> low <= 900 <= high < 1000
        True
        """
        law = self._empirical()
        return at_each(law.bound, q, -1), at_each(law.bound, q, 1)

    def trimmed_mean(self, share: float) -> float:
        """The mean without this share of the data at each end, in whole events as scipy's is.

        >>> s = om.LocalMoments()
        >>> s.update_many([3, 1, 2000, 7, 5])
        >>> s.trimmed_mean(0.2)
        5.0
        """
        if not (isinstance(share, Real) and 0 <= float(share) < 0.5):
            raise Error(
                f"the share to cut from each end must be from 0 to under 0.5, not {share!r}"
            )
        fit = copy.copy(self)
        events = fit._sums.n_eff if fit.n else 0
        if events and (
            math.isclose(events, fit.n) or (fit.weights == "counts" and events % 1 == 0)
        ):
            share = int(share * round(events)) / round(events)
        return fit._empirical().mean_between(share, 1 - share)

    def distance(self, family: Any) -> float:
        """The largest gap between the data's cdf and a fitted family's, or a scipy distribution's.

        >>> s, g = om.LocalMoments(), om.Exponential()
        >>> for each in s, g:
        ...     each.update_many([3, 1, 20, 6, 5])
        >>> round(s.distance(g), 4)
        0.2244
        """
        if isinstance(family, type) or not callable(getattr(family, "cdf", None)):
            raise Error(
                f"distance needs a fitted distribution, which has a cdf, not {family!r:.60}"
            )
        return largest_gap(self._empirical(), family)

    def estimate(self) -> Estimate:
        """The `percentiles` of the feed behind the data, with intervals that assume no family.

        >>> s = om.LocalMoments(percentiles=[50], independent=True)
        >>> s.update_many(range(1, 101))
        >>> s.estimate().conf_int()
        {'p50': (40.0, 61.0)}
        """
        return self._estimate_at(self._shares)

    def estimate_ppf(self, q: float) -> Estimate:
        """The estimate of one quantile of the feed: at `q=0.95`, its 95th percentile.

        >>> s = om.LocalMoments(independent=True)
        >>> s.update_many(range(1, 1001))
        >>> s.estimate_ppf(0.95).conf_int()
        {'ppf(0.95)': (936.0, 964.0)}
        """
        if np.ndim(q):
            raise Error(
                "estimate_ppf takes one quantile: for several, set percentiles and call estimate()"
            )
        check_share("q", q)
        return self._estimate_at({f"ppf({q:g})": float(q)})

    def _estimate_at(self, shares: dict[str, float]) -> Estimate:
        fit = copy.copy(self)
        if not fit._empirical().weight:
            raise NotEnoughData(NO_DATA)
        return estimate_quantiles(type(self).__name__, fit, shares)


def largest_gap(
    law: Empirical, family: Any, above: float = -math.inf, rounded: bool = False
) -> float:
    """Of the values `above` some least one. If `rounded`, each may be out by their usual step."""
    x, before, through = law.outline()
    kept, cut = x > above, law.tail(above, False, True)
    if not kept.any():
        return math.nan
    x = x[kept]
    before = (before[kept] - cut) / (1 - cut)
    through = (through[kept] - cut) / (1 - cut)
    steps = np.diff(np.unique(x[through > before]))
    step = np.median(steps) if rounded and len(steps) >= 5 else 0.0
    # The cdf of some of scipy's distributions of counts rises between the counts.
    left = (
        family.cdf(x) - family.pmf(x)
        if hasattr(family, "pmf")
        else family.cdf(np.nextafter(x - step, -math.inf))
    )
    return float(np.maximum(through - family.cdf(x + step), left - before).max())


def checked_percentiles(percentiles: Any) -> tuple[float, ...]:
    chosen = (*percentiles,) if np.iterable(percentiles) else (percentiles,)
    if not (
        0 < len(chosen) <= 1000 and all(isinstance(p, Real) and 0 < float(p) < 100 for p in chosen)
    ):
        raise Error(
            f"percentiles must be up to 1,000 numbers between 0 and 100, not {percentiles!r:.80}"
        )
    if max(chosen) < 1:
        raise Error(
            f"percentiles are out of 100, so {chosen[-1]:g} is likely meant as {100 * chosen[-1]:g}"
        )
    return tuple(dict.fromkeys(int(p) if p == int(p) else float(p) for p in chosen))


def _share(percentile: Any) -> float:
    """Through its digits, since 99.9 / 100 is not 0.999."""
    return float(Decimal(str(percentile)) / 100)


def _is_percentile(name: Any) -> bool:
    return isinstance(name, str) and bool(re.fullmatch(r"p(100|\d\d?(\.\d+)?)", name))
