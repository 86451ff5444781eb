"""The data's own distribution from local moments, and the compiled half of `LocalMoments`."""

from typing import Any

import cython
import numpy as np
from cython import address, cast, ccall, cclass, cfunc, double, exceptval, final, pointer, sizeof
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import NAN, ceil, exp, log, rint

from online_mom.errors import Error

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..input.scalars import number, numbers_of
    from ..local.brackets import bracket_in
    from ..local.grains import frame_of, key_of_value
    from ..local.histograms import TENS, Histogram, find_bin
    from ..local.profiles import (
        Profile,
        fill_profile,
        grid_floor,
        rounded_in,
        share_below,
        sum_between,
        value_at_share,
    )
    from ..states.local_sums import LocalSums
    from .streams import Univariate


@ccall
def empirical_of(local: LocalSums) -> "Empirical":
    law: Empirical = Empirical.__new__(Empirical)
    law.local = local.copy()
    law.own = address(law.local.histogram)
    law.before = cast(pointer[double], allocate((law.own.count + 1) * sizeof(double)))
    profiles = cast(pointer[pointer[Profile]], allocate(law.own.count * sizeof(cython.p_void)))
    law.before[0] = 0.0
    for i in range(law.own.count):
        law.before[i + 1], profiles[i] = law.before[i] + law.own.bins[i].w, cython.NULL
    law.profiles, law.weight = profiles, law.before[law.own.count]
    return law


