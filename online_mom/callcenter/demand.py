"""Service over the days that may come, whose arrival rate differs and is not exactly known."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from online_mom.callcenter.erlang import Service, wait_from_empty

TYPICAL_CV = 0.12  # the median of the half-Cauchy prior on the CV of the rate from day to day
SHORTEST = 5  # mean handle times. The queue of a shorter interval is mostly one that it inherits.
_SHARES = (np.arange(16) + 0.5) / 16
_SCORES = np.array([-6, -3.5, -2, -1, 0, 1, 2, 3.5, 6])
_NEAR = np.array([-6, -3, -1.5, -0.6, -0.2, -0.05, 0, 0.1, 0.5, 1.5, 4])
_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(3)


class Demand(NamedTuple):
    """So many calls in a span, on average. Unless the rate is known, it is a mixture of gammas."""

    calls: float
    span: float
    spreads: Any = None  # the squared CV of each, rising. They are equally likely.


def likely_spreads(seen: float, noise: float, dof: float) -> np.ndarray:
    """Equally likely values of the rate's squared CV from day to day.

    `seen` is the squared CV of some counts, with `dof` degrees of freedom, and `noise` is the part
    of it that Poisson chance alone would give.
    """
    cvs = np.geomspace(1e-4, 1 + 3 * math.sqrt(seen), 2000)
    total = cvs**2 + noise
    log_density = np.log(cvs / (TYPICAL_CV**2 + cvs**2)) - dof / 2 * (np.log(total) + seen / total)
    density = np.exp(log_density - log_density.max())
    below = (density.cumsum() - density / 2) / density.sum()
    return np.interp(_SHARES, below, cvs) ** 2


def forecast(calls: float, span: float, days: float, spreads: np.ndarray, noise: float) -> Demand:
    """For a new day, when `calls` is a mean over `days`, with a squared CV of `noise` by chance."""
    return Demand(calls, span, spreads * (1 + 1 / days) + noise)


def over_days(
    queue: Callable[[int, float], Service],
    load: float,
    spreads: np.ndarray,
    length: float,
    agents: int,
) -> Service:
    """The mean over callers, in an interval of this `length`, when the load is such a mixture."""
    loads, weights = _loads(load, spreads, agents)
    days = np.array([queue(agents, own) for own in loads.tolist()])
    # Near overload the steady state takes longer to reach than the interval lasts.
    finite = wait_from_empty(agents, loads, max(length, SHORTEST))
    days[:, 2] = np.minimum(days[:, 2], finite)
    return Service(*np.clip(weights @ days, 0, [1, 1, math.inf, 1]).tolist())


def _loads(load: float, spreads: np.ndarray, agents: int) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for a mean over callers. They crowd near `agents`, where service falls."""
    spreads = np.maximum(spreads, 1e-10)  # or the density would lose its digits
    shapes, scales = 1 / spreads + 1, load * spreads  # the 1: busy days hold more of the callers
    narrow, wide = (
        scales[i] * special.gammaincinv(shapes[i], special.ndtr(_SCORES)) for i in (0, -1)
    )
    near = agents + math.sqrt(agents) * _NEAR
    edges = np.unique(np.clip([*narrow, *wide, *near], min(wide[0], narrow[0]), wide[-1]))
    halves = np.diff(edges)[:, None] / 2
    loads = (edges[:-1, None] + halves * (1 + _POINTS)).ravel()
    scaled = loads[:, None] / scales
    density = np.exp((shapes - 1) * np.log(scaled) - scaled - special.gammaln(shapes)) / scales
    weights = density.sum(axis=1) * (halves * _WEIGHTS).ravel()
    return loads, weights / weights.sum()
