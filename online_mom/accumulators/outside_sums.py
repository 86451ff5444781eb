"""Checking power sums that come from SQL or another system, and making a state of them."""

import math
from fractions import Fraction
from numbers import Integral
from typing import Any

from online_mom._kernels import Sums, assume_sums, largest_value, refusal
from online_mom.accumulators.summaries import shifted
from online_mom.errors import InvalidObservation, PrecisionLost


def fill_from_sums(state: Sums, given: list[Any], pivot: Any, least: Any, greatest: Any) -> None:
    """`given` is n and the sums of the powers of x - pivot. An extreme may be None."""
    sums = [_fraction(value, f" at position {k}") for k, value in enumerate(given)]
    n, order = sums[0], len(given) - 1
    if n <= 0 or (n.denominator != 1 and not state.layout.counts) or n >= 2**62:
        raise refusal(given[0], " at position 0", "is not a count")
    if order == 1:
        sums.append(sums[1] ** 2 / n)
    rounded = any(isinstance(s, float) and not (s.is_integer() and abs(s) < 2**53) for s in given)
    error = 2e-13 if rounded else 1e-28  # a thousand roundings: three digits must be left
    _check_possible(sums, given, error)

    centre = _fraction(pivot, " as the pivot")
    low = None if least is None else _fraction(least, " as min")
    high = None if greatest is None else _fraction(greatest, " as max")
    largest = Fraction(largest_value(order))
    too_large = any(abs(s) > n * largest**k for k, s in enumerate(sums))
    if too_large or any(abs(value) > largest for value in (centre, low, high) if value):
        raise InvalidObservation(f"the sums are of values beyond {float(largest):g}: rescale them")

    mean, reach = centre + sums[1] / n, math.sqrt(sums[2] / n)
    variance = sums[2] / n - (sums[1] / n) ** 2
    _check_extremes(low, high, mean, variance, Fraction(reach * error * 1000), Fraction(reach))
    if n == 1 or (order > 1 and not rounded and variance == 0):
        low = high = next(value for value in (low, high, mean) if value is not None)
    ends = (
        float(mean) - reach if low is None else float(low),
        float(mean) + reach if high is None else float(high),
    )
    known = (low is not None, high is not None)
    # A state judges its higher moments by the range of its values, but their rounding goes by the
    # distance from the pivot. Where that is the larger, the noise is scaled up to match.
    width = ends[1] - ends[0]
    excess = min(2 * reach / width, 1e16) if any(known) and 0 < width < 2 * reach else 1.0
    floor = min(error * float(sums[2]) * excess ** max(order - 2, 0), 1e300)
    moved = shifted(sums, centre - Fraction(float(centre)))
    pairs = [(float(s), float(s - Fraction(float(s)))) for s in moved]
    assume_sums(state, math.ceil(n), pairs, float(centre), (min(ends), max(ends)), known, floor)
    if excess > 1:
        _check_digits(state, order)


def _check_possible(sums: list[Fraction], given: list[Any], error: float) -> None:
    n = sums[0]
    for k in range(2, len(sums), 2):
        if sums[k] * n * (1 + Fraction(error) * 1000) < sums[k // 2] ** 2:
            raise refusal(
                given[k], f" at position {k}", "is too small for any data with these sums"
            )
    if n == 1 and abs(sums[2] - sums[1] ** 2) > sums[2] / 10**9:
        raise refusal(given[2], " at position 2", "is not the square of the one value")


def _check_extremes(
    low: Any, high: Any, mean: Fraction, variance: Fraction, slack: Fraction, reach: Fraction
) -> None:
    """`slack` is how far rounding may have moved the mean."""
    slack += Fraction(math.ulp(float(mean)))
    if low is not None and high is not None and low > high:
        raise InvalidObservation(f"min is {float(low)}, which is above max, {float(high)}")
    for name, end, side in ("min", low, 1), ("max", high, -1):
        if end is not None and side * (end - mean) > slack:
            raise InvalidObservation(
                f"{name} cannot be {float(end)} where the mean is {float(mean)}: "
                "give the extreme of x itself, and the pivot that the sums were taken about"
            )
    if low is None or high is None:
        return
    if variance > (high - mean + slack) * (mean - low + slack) + slack * reach:
        raise InvalidObservation(
            f"no values from {float(low)} to {float(high)} have a variance of {float(variance):g}"
        )


def _check_digits(state: Sums, order: int) -> None:
    try:
        state.vouch(0, order)
    except PrecisionLost:
        raise PrecisionLost(
            f"the values lie so far from the pivot that moment {order} has lost its digits: "
            "take the sums about a pivot near the mean"
        ) from None


def _fraction(value: Any, place: str) -> Fraction:
    try:
        return (
            Fraction(int(value))
            if isinstance(value, Integral)
            else Fraction(*value.as_integer_ratio())
        )
    except (AttributeError, OverflowError, ValueError):
        raise refusal(value, place, "is not a finite number") from None
