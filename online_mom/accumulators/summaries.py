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
    """A note if one value, or a few, make most of the variance. The summary is of one state."""
    n, weighted = summary.n_eff, summary.n_eff != summary.n
    if not (summary.order > 1 and n >= 10 and summary.var > 0) or (weighted and summary.order < 4):
        return []
    value = max(summary.min, summary.max, key=lambda end: abs(end - summary.mean))
    share = (value - summary.mean) ** 2 / summary.var / n
    # The squares of all the values' shares add up to this, whichever have faded.
    squares = summary.standardised(4) / n if summary.order >= 4 else share**2
    share = min(share, math.sqrt(squares))
    if share > min(max(50 / n, 0.5), 0.85):  # in a small sample, half is nothing unusual
        named = "" if weighted else f", {value:.6g},"
        return [f"a single value{named} makes {min(share, 1):.0%} of the variance"]
    return ["a few values make most of the variance"] * bool(n >= 500 and squares > 0.2)


def shifted(sums: Any, step: Any) -> list[Any]:
    """From the sums of the powers 0, 1, ... of d, those of d + step, in any kind of number."""
    return [
        sum(math.comb(k, j) * sums[j] * step ** (k - j) for j in range(k + 1))
        for k in range(len(sums))
    ]
