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
    nogil,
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


# A feature counts as collinear if the others explain it to within about 8 roundings of its values.
ROUNDING = declare(cython.const[double], 8e-31)
# A feature has faded away once its variance is this small a share of its range squared.
FORGOTTEN = declare(cython.const[double], 1e-100)


@cfunc
@nogil
@exceptval(check=False)
def cell(line: pointer[double], i: cython.int) -> pointer[double]:
    """A line of the matrix is a run of tiles: eight high parts, then their eight low parts."""
    return line + 2 * (i & ~7) + (i & 7)


@cfunc
@nogil
@exceptval(check=False)
def entry(line: pointer[double], i: cython.int) -> Wide:
    return Wide(cell(line, i)[0], cell(line, i)[8])


@cfunc
@nogil
@exceptval(check=False)
def put(line: pointer[double], i: cython.int, value: Wide) -> cython.void:
    cell(line, i)[0], cell(line, i)[8] = value.hi, value.lo


@cfunc
@nogil
@exceptval(check=False)
def eliminate(
    matrix: pointer[double], size: cython.int, stride: cython.int, k: cython.int
) -> cython.void:
    """Take line k out of the later lines' upper triangle, and divide it by its diagonal."""
    line = matrix + k * stride
    inverse = over(Wide(1.0, 0.0), entry(line, k))
    tile = declare(double[16])
    first: cython.int
    lane: cython.int
    j: cython.int
    for first in range((k + 1) & ~7, size, 8):
        own = line + 2 * first
        for lane in range(16):
            tile[lane] = own[lane]
        for lane in range(8):
            scaled = times(Wide(tile[lane], tile[lane + 8]), inverse)
            own[lane], own[lane + 8] = scaled.hi, scaled.lo
        for j in range(k + 1, min(size, first + 8)):
            multiplier, later = entry(line, j), matrix + j * stride + 2 * first
            for lane in range(8):
                part = times(Wide(tile[lane], tile[lane + 8]), multiplier)
                left = minus(Wide(later[lane], later[lane + 8]), part)
                later[lane], later[lane + 8] = left.hi, left.lo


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

    def __init__(self, variables: list[int], intercept: bool) -> None:
        size: cython.int = len(variables) + 1
        self.size, self.stride, self.intercept = size, 2 * ((size + 7) & ~7), intercept
        doubles = size * (self.stride + 10) + 8
        self.memory = memset(allocate(doubles * sizeof(double)), 0, doubles * sizeof(double))
        self.matrix = cast(pointer[double], (cast(cython.size_t, self.memory) + 63) & ~63)
        self.diagonal = cast(pointer[Wide], self.matrix + size * self.stride)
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
        squares = 0.0
        for i in range(1, self.size):
            v, line = self.variables[i], self.matrix + i * self.stride
            variable = variables_of(sums.row)[v]
            put(self.matrix, i, own[shape.axes[v].first])
            for j in range(i & ~7, self.size):
                put(line, j, own[terms.pairs[v * terms.capacity + self.variables[j]]])
            squares = own[shape.axes[v].second].hi
            self.pivots[i] = variable.pivot
            self.noise[i] = ROUNDING * (100 * squares + own[0].hi * variable.pivot * variable.pivot)
            if variable.flags & SUBTRACTED:
                self.noise[i] += 1e-9 * variable.floor
            if variable.flags & FADED:
                reach = variable.high - variable.low
                self.noise[i] += max(FORGOTTEN * own[0].hi * reach * reach, 1e-290)
            first = own[shape.axes[v].first].hi * self.intercept
            self.spreads[i] = squares - first * (first / own[0].hi)
        self.total_squares, self.weight = squares, own[0].hi
        return 0

    @cfunc
    def solve(self, sums: Sums, penalty: double) -> cython.int:
        implied: cython.bint = False
        if (
            penalty and not self.intercept
        ):  # a penalty would hide a constant that features add up to
            self.solve(sums, 0.0)
            implied = self.has_constant
        self.gather(sums)
        last = self.size - 1
        k: cython.int
        j: cython.int
        self.rank, self.slopes = 0, cython.NULL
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
        self.substitute(last, self.beta)
        residual = entry(self.matrix + last * self.stride, last)
        if penalty:
            for k in range(1, last):
                residual = minus(
                    residual, times(times(self.beta[k], self.beta[k]), Wide(penalty, 0))
                )
        self.residual_squares = max(residual.hi, 0.0)
        self.has_constant = (
            self.intercept or implied or (penalty == 0 and self.spans(self.balanced))
        )
        if self.has_constant:
            self.total_squares = self.spread
        return 0

    @cfunc
    @exceptval(check=False)
    def spans(self, products: pointer[Wide]) -> cython.bint:
        """Whether the features explain a column, given its square and then its product with
        each.
        """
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
        for k in range(column - 1, -1, -1):
            line = self.matrix + k * self.stride
            value = entry(line, column)
            for j in range(column - 1, k, -1):
                value = minus(value, times(entry(line, j), out[j]))
            out[k] = value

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
