"""The parts of a batch that threads add to `Sums`, without the GIL."""

from typing import Any

import cython
import numpy as np
from cython import address, cast, ccall, longlong, pointer
from cython.cimports.cpython.mem import PyMem_Free

if not cython.compiled:
    from ..blocks.storage import Blocks
    from ..input.columns import ANYTHING, Support
    from ..input.events import Batch
    from ..sums.batches import add_range, new_bench
    from ..sums.row import Row
    from .sums import Sums


@ccall
def sum_range(batch: Batch, support: Support, task: tuple) -> Sums:
    """The task is blank sums and the rows that they are to take."""
    part: Sums = task[0]
    start: cython.Py_ssize_t = task[1]
    stop: cython.Py_ssize_t = task[2]
    shape, site = address(part.layout.shape), part.site(batch)
    if len(batch.columns) != shape.width or not 0 <= start <= stop <= batch.size:
        raise TypeError("the batch does not suit the layout")
    bench = new_bench(shape, stop - start)
    try:
        with cython.nogil:
            fits = add_range(
                part.row, shape, batch.pointers, batch.weights, start, stop, support, bench, site
            )
    finally:
        PyMem_Free(bench.row)
    part.due = part.row.n
    return part if fits else None


def add_spans_to_rows(states: list, batch: Batch, bounds: Any, span: tuple[int, int]) -> None:
    edges: longlong[::1] = bounds[span[0] : span[1] + 1]
    first: cython.Py_ssize_t = span[0]
    places: cython.size_t[:, ::1] = np.empty((span[1] - first, 3), np.uintp)
    i: cython.Py_ssize_t
    for i in range(len(places)):
        state = cast(Sums, states[first + i])
        site = state.site(batch)
        places[i, 0], places[i, 1] = cast(cython.size_t, state.row), cast(cython.size_t, site.slot)
        places[i, 2] = cast(cython.size_t, address(state.due))
    shape = address(cast(Sums, states[0]).layout.shape)
    bench = new_bench(shape, batch.size)
    try:
        with cython.nogil:
            for i in range(places.shape[0]):
                row = cast(pointer[Row], places[i, 0])
                site.slot = cast(pointer[pointer[Blocks]], places[i, 1])
                add_range(
                    row,
                    shape,
                    batch.pointers,
                    batch.weights,
                    edges[i],
                    edges[i + 1],
                    ANYTHING,
                    bench,
                    site,
                )
                cast(cython.p_uint, places[i, 2])[0] = row.n
    finally:
        PyMem_Free(bench.row)
