"""How an engine is to cut each key's events into pieces, and about which pivot it sums them.

A plan is only a guess. `piece_sums.py` judges the sums that come back, so a bad plan costs time and
never digits.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

ROW_BITS = 33  # a row's id is its partition's number, and then these bits for its place in that
LEAST_PIECES = 32  # for each key, so that they can become its blocks
LONGEST_PIECE = 4096  # events: a plain sum of more could lose the twelfth digit
CHEAP_PIECES = 1 << 15  # so many cost next to nothing


class Cut(NamedTuple):
    """The events of a piece have the same id >> row_shift, and the same time >> time_shift."""

    pivot: float
    row_shift: int
    time_shift: int


@dataclass(frozen=True)
class Plan:
    own: dict[int, Cut]  # by the hash of a key
    usual: Cut | None  # for the other keys, or None to leave those out
    pieces: float  # about how many there will be


@dataclass(frozen=True)
class Extent:
    """What a first count has shown of the whole frame."""

    rows: int
    partitions: int
    keyed: bool
    duration: int | None  # in nanoseconds, if the events have times

    def shift_for(self, width: float) -> int:
        """Of ids, for pieces that span at most so many rows."""
        size = self.rows / self.partitions
        return _bits(width) if width < size else ROW_BITS + _bits(width / size)


def first_plan(extent: Extent, hashes: np.ndarray, x: np.ndarray, w: np.ndarray) -> Plan:
    """From the first rows of the frame, on the guess that the rest are like them."""
    known, codes, counts = np.unique(hashes, return_inverse=True, return_counts=True)
    once, twice = (counts == 1).sum(), (counts == 2).sum()
    n_keys = len(known) + once * (once - 1) / (2 * twice + 2)  # Chao's estimate, with those unseen
    timed = extent.duration is not None
    widest = extent.rows / (1 if timed else LEAST_PIECES)
    if extent.keyed and np.count_nonzero(np.diff(codes)) < len(codes) / 10:  # sorted by key
        widest = min(widest, max(extent.rows / CHEAP_PIECES, 64))
    widths = np.minimum(LONGEST_PIECE * len(codes) / counts, widest)
    if widths.min() >= widths.max() / 2:
        widths[:] = widths.min()
    time_shift = _bits((extent.duration or 0) / (2 * LEAST_PIECES))
    cells = n_keys * 3 * LEAST_PIECES * timed
    pieces = cells + 1.5 * extent.rows * ((1 / widths).sum() + (n_keys - len(known)) / widest)

    used = np.isfinite(x) & (w > 0)
    pivots, spreads = _centres(codes[used], x[used], w[used], len(known))
    seen = ~np.isnan(pivots)
    usual = float(np.sort(pivots[seen])[seen.sum() // 2]) if seen.any() else 0.0
    # With few events a key's own spread says little, so it is then measured by that of the others.
    typical = np.median(spreads[spreads > 0]) if (spreads > 0).any() else 0.0
    near = ~(abs(pivots - usual) > np.where(counts < 8, 8 * typical, 3 * spreads))
    if near.all() and widths.min() == widths.max():
        return Plan({}, Cut(usual, extent.shift_for(widths.min()), time_shift), pieces)
    own = {
        key: Cut(pivot, extent.shift_for(width), time_shift)
        for key, pivot, width in zip(
            known.tolist(), np.where(seen, pivots, usual).tolist(), widths.tolist(), strict=True
        )
    }
    return Plan(own, Cut(usual, extent.shift_for(widths.max()), time_shift), pieces)


def _centres(codes: np.ndarray, x: np.ndarray, w: np.ndarray, count: int) -> tuple[Any, Any]:
    """A pivot for each key and its standard deviation, or NaN."""
    some = np.zeros(count)
    some[codes] = x
    weights = np.bincount(codes, w, count)
    means = some + np.bincount(codes, w * (x - some[codes]), count) / weights
    spreads = np.sqrt(np.bincount(codes, w * (x - means[codes]) ** 2, count) / weights)
    return round_pivot(means, spreads), spreads


def round_pivot(mean: Any, spread: Any) -> Any:
    """A number near the mean with few bits, so that the deviations of integers are exact."""
    grain = np.exp2(np.floor(np.log2(spread / 8)))
    rounded = np.rint(mean / grain) * grain
    return np.where(np.isfinite(rounded), rounded, np.where(np.isfinite(mean), mean, np.nan))


def finer_cut(old: Cut, pivot: float, n: np.ndarray, ids: np.ndarray, times: Any) -> Cut:
    """For a key whose pieces had `n` events each, and these first and last ids and times."""
    longest = min(LONGEST_PIECE, n.sum() / LEAST_PIECES) if times is None else LONGEST_PIECE
    long = n > max(longest, 1)
    widths = (ids[long, 1] - ids[long, 0] + 1) * (longest / n[long])
    row_shift = _bits(widths.min()) if long.any() else old.row_shift
    if times is None:
        return Cut(pivot, row_shift, 0)
    reached = np.maximum.accumulate(times[:, 1])
    occupied = (reached - np.maximum(times[:, 0], np.append(times[0, 0], reached[:-1]))).sum()
    return Cut(pivot, row_shift, min(old.time_shift, _bits(occupied / (2 * LEAST_PIECES))))


def _bits(width: float) -> int:
    return min(int(math.log2(max(width, 1))), 62)
