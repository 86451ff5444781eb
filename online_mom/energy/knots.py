"""The best knots of each shape, by trying every edge between bins.

A shape is a constant plus one or two hinges, (knot - t)₊ for heating and (t - knot)₊ for cooling.
Running sums give the moments of every hinge at once. A heating hinge and a cooling hinge are never
both above 0, so the fit of any pair follows from the moments of each.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from online_mom.energy.bins import Bins

MIN_EVENTS = 3  # on either side of a knot
MIN_SHARE = 0.05  # of the weight, on each segment of a sensible shape
MIN_WIDTH = 0.1  # of the range of temperatures, likewise: a narrower segment's slope is a guess
TIE = 1e-13  # of the energy's variance: nearer scores differ by rounding, and the lower knot wins
PAIRS_AT_ONCE = 1 << 13  # so that the temporaries stay in the cache


class HingeMoments(NamedTuple):
    """For each knot, one side's hinge in units of its own standard deviation."""

    mean: np.ndarray
    effect: np.ndarray  # its covariance with the energy
    scale: np.ndarray  # the standard deviation, which is NaN where the hinge is constant

    @classmethod
    def of(cls, step: float, share: np.ndarray, bins: np.ndarray) -> Self:
        """From each bin's sums of d, d², e and d e, where d is the depth behind its far edge."""

        def earlier(sums: np.ndarray) -> np.ndarray:
            return np.concatenate([[0.0], sums[:-1]])

        # Each edge is the origin of its own sums, whose terms are positive: no digits cancel.
        d, dd, e, de = bins
        behind = earlier(share.cumsum())
        mean = (d + step * behind).cumsum()
        square = (dd + step * (2 * earlier(mean) + step * behind)).cumsum()
        product = (de + step * earlier(e.cumsum())).cumsum()
        var = square - mean * mean
        scale = np.sqrt(np.where(var > 1e-20 + 1e-12 * square, var, np.nan))
        return cls(mean / scale, product / scale, scale)

    def at(self, knots: Any) -> Self:
        return type(self)(self.mean[knots], self.effect[knots], self.scale[knots])


class Search:
    """Each method gives the variance that its shape explains and its knots, or None.

    A `sensible` search keeps to fits whose energy rises away from the knots, or at least bends
    upwards, and that have a fair share of the data on each segment.
    """

    def __init__(self, bins: Bins, events: np.ndarray, step: float, sensible: bool) -> None:
        place = (bins.number - bins.number[0]).astype(np.intp)
        own_share, e = bins.share, bins.e - bins.mean(bins.e)

        def spread(values: np.ndarray) -> np.ndarray:
            return np.bincount(place, own_share * values)

        def sums(depth: np.ndarray, te: np.ndarray) -> np.ndarray:
            return np.array([*map(spread, (depth, depth * depth + bins.tt, e, depth * e + te))])

        share, rise = np.bincount(place, own_share), bins.t - bins.number * step
        heating = HingeMoments.of(step, share, sums(step - rise, -bins.te))
        cooling = HingeMoments.of(step, share[::-1], sums(rise, bins.te)[:, ::-1])
        # Knot i is the upper edge of bin i.
        self.below, count = share.cumsum()[:-1], np.bincount(place, events).cumsum()
        self.count, self.sensible, self.tie = count[:-1], sensible, TIE * bins.energy_var
        enough = self._enough(self.count, self.below)
        enough &= self._enough(count[-1] - self.count, 1 - self.below)
        edges = (bins.number[0] + 1 + np.arange(len(enough))) * step
        coldest = bins.t.min()
        hottest = bins.t.max()
        room = np.minimum(edges - coldest, hottest - edges)
        kept = np.flatnonzero(
            enough & (room >= MIN_WIDTH * (hottest - coldest)) if sensible else enough
        )
        self.below, self.count = self.below[kept], self.count[kept]
        self.heating, self.cooling = heating.at(kept), cooling.at(-2 - kept)
        self.knots = np.round((bins.number[0] + 1 + kept) * step, 12).tolist()

    def _enough(self, count: np.ndarray, share: np.ndarray) -> np.ndarray:
        least_share = MIN_SHARE if self.sensible else 0.0
        return (count >= MIN_EVENTS - 1e-9) & (share >= least_share - 1e-9)

    def _best(self, scores: np.ndarray) -> int | None:
        top = np.fmax.reduce(scores, initial=-1.0)
        return int((scores >= top - self.tie).argmax()) if top >= 0 else None

    def _single(self, scores: np.ndarray, rises: np.ndarray) -> tuple[float, list[float]] | None:
        i = self._best(np.where(rises, scores, -1.0) if self.sensible else scores)
        return None if i is None else (scores[i], [self.knots[i]])

    def heating_only(self) -> tuple[float, list[float]] | None:
        return self._single(self.heating.effect**2, self.heating.effect > 0)

    def cooling_only(self) -> tuple[float, list[float]] | None:
        return self._single(self.cooling.effect**2, self.cooling.effect > 0)

    def one_knot(self) -> tuple[float, list[float]] | None:
        scores, heats, cools = _together(self.heating, self.cooling)
        return self._single(scores, heats / self.heating.scale + cools / self.cooling.scale > 0)

    def two_knots(self) -> tuple[float, list[float]] | None:
        size = len(self.knots)
        first = np.arange(1, size + 1)  # the lowest cooling knot for each heating knot
        if self.sensible:
            first = np.maximum(
                self.count.searchsorted(self.count + MIN_EVENTS - 1e-9),
                self.below.searchsorted(self.below + MIN_SHARE - 1e-9),
            )

        def scores_of(rows: slice) -> np.ndarray:
            start = first[rows.start]
            heating, cooling = self.heating.at((rows, None)), self.cooling.at(slice(start, None))
            scores, heats, cools = _together(heating, cooling)
            barred = np.arange(start, size) < first[rows, None]
            if self.sensible:
                barred |= np.minimum(heats, cools) <= 0
            scores[barred] = -1.0
            return scores

        tops, row = np.empty(size), 0
        while row < size:
            rows = slice(row, row + 1 + PAIRS_AT_ONCE // (size - row))
            tops[rows], row = np.fmax.reduce(scores_of(rows), axis=1, initial=-1.0), rows.stop
        if (i := self._best(tops)) is None:
            return None
        j = first[i] + (scores_of(slice(i, i + 1)) >= tops[i] - self.tie).argmax()
        return tops[i], [self.knots[i], self.knots[j]]


def _together(
    heating: HingeMoments, cooling: HingeMoments
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The variance that two hinges explain, and their coefficients. NaN if they are collinear."""
    overlap = heating.mean * cooling.mean  # minus their correlation
    distinct = 1 - overlap * overlap
    distinct[distinct < 1e-9] = np.nan
    cools = (cooling.effect + overlap * heating.effect) / distinct
    heats = heating.effect + overlap * cools
    return heating.effect * heats + cooling.effect * cools, heats, cools
