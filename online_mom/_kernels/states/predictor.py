"""What `MomentDrift` ranks: the part of each value that the values before it did not foretell.

It is a running regression on the last few values and on a few moving averages, which reach back
hundreds of events. Only predictors that clearly help are used, so independent values are ranked
just as they are.
"""

import cython
from cython import cfunc, declare, double, exceptval, pointer
from cython.cimports.libc.math import NAN, log, sqrt

PREDICTORS = declare(cython.const[cython.int], 8)
# In the order in which they are tried: lag 1, two averages, lag 2, two averages, lags 3 and 4.
RATES = declare(double[8], [1.0, 1.0 / 16, 1.0 / 64, 0.0, 0.25, 1.0 / 256, 0.0, 0.0])
MEMORY = declare(cython.const[double], 50000)  # events, after which old ones count for less
# Twice the log likelihood that the first so many predictors must bring.
PRICES = declare(double[8], [12.0, 15.0, 21.0, 30.0, 39.0, 48.0, 57.0, 66.0])
LEAST_GAIN = declare(cython.const[double], 0.015)  # as a share of the variance
SETTLED = declare(cython.const[double], 200)  # events, after which a fit waits out any alarm
RESTLESS = declare(cython.const[double], 500)  # alarms this close together suggest a slow level
CLIP = declare(cython.const[double], 8)  # in mean deviations: an outlier must not sway the fit

Products = cython.struct(count=double, squares=double, crossed=double[8], products=double[64])
Predictor = cython.struct(
    # Of the stretch since the last alarm. Values are measured from `origin` in `unit`s, which its
    # first eight set.
    seen=double,
    origin=double,
    unit=double,
    mean=double,
    spread=double,
    shift=double,  # keeps the errors' level as it was when the coefficients change
    inputs=double[8],
    # Of all stretches.
    due=double,
    sums=Products,
    fitted=Products,  # as they were at the last fit
    coefficients=double[8],
    ranked_with=double[8],  # the coefficients when the ranks last began
    used=double,
    calm=double,  # events since the last alarm
    unrest=double,  # how many alarms in a row came soon after another
)


@cfunc
@exceptval(check=False)
def warm_up(own: pointer[Predictor], x: double) -> cython.void:
    """Keep the first values in order, and take their median and their range between quartiles."""
    i: cython.int = cython.cast(cython.int, own.seen)
    while i and own.inputs[i - 1] > x:
        own.inputs[i] = own.inputs[i - 1]
        i -= 1
    own.inputs[i] = x
    own.seen += 1
    if own.seen < PREDICTORS:
        return
    own.origin = own.inputs[4]
    own.unit = own.inputs[6] / 2 - own.inputs[1] / 2 or own.inputs[7] / 2 - own.inputs[0] / 2
    if not own.unit > 1e-300:
        own.seen = 0
        return
    own.mean, own.spread, own.shift = 0.0, 1.0, 0.0
    latest = min(max((x - own.origin) / own.unit, -CLIP), CLIP)
    for i in range(PREDICTORS):
        own.inputs[i] = latest if RATES[i] in (0, 1) else 0.0


@cfunc
@cython.inline
@exceptval(check=False)
def surprise(own: pointer[Predictor], x: double) -> double:
    """Learn from a value, and return it less what was foretold. NaN while that cannot be said."""
    own.calm += 1
    if own.seen < PREDICTORS:
        warm_up(own, x)
        return NAN if own.used else x
    gaps, foretold = declare(double[8]), own.shift
    i: cython.int
    j: cython.int
    for i in range(PREDICTORS if own.used else 0):
        foretold += own.coefficients[i] * own.inputs[i]
    reach, scale = CLIP * own.spread, 1 / own.spread
    gap = min(max((x - own.origin) / own.unit - own.mean, -reach), reach)
    for i in range(PREDICTORS):
        gaps[i] = (own.inputs[i] - own.mean) * scale
        own.sums.crossed[i] += gaps[i] * (gap * scale)
    for i in range(PREDICTORS):
        for j in range(PREDICTORS):
            own.sums.products[8 * i + j] += gaps[i] * gaps[j]
    own.sums.squares += gap * scale * (gap * scale)
    own.seen, own.sums.count = own.seen + 1, own.sums.count + 1
    value, least = own.mean + gap, 1 / own.seen
    own.inputs[7], own.inputs[6], own.inputs[3] = own.inputs[6], own.inputs[3], own.inputs[0]
    for i in range(PREDICTORS):  # a young average is the plain mean
        own.inputs[i] += (value - own.inputs[i]) * (max(RATES[i], least) if RATES[i] else 0.0)
    own.mean += gap * least
    # A long run of ties must not shrink the spread to nothing.
    own.spread = min(max(own.spread + (abs(gap) - own.spread) * max(least, 1.0 / 256), 0.05), 1e100)
    return x - own.unit * foretold if own.used else x


