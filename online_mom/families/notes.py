"""What the reader of a fit must be told."""

import math
from collections.abc import Iterator

from online_mom.accumulators.summaries import Summary

FEW = 30  # the smallest sample whose coverage is measured
SURE = 3.0  # standard errors, so that about one true model in 400 is doubted
FAR = 1.1  # a smaller misfit is not worth a note, however sure


def on_size(summary: Summary) -> Iterator[str]:
    if summary.n_eff < FEW:
        yield f"too few events ({summary.n_eff:.3g}) to trust the intervals"


def on_range(summary: Summary, low: float, high: float) -> Iterator[str]:
    if summary.min < low or summary.max > high:
        yield (
            f"the fitted range, {low:.6g} to {high:.6g}, excludes observed values: "
            f"they run from {summary.min:.6g} to {summary.max:.6g}"
        )


def on_variance(summary: Summary, implied: float, kurtosis: float, advice: str) -> Iterator[str]:
    """Compare the data's variance with a model's, by the sampling error that the model gives it."""
    if not (implied > 0 and summary.n_eff > 1):
        return
    ratio = summary.var / implied
    error = math.sqrt(max(kurtosis + 2, 2) / (summary.n_eff - 1))
    # The cube root of a sum of squares is close to normal.
    if not 1 / FAR < ratio < FAR and 3 * abs(math.cbrt(ratio * summary.bessel) - 1) > SURE * error:
        misfit = f"the variance is {ratio:.3g} times what the family implies"
        yield misfit + (advice if ratio > 1 else "")
