"""Many states of two variables as one table."""

from typing import Any

import cython
import numpy as np
from cython import address, cast, cfunc, double, exceptval, pointer

if not cython.compiled:
    from .groups import Groups
    from .named import NamedSums
    from .rows import mean_of, sums_of
    from .wide import Wide, minus, over, rounded, times


@cfunc
@exceptval(check=False)
def central_product(weight: Wide, a: Wide, b: Wide, ab: Wide) -> double:
    return rounded(over(minus(ab, times(a, over(b, weight))), weight))


def pair_moments(groups: Groups) -> Any:
    """A row for each group: its key, n and weight, the means of x and y, then xx, xy and yy.

    The keys are numbers, and the last three are central moments. Without weight only n is given.
    """
    table = np.zeros((len(groups.members), 8))
    out: double[:, ::1] = table
    i: cython.Py_ssize_t
    for i, (key, state) in enumerate(groups.members.items()):
        sums = cast(NamedSums, state, typecheck=True).sums
        shape = address(sums.layout.shape)
        assert shape.width == 2 and shape.size == 6
        own: pointer[Wide] = sums_of(sums.row, 2)  # of 1, x, xx, y, xy and yy
        out[i, 1] = sums.row.n
        if own[0].hi > 1e-290:
            out[i, 0], out[i, 2] = key, own[0].hi
            out[i, 3], out[i, 4] = mean_of(sums.row, shape, 0), mean_of(sums.row, shape, 1)
            out[i, 5] = central_product(own[0], own[1], own[1], own[2])
            out[i, 6] = central_product(own[0], own[1], own[3], own[4])
            out[i, 7] = central_product(own[0], own[3], own[3], own[5])
    return table
