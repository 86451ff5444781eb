"""Reading the blocks of states: cell by cell, or projected on the cosines."""

from typing import Any

import cython
import numpy as np
from cython import address, declare, double, pointer

if not cython.compiled:
    from ..blocks.storage import MOST_CELLS, Blocks, blocked, cell_at, disown, move_pivots, terms_in
    from ..input.places import TIMED
    from ..solvers.cosines import COSINES, fill_contrasts
    from ..sums.row import Shape, mean_of, sums_of
    from .protocol import State
    from .sums import Sums


def waves_of(states: list, central: bool) -> Any:
    """For many states: how many cosines each bears, the events behind them, and the projections.

    Those are of the mean of each of the blocks' terms, by state, term and cosine. The terms are
    about the means if `central`, and otherwise about the pivots. None if no state has blocks.
    """
    table: double[:, :, ::1] = None
    counts: double[::1] = None
    sizes: double[::1] = None
    contrasts = declare(double[512])
    sums: Sums
    i: cython.Py_ssize_t
    j: cython.int
    k: cython.int
    m: cython.int
    for i in range(len(states)):
        sums = cython.cast(State, states[i]).only_sums()
        blocks, shape = sums.blocks_to_read(), address(sums.layout.shape)
        if not blocks:
            continue
        try:
            if table is None:
                table = np.zeros((len(states), blocked(shape).size, COSINES))
                counts, sizes = np.zeros(len(states)), np.zeros(len(states))
            for j in range(shape.width if central else 0):
                move_pivots(blocks, shape, j, mean_of(sums.row, shape, j))
            counts[i] = fill_contrasts(blocks, shape, sums.row.squared_weight.hi, contrasts)
            weight = sums_of(sums.row, shape.width)[0].hi
            for j in range(blocks.count if counts[i] else 0):
                terms = terms_in(cell_at(blocks, shape, j))
                for m in range(1, table.shape[1]):
                    out, mean = address(table[i, m, 0]), terms[m] / weight
                    for k in range(COSINES):
                        out[k] += contrasts[COSINES * j + k] * mean
            sizes[i] = events_in(blocks, shape)
        finally:
            disown(blocks)
    return None if table is None else (np.asarray(counts), np.asarray(sizes), np.asarray(table))


@cython.cfunc
@cython.exceptval(check=False)
def events_in(blocks: pointer[Blocks], shape: pointer[Shape]) -> double:
    """Their effective number."""
    weight, squared = 0.0, 0.0
    for j in range(blocks.count):
        weight += terms_in(cell_at(blocks, shape, j))[0]
        squared += cell_at(blocks, shape, j).squared_weight
    return weight / squared * weight if squared > 0 else 0.0


def cells_of(sums: Sums, whole: Sums) -> Any:
    """The blocks of some or all of the `whole`'s events, or None if there are none.

    They are: the first position of each cell; its share of the whole's squared weight; its terms,
    about the pivots of the sums; the cosines, by cosine and cell; and the number of events.
    """
    blocks, shape = sums.blocks_to_read(), address(sums.layout.shape)
    if not blocks:
        return None
    try:
        starts: cython.longlong[::1] = np.empty(blocks.count, np.int64)
        table: double[:, ::1] = np.empty((blocks.count, blocked(shape).size + 1))
        contrasts: double[:, ::1] = np.empty((MOST_CELLS, COSINES))
        squared = whole.row.squared_weight.hi
        count = fill_contrasts(blocks, shape, squared, address(contrasts[0, 0]))
        for j in range(blocks.count):
            cell = cell_at(blocks, shape, j)
            starts[j], table[j, 0] = cell.key << blocks.level, cell.squared_weight / squared
            for m in range(blocked(shape).size):
                table[j, m + 1] = terms_in(cell)[m]
        columns, cosines = np.asarray(table), np.asarray(contrasts)[: blocks.count, :count].T
        return np.asarray(starts), columns[:, 0], columns[:, 1:], cosines, events_in(blocks, shape)
    finally:
        disown(blocks)


def timed_cells(sums: Sums) -> Any:
    """The start of each block in nanoseconds, their width and their weights. None unless timed."""
    blocks, shape = sums.blocks_to_read(), address(sums.layout.shape)
    if not blocks:
        return None
    try:
        if blocks.kind != TIMED or not blocks.count:
            return None
        starts = [cell_at(blocks, shape, j).key << blocks.level for j in range(blocks.count)]
        weights = [terms_in(cell_at(blocks, shape, j))[0] for j in range(blocks.count)]
        return np.array(starts), cython.cast(cython.longlong, 1) << blocks.level, np.array(weights)
    finally:
        disown(blocks)
