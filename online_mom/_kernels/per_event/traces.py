"""A reading after every event of a batch, from a snapshot of the scope."""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython import address, cfunc, double

if not cython.compiled:
    from ..input.events import Batch
    from ..states.named import NamedSums
    from ..states.scoped import Scoped
    from ..sums.readings import SUMMARY, summarise
    from .regressors import LeastSquares, Plan


def trace_states(state: Scoped, batch: Batch, read: Callable[[Any], float]) -> Any:
    """Add each event, and pass the snapshot to `read`."""
    out: double[::1] = np.empty(batch.size)
    i: cython.Py_ssize_t
    for i in range(batch.size):
        event = state.admit(batch.event(i))
        state.add(event, event.w)
        out[i] = read(state.snapshot())
    return np.asarray(out)


def trace_summaries(state: Scoped, batch: Batch) -> Any:
    """Add each event, and keep the `summarise` of the snapshot as a column."""
    layout = state.prototype.power_sums().layout
    out: double[:, ::1] = np.empty((len(SUMMARY) + layout.shape.size - 2, batch.size))
    i: cython.Py_ssize_t
    for i in range(batch.size):
        event = batch.event(i)
        state.add(event, event.w)
        sums = state.snapshot().power_sums()
        summarise(sums.row, address(layout.shape), layout.counts, address(out[0, i]), batch.size)
    return np.asarray(out)


def trace_coefficient(
    state: Scoped, batch: Batch, reader: LeastSquares, name: Any, read: Callable[[Any], float]
) -> Any:
    """As `trace_states`, calling `read` only where there may be no coefficient."""
    out: double[::1] = np.empty(batch.size)
    features: tuple = None
    column: cython.int = -1
    i: cython.Py_ssize_t
    for i in range(batch.size):
        event = state.admit(batch.event(i))
        state.add(event, event.w)
        sums = state.snapshot().cross_sums()
        try:
            plan = reader.solved(sums)
        except ValueError:
            plan = None
        if plan is not None and plan.features is not features:
            features = plan.features
            column = 0 if name == "intercept" and reader.with_intercept else -1
            column = features.index(name) + 1 if name in features else column
        if (
            plan is None
            or column < 0
            or not is_plain(plan, sums, len(features) + reader.with_intercept)
        ):
            out[i] = read(sums)
        else:
            out[i] = plan.solution.coefficient(column)
    return np.asarray(out)


@cfunc
def is_plain(plan: Plan, sums: NamedSums, coefficients: cython.int) -> cython.bint:
    enough: cython.bint = sums.worth() >= coefficients and not (
        sums.n_lacking and sums.mostly_lacking()
    )
    return enough and plan.solution.rank == coefficients
