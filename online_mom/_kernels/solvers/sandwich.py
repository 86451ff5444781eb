"""A regression's residual and whitened regressors, and the sums of their products.

Such sums cancel badly, so they are formed in double length. What comes out is well conditioned.
"""

from typing import Any

import cython
import numpy as np
from cython import address, cast, cclass, cfunc, declare, double, exceptval, final, pointer
from cython.cimports.libc.math import sqrt

from online_mom.errors import PrecisionLost

if not cython.compiled:
    from ..arithmetic.wide import Wide, add_multiple, exact_sum, minus, plus, rounded, times
    from ..states.sums import Sums
    from ..sums.row import sums_of, variables_of
    from .least_squares import Solution, entry


@cfunc
def wides(array: Any) -> pointer[Wide]:
    """The start of a matrix of (high, low) pairs."""
    view: double[:, :, ::1] = array
    return cast(pointer[Wide], address(view[0, 0, 0]))


@cfunc
def flipped_product(a: Any, b: Any) -> Any:
    """The transpose of a @ b."""
    inner: cython.int = b.shape[0]
    size: cython.int = b.shape[1]
    result = np.zeros((len(a), size, 2))
    out, left, right = wides(result), wides(a), wides(b)
    i: cython.int
    k: cython.int
    for i in range(len(a)):
        for k in range(inner):
            add_multiple(out + i * size, left[i * inner + k], right + k * size, size)
    return result.transpose(1, 0, 2).copy()


@cfunc
@exceptval(check=False)
def term_sum(sums: Sums, a: cython.int, b: cython.int, c: cython.int, d: cython.int) -> Wide:
    """The sum of a product of variables, counted from 1, with 0 for the constant.

    A full layout lists its terms in the order of the combinatorial number system.
    """
    a, b, c, d = max(a, b), min(a, b), max(c, d), min(c, d)
    a, b, c, d = max(a, c), max(b, d), min(a, c), min(b, d)
    b, c = max(b, c), min(b, c)
    at = a * (a + 1) // 2 + b
    if sums.layout.order == 3:
        at = a * (a + 1) * (a + 2) // 6 + b * (b + 1) // 2 + c
    elif sums.layout.order == 4:
        at = a * (a + 1) * (a + 2) * (a + 3) // 24 + b * (b + 1) * (b + 2) // 6
        at += c * (c + 1) // 2 + d
    return sums_of(sums.row, sums.layout.shape.width)[at]


