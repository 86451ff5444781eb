"""The fewest agents that meet a service level."""

import math
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any, NamedTuple

from online_mom.callcenter.demand import over_days
from online_mom.callcenter.erlang import Service, erlang_a, erlang_c
from online_mom.contract import Contract
from online_mom.errors import Error, NotEnoughData
from online_mom.settings import whole_number

MAX_LOAD = 1_000_000
MAX_PATIENCE = 1e12  # in mean handle times


class Staffing(NamedTuple):
    """A number of agents, and the service that they give. Shares are of all callers.

    >>> s = staffing(0.01, 100, agents=2)
    >>> round(s.p_wait, 4), s.occupancy
    (0.3333, 0.5)
    """

    agents: int
    service_level: float
    p_wait: float
    mean_wait: float
    p_abandon: float
    occupancy: float


def staffing(
    arrival_rate: Any,
    handle: Any,
    target: float = 0.8,
    within: float = 20,
    *,
    patience: Any = None,
    per: float | None = None,
    agents: int | None = None,
) -> Staffing:
    """The fewest agents that answer a `target` share of calls `within` a time.

    `arrival_rate` is calls per unit of time, or per `per` units. It can also be the `Moments` or
    the fitted family of the counts in such intervals, for the service over days that vary.
    `handle` is the `Moments` or the family of the handle times, or their mean if exponential.

    The model is Erlang C, with the mean wait corrected for the variance of the handle times
    (Allen–Cunneen). With `patience`, a `Patience` or its mean, it is Erlang A. With `agents`, the
    result is the service that so many give.

    >>> handle = om.Moments()
    >>> handle.update_many([40, 95, 130, 210, 540])
    >>> s = staffing(62, handle, target=0.8, within=20, per=1800)
    >>> s.agents, round(s.service_level, 3)
    (10, 0.836)
    """
    mean_handle, variability = _handling(handle)
    rate, spread = _arrivals(arrival_rate, per)
    load = rate * mean_handle
    if load > MAX_LOAD:
        raise Error(
            f"these calls would occupy {load:.3g} agents, over the limit of {MAX_LOAD:,}: "
            "are the rate and the handle times in the same unit of time?"
        )
    if not 0 < _amount("target", target) < 1:
        raise Error(f"target must be a share between 0 and 1, such as 0.8, not {target!r}")
    limit = _amount("within", within) / mean_handle
    queue: Callable[[int, float], Service]
    if patience is None:
        queue, too_few = partial(erlang_c, within=limit), load
    else:
        queue = partial(erlang_a, within=limit, patience=_patience(patience, mean_handle))
        too_few, variability = target * load, 1.0  # Allen–Cunneen is for callers who stay
    if spread:
        queue, too_few = partial(over_days, queue, spread), target * load
    if agents is not None:
        agents = whole_number("agents", agents, int(load > 0), 100 * MAX_LOAD)
    if load == 0:
        return Staffing(agents or 0, 1.0, 0.0, 0.0, 0.0, 0.0)
    if agents is None:
        agents, service = _fewest(queue, load, target, int(too_few))
    else:
        service = queue(agents, load)
    level, p_wait, wait, p_abandon = service
    occupancy = min(load * (1 - p_abandon) / agents, 1.0)
    mean_wait = wait * mean_handle * (1 + variability) / 2
    return Staffing(agents, level, p_wait, mean_wait, p_abandon, occupancy)


def _fewest(
    queue: Callable[[int, float], Service], load: float, target: float, too_few: int
) -> tuple[int, Service]:
    """Step up in doubling strides until the target is met, then halve the gap."""
    stride = 1 + int(math.sqrt(load) / 4)
    while (service := queue(too_few + stride, load)).service_level < target:
        too_few, stride = too_few + stride, 2 * stride
        if too_few > 100 * MAX_LOAD:
            raise Error("no number of agents meets this target")
    enough = too_few + stride
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if (tried := queue(middle, load)).service_level < target:
            too_few = middle
        else:
            enough, service = middle, tried
    return enough, service


def _amount(name: str, value: Any, positive: bool = False) -> float:
    number = float(value) if isinstance(value, (float, int, Real)) else math.nan
    if not 0 <= number < math.inf or (positive and number == 0):
        kind = "above 0" if positive else "of 0 or more"
        raise Error(f"{name} must be a finite number {kind}, not {value!r:.60}")
    return number


def _reading(name: str, stream: Contract, statistic: str) -> float:
    if not stream.n:
        raise NotEnoughData(f"{name} has no events")
    value = getattr(stream._plain(), statistic, None)
    if not isinstance(value, float):
        raise Error(f"{name} needs a {statistic}, which a {type(stream).__name__} does not give")
    return _amount(f"the {statistic} of {name}", value)


def _handling(handle: Any) -> tuple[float, float]:
    """The mean and the squared CV."""
    if not isinstance(handle, Contract):
        return _amount("handle", handle, positive=True), 1.0
    mean = _amount("the mean of handle", _reading("handle", handle, "mean"), positive=True)
    return mean, _reading("handle", handle, "var") / mean / mean


def _arrivals(arrivals: Any, per: float | None) -> tuple[float, float]:
    """The mean rate, and the squared CV of the rate from day to day."""
    span = 1.0 if per is None else _amount("per", per, positive=True)
    if not isinstance(arrivals, Contract):
        return _amount("arrival_rate", arrivals) / span, 0.0
    if per is None:
        raise Error("counts of arrivals need per=, the length of the interval that each covers")
    mean, var = (_reading("arrival_rate", arrivals, name) for name in ("mean", "var"))
    # At a steady rate the counts would be Poisson, with a variance equal to their mean.
    return mean / span, (var - mean) / mean / mean if var > mean * (1 + 1e-6) > 0 else 0.0


def _patience(patience: Any, mean_handle: float) -> float:
    if isinstance(patience, Contract):
        patience = _reading("patience", patience, "mean")
    relative = _amount("patience", patience, positive=True) / mean_handle
    return min(max(relative, 1 / MAX_PATIENCE), MAX_PATIENCE)
