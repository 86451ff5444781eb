"""How far the ranks of errors still cluster, which a linear predictor cannot always prevent.

The errors of a skewed feed are larger where its level is high, for one. Evidence then comes in
runs, and a drift detector must ask for that much more of it.
"""

import cython
from cython import cfunc, declare, double, exceptval, pointer
from cython.cimports.libc.math import sqrt

if not cython.compiled:
    from .predictor import MEMORY


KEPT = declare(cython.const[double], 0.97)  # of the running sum of scores, at each event

# Each pair is for a rank's side, and for its distance from the middle.
Clustering = cython.struct(count=double, recent=double[2], crossed=double[2], squares=double[2])


@cfunc
@cython.inline
@exceptval(check=False)
def note_rank(own: pointer[Clustering], low: double, high: double) -> cython.void:
    """The value has any rank from `low` to `high`, and its scores are their means over those."""
    a, b = 2 * low - 1, 2 * high - 1
    scores = declare(double[2])
    scores[0], scores[1] = (a + b) / 2, (a * a + a * b + b * b - 1) / 3
    own.count += 1
    i: cython.int
    for i in range(2):
        own.crossed[i] += scores[i] * own.recent[i]
        own.squares[i] += scores[i] * scores[i]
        own.recent[i] = KEPT * own.recent[i] + scores[i]


@cfunc
@exceptval(check=False)
def excess_of(own: pointer[Clustering], doubt: double) -> double:
    """The long-run variance of the scores over that of independent ones, less `doubt` errors."""
    ratio, chance = 1.0, doubt / sqrt((1 - KEPT * KEPT) * own.count)
    i: cython.int
    for i in range(2):
        if own.squares[i] > 0:
            ratio = max(ratio, 1 + 2 * (own.crossed[i] / own.squares[i] - chance))
    if own.count > MEMORY:
        own.count /= 2
        for i in range(2):
            own.crossed[i], own.squares[i] = own.crossed[i] / 2, own.squares[i] / 2
    return ratio
