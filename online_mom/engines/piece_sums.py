"""Turning an engine's sums of pieces into states, wherever those are as good as our own."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_mom._kernels import PIECE, add_pieces
from online_mom.accumulators.summaries import shifted
from online_mom.engines.piece_plans import Cut, Plan, finer_cut, round_pivot

# A plain sum of n terms is wrong by at most about n / 8 roundings, and cancellation multiplies
# that. This limit on the product leaves 12 digits, and 14 unless the roundings all go one way.
MOST_ROUNDINGS = 1 << 15
FEW_EVENTS = 10  # which need no blocks
_N, _LOW, _HIGH = map(PIECE.index, ("n", "low", "high"))


@dataclass(frozen=True)
class Pieces:
    """A row for each piece, in any order."""

    codes: np.ndarray  # of its key
    hashes: np.ndarray  # of its key, as the engine computes them
    numbers: np.ndarray  # those of PIECE, then the sums up to an even power
    ids: np.ndarray  # of its first and its last row
    times: np.ndarray | None  # its first and its last


def states_of(pieces: Pieces, blank: Any, plan: Plan) -> tuple[list[tuple[int, Any]], Plan]:
    """The code and the state of each key whose sums will do, and a better plan for the others."""
    places = (pieces.ids if pieces.times is None else pieces.times)[:, 0]
    order = np.lexsort((pieces.ids[:, 0], places, pieces.hashes, pieces.codes))
    codes, hashes = pieces.codes[order], pieces.hashes[order]
    numbers, ids = pieces.numbers[order], pieces.ids[order]
    times = None if pieces.times is None else pieces.times[order]
    starts = np.flatnonzero(np.append(True, (np.diff(codes) != 0) | (hashes[1:] != hashes[:-1])))
    sound = _keep_digits(numbers, starts)
    if times is None and not blank.is_independent():
        sound &= _make_blocks(numbers[:, _N], starts)

    kept = np.ascontiguousarray(numbers[:, : len(PIECE) + max(blank.layout.order, 2) + 1])
    states, again, count = [], {}, 0.0
    for start, stop, will_do in zip(starts, [*starts[1:], len(codes)], sound, strict=True):
        own, key = slice(start, stop), int(hashes[start])
        own_times = None if times is None else times[own]
        cut: Any = plan.own.get(key, plan.usual)
        if will_do:
            state = blank.blank()
            level = add_pieces(state, kept[own], cut.pivot, own_times)
            if own_times is None or blank.is_independent() or _lie_in_cells(own_times, level):
                states.append((key, int(codes[start]), state))
                continue
        again[key], more = _better_cut(cut, numbers[own], ids[own], own_times)
        count += more
    # Keys that share a hash cannot be told apart in a plan, so they are all summed again.
    return [(code, state) for key, code, state in states if key not in again], Plan(
        again, None, count
    )


def _keep_digits(numbers: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each key, whether every even central moment stands clear of the sums' rounding."""
    sums = numbers[:, len(PIECE) :]
    # A piece of equal values is known exactly from its extremes.
    roundings = numbers[:, _N] * (numbers[:, _LOW] < numbers[:, _HIGH])
    totals = np.add.reduceat(sums, starts).T
    noise = np.add.reduceat(sums * roundings[:, None], starts).T
    centrals = shifted(totals, -totals[1] / totals[0])
    sound: Any = np.isfinite(totals).all(0)
    for k in range(2, len(totals), 2):
        central = centrals[k] - 2.0 ** (k - 50) * totals[k]  # less what the shift may have lost
        sound &= (noise[0] == 0) | (noise[k] < MOST_ROUNDINGS * central)
    return sound


def _make_blocks(n: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """For each key, whether its pieces are short enough to show how its events depend."""
    total = np.add.reduceat(n, starts)
    return (total <= FEW_EVENTS) | (np.maximum.reduceat(n, starts) <= np.maximum(total / 10, 4))


def _lie_in_cells(times: np.ndarray, level: int) -> bool:
    """If no piece crosses the edge of a cell, the blocks are just those that the events make."""
    return not ((times[:, 0] ^ times[:, 1]) >> level).any()


def _better_cut(old: Cut, numbers: np.ndarray, ids: np.ndarray, times: Any) -> tuple[Cut, float]:
    """With about how many pieces it will make."""
    used = numbers[:, _N] > 0
    numbers, ids, times = numbers[used], ids[used], None if times is None else times[used]
    n, low, high = numbers[:, _N], numbers[:, _LOW].min(), numbers[:, _HIGH].max()
    weight, first = numbers[:, len(PIECE) : len(PIECE) + 2].sum(0)
    mean = np.clip(np.nan_to_num(old.pivot + first / weight), low, high)
    least_spread = (high - low) / math.sqrt(2 * n.sum())
    cut = finer_cut(old, float(round_pivot(mean, least_spread)), n, ids, times)
    parts = ((ids[:, 1] - ids[:, 0]) >> cut.row_shift) + 1.0
    if times is not None:
        parts *= ((times[:, 1] - times[:, 0]) >> cut.time_shift) + 1.0
    return cut, np.minimum(parts, n).sum()
