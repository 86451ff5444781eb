"""Least squares from cross moments, by symmetric elimination in double-length arithmetic."""

import cython
import numpy as np
from cython import (
    address,
    cast,
    ccall,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    pointer,
    sizeof,
)
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import INFINITY, sqrt
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..arithmetic.wide import Wide, add_multiple, exact_sum, minus, over, plus, rounded, times
    from ..states.sums import Sums, new_sums
    from ..sums.revert import spread_of
    from ..sums.row import FADED, SUBTRACTED, move_pivot, sums_of, variables_of
    from .triangles import cell, eliminate, entry, put, rotate_into, take_out_known, tidy_entry


# A feature counts as collinear if the others explain it to within about 8 roundings of its values.
ROUNDING = declare(cython.const[double], 8e-31)
# A feature has faded away once its variance is this small a share of its range squared.
FORGOTTEN = declare(cython.const[double], 1e-100)
# A factor this wide takes in a new event, in square time, rather than being made again.
WIDE_ENOUGH = declare(cython.const[cython.int], 14)
MOST_UPDATES = declare(cython.const[cython.int], 1000)  # so that their roundings do not add up


@final
@cython.no_gc
@cclass
class Solution:
    """The regression of the last of `variables` on the others.

    Column 0 is the constant, and columns 1 and up are the variables less their pivots. A column
    that earlier ones explain is dropped: its coefficient is 0.
    """

    size: cython.int
    stride: cython.int
    memory: cython.p_void
    matrix: pointer[double]  # after `solve`, the unit upper factor
    diagonal: pointer[Wide]  # 0 where dropped
    beta: pointer[Wide]
    slopes: pointer[Wide]  # to predict with: `beta`, until `balance` has been called
    balanced: pointer[Wide]
    spreads: pointer[double]
    weight: double
    pivots: pointer[double]
    noise: pointer[double]
    variables: pointer[cython.int]
    intercept: cython.bint
    rank = declare(cython.int, visibility="readonly")
    residual_squares = declare(double, visibility="readonly")
    # Whether there is an intercept, or features that add up to one, as a full set of dummies does.
    has_constant = declare(cython.bint, visibility="readonly")
    total_squares = declare(double, visibility="readonly")  # about the mean, if there is a constant
    spread: double  # of the target, about its mean
    spare: pointer[double]  # a line
    # What was solved, so that one more event can be recognised. None if the factor cannot take it.
    sums: Sums
    n: cython.longlong
    changes: cython.uint
    penalty: double
    updates: cython.int

    def __init__(self, variables: list[int], intercept: bool) -> None:
        size: cython.int = len(variables) + 1
        self.size, self.stride, self.intercept = size, 2 * ((size + 7) & ~7), intercept
        doubles = size * (self.stride + 10) + self.stride + 8
        self.memory = memset(allocate(doubles * sizeof(double)), 0, doubles * sizeof(double))
        self.matrix = cast(pointer[double], (cast(cython.size_t, self.memory) + 63) & ~63)
        self.spare = self.matrix + size * self.stride
        self.diagonal = cast(pointer[Wide], self.spare + self.stride)
        self.beta = self.diagonal + size
        self.balanced = self.beta + size
        self.spreads = cast(pointer[double], self.balanced + size)
        self.pivots = self.spreads + size
        self.noise = self.pivots + size
        self.variables = cast(pointer[cython.int], self.noise + size)
        for i in range(1, size):
            self.variables[i] = variables[i - 1]

    def __dealloc__(self) -> None:
        PyMem_Free(self.memory)

    @cfunc
    def gather(self, sums: Sums) -> cython.int:
        """Fill the upper triangle with the sums of products."""
        shape, terms = address(sums.layout.shape), sums.layout.terms
        i: cython.int
        j: cython.int
        for i in range(1, self.size):
            if not 0 <= self.variables[i] < shape.width:
                raise IndexError("no such variable")
            sums.vouch(self.variables[i], 2)
        self.spread = spread_of(sums.row, shape, self.variables[self.size - 1]).hi
        if not self.intercept:
            sums = new_sums(sums.layout, sums.row)
            for i in range(1, self.size):
                move_pivot(sums.row, shape, self.variables[i], 0.0)
        own = sums_of(sums.row, shape.width)
        put(self.matrix, 0, own[0])
        for i in range(1, self.size):
            v, line = self.variables[i], self.matrix + i * self.stride
            variable = variables_of(sums.row)[v]
            put(self.matrix, i, own[shape.axes[v].first])
            for j in range(i & ~7, self.size):
                put(line, j, own[terms.pairs[v * terms.capacity + self.variables[j]]])
            squares = own[shape.axes[v].second].hi
            self.noise[i] = ROUNDING * (100 * squares + own[0].hi * variable.pivot * variable.pivot)
            if variable.flags & SUBTRACTED:
                self.noise[i] += 1e-9 * variable.floor
            if variable.flags & FADED:
                reach = variable.high - variable.low
                self.noise[i] += max(FORGOTTEN * own[0].hi * reach * reach, 1e-290)
        self.note_spreads(sums)
        return 0

    @cfunc
    @exceptval(check=False)
    def note_spreads(self, sums: Sums) -> cython.void:
        shape = address(sums.layout.shape)
        own = sums_of(sums.row, shape.width)
        i: cython.int
        for i in range(1, self.size):
            v = self.variables[i]
            first = own[shape.axes[v].first].hi * self.intercept
            self.total_squares = own[shape.axes[v].second].hi  # the target's is the last
            self.spreads[i] = self.total_squares - first * (first / own[0].hi)
            self.pivots[i] = variables_of(sums.row)[v].pivot
        self.weight = own[0].hi

    @cfunc
    def solve(self, sums: Sums, penalty: double) -> cython.int:
        follows: cython.bint = (
            sums is self.sums and sums.row.n == self.n + 1 and sums.changes == self.changes
        )
        self.sums, self.slopes = None, cython.NULL
        if follows and penalty == self.penalty and self.take_last_event(sums):
            self.updates += 1
        else:
            self.factorise(sums, penalty)
            self.updates = 0
        self.substitute(self.size - 1, self.beta)
        residual = entry(self.matrix + (self.size - 1) * self.stride, self.size - 1)
        for k in range(1, self.size - 1 if penalty else 0):
            residual = minus(residual, times(times(self.beta[k], self.beta[k]), Wide(penalty, 0)))
        self.residual_squares = max(residual.hi, 0.0)
        if self.has_constant:
            self.total_squares = self.spread
        if self.intercept and self.size >= WIDE_ENOUGH and self.updates < MOST_UPDATES:
            self.sums, self.n, self.changes, self.penalty = sums, sums.row.n, sums.changes, penalty
        return 0

    @cfunc
    def take_last_event(self, sums: Sums) -> cython.bint:
        """Bring the factor up to date with sums that have gained one event.

        The event shows in how it moved the means. False, and the factor is spoilt, if there is any
        doubt that the same columns are still to be dropped.
        """
        shape, last, x = address(sums.layout.shape), self.size - 1, self.spare
        own = sums_of(sums.row, shape.width)
        w = minus(own[0], self.diagonal[0])
        if not 1e-12 * own[0].hi < w.hi < 0.5 * own[0].hi:
            return False
        per_weight = over(Wide(1.0, 0.0), own[0])
        k: cython.int
        for k in range(1, self.size):
            v = self.variables[k]
            sums.vouch(v, 2)
            if ROUNDING * own[shape.axes[v].second].hi > 10 * self.noise[k]:  # an outlier
                return False
            mean = times(own[shape.axes[v].first], per_weight)
            moved = exact_sum(variables_of(sums.row)[v].pivot, -self.pivots[k])
            put(x, k, plus(minus(mean, entry(self.matrix, k)), moved))
            put(self.matrix, k, mean)
        w, self.diagonal[0] = over(times(own[0], self.diagonal[0]), w), own[0]
        for k in range(1, last):
            old, left = self.diagonal[k], tidy_entry(x, k)
            pull = times(w, left)
            new = plus(old, times(pull, left))
            if not old.hi and new.hi <= 1e-4 * self.noise[k]:
                continue
            if not (old.hi > 1e9 * self.noise[k] and new.hi < 1e4 * old.hi):
                return False
            inverse = over(Wide(1.0, 0.0), new)
            rotate_into(self.matrix + k * self.stride, x, times(pull, inverse), self.size, k)
            self.diagonal[k], w = new, times(w, times(old, inverse))
        line, left = self.matrix + last * self.stride, tidy_entry(x, last)
        put(line, last, plus(entry(line, last), times(times(w, left), left)))
        self.note_spreads(sums)
        self.spread = spread_of(sums.row, shape, self.variables[last]).hi
        return True

    @cfunc
    def factorise(self, sums: Sums, penalty: double) -> cython.int:
        implied: cython.bint = False
        if penalty and not self.intercept:  # it would hide a constant that features add up to
            self.factorise(sums, 0.0)
            implied = self.has_constant
        self.gather(sums)
        last = self.size - 1
        k: cython.int
        j: cython.int
        self.rank = 0
        for k in range(0 if self.intercept else last):  # the constant's products, which go next
            self.balanced[k] = entry(self.matrix, k)
        for k in range(last):
            line = self.matrix + k * self.stride
            if k and penalty:
                put(line, k, plus(entry(line, k), Wide(penalty, 0.0)))
            self.diagonal[k] = entry(line, k)
            if self.diagonal[k].hi <= self.noise[k] or not (k or self.intercept):
                self.diagonal[k] = Wide(0.0, 0.0)
                memset(line, 0, self.stride * sizeof(double))
                continue
            self.rank += 1
            eliminate(self.matrix, self.size, self.stride, k)
            for j in range(k + 1, self.size):
                self.noise[j] += cell(line, j)[0] * cell(line, j)[0] * self.noise[k]
        self.has_constant = (
            self.intercept or implied or (penalty == 0 and self.spans(self.balanced))
        )
        return 0

    @cfunc
    @exceptval(check=False)
    def spans(self, products: pointer[Wide]) -> cython.bint:
        """Whether the features explain a column, given its square and its product with each."""
        left = products[0]
        self.reduce(products)
        for k in range(1, self.size - 1):
            if self.diagonal[k].hi:
                left = minus(left, over(times(products[k], products[k]), self.diagonal[k]))
        return left.hi <= 1e-26 * products[0].hi

    @ccall
    def faded(self, sums: Sums) -> double:
        """How many of the coefficients cost no event, being of indicators that have decayed."""
        total = 0.0
        for k in range(1, self.size - 1 if sums.has_faded() else 0):
            if self.diagonal[k].hi and sums.is_indicator(self.variables[k]):
                total += max(1 - self.spreads[k] * self.weight / sums.row.squared_weight.hi, 0.0)
        return total

    @cfunc
    @exceptval(check=False)
    def reduce(self, values: pointer[Wide]) -> cython.void:
        """Take out of each column's value what the columns before it explain."""
        last = self.size - 1
        j: cython.int
        for k in range(last):
            if self.diagonal[k].hi:
                line = self.matrix + k * self.stride
                for j in range(k + 1, last):
                    values[j] = minus(values[j], times(entry(line, j), values[k]))

    @cfunc
    @exceptval(-1)
    def leverage(self, x: pointer[double]) -> double:
        """The variance of a prediction over that of noise of weight 1, for features 1 and up.

        It is infinite where collinear features leave the relation that they had in the data.
        """
        last, total = self.size - 1, 0.0
        left = cast(pointer[Wide], allocate(last * sizeof(Wide)))
        left[0] = Wide(1.0, 0.0)
        for k in range(1, last):
            left[k] = exact_sum(x[k], -self.pivots[k])
        self.reduce(left)
        for k in range(last):
            if self.diagonal[k].hi:
                total += rounded(left[k]) * rounded(left[k]) / self.diagonal[k].hi
            elif k:
                size = abs(x[k] - self.pivots[k]) + sqrt(abs(self.spreads[k]) / self.weight)
                if abs(left[k].hi) > 1e-7 * size + 1e3 * sqrt(self.noise[k] / self.weight):
                    total += INFINITY
        PyMem_Free(left)
        return total

    @cfunc
    @cython.inline
    def to_predict(self) -> pointer[Wide]:
        if not self.slopes:
            full: cython.bint = self.rank == self.size - 2 + self.intercept
            self.slopes = self.beta if full else self.balance()
        return self.slopes

    @cfunc
    def balance(self) -> pointer[Wide]:
        """Of the coefficients that fit equally well, the least in standard deviations.

        `beta` has 0 for whichever collinear features came last, so it depends on their names.
        """
        last = self.size - 1
        free = [
            j for j in range(1, last) if not self.diagonal[j].hi and self.spreads[j] > self.noise[j]
        ]
        memcpy(self.balanced, self.beta, last * sizeof(Wide))
        if not free:
            return self.balanced
        relations = np.zeros((len(free), last, 2))  # each is a change that leaves the fit as it is
        view: double[:, :, ::1] = relations
        relation = cast(pointer[Wide], address(view[0, 0, 0]))
        i: cython.int
        j: cython.int
        for i, j in enumerate(free):
            self.substitute(j, relation + i * last)
            relation[i * last + j] = Wide(-1.0, 0.0)
        units = np.sqrt(np.abs([0.0] + [self.spreads[k] for k in range(1, last)]))
        directions = relations[:, :, 0] * units
        lengths = np.linalg.norm(directions, axis=1)
        standardised = units * [self.beta[k].hi for k in range(last)]
        steps: double[::1] = np.linalg.lstsq(directions.T / lengths, -standardised)[0] / lengths
        for i in range(len(free)):
            add_multiple(self.balanced, Wide(steps[i], 0.0), relation + i * last, last)
        return self.balanced

    @cfunc
    @exceptval(check=False)
    def substitute(self, column: cython.int, out: pointer[Wide]) -> cython.void:
        """The coefficients of one column on those before it."""
        k: cython.int
        j: cython.int
        first: cython.int
        memset(self.spare, 0, self.stride * sizeof(double))
        for first in range((column - 1) & ~7, -1, -8):  # eight lines at a time, from the last
            end, lines = min(first + 8, column), self.matrix + first * self.stride
            for k in range(first, end):
                out[k] = tidy_entry(self.matrix + k * self.stride, column)
            if end < column:
                known = self.spare + 2 * end
                take_out_known(lines + 2 * end, self.stride, known, column - end, out + first)
            for j in range(end - 1, first - 1, -1):
                put(self.spare, j, out[j])
                for k in range(first, j):
                    out[k] = minus(out[k], times(entry(self.matrix + k * self.stride, j), out[j]))

    @cfunc
    @exceptval(check=False)
    def constant(self, column: cython.int, beta: pointer[Wide]) -> Wide:
        """The intercept of such a fit, with the pivots put back."""
        value = plus(beta[0], Wide(self.pivots[column], 0.0))
        k: cython.int
        for k in range(1, column):
            value = minus(value, times(beta[k], Wide(self.pivots[k], 0.0)))
        return value

    @cfunc
    @exceptval(check=False)
    def level(self) -> Wide:
        """The fitted value at the features' pivots, once `to_predict` has been called."""
        return plus(self.slopes[0], Wide(self.pivots[self.size - 1], 0.0))

    @cfunc
    @exceptval(check=False)
    def coefficient(self, k: cython.int) -> double:
        return rounded(self.beta[k] if k else self.constant(self.size - 1, self.beta))

    def coefficients(self) -> list[float]:
        """The intercept, 0 if there is none, and then the slopes."""
        return [self.coefficient(k) for k in range(self.size - 1)]

    def unidentified(self) -> set[int]:
        """The columns whose coefficients could change without changing the fit."""
        found: set[int] = set()
        if self.rank == self.size - 2 + self.intercept:
            return found
        relation = cast(pointer[Wide], allocate(self.size * sizeof(Wide)))
        j: cython.int
        k: cython.int
        for j in range(1, self.size - 1):
            if self.diagonal[j].hi == 0:
                found.add(j)
                self.substitute(j, relation)
                noise = sqrt(self.noise[j])
                blur = noise / sqrt(self.diagonal[0].hi)
                for k in range(1, j):
                    if self.diagonal[k].hi:
                        doubt = noise / sqrt(self.diagonal[k].hi)
                        blur += doubt * abs(self.pivots[k])
                        if abs(relation[k].hi) > 100 * doubt:
                            found.add(k)
                if self.intercept and abs(self.constant(j, relation).hi) > blur:
                    found.add(0)
        PyMem_Free(relation)
        return found
