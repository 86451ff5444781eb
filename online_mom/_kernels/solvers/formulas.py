"""Running a family's Python formulas at C's speed.

families/recording.py calls a formula once with stand-ins for its numbers, and writes down the
arithmetic as a `Program`. This runs that program on other numbers.
"""

from collections.abc import Callable
from typing import Any

import cython
import numpy as np
from cython import (
    address,
    cast,
    cclass,
    cfunc,
    declare,
    double,
    exceptval,
    final,
    pointer,
    sizeof,
    struct,
)
from cython.cimports.cpython.exc import PyErr_Occurred
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.libc.math import erfc, exp, expm1, fabs, floor, log, log1p, pow, sqrt
from cython.cimports.online_mom._kernels.foreign import (
    PyUFuncGenericFunction,
    PyUFuncObject,
    npy_intp,
)

from online_mom.errors import Error

if not cython.compiled:
    from ..arithmetic.elementary import exp_less_one
    from ..arithmetic.memory import allocate


# The operations that `run` does itself, in the order of its cases. It calls any other ufunc.
OPERATIONS = (
    "add", "subtract", "multiply", "divide", "negative", "absolute", "sqrt", "exp", "log", "expm1",
    "log1p", "power", "floor", "ndtr", "less", "less_equal", "equal", "where",
)  # fmt: skip
MOST_PATHS = declare(cython.const[cython.int], 12)

# A comparison on which the formula branched has the outcome that it `expects`. Others have -1.
# `first` and `second` are the first two operands, or null for the result of the last arithmetic,
# which is quicker to keep at hand than to read back.
Step = struct(
    operation=cython.int,
    expects=cython.int,
    result=pointer[double],
    operands=cython.p_double[4],
    first=pointer[double],
    second=pointer[double],
    count=cython.int,
    loop=cython.p_void,
    data=cython.p_void,
)


@final
@cclass
class Program:
    """One path through a formula. Its cells hold the inputs, then constants and steps' results."""

    cells: double[::1]
    steps: pointer[Step]
    end: pointer[Step]
    results: pointer[pointer[double]]  # ends with a null

    def __init__(self, cells: list[float], steps: list[Any], results: list[int]) -> None:
        """A step has a name from `OPERATIONS` or a ufunc, its cells, and what it expects."""
        self.cells = np.array(cells)
        memory = allocate(len(steps) * sizeof(Step) + (len(results) + 1) * sizeof(cython.p_void))
        self.steps = self.end = cast(pointer[Step], memory)
        last = declare(pointer[double], cython.NULL)
        for operation, operands, result, expects in steps:
            step = self.end
            self.end += 1
            step.count, step.expects, step.result = len(operands), expects, self.cell(result)
            for i in range(4):
                step.operands[i] = self.cell(operands[min(i, step.count - 1)])
            step.first = cython.NULL if step.operands[0] == last else step.operands[0]
            step.second = cython.NULL if step.operands[1] == last else step.operands[1]
            last = last if step.expects >= 0 else step.result
            if operation in OPERATIONS:
                step.operation = OPERATIONS.index(operation)
            else:
                ufunc = cast(pointer[PyUFuncObject], cast(cython.p_void, operation))
                at: cython.int = operation.types.index("d" * step.count + "->d")
                step.operation, step.loop = -1, cast(cython.p_void, ufunc.functions[at])
                step.data = ufunc.data[at] if ufunc.data else cython.NULL
        self.results = cast(pointer[pointer[double]], self.end)
        for i in range(len(results)):
            self.results[i] = self.cell(results[i])
        self.results[len(results)] = cython.NULL

    def __dealloc__(self) -> None:
        PyMem_Free(self.steps)

    @cfunc
    def cell(self, place: cython.Py_ssize_t) -> pointer[double]:
        return address(self.cells[place])

    @cfunc
    @cython.inline
    @exceptval(-1)
    def run(self, inputs: pointer[double], count: cython.int, out: pointer[double]) -> cython.bint:
        """False if these inputs would take the formula down another path."""
        # Cell by cell: one wide copy would have to wait for the narrow writes before it.
        cells = cast(pointer[cython.volatile[double]], address(self.cells[0]))
        i: cython.int
        for i in range(count):
            cells[i] = inputs[i]
        step = self.steps
        truth: cython.int
        a: double
        last: double = 0
        while step != self.end:
            a, b = step.first[0] if step.first else last, step.second[0] if step.second else last
            operation = step.operation
            if operation == 0:
                a += b
            elif operation == 1:
                a -= b
            elif operation == 2:
                a *= b
            elif operation == 3:
                a /= b
            elif operation == 4:
                a = -a
            elif operation == 5:
                a = fabs(a)
            elif operation == 6:
                a = sqrt(a)
            elif operation == 7:
                a = exp(a)
            elif operation == 8:
                a = log(a)
            elif operation == 9:
                a = exp_less_one(a) if fabs(a) < 700 else expm1(a)
            elif operation == 10:
                a = log1p(a)
            elif operation == 11:
                a = pow(a, b)
            elif operation == 12:
                a = floor(a)
            elif operation == 13:
                a = erfc(-a * 0.7071067811865476) / 2
            elif operation in (14, 15, 16):
                truth = a < b if operation == 14 else a <= b if operation == 15 else a == b
                if step.expects == truth:
                    step += 1
                    continue
                if step.expects >= 0:
                    return False
                a = truth
            elif operation == 17:
                a = b if a != 0 else step.operands[2][0]
            else:
                a = call_loop(step)
            step.result[0] = last = a
            step += 1
        i = 0
        while self.results[i]:
            out[i] = self.results[i][0]
            i += 1
        return True