@final
@cclass
class Basis:
    """Linear forms in a solution's columns: `rank` orthonormal regressors, then the residual.

    It is valid until the solution is solved again.
    """

    solution: Solution
    forms: Any
    moved: Any
    rank = declare(cython.int, visibility="readonly")
    # The least-squares coefficients of the whitened regressors,
    effects = declare(object, visibility="readonly")
    # and the matrix that turns a change in them into one in the intercept and the slopes.
    loadings = declare(object, visibility="readonly")

    def __init__(self, solution: Solution) -> None:
        size, last = solution.size, solution.size - 1
        self.solution, self.rank, self.moved = solution, solution.rank, 0.0
        self.forms = np.zeros((self.rank + 1, size, 2))
        self.effects, self.loadings = np.empty(self.rank), np.zeros((last, self.rank))
        effects: double[::1] = self.effects
        loadings: double[:, ::1] = self.loadings
        form = wides(self.forms)
        i: cython.int = 0
        j: cython.int
        k: cython.int
        for j in range(size):
            if j < last and not solution.diagonal[j].hi:
                continue
            scale = 1.0 if j == last else 1 / sqrt(solution.diagonal[j].hi)
            solution.substitute(j, form)
            constant = -rounded(solution.constant(j, form)) if j else 1.0
            for k in range(j):
                form[k] = times(form[k], Wide(-scale, 0.0))
            form[j] = Wide(scale, 0.0)
            if j < last:
                effects[i] = rounded(entry(solution.matrix + j * solution.stride, last)) / scale
                loadings[0, i] = constant * scale
                for k in range(1, j + 1):
                    loadings[k, i] = rounded(form[k])
            form += size
            i += 1

    def move(self, step: Any) -> None:
        """Leave least squares: add `step` to the whitened coefficients of the solution."""
        solution, forms = self.solution, wides(self.forms)
        size = solution.size
        i: cython.int
        for i in range(self.rank):
            add_multiple(solution.beta, Wide(step[i], 0.0), forms + i * size, size - 1)
            add_multiple(forms + self.rank * size, Wide(-step[i], 0.0), forms + i * size, size)
        solution.residual_squares += step @ (2 * self.moved + step)
        self.moved, solution.slopes = self.moved + step, cython.NULL

    def at(self, values: list[float]) -> Any:
        """The whitened regressors, given a value for each feature."""
        solution, form = self.solution, wides(self.forms)
        result = np.empty(self.rank)
        out: double[::1] = result
        i: cython.int
        k: cython.int
        for i in range(self.rank):
            total = form[0]
            for k in range(1, solution.size - 1):
                total = plus(total, times(form[k], exact_sum(values[k - 1], -solution.pivots[k])))
            out[i] = rounded(total)
            form += solution.size
        return result

    @cfunc
    @exceptval(check=False)
    def variable(self, k: cython.int) -> cython.int:
        return self.solution.variables[k] + 1 if k else 0

    @cfunc
    def about(self, sums: Sums) -> Any:
        """The forms, in deviations from the pivots of these sums."""
        solution, result = self.solution, self.forms.copy()
        i: cython.int
        k: cython.int
        forms = wides(result)
        for k in range(1, solution.size):
            pivot = variables_of(sums.row)[solution.variables[k]].pivot
            step = exact_sum(solution.pivots[k], -pivot)
            for i in range(self.rank + 1):
                form = forms + i * solution.size
                form[0] = minus(form[0], times(form[k], step))
        return result

    def forms_in(self, sums: Sums) -> Any:
        """The forms, on the constant and on each variable of these sums less its pivot."""
        forms = np.zeros((self.rank + 1, sums.layout.shape.width + 1))
        forms[:, [self.variable(k) for k in range(self.solution.size)]] = self.about(sums).sum(
            axis=2
        )
        return forms

    def products(self, other: "Basis", sums: Sums) -> Any:
        """The sum of each whitened regressor times each of another basis, and its residual."""
        rows, columns = self.solution.size, other.solution.size
        middle = np.empty((rows, columns, 2))
        out = wides(middle)
        i: cython.int
        j: cython.int
        for i in range(rows):
            for j in range(columns):
                out[i * columns + j] = term_sum(sums, self.variable(i), other.variable(j), 0, 0)
        result = flipped_product(other.about(sums), flipped_product(self.about(sums), middle))
        return result[: self.rank].sum(axis=2)

    def constant(self, sums: Sums) -> Any:
        """The sum of each whitened regressor."""
        middle = np.empty((self.solution.size, 1, 2))
        out = wides(middle)
        for i in range(self.solution.size):
            out[i] = term_sum(sums, self.variable(i), 0, 0, 0)
        return flipped_product(self.about(sums), middle).sum(axis=2)[0, : self.rank]

    def filling(self, fit: "Basis", sums: Sums) -> Any:
        """The sum of each pair of whitened regressors times the squared residual of `fit`."""
        if sums.layout.order != 4:
            raise TypeError("a filling needs sums of order 4")
        size, reach = self.solution.size, fit.solution.size
        forms, residual = self.about(sums), fit.about(sums)[fit.rank :]
        worst = max(self.sizes(forms[: self.rank], sums), default=0) * fit.sizes(residual, sums)[0]
        middle = np.zeros((size, size, 2))
        out, e = wides(middle), wides(residual)
        i: cython.int
        j: cython.int
        k: cython.int
        m: cython.int
        for i in range(size):
            for j in range(i + 1):
                a, b, total = self.variable(i), self.variable(j), Wide(0.0, 0.0)
                for k in range(reach):
                    inner = Wide(0.0, 0.0)
                    for m in range(reach):
                        term = term_sum(sums, a, b, fit.variable(k), fit.variable(m))
                        inner = plus(inner, times(term, e[m]))
                    total = plus(total, times(inner, e[k]))
                out[i * size + j] = out[j * size + i] = total
        result = flipped_product(forms, flipped_product(forms, middle))
        result = result[: self.rank, : self.rank].sum(axis=2)
        # Wide sums are good to about 1e-31 of their largest terms. Five digits must survive.
        if not 1e-26 * worst * worst <= result.trace() / max(self.rank, 1) and self.rank:
            if fit.solution.residual_squares > fit.solution.noise[reach - 1]:
                raise PrecisionLost(
                    "robust errors have lost their digits: the fit is too close to exact, "
                    "or the features to collinear"
                )
            result[:] = 0.0
        return result

    @cfunc
    def sizes(self, forms: Any, sums: Sums) -> Any:
        """The 4-norm that each form would have if nothing in it cancelled."""
        norms = []
        k: cython.int
        for k in range(self.solution.size):
            v = self.variable(k)
            if v:
                sums.vouch(v - 1, 4)
            norms.append(abs(term_sum(sums, v, v, v, v).hi) ** 0.25)
        return abs(forms[:, :, 0]) @ norms
