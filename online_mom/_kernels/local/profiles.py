"""How the values lie within one bin, as far as its moments tell.

Five points or fewer are weighed exactly. So is a pile of ties among evenly spread values. Otherwise
the profile is the one of greatest entropy.
"""

import cython
from cython import cast, cfunc, declare, double, exceptval, pointer, struct
from cython.cimports.libc.math import copysign, rint, sqrt

if not cython.compiled:
    from .entropy import STEPS, spread_evenly
    from .grains import Frame, ends_of, frame_of
    from .histograms import TENS, Bin, Histogram
    from .piles import fill_legendre, find_pile, pile_at, shortest_near


# `shares[j]` of the weight lies before point j. If there is a `step`, the weight lies evenly in
# that many steps from `points[0]` on, in place of the points.
Profile = struct(
    count=cython.int,
    step=double,
    points=double[64],
    shares=double[65],
    pile=double,  # the share of the weight that lies at `piled`, beside that of the steps
    piled=double,
    sharp=cython.bint,  # whether values crowd more closely than the profile can follow
    low=double,
    high=double,
    tens=double,  # every value is a whole number over this, unless it is 0
    slack=double,  # how far a point may be from the value that it stands for
)
# A bin's moments, with its mean and standard deviation as places.
Standardised = struct(mean=double, std=double, skew=double, fourth=double)


@cfunc
@exceptval(check=False)
def standardise(own: pointer[Bin]) -> Standardised:
    var = own.m2 / own.w
    if not var > 1e-140:
        return Standardised(own.mean, 0.0, 0.0, 1.0)
    skew = own.m3 / own.m2 / sqrt(var)
    return Standardised(own.mean, sqrt(var), skew, max(own.m4 / own.m2 / var, skew * skew + 1))


@cfunc
@exceptval(check=False)
def grid_floor(x: double, tens: double) -> double:
    """The greatest whole number that, over `tens`, is at most x."""
    k = rint(x * tens)
    return k - (k / tens > x)


@cfunc
@exceptval(check=False)
def weigh_points(out: pointer[Profile], frame: Frame, own: Standardised) -> cython.void:
    """Each point's share is the mean of the polynomial that is 1 there, and 0 at the others."""
    z, powers = declare(double[5]), declare(double[5])
    j: cython.int
    k: cython.int
    m: cython.int
    for j in range(out.count):
        z[j] = ((out.points[j] - frame.origin) / frame.width - own.mean) / own.std
    for j in range(out.count):
        powers[0], powers[1], powers[2], powers[3], powers[4] = 1, 0, 1, own.skew, own.fourth
        for k in range(out.count):
            for m in range(4 if k != j else 0):
                powers[m] = (powers[m + 1] - z[k] * powers[m]) / (z[j] - z[k])
        out.shares[j + 1] = out.shares[j] + (powers[0] if powers[0] > 0 else 0.0)


@cfunc
@exceptval(check=False)
def rounded_in(profile: pointer[Profile], x: double) -> double:
    """The nearest value that the bin can hold."""
    x = rint(x * profile.tens) / profile.tens if profile.tens else x
    return min(max(x, profile.low), profile.high)


@cfunc
@exceptval(check=False)
def fill_pile(
    histogram: pointer[Histogram],
    i: cython.int,
    out: pointer[Profile],
    mean: double,
    std: double,
    own: Standardised,
) -> cython.bint:
    """False unless the moments are those of one repeated value, such as a timeout, among others."""
    half, legendre = (out.high - out.low) / 2, declare(double[5])
    events = max(histogram.bins[i].w, 30.0 * histogram.fractional)
    fill_legendre((mean - out.low) / half - 1, std / half, own.skew, own.fourth, legendre)
    place, doubt = find_pile(legendre, own.fourth, events)
    if not doubt:
        return False
    x, doubt = out.low + (place + 1) * half, doubt * half
    if out.high == histogram.high and out.high - x < doubt:
        x = out.high
    elif out.low == histogram.low and x - out.low < doubt:
        x = out.low
    else:
        x = rounded_in(out, shortest_near(x, doubt))
    place = (x - out.low) / half - 1
    out.piled, out.pile = x, min(max(pile_at(legendre, place)[0], 0.0), 1 - 1e-12)
    out.count, out.step, out.points[0] = STEPS, 2 * half / STEPS, out.low
    slope = min(max(3 * (legendre[1] - out.pile * place) / (1 - out.pile), -1.0), 1.0)
    for j in range(STEPS):
        out.shares[j + 1] = out.shares[j] + 1 + slope * ((2 * j + 1.0) / STEPS - 1)
    return True


