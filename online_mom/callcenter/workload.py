"""Reading arrivals, handle times and patience from whatever `staffing` is given."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from online_mom._kernels import Field, Univariate
from online_mom.accumulators.inputs import checked_column
from online_mom.accumulators.moments import Moments
from online_mom.callcenter.amounts import amount, duration
from online_mom.callcenter.arrivals import intervals_in, open_counts, span_of
from online_mom.callcenter.calls import Calls
from online_mom.callcenter.demand import Demand, forecast, likely_spreads
from online_mom.callcenter.patience import Patience
from online_mom.contract import Contract
from online_mom.errors import Error, NotEnoughData
from online_mom.families.counts import Poisson
from online_mom.scopes.keyed import Grouped
from online_mom.scopes.moving import Rolling

COUNT = Field(1e15, (0.0, math.inf, False), "is below 0", " among the counts")


class Handling(NamedTuple):
    mean: float
    variability: float  # the squared CV of the times
    error: float  # the squared CV of `mean` as an estimate


def handling_of(handle: Any) -> Handling:
    if not isinstance(handle, Contract):
        return Handling(duration("handle", handle, positive=True), 1.0, 0.0)
    times = _plain("handle", handle)
    if isinstance(times, Calls):
        totals = times._totals()
        if not totals["handled"]:
            raise NotEnoughData("no call has a handle time above 0")
        mean, var, size = totals.figure("aht"), totals.handle_variance(), totals.size("handled")
    else:
        mean = amount("the mean of handle", _reading("handle", times, "mean"), positive=True)
        var, size = _reading("handle", times, "var"), times._state.power_sums().n_eff
    variability = var / mean / mean
    return Handling(mean, variability, variability / size)


def patience_of(patience: Any) -> float | None:
    if isinstance(patience, Contract):
        callers = _plain("patience", patience)
        if isinstance(callers, Calls):  # with no hang-up yet, callers are taken to stay
            return None if math.isnan(callers.patience) else callers.patience
        patience = _reading("patience", callers, "mean")
    return None if patience is None else duration("patience", patience, positive=True)


def demand_of(arrivals: Any, per: Any) -> Demand:
    span = None if per is None else duration("per", per, positive=True)
    if not isinstance(arrivals, Contract):
        if not isinstance(arrivals, Iterable) or isinstance(arrivals, str | bytes):
            return Demand(amount("arrival_rate", arrivals), span or 1.0)
        arrivals = _moments_of(arrivals)
    elif (intervals := intervals_in(arrivals)) is not None:
        counts = open_counts(intervals)
        _check_holds_calls(intervals, span, counts)
        arrivals, span = _moments_of(counts), span_of(intervals)
    if span is None:
        raise Error("counts of arrivals need per=, the length of the interval that each covers")
    _check_holds_counts(arrivals, span)
    days = _plain("arrival_rate", arrivals)
    mean, size = _reading("arrival_rate", days, "mean"), days._state.power_sums().n_eff
    if mean == 0:
        return Demand(0.0, span)
    if isinstance(days, Poisson):  # which says that the rate is steady
        return forecast(mean, span, size, np.zeros(1), 1 / mean / size)
    dof = max(size - 1, 0)
    seen = _reading("arrival_rate", days, "var") * size / dof / mean**2 if dof > 1e-6 else 0.0
    return forecast(mean, span, size, likely_spreads(seen, 1 / mean, dof), 1 / mean / size)


def _moments_of(counts: Any) -> Moments:
    moments = Moments(order=2, independent=True)
    moments.update_many(checked_column(COUNT, counts))
    return moments


def _check_holds_calls(intervals: Any, span: float | None, counts: list[float]) -> None:
    if span is not None and not math.isclose(span, span_of(intervals)):
        raise Error(
            f"a Tumbling gives the count of its events in each {span_of(intervals):g} s, and per "
            f"is {span:g}: leave per out or, if its values are counts, pass its total()"
        )
    leaf = intervals._leaf
    one_each = len(counts) > 2 and set(counts) == {1}
    if one_each and isinstance(leaf, Univariate) and intervals._plain().mean > 1:
        raise Error(
            "every interval of this Tumbling has one event, which would be one call: if the "
            "values are counts, pass its total() and per="
        )


def _check_holds_counts(arrivals: Any, span: float) -> None:
    scopes = arrivals._nesting()
    windows = [scope.period for scope in scopes if isinstance(scope, Rolling) and scope.period]
    if isinstance(arrivals._leaf, Calls | Patience):
        problem = f"a {type(arrivals._leaf).__name__} does not say over how long its calls came"
    elif any(isinstance(scope, Grouped) for scope in scopes):
        problem = "a Grouped may hold calls or counts, of one queue or several"
    elif any(duration("period", period) <= span for period in windows):
        problem = "a window no longer than per holds calls, and no history of counts"
    else:
        return
    raise Error(f"{problem}: give arrival_rate a number, the counts, or a Tumbling of the calls")


def _plain(name: str, stream: Contract) -> Any:
    if not stream.n:
        raise NotEnoughData(f"{name} has no events")
    if name != "patience" and isinstance(stream._leaf, Patience):
        raise Error(f"a Patience holds waits, so it belongs in patience=, not in {name}")
    return stream._plain()


def _reading(name: str, stream: Any, statistic: str) -> float:
    value = getattr(stream, statistic, None)
    if not isinstance(value, float):
        raise Error(f"{name} needs a {statistic}, which a {type(stream).__name__} does not give")
    return amount(f"the {statistic} of {name}", value)
