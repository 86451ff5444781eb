"""Choosing the quickest way to a reading after every event, and stitching its pieces together."""

from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from online_mom._kernels import (
    Batch,
    LeastSquares,
    decay_quickly,
    in_threads,
    roll,
    trace_coefficient,
    trace_states,
    trace_summaries,
    window_starts,
)
from online_mom.accumulators.feeding import Summarised
from online_mom.accumulators.summaries import Summary
from online_mom.errors import Error
from online_mom.settings import overridden

_CHUNK = 1 << 15  # rows whose tables stay in cache
Trace = Callable[[Batch], np.ndarray]


def any_trace(scope: Any, reading: Any, batch: Batch) -> np.ndarray:
    return trace_states(scope._state, batch, partial(_read_one, scope, reading))


def _read_one(scope: Any, reading: Any, snapshot: Any) -> float:
    value = scope._read_present(scope._handed_out(snapshot), reading)
    if not isinstance(value, Real | np.bool_):
        raise Error(f"the reading {reading!r} is a {type(value).__name__}, not a number")
    return float(value)


def quick_trace(scope: Any, batch: Batch, reading: Any) -> Trace | None:
    """A function that adds the batch and returns the readings, if there is a quick one."""
    state, template = scope._state, scope.template
    if callable(reading):
        return None
    if isinstance(scope._inner, LeastSquares):
        if reading not in ("intercept", *(batch.names or ()), *state.names):
            return None
        read = partial(_read_one, scope, reading)
        return lambda batch: trace_coefficient(state, batch, template.clone(), reading, read)
    if not (isinstance(template, Summarised) and template._reads_x_alone) or overridden(
        type(template), str(reading)
    ):
        return None
    read_all = partial(_read_all, template, reading)
    read_all(Summary(trace_summaries(state.blank(), batch[:0])))
    return partial(_trace_numbers, scope, reading, read_all)


def _read_all(template: Any, name: str, summary: Summary) -> np.ndarray:
    with np.errstate(all="ignore"):
        return template._read_all(summary, name)


def _trace_numbers(scope: Any, reading: str, read: Any, batch: Batch) -> np.ndarray:
    out, done, order = np.empty(batch.size), 0, scope.template._order_to_read(reading)
    if order is not None and order <= 4 and batch.w is None and batch.size > 64:
        done = scope._trace_plainly(reading, read, 2 if order <= 2 else 4, batch, out)
    _trace_exactly(scope._state, read, batch[done:], out[done:])
    return out


def _trace_exactly(state: Any, read: Any, batch: Batch, out: np.ndarray) -> None:
    for start in range(0, batch.size, _CHUNK):
        rows = slice(start, start + _CHUNK)
        out[rows] = read(Summary(trace_summaries(state, batch[rows])))


class _Quick(Summary):
    """The summary of a quick table, in which every weight is 1 or has decayed from 1."""

    __slots__ = ()

    def __init__(self, table: np.ndarray, n: Any) -> None:
        self.weight, self.mean, *self.centrals = table
        self.n = self.n_eff = n
        self.worth = n + 0.5
        self.order = len(table) - 1
        self.min = self.max = self.n_missing = self.bessel = np.broadcast_to(np.nan, len(self.mean))

    @property
    def sample_var(self) -> Any:
        return self.var * self.n / (self.n - 1)


def trace_window(window: Any, read: Any, order: int, batch: Batch, out: np.ndarray) -> int:
    """Trace the whole batch if it is in order, and return how many rows that was."""
    t = batch.t
    if window.period and (t[0] < window.now or (t[1:] < t[:-1]).any()):
        return 0
    head = 0  # how many windows reach back to earlier events
    tally = window.tally()
    if tally["n"] or tally["n_missing"]:
        head = np.searchsorted(t, window.now + window.period) if window.period else window.size - 1
        head = min(head, batch.size)
    _trace_exactly(window, read, batch[:head], out[:head])

    def first_of(i: int) -> int:
        """The first row of the window that ends at row i."""
        if window.period:
            return np.searchsorted(t, t[i] - window.period, side="right")
        return max(0, i - window.size + 1)

    def trace_span(span: tuple[int, int]) -> None:
        start, stop = span
        origin = first_of(start)
        if window.period:
            first = window_starts(
                np.ascontiguousarray(t[origin:stop]), window.period, start - origin
            )
        else:
            first = np.arange(1 - window.size, stop - origin + 1 - window.size)
            first[: window.size - 1] = 0
        x = np.ascontiguousarray(batch.columns[0][origin:stop], float)
        table, doubted = roll(x, first, start - origin, order)
        out[start:stop] = read(_Quick(table, table[0]))
        for begin, end in doubted:
            scratch: Any = window.blank()
            scratch.add_batch(batch[origin + first[begin] : origin + begin])
            _trace_exactly(
                scratch,
                read,
                batch[origin + begin : origin + end],
                out[origin + begin : origin + end],
            )

    spans = []
    start = head
    while start < batch.size:  # each several windows long, since it sums the one before it too
        stop = min(batch.size, start + max(_CHUNK, 4 * (start - first_of(start))))
        spans.append((start, stop))
        start = stop
    in_threads(trace_span, spans)
    window.add_batch(batch[head:])
    return batch.size


def trace_decay(
    decay: Any, read: Any, order: int, batch: Batch, out: np.ndarray, needs_worth: bool
) -> int:
    """A fit `needs_worth`, for which the count can stand only while no silence has cut it down."""
    form = decay.prototype.form
    if (
        batch.t is not None
        or decay.half_life < 1
        or (needs_worth and (decay.half_life < 8 or decay.tally()["n_missing"]))
        or (needs_worth and np.isnan(batch.columns[0]).any())
        or form["order"] not in (1, 2, 4)
        or form["weights"] == "counts"
    ):
        return 0
    for start in range(0, batch.size, _CHUNK):
        x = np.ascontiguousarray(batch.columns[0][start : start + _CHUNK], float)
        n = decay.tally()["n"]
        table = decay_quickly(decay, Batch(len(x), None, [x], None), batch.size - start - len(x))
        # No fit needs the exact count once it is large.
        counts = np.broadcast_to(float(n), len(x)) if n > 100 else n + np.cumsum(x == x)
        out[start : start + _CHUNK] = read(_Quick(table, counts))
    return batch.size