@cfunc
@exceptval(check=False)
def fill_profile(
    histogram: pointer[Histogram], i: cython.int, out: pointer[Profile]
) -> cython.void:
    own, frame = standardise(histogram.bins + i), frame_of(histogram.grain, histogram.bins[i].key)
    low, high = ends_of(histogram.grain, histogram.bins[i].key)
    low, high = max(low, histogram.low), min(high, histogram.high)
    tens = TENS[histogram.decimals]
    tens = tens if max(-low, high) * tens < 1e14 else 0.0
    if tens:
        low, high = -grid_floor(-low, tens) / tens, grid_floor(high, tens) / tens
    out.low, out.high = low + 0.0, high + 0.0
    out.tens, out.step = tens, 0.0
    out.slack, out.shares[0] = 0.0, 0.0
    mean, std = frame.origin + own.mean * frame.width, own.std * frame.width
    reach = std * (4 + 2 * sqrt(own.fourth))
    first, last = rounded_in(out, mean - reach), rounded_in(out, mean + reach)
    points = rint((last - first) * tens) + 1 if tens else 1e9
    # The share of the variance that two values cannot account for. Steps would not resolve so
    # little.
    within = (own.fourth - own.skew * own.skew - 1) / (own.skew * own.skew + 4)
    out.pile, out.piled, out.sharp = 0.0, 0.0, False
    j: cython.int
    if not (own.std > 1e-13 * abs(own.mean) and first < last):
        out.count, out.points[0], out.shares[1] = 1, rounded_in(out, mean), 1.0
        out.slack = 1e-12 * frame.width if own.std and not tens else 0.0
    elif points > STEPS and within > 1e-9 and fill_pile(histogram, i, out, mean, std, own):
        out.sharp = True
    elif within < (1e-9 if points <= STEPS else ((last - first) / STEPS / std) ** 2 / 4):
        far = own.skew / 2 + copysign(sqrt(own.skew * own.skew / 4 + 1), own.skew)
        out.sharp = within >= 1e-9
        out.count, out.slack = 2, 0.0 if tens else 1e-12 * frame.width
        out.points[0] = rounded_in(out, mean + std * min(far, -1 / far))
        out.points[1] = rounded_in(out, mean + std * max(far, -1 / far))
        weigh_points(out, frame, own)
    elif points <= STEPS:
        out.count = cast(cython.int, points)
        for j in range(out.count):
            out.points[j] = (rint(first * tens) + j) / tens
        if out.count <= 5:
            weigh_points(out, frame, own)
        else:
            start = ((first - frame.origin) / frame.width - own.mean) / own.std
            spread_evenly(out.shares, out.count, start, 1 / tens / std, 0.0, own.skew, own.fourth)
    else:
        tick = 1 / tens if tens else 0.0
        out.count, out.step, out.points[0] = STEPS, (last - first + tick) / STEPS, first - tick / 2
        start = ((first - frame.origin + (out.step - tick) / 2) / frame.width - own.mean) / own.std
        step, tick = out.step / std, tick / std
        out.sharp = not spread_evenly(
            out.shares, STEPS, start, step, (step * step - tick * tick) / 12, own.skew, own.fourth
        )
    total = out.shares[out.count]
    for j in range(1, out.count + 1):
        out.shares[j] = out.shares[j] / total if 0 < total < 1e300 else cast(double, j) / out.count


@cfunc
@exceptval(check=False)
def value_at_share(profile: pointer[Profile], share: double) -> double:
    if profile.pile:
        before = share_below(profile, profile.piled, False)
        if before <= share <= before + profile.pile:
            return profile.piled
        share = (share - profile.pile * (share > before)) / (1 - profile.pile)
    j: cython.int = 0
    while j < profile.count - 1 and profile.shares[j + 1] < share:
        j += 1
    if not profile.step:
        return profile.points[j]
    within = (share - profile.shares[j]) / max(profile.shares[j + 1] - profile.shares[j], 1e-300)
    return rounded_in(profile, profile.points[0] + profile.step * (j + min(within, 1.0)))


@cfunc
@exceptval(check=False)
def share_below(profile: pointer[Profile], x: double, inclusive: cython.bint) -> double:
    j: cython.int = 0
    if not profile.step:
        x += profile.slack if inclusive else -profile.slack
        while j < profile.count and (
            profile.points[j] <= x if inclusive else profile.points[j] < x
        ):
            j += 1
        return profile.shares[j]
    piled = profile.pile * (profile.piled <= x if inclusive else profile.piled < x)
    if profile.tens:
        last = grid_floor(x, profile.tens) if inclusive else -grid_floor(-x, profile.tens) - 1
        x = (last + 0.5) / profile.tens
    steps = min(max((x - profile.points[0]) / profile.step, 0.0), STEPS)
    j = min(cast(cython.int, steps), STEPS - 1)
    spread = profile.shares[j] + (steps - j) * (profile.shares[j + 1] - profile.shares[j])
    return piled + (1 - profile.pile) * spread


@cfunc
@exceptval(check=False)
def sum_between(profile: pointer[Profile], start: double, stop: double, pivot: double) -> double:
    """Of each share of the weight from `start` to `stop`, times its value less the pivot."""
    total, piled, rest = 0.0, 0.0, 1 - profile.pile
    if profile.pile:
        before = share_below(profile, profile.piled, False)
        early = min(max(start - before, 0.0), profile.pile)
        late = min(max(stop - before, 0.0), profile.pile)
        piled = (late - early) * (profile.piled - pivot)
        start = (start - early) / rest
        stop = (stop - late) / rest
    for j in range(profile.count):
        a, b = max(start, profile.shares[j]), min(stop, profile.shares[j + 1])
        if a < b:
            within = ((a + b) / 2 - profile.shares[j]) / (profile.shares[j + 1] - profile.shares[j])
            total += (b - a) * (
                profile.points[0 if profile.step else j] - pivot + profile.step * (j + within)
            )
    return piled + rest * total
