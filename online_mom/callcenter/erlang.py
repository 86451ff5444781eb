"""The steady state of a queue with Poisson arrivals and exponential handling.

Time is counted in mean handle times, so `load` is the arrival rate. The formulas are ratios of
incomplete gamma functions, taken in logarithms: no factorial or power is ever formed.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import cython_special as special
from scipy.special import expit, ndtr

_POINTS, _WEIGHTS = np.polynomial.legendre.leggauss(24)


class Service(NamedTuple):
    """What a caller can expect."""

    service_level: float
    p_wait: float
    mean_wait: float
    p_abandon: float


def erlang_c(agents: int, load: float, within: float) -> Service:
    """Nobody hangs up. With too few agents the queue grows without end."""
    spare = agents - load
    if spare <= 0:
        return Service(0.0, 1.0, math.inf, 0.0)
    p_wait = special.expit(math.log(agents / spare) - _log_idle(agents, load))
    return Service(1 - p_wait * math.exp(-spare * within), p_wait, p_wait / spare, 0.0)


def erlang_a(agents: int, load: float, within: float, patience: float) -> Service:
    """Callers hang up after an exponential time. Those who do are not answered in time."""
    x, y = agents * patience, load * patience
    log_busy = _log_busy(x, y)
    p_wait = special.expit(log_busy - _log_idle(agents, load))
    # The next two are shares of the callers who wait. Neither branch subtracts like amounts.
    if y < x:
        lost = special.hyp1f1(2.0, x + 2, y) / (x + 1) * math.exp(-log_busy)
    else:
        lost = (y - x + x * math.exp(-log_busy)) / y
    t = min(within / patience, 600.0)
    log_late = _log_busy(x + 1, y * math.exp(-t)) - y * math.expm1(-t) - (x + 1) * t
    late = x / (x + 1) * math.exp(min(log_late - log_busy, 700.0))
    level = max(1 - p_wait * (lost + late), 0.0)
    return Service(level, p_wait, p_wait * lost * patience, p_wait * lost)


def wait_from_empty(agents: int, loads: np.ndarray, length: float) -> np.ndarray:
    """The mean wait over an interval that starts with nobody queuing.

    The backlog is taken as a Brownian motion X that is reflected at 0, whose mean at time t is the
    integral of E max(X(s), 0) / s up to t. That takes the place of 1 / spare in Erlang C, both as
    the wait of those who wait and in the odds of waiting.
    """
    drift = (loads[:, None] - agents) / agents
    sigma = np.sqrt((agents + np.maximum(loads[:, None], agents)) / agents**2)
    # The variable is the root of s. A falling backlog adds nothing beyond six of its deviations.
    end = 1 / np.maximum(length**-0.5, -drift / (6 * sigma))
    root = end * (1 + _POINTS) / 2
    z = drift * root / sigma
    excess = sigma * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(math.tau))
    backlog = (end * excess * (1 - root**2 / length)) @ _WEIGHTS
    idle = [_log_idle(agents, load) for load in loads.tolist()]
    return backlog * expit(np.log(agents * backlog) - idle)


def _log_poisson(count: float, mean: float) -> float:
    if count < 1e3:
        return count * math.log(mean) - mean - math.lgamma(count + 1)
    # Stirling's series, in which the large terms above have cancelled.
    gap = mean - count
    ratio = math.log1p(gap / count) if 2 * mean > count else math.log(mean) - math.log(count)
    return count * ratio - gap - math.log(math.tau * count) / 2 - (1 - count**-2 / 30) / 12 / count


def _log_idle(agents: int, load: float) -> float:
    """The odds of some agent being free, against all being busy with nobody waiting."""
    below = special.gammaincc(agents, load)
    if below > 1e-280:
        return math.log(below) - _log_poisson(agents, load)
    # So far overloaded that the series falls faster than a geometric one of ratio agents / load.
    terms = min(agents, math.ceil(40 / math.log(load / agents)))
    return math.log(np.cumprod((agents - np.arange(terms)) / load).sum())


def _log_busy(x: float, y: float) -> float:
    """The odds of all agents being busy, against the same: the sum of yᵏ / (x + 1)...(x + k)."""
    if y < x:
        return math.log(special.hyp1f1(1.0, x + 1, y))
    return math.log(special.gammainc(x, y)) - _log_poisson(x, y)