@cfunc
@exceptval(-1.5, check=True)
def call_loop(step: pointer[Step]) -> double:
    """Call a ufunc's inner loop on one element."""
    places, strides, one = declare(cython.p_char[5]), declare(npy_intp[5]), declare(npy_intp, 1)
    for i in range(step.count + 1):
        places[i] = cast(cython.p_char, step.operands[i] if i < step.count else step.result)
        strides[i] = sizeof(double)
    cast(PyUFuncGenericFunction, step.loop)(places, address(one), strides, step.data)
    return -1.5 if PyErr_Occurred() else step.result[0]


@final
@cclass
class Formula:
    """A Python function of a family and some numbers, with the paths through it met so far."""

    function: Any
    record: Any
    programs: list
    recordable: cython.bint

    def __init__(self, function: Callable[..., Any], record: Callable[..., Any]) -> None:
        """`record(function, family, inputs)` gives the `Program` of that call, or None."""
        self.function, self.record, self.programs, self.recordable = function, record, [], True

    @cfunc
    @cython.inline
    @exceptval(-1)
    def evaluate(
        self, family: Any, inputs: pointer[double], count: cython.int, out: pointer[double]
    ) -> cython.bint:
        """False if the formula has no answer for single numbers such as these."""
        for i in range(len(self.programs)):
            if cast(Program, self.programs[i]).run(inputs, count, out):
                return True
        return self.evaluate_slowly(family, inputs, count, out)

    @cfunc
    @exceptval(-1)
    def evaluate_slowly(
        self, family: Any, inputs: pointer[double], count: cython.int, out: pointer[double]
    ) -> cython.bint:
        numbers = [np.float64(inputs[i]) for i in range(count)]
        with np.errstate(all="ignore"):
            if self.recordable and len(self.programs) < MOST_PATHS:
                program: Program = self.record(self.function, family, numbers)
                self.recordable = program is not None
                if self.recordable and program.run(inputs, count, out):
                    self.programs.append(program)
                    return True
            try:
                for i, value in enumerate(self.function(family, *numbers)):
                    out[cast(cython.int, i)] = value
            except Error:
                raise
            except (ArithmeticError, ValueError, TypeError, LookupError):
                return False
        return True
