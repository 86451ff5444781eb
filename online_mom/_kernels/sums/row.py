"""A state as one flat row: weighted sums of products of (x - pivot), with each pivot near its mean.

A row is a `Row`, then a `Variable` for each variable, then a `Wide` sum for each term of its
`Shape`. All zeros is the empty row.
"""

import cython
from cython import address, cast, cfunc, declare, double, exceptval, nogil, pointer, sizeof, struct
from cython.cimports.libc.string import memcpy

if not cython.compiled:
    from ..arithmetic.wide import Wide, exact_product, exact_sum, over, plus, times


Row = struct(n=cython.longlong, n_missing=cython.longlong, squared_weight=Wide)

Variable = struct(
    pivot=double,
    low=double,
    high=double,
    floor=double,  # a sum of squares below this is rounding noise, once SUBTRACTED
    checksum=cython.uint,  # of the values, so that `revert` can recognise a constant
    flags=cython.uint,
)
LOW_UNKNOWN = declare(cython.const[cython.uint], 1)
HIGH_UNKNOWN = declare(cython.const[cython.uint], 2)
FADED = declare(cython.const[cython.uint], 4)
SUBTRACTED = declare(cython.const[cython.uint], 8)
FILLED = declare(cython.const[cython.uint], 16)  # it was taken as 0 in an event that lacked it

# Term 0 is the weight. Every other term is its parent times the deviation of its factor. The
# `run` terms after it are its own childless products with variables 0, 1, 2 and so on.
Term = struct(parent=cython.int, factor=cython.int, degree=cython.int, run=cython.int)
# A term that holds some variable `power` times, and the same term with one power less.
Link = struct(term=cython.int, lower=cython.int, power=cython.int)
# One variable's first and second powers among the terms, and its links in rising order of term.
Axis = struct(first=cython.int, second=cython.int, top=cython.int, start=cython.int, end=cython.int)
Shape = struct(
    width=cython.int,
    size=cython.int,
    order=cython.int,
    bytes=cython.size_t,
    terms=pointer[Term],
    axes=pointer[Axis],
    links=pointer[Link],
    blocked=cython.p_void,  # the Shape of the terms that are also kept by block
    sources=cython.p_int,  # where each of those is among these
)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def variables_of(row: pointer[Row]) -> pointer[Variable]:
    return cast(pointer[Variable], row + 1)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def sums_of(row: pointer[Row], width: cython.int) -> pointer[Wide]:
    return cast(pointer[Wide], variables_of(row) + width)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def fingerprint(x: double) -> cython.ulonglong:
    """Its low 32 bits count. It is a square, so that values around c do not sum like c."""
    bits: cython.ulonglong = 0
    memcpy(address(bits), address(x), sizeof(double))
    bits <<= 1  # or -0.0 would differ from 0.0
    bits ^= bits >> 32
    return bits * bits >> 32


@cfunc
@nogil
@exceptval(check=False)
def shift(sums: pointer[Wide], shape: pointer[Shape], v: cython.int, step: Wide) -> cython.void:
    """Turn sums of products of d into sums of products of d + step, for one variable."""
    axis = shape.axes[v]
    end: cython.int = axis.start
    while end < axis.end and shape.links[end].term < shape.size:
        end += 1
    power: cython.int
    i: cython.int
    for power in range(1, axis.top + 1):
        for i in range(end - 1, axis.start - 1, -1):
            link = shape.links[i]
            if link.power >= power:
                sums[link.term] = plus(sums[link.term], times(sums[link.lower], step))


@cfunc
@nogil
@exceptval(check=False)
def move_pivot(row: pointer[Row], shape: pointer[Shape], v: cython.int, to: double) -> cython.void:
    variable = variables_of(row) + v
    sums = sums_of(row, shape.width)
    if variable.pivot != to and sums[0].hi != 0:
        shift(sums, shape, v, exact_sum(variable.pivot, -to))
    variable.pivot = to


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def mean_of(row: pointer[Row], shape: pointer[Shape], v: cython.int) -> double:
    sums = sums_of(row, shape.width)
    offset = over(sums[shape.axes[v].first], sums[0])
    variable = variables_of(row) + v
    head = exact_sum(variable.pivot, offset.hi)
    mean = head.hi + (head.lo + offset.lo)
    if variable.flags & SUBTRACTED or mean != mean:
        return mean
    return min(max(mean, variable.low), variable.high)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def drifted(weight: double, first: double, second: double) -> cython.bint:
    """Whether the mean is over a standard deviation from the pivot."""
    return first * first > 0.51 * weight * second and weight > 1e-290


@cfunc
@nogil
@exceptval(check=False)
def recentre(row: pointer[Row], shape: pointer[Shape]) -> cython.void:
    sums = sums_of(row, shape.width)
    v: cython.int
    for v in range(shape.width):
        if drifted(sums[0].hi, sums[shape.axes[v].first].hi, sums[shape.axes[v].second].hi):
            move_pivot(row, shape, v, mean_of(row, shape, v))


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def note_value(variable: pointer[Variable], x: double, first: cython.bint) -> cython.void:
    if first and not variable.flags & FADED:
        variable.low = variable.high = x
    variable.low = min(variable.low, x)
    variable.high = max(variable.high, x)
    variable.checksum += fingerprint(x)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def is_count(total: Wide, n: cython.longlong) -> cython.bint:
    return (total.hi == n) & (total.lo == 0)


