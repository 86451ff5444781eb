"""The fewest agents that meet a service level."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from online_mom.callcenter.amounts import duration, share
from online_mom.callcenter.calls import Calls
from online_mom.callcenter.demand import Demand, over_days
from online_mom.callcenter.erlang import Service, erlang_a, erlang_c
from online_mom.callcenter.workload import Handling, demand_of, handling_of, patience_of
from online_mom.contract import Contract
from online_mom.errors import Error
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
    within: Any = None,
    *,
    patience: Any = None,
    per: Any = None,
    agents: int | None = None,
) -> Staffing:
    """The fewest agents that answer a `target` share of calls `within` a time.

    `arrival_rate` is a known rate: calls per unit of time, or per `per` units. Or it is a history:
    the counts in such intervals, as a list, `Moments` or a fitted family, or a `Tumbling` of the
    calls themselves. The service is then the mean over the days that may come.
    `handle` is `Calls`, the `Moments` or family of the handle times, or their mean if exponential.

    The model is Erlang C, with the mean wait corrected for the variance of the handle times
    (Allen–Cunneen). With `patience`, a `Patience`, `Calls` or a mean, it is Erlang A. With
    `agents`, the result is the service that so many give. A timedelta is taken as seconds.
    `within` is 20 by default, or that of a `Calls` among the arguments.

    >>> handle = om.Moments()
    >>> handle.update_many([40, 95, 130, 210, 540])
    >>> s = staffing(62, handle, target=0.8, within=20, per=1800)
    >>> s.agents, round(s.service_level, 3)
    (10, 0.836)
    """
    if within is None:
        models = [
            own._leaf for own in (arrival_rate, handle, patience) if isinstance(own, Contract)
        ]
        within = next((own.within for own in models if isinstance(own, Calls)), 20)
    handling, demand = handling_of(handle), demand_of(arrival_rate, per)
    queue = Queue(demand, handling, duration("within", within), patience_of(patience))
    target = share("target", target)
    if agents is None:
        return queue.meeting(target)
    return queue.served_by(whole_number("agents", agents, int(queue.load > 0), 100 * MAX_LOAD))


class Queue:
    """The calls of one interval, and what any number of agents would make of them."""

    def __init__(
        self, demand: Demand, handling: Handling, within: float, patience: float | None
    ) -> None:
        self.unit = handling.mean
        self.load = load = demand.calls / demand.span * self.unit
        if load > MAX_LOAD:
            raise Error(
                f"these calls would occupy {load:.3g} agents, over the limit of {MAX_LOAD:,}: "
                "are the rate and the handle times in the same unit of time?"
            )
        steady: Callable[[int, float], Service]
        if patience is None:
            steady = partial(erlang_c, within=within / self.unit)
            self.stretch = (1 + handling.variability) / 2
        else:
            relative = min(max(patience / self.unit, 1 / MAX_PATIENCE), MAX_PATIENCE)
            steady = partial(erlang_a, within=within / self.unit, patience=relative)
            self.stretch = 1.0  # Allen–Cunneen is for callers who stay
        self.service: Callable[[int], Service] = partial(steady, load=load)
        self.can_overload = patience is not None or demand.spreads is not None
        if demand.spreads is not None:
            # Waits are stretched afterwards. The interval shrinks to match, as a
            # backlog from overload does not depend on how handle times vary.
            length = demand.span / self.unit / self.stretch
            spreads = demand.spreads + handling.error
            self.service = partial(over_days, steady, load, spreads, length)

    def meeting(self, target: float) -> Staffing:
        if self.load == 0:
            return self.served_by(0)
        too_few = int(self.load * (target if self.can_overload else 1))
        return self._result(*_fewest(self.service, self.load, target, too_few))

    def served_by(self, agents: int) -> Staffing:
        if self.load == 0:
            return Staffing(agents, 1.0, 0.0, 0.0, 0.0, 0.0)
        return self._result(agents, self.service(agents))

    def _result(self, agents: int, service: Service) -> Staffing:
        level, p_wait, wait, p_abandon = service
        occupancy = min(self.load * (1 - p_abandon) / agents, 1.0)
        mean_wait = wait * self.unit * self.stretch
        return Staffing(agents, level, p_wait, mean_wait, p_abandon, occupancy)


def _fewest(
    queue: Callable[[int], Service], load: float, target: float, too_few: int
) -> tuple[int, Service]:
    """Step up in doubling strides until the target is met, then halve the gap."""
    stride = 1 + int(math.sqrt(load) / 4)
    while (service := queue(too_few + stride)).service_level < target:
        too_few, stride = too_few + stride, 2 * stride
        if too_few > 100 * MAX_LOAD:
            raise Error("no number of agents meets this target")
    enough = too_few + stride
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if (tried := queue(middle)).service_level < target:
            too_few = middle
        else:
            enough, service = middle, tried
    return enough, service
