"""The moments of one state as plain floats, or of many states as arrays."""

import math
from typing import Any

from online_mom._kernels import SUMMARY

ROWS_AT_ONCE = 1 << 14  # so that the temporaries of a table stay in the cache


class Summary:
    """Formulas written on this serve one estimator and a table of a million alike.

    What is undefined, or has lost its digits, is NaN. Under numpy, mind its warnings.
    """

    __slots__ = (*SUMMARY, "centrals", "order")
    n: Any
    n_missing: Any
    weight: Any
    n_eff: Any
    bessel: Any  # n_eff / (n_eff - 1)
    min: Any
    max: Any
    worth: Any  # in events, towards a fit
    mean: Any

    def __init__(self, fields: Any) -> None:
        """`fields` lists the kernel's SUMMARY, then the central moments from the second on."""
        (
            self.n,
            self.n_missing,
            self.weight,
            self.n_eff,
            self.bessel,
            self.min,
            self.max,
            self.worth,
            self.mean,
            *self.centrals,
        ) = fields
        self.order = len(self.centrals) + 1

    def central(self, k: int) -> Any:
        return self.centrals[k - 2] if k > 1 else self.mean * 0 + (1 - k)

    @property
    def var(self) -> Any:
        return self.centrals[0]

    @property
    def std(self) -> Any:
        return self.centrals[0] ** 0.5

    @property
    def sample_var(self) -> Any:
        return self.centrals[0] * self.bessel

    def standardised(self, k: int) -> Any:
        """The k-th moment in standard deviations: NaN for a constant."""
        var = self.centrals[0]
        if isinstance(var, float) and var == 0:
            return float("nan")
        return self.centrals[k - 2] / var / var ** (k / 2 - 1)

    @property
    def skew(self) -> Any:
        return self.standardised(3)

    @property
    def kurtosis(self) -> Any:
        return self.standardised(4) - 3


def on_outlier(summary: Summary) -> list[str]:
    """A note if one value makes most of the variance. The summary is of one state, in floats."""
    if not (summary.order > 1 and summary.n_eff >= 20 and summary.var > 0):
        return []
    value = max(summary.min, summary.max, key=lambda end: abs(end - summary.mean))
    share = (value - summary.mean) ** 2 / summary.var / summary.n_eff
    if summary.order >= 4:  # which tells whether the value has faded, or has company
        share = min(share, math.sqrt(summary.standardised(4) / summary.n_eff))
    elif summary.n_eff != summary.n:
        return []
    return [f"a single value, {value:.6g}, makes {min(share, 1):.0%} of the variance"] * bool(
        share > 0.5
    )
