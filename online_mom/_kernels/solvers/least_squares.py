"""Least squares from cross moments, by symmetric elimination in double-length arithmetic."""

import cython
from cython import (
    address,
    cast,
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
from cython.cimports.libc.math import sqrt
from cython.cimports.libc.string import memset

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..arithmetic.wide import Wide, minus, over, plus, rounded, times
    from ..states.sums import Sums, new_sums
    from ..sums.revert import spread_of
    from ..sums.row import SUBTRACTED, move_pivot, sums_of, variables_of


# A feature counts as collinear if the others explain it to within about 8 roundings of its values.
ROUNDING = declare(cython.const[double], 8e-31)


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
    pivots: pointer[double]
    noise: pointer[double]
    variables: pointer[cython.int]
    intercept: cython.bint
    rank = declare(cython.int, visibility="readonly")
    residual_squares = declare(double, visibility="readonly")
    total_squares = declare(double, visibility="readonly")  # about the mean, if with intercept

    def __init__(self, variables: list[int], intercept: bool) -> None:
        size: cython.int = len(variables) + 1
        self.size, self.stride, self.intercept = size, 2 * ((size + 7) & ~7), intercept
        doubles = size * (self.stride + 7) + 8
        self.memory = memset(allocate(doubles * sizeof(double)), 0, doubles * sizeof(double))
        self.matrix = cast(pointer[double], (cast(cython.size_t, self.memory) + 63) & ~63)
        self.diagonal = cast(pointer[Wide], self.matrix + size * self.stride)
        self.beta = self.diagonal + size
        self.pivots = cast(pointer[double], self.beta + size)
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
        self.total_squares = squares
        if self.intercept:
            self.total_squares = spread_of(sums.row, shape, self.variables[self.size - 1]).hi
        return 0

    @cfunc
    def solve(self, sums: Sums, penalty: double) -> cython.int:
        self.gather(sums)
        last = self.size - 1
        k: cython.int
        j: cython.int
        self.rank = 0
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
        return 0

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
        """The fitted value at the features' pivots."""
        return plus(self.beta[0], Wide(self.pivots[self.size - 1], 0.0))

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
