"""A quantile of a fit, with its uncertainty."""

import math
from functools import partial
from typing import Any

from online_mom.inference.estimate import Estimate, Interval, check_share


def estimate_quantile(family: Any, fit: Estimate, q: float, within: Interval) -> Estimate:
    check_share("q", q)
    name = f"ppf({q:g})"
    if not family.whole:
        return fit.derived(partial(_quantile, family, q), name, within)
    smooth = fit.derived(partial(_between_counts, family, q), name, (within[0] - 1, within[1]))
    count = {name: float(_quantile(family, q, fit.params))}
    return smooth._with(_params=count, _ranges={}, _limits=partial(_rounded_up, smooth))


def _quantile(family: Any, q: float, params: dict[str, float]) -> float:
    return family._law(*params.values()).at("ppf", q)


def _between_counts(family: Any, q: float, params: dict[str, float]) -> float:
    """Where the cdf would reach `q` if it rose in ramps. Its steps have no derivative."""
    count = _quantile(family, q, params)
    below, at = family._law(*params.values()).at("cdf", [count - 1, count])
    return count - (at - q) / (at - below)


def _rounded_up(smooth: Estimate, level: float) -> dict[Any, Interval]:
    return {
        name: (float(math.floor(low) + 1), float(math.ceil(high)) if high < math.inf else high)
        for name, (low, high) in smooth.conf_int(level).items()
    }