@cfunc
@nogil
@exceptval(check=False)
def add_value(row: pointer[Row], shape: pointer[Shape], x: double, w: double) -> cython.void:
    """`add_several` for the powers of a single variable, which need no table of terms."""
    if x != x:
        row.n_missing += 1
        return
    if w == 0:
        return
    row.n += 1
    variable, sums = variables_of(row), sums_of(row, 1)
    note_value(variable, x, sums[0].hi == 0)
    if w > sums[0].hi:
        move_pivot(row, shape, 0, x)
    deviation = exact_sum(x, -variable.pivot)
    term = deviation if w == 1 else times(Wide(w, 0.0), deviation)
    if w == 1 and is_count(sums[0], row.n - 1) and is_count(row.squared_weight, row.n - 1):
        sums[0].hi = row.squared_weight.hi = row.n
    else:
        row.squared_weight = plus(row.squared_weight, exact_product(w, w))
        sums[0] = plus(sums[0], Wide(w, 0.0))
    power = times(term, deviation)
    sums[1], sums[2] = plus(sums[1], term), plus(sums[2], power)
    k: cython.int
    if shape.size == 5:  # the commonest order, spelt out
        power = times(power, deviation)
        sums[3], sums[4] = plus(sums[3], power), plus(sums[4], times(power, deviation))
    else:
        for k in range(3, shape.size):
            power = times(power, deviation)
            sums[k] = plus(sums[k], power)
    if drifted(sums[0].hi, sums[1].hi, sums[2].hi):
        recentre(row, shape)


@cfunc
@nogil
@exceptval(check=False)
def scratch_size(shape: pointer[Shape]) -> cython.size_t:
    """The bytes of scratch memory that `add_terms` needs."""
    return shape.width * sizeof(Wide)


@cfunc
@nogil
@exceptval(check=False)
def add_terms(
    row: pointer[Row], shape: pointer[Shape], x: pointer[double], w: double, scratch: pointer[Wide]
) -> cython.void:
    """Add one event's terms, or with a negative weight take them out."""
    variables, sums = variables_of(row), sums_of(row, shape.width)
    width, size = shape.width, shape.size
    hi = cast(pointer[double], scratch)  # high and low parts lie apart, to be read as vectors
    lo = hi + width
    products = declare(Wide[17])  # by degree: a term's parent is the last one of the degree below
    i: cython.int
    j: cython.int
    for i in range(width):
        deviation = exact_sum(x[i], -variables[i].pivot)
        hi[i], lo[i] = deviation.hi, deviation.lo
    products[0] = Wide(w, 0.0)
    sums[0] = plus(sums[0], products[0])
    i = 1
    while i < size:
        term = shape.terms[i]
        own = times(products[term.degree - 1], Wide(hi[term.factor], lo[term.factor]))
        products[term.degree], sums[i] = own, plus(sums[i], own)
        run = sums + i + 1
        for j in range(term.run):
            total = plus(Wide(run[j].hi, run[j].lo), times(own, Wide(hi[j], lo[j])))
            run[j].hi, run[j].lo = total.hi, total.lo
        i += 1 + term.run
    row.squared_weight = plus(row.squared_weight, exact_product(w, abs(w)))
    recentre(row, shape)


@cfunc
@nogil
@exceptval(check=False)
def add_several(
    row: pointer[Row], shape: pointer[Shape], x: pointer[double], w: double, scratch: pointer[Wide]
) -> cython.void:
    if w == 0:
        return
    row.n += 1
    weight = sums_of(row, shape.width)[0].hi
    v: cython.int
    for v in range(shape.width):
        note_value(variables_of(row) + v, x[v], weight == 0)
        if w > weight:  # a heavy event far from the pivot would drown what came before
            move_pivot(row, shape, v, x[v])
    add_terms(row, shape, x, w, scratch)


@cfunc
@nogil
@exceptval(check=False)
def merge_rows(row: pointer[Row], spent: pointer[Row], shape: pointer[Shape]) -> cython.void:
    """Add `spent` to `row`, at the pivots of the heavier one. This may move the pivots of both."""
    sums, other_sums = sums_of(row, shape.width), sums_of(spent, shape.width)
    row.n += spent.n
    row.n_missing += spent.n_missing
    if other_sums[0].hi == 0:
        return
    i: cython.int
    for i in range(shape.width):
        mine, theirs = variables_of(row) + i, variables_of(spent) + i
        if sums[0].hi == 0 and not mine.flags & FADED:
            mine.low, mine.high = theirs.low, theirs.high
        mine.low, mine.high = min(mine.low, theirs.low), max(mine.high, theirs.high)
        mine.floor += theirs.floor
        mine.checksum += theirs.checksum
        mine.flags |= theirs.flags
        if other_sums[0].hi > sums[0].hi:
            move_pivot(row, shape, i, theirs.pivot)
        else:
            move_pivot(spent, shape, i, mine.pivot)
    row.squared_weight = plus(row.squared_weight, spent.squared_weight)
    for i in range(shape.size):
        sums[i] = plus(sums[i], other_sums[i])
    recentre(row, shape)


@cfunc
@nogil
@exceptval(check=False)
def fade_row(row: pointer[Row], shape: pointer[Shape], factor: double) -> cython.void:
    """Multiply every weight by `factor`."""
    sums = sums_of(row, shape.width)
    if sums[0].hi == 0:
        return
    row.squared_weight = times(row.squared_weight, exact_product(factor, factor))
    i: cython.int
    for i in range(shape.width):
        mean = mean_of(row, shape, i)
        if 16 * abs(mean) < abs(variables_of(row)[i].pivot):  # a mean that decays towards 0
            move_pivot(row, shape, i, mean)
        variables_of(row)[i].floor *= factor
        variables_of(row)[i].flags |= FADED
    gone: cython.bint = sums[0].hi * factor < 1e-290
    for i in range(shape.size):
        sums[i] = Wide(0.0, 0.0) if gone else times(sums[i], Wide(factor, 0.0))