@final
@cython.no_gc
@cclass
class Empirical:
    """The distribution of the values as they were. A bin's profile is fitted when needed."""

    local: LocalSums
    own: pointer[Histogram]
    before: pointer[double]  # the weight of the bins before each
    profiles: pointer[pointer[Profile]]
    weight = cython.declare(double, visibility="readonly")

    def __dealloc__(self) -> None:
        for i in range(self.own.count if self.profiles else 0):
            PyMem_Free(self.profiles[i])
        PyMem_Free(self.profiles)
        PyMem_Free(self.before)

    @property
    def tick(self) -> float:
        """The step of the decimal grid that every value lies on, or 0."""
        return 1 / TENS[self.own.decimals] if TENS[self.own.decimals] else 0.0

    @cfunc
    @exceptval(check=True)
    def profile(self, i: cython.int) -> pointer[Profile]:
        if not self.profiles[i]:
            self.profiles[i] = cast(pointer[Profile], allocate(sizeof(Profile)))
            fill_profile(self.own, i, self.profiles[i])
        return self.profiles[i]

    @cfunc
    @exceptval(-1)
    def locate(self, q: double, doubt: double, share: pointer[double]) -> cython.int:
        """The bin of a quantile, and its share of that bin. `doubt` moves it past the rounding."""
        if not 0 <= q <= 1:
            raise Error(f"q must lie from 0 to 1, not {q!r}: the 95th percentile is at 0.95")
        target = self.weight * q
        if self.own.fractional or self.weight > 2.0**50:
            target *= 1 + doubt
        else:  # the middle of the event whose rank that is
            target = max(ceil(target), 1.0) - 0.5
        i: cython.int = 0
        while i < self.own.count - 1 and self.before[i + 1] < target:
            i += 1
        share[0] = min((target - self.before[i]) / self.own.bins[i].w, 1.0)
        return i

    @ccall
    @exceptval(-1.5, check=True)
    def ppf(self, q: double) -> double:
        if q != q or not self.own.count:
            return NAN
        share: double = 0
        i = self.locate(q, -1e-13, address(share))
        profile = self.profile(i)
        if not self.own.subtracted:  # the extremes are known, unless their bins have faded away
            edge = 0.0 if self.own.fractional else 1 / self.weight
            if q <= edge * (1 - 1e-15) and profile.low == self.own.low:
                return profile.low
            if (q == 1 or q > 1 - edge * (1 - 1e-6) + 1e-15) and profile.high == self.own.high:
                return profile.high
        return value_at_share(profile, share)

    @cfunc
    @exceptval(-1)
    def is_crowded(self, i: cython.int) -> cython.bint:
        """Whether a bin holds much of the weight, in a way that its moments do not pin down."""
        return self.own.bins[i].w > 0.02 * self.weight and self.profile(i).sharp

    def is_crowded_at(self, q: float) -> bool:
        share: double = 0
        return self.is_crowded(self.locate(q, -1e-13, address(share)))

    @ccall
    def bound(self, q: double, side: cython.int) -> double:
        """The lower bound of a quantile for a `side` of -1, and the upper for 1."""
        if q != q or not self.own.count:
            return NAN
        share: double = 0
        i = self.locate(q, side * 1e-11, address(share))
        low, high = bracket_in(self.own, i, share)
        tens = self.profile(i).tens
        if side < 0:
            return min(-grid_floor(-low, tens) / tens + 0.0 if tens else low, self.ppf(q))
        return max(grid_floor(high, tens) / tens if tens else high, self.ppf(q))

    @ccall
    @exceptval(-1.5, check=True)
    def tail(self, x: double, upper: cython.bint, inclusive: cython.bint) -> double:
        """The share of the weight on one side of x."""
        if x != x or not self.own.count:
            return NAN
        inclusive = inclusive != upper  # whether x itself belongs with the lower values
        if x > self.own.high or (inclusive and x == self.own.high):
            return not upper
        key = key_of_value(self.own.grain, x)
        i, part = find_bin(self.own, key), 0.0
        if i < self.own.count and self.own.bins[i].key == key and x >= self.own.low:
            part = self.own.bins[i].w * share_below(self.profile(i), x, inclusive)
            if not self.own.fractional and abs(rint(part) - part) < 1e-11 * self.own.bins[i].w:
                part = rint(part)
        if upper:
            part = -part
            for j in range(
                i, self.own.count
            ):  # summed apart, so that a small tail keeps its digits
                part += self.own.bins[j].w
        return min(max(part if upper else self.before[i] + part, 0.0) / self.weight, 1.0)

    def mean_between(self, start: double, stop: double) -> float:
        """Of the values between two quantiles."""
        pivot, total = self.ppf((start + stop) / 2), 0.0
        start, stop = start * self.weight, stop * self.weight
        for i in range(self.own.count):
            at, frame = self.own.bins + i, frame_of(self.own.grain, self.own.bins[i].key)
            if start <= self.before[i] and self.before[i + 1] <= stop:
                total += at.w * (frame.origin - pivot + at.mean * frame.width)
            elif start < self.before[i + 1] and self.before[i] < stop:
                a, b = (start - self.before[i]) / at.w, (stop - self.before[i]) / at.w
                total += at.w * sum_between(self.profile(i), a, b, pivot)
        return pivot + total / (stop - start)

    def outline(self) -> Any:
        """Enough values to trace the cdf by, and the shares below each and up to each."""
        values: list = []
        for i in range(self.own.count):
            profile = self.profile(i)
            values += [profile.piled] * (profile.pile > 0)
            for j in range(17 if profile.step else 0):
                values.append(rounded_in(profile, profile.points[0] + 4 * j * profile.step))
            for j in range(0 if profile.step else profile.count):
                values.append(profile.points[j])
        table: double[:, ::1] = np.empty((3, len(values)))
        for j in range(len(values)):
            x: double = values[j]
            table[0, j] = x
            table[1, j] = self.tail(x, False, False)
            table[2, j] = self.tail(x, False, True)
        return np.asarray(table)

    @cfunc
    @exceptval(-1.5, check=True)
    def rarity(self, x: double, upper: cython.bint, n: double) -> double:
        """The chance that a new value lies as far out as x, where there have been n."""
        key, share = key_of_value(self.own.grain, x), self.tail(x, upper, True)
        i = find_bin(self.own, key)
        seen: cython.bint = (
            self.own.low <= x <= self.own.high
            and i < self.own.count
            and self.own.bins[i].key == key
        )
        if seen and self.is_crowded(i):  # x may be as common as anything in its bin
            share = (self.weight - self.before[i] if upper else self.before[i + 1]) / self.weight
        if share * n >= 1e-3:
            return (share * n + 1) / (n + 1)
        # Beyond the data, the tail is taken to fall as it did from the median to their end.
        end = self.ppf(1 - 1e-3 / n if upper else 1e-3 / n)
        scale = abs(end - self.ppf(0.5)) / log(max(n / 2, 2.0))
        return (exp(-abs(x - end) / scale) if scale else x == end) / (n + 1)

    @cfunc
    @exceptval(-1.5, check=True)
    def score(self, x: double, side: cython.int, n: double) -> double:
        """One less the chance of a value so far out: in one tail, or in either if `side` is 0."""
        if side:
            return 1 - self.rarity(x, side > 0, n)
        lower, upper = self.rarity(x, False, n), self.rarity(x, True, n)
        own, above = min(lower, upper), upper < lower
        # The other tail counts only as far as it is as rare, which a pile of ties at its end is
        # not.
        share = (own * (n + 1) - 1) / n
        if share <= 0:
            return 1 - own
        mirror = self.ppf(share if above else 1 - share)
        other = self.tail(mirror, not above, True)
        if other > share + 1 / n:
            other = self.tail(mirror, not above, False)
        return 1 - own - (min((other * n + 1) / (n + 1), own) if other else 0.0)


@cclass
class Quantiled(Univariate):
    @ccall
    def _empirical(self) -> Empirical:
        self.check_started()
        return empirical_of(cast(object, self._state)["bins"])

    def ppf(self, q: Any) -> Any:
        """The least value with a share `q` of the data at or below it. `q` may be an array."""
        law = self._empirical()
        return law.ppf(q) if type(q) is float else at_each(law.ppf, q)

    def cdf(self, x: Any) -> Any:
        """The share of the data up to and including `x`, which may be an array."""
        law = self._empirical()
        return law.tail(x, False, True) if type(x) is float else at_each(law.tail, x, False, True)

    def sf(self, x: Any) -> Any:
        """The share of the data above `x`, which may be an array."""
        law = self._empirical()
        return law.tail(x, True, False) if type(x) is float else at_each(law.tail, x, True, False)


def at_each(reading: Any, points: Any, *settings: Any) -> Any:
    """A reading of a number, or an array of its readings of many."""
    if isinstance(points, int) or not np.ndim(points):
        return reading(number(points, ""), *settings)
    values = numbers_of(np.ravel(points).tolist(), "")
    return np.array([reading(x, *settings) for x in values.tolist()], float).reshape(
        np.shape(points)
    )