@cfunc
@exceptval(check=False)
def refit(own: pointer[Predictor], clustered: cython.bint) -> cython.bint:
    """Choose the predictors afresh. True if the errors are now unlike those that were ranked.

    A slight gain may be only the clipping of a heavy tail, unless the ranks are `clustered` too.
    """
    least = LEAST_GAIN / 8 if clustered or own.used else LEAST_GAIN
    lower, effects, fitted = declare(double[64]), declare(double[8]), declare(double[8])
    left, noise, best = own.sums.squares, own.sums.squares, 0.0
    used: cython.int = 0
    i: cython.int
    j: cython.int
    k: cython.int
    for i in range(PREDICTORS):  # Cholesky's factor, a row at a time
        effect = own.sums.crossed[i]
        for j in range(i + 1):
            rest = own.sums.products[8 * i + j]
            for k in range(j):
                rest -= lower[8 * i + k] * lower[8 * j + k]
            if j < i:
                lower[8 * i + j] = rest * lower[9 * j]
                effect -= lower[8 * i + j] * effects[j]
            else:  # the diagonal is kept as its reciprocal, and as 0 for a redundant predictor
                lower[9 * i] = 1 / sqrt(rest) if rest > 1e-9 * own.sums.products[9 * i] else 0.0
        effects[i] = effect * lower[9 * i]
        left = max(left - effects[i] * effects[i], 1e-12 * own.sums.squares)
        evidence = (own.sums.count - 2 * i) * log(own.sums.squares / left) - PRICES[i]
        if evidence > best and own.sums.count > 4 * i + 4 and left < (1 - least) * own.sums.squares:
            best, used, noise = evidence, i + 1, left
    for i in range(PREDICTORS - 1, -1, -1):
        fitted[i] = effects[i] if i < used else 0.0
        for j in range(i + 1, used):
            fitted[i] -= lower[8 * j + i] * fitted[j]
        fitted[i] *= lower[9 * i]
    change = 0.0
    for i in range(PREDICTORS):
        for j in range(PREDICTORS):
            change += (
                (fitted[i] - own.ranked_with[i])
                * own.sums.products[8 * i + j]
                * (fitted[j] - own.ranked_with[j])
            )
    unlike: cython.bint = change > 0.1 * noise
    for i in range(PREDICTORS):
        own.shift += (own.coefficients[i] - fitted[i]) * own.mean
        own.coefficients[i] = fitted[i]
        own.ranked_with[i] = fitted[i] if unlike else own.ranked_with[i]
    own.used = used
    if own.sums.count > MEMORY:
        own.sums.count, own.sums.squares = own.sums.count / 2, own.sums.squares / 2
        for i in range(PREDICTORS):
            own.sums.crossed[i] /= 2
        for i in range(64):
            own.sums.products[i] /= 2
    own.due = own.sums.count + min(max(own.sums.count / 8, 2), 1000)
    own.fitted = own.sums
    return unlike


@cfunc
@exceptval(check=False)
def note_alarm(own: pointer[Predictor], slight: cython.bint) -> cython.void:
    """A change must not be learned as dependence, unless changes keep coming."""
    own.unrest = own.unrest + 1 if own.calm < RESTLESS else 0.0
    slight = slight or own.unrest > 2
    if not (slight and own.calm < RESTLESS):
        own.seen = 0
    if not slight and own.sums.count > SETTLED:
        own.sums = own.fitted
    own.calm = 0
