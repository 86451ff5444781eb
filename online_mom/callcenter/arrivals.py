"""How many calls came in each interval of a `Tumbling`, and which intervals were wholly seen."""

import math
from itertools import pairwise
from typing import Any

from scipy import special

from online_mom.callcenter.calls import Calls
from online_mom.contract import Contract
from online_mom.errors import Error
from online_mom.scopes.keyed import Tumbling
from online_mom.scopes.spans import SECOND

# A silence in which more calls than this were due has a chance of under 1 in 1,000.
UNLIKELY = 7.0


def intervals_in(stream: Any) -> Any:
    """The `Tumbling` that this is or holds, with any groups together, or None."""
    if not any(isinstance(scope, Tumbling) for scope in stream._nesting()):
        return None
    while not isinstance(stream, Tumbling):
        stream = stream.total() if hasattr(stream, "total") else stream.get()
    if stream.period in ("month", "quarter", "year"):
        raise Error(f"agents are planned for intervals such as half-hours, not by {stream.period}")
    return stream.__copy__()


def span_of(intervals: Any) -> float:
    return intervals._state.calendar.period / SECOND


def by_start(intervals: Any) -> dict[int, Any]:
    """The plain model of each interval, by its start in nanoseconds."""
    parts = intervals._state.members
    return {start: intervals._handed_out(parts[start])._plain() for start in sorted(parts)}


def count_of(calls: Contract) -> float:
    """A call with a missing value still came."""
    state: Any = calls._state
    sums = state["totals"].sums if isinstance(calls, Calls) else state.only_sums()
    counted = sums is not None and sums.layout.counts
    return (sums.weight if counted else calls.n) + calls.n_missing


def cut_short(intervals: Any, counts: dict[int, float]) -> set[int]:
    """The first and the last interval, if the log began or ended well within them."""
    state, starts = intervals._state, list(counts)
    if len(starts) < 3:
        return set()
    period = state.calendar.period
    unseen = {starts[0]: state.earliest - starts[0], starts[-1]: starts[-1] + period - state.now}
    usual = sum(counts[start] for start in starts[1:-1]) / (len(starts) - 2)
    return {
        start
        for start, silence in unseen.items()
        if usual * silence / period > UNLIKELY and counts[start] < usual - 2 * math.sqrt(usual)
    }


def open_counts(intervals: Any) -> list[float]:
    """With a 0 for each empty interval, but for silences so long that the lines were closed."""
    counts = {start: count_of(calls) for start, calls in by_start(intervals).items()}
    for start in cut_short(intervals, counts):
        del counts[start]
    if not counts:
        return []
    # The rate of a Poisson count whose mean is this when its zeros are left out.
    mean = max(sum(counts.values()) / len(counts), 1 + 1 / len(counts))
    rate = mean + special.lambertw(-mean * math.exp(-mean)).real
    starts, period = list(counts), intervals._state.calendar.period
    gaps = [round((b - a) / period) - 1 for a, b in pairwise(starts)]
    return [*counts.values()] + [0] * sum(gap for gap in gaps if gap * rate < UNLIKELY)
