"""Reading numpy columns a chunk at a time, whatever their stride, and checking their values."""

import cython
from cython import cast, cfunc, declare, double, exceptval, nogil, pointer, sizeof, struct
from cython.cimports.cpython.buffer import PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from cython.cimports.libc.math import INFINITY, rint
from cython.cimports.libc.string import memcpy

# Rows that are read together, and stay in the cache.
CHUNK = declare(cython.const[cython.int], 1024)

Column = struct(data=cython.p_char, stride=cython.Py_ssize_t, kind=cython.char)
Support = struct(low=double, high=double, whole=cython.bint)
ANYTHING = declare(Support, Support(-INFINITY, INFINITY, False))


@cfunc
def column_of(array: object, size: cython.Py_ssize_t) -> Column:
    """Point into an array of 4- or 8-byte numbers, which the caller must keep alive."""
    view = cython.declare(cython.Py_buffer)
    PyObject_GetBuffer(array, cython.address(view), PyBUF_RECORDS_RO)
    fits = view.ndim == 1 and view.shape[0] == size
    code = view.format[0]
    known = code in b"dfilq"
    code = ord("i") if code in b"ilq" and view.itemsize == 4 else code
    column = Column(cast(cython.p_char, view.buf), view.strides[0] if fits else 0, code)
    PyBuffer_Release(cython.address(view))
    if not (fits and known):
        raise TypeError(f"expected a native numeric column of {size} values")
    return column


@cfunc
@nogil
@exceptval(check=False)
def integer_at(column: Column, i: cython.Py_ssize_t) -> cython.longlong:
    return cast(cython.p_longlong, column.data + i * column.stride)[0]


@cfunc
@nogil
@exceptval(check=False)
def is_direct(column: Column) -> cython.bint:
    return column.kind == ord("d") and column.stride == sizeof(double)


@cfunc
@nogil
@cython.inline
@exceptval(check=False)
def double_of(whole: cython.ulonglong) -> double:
    """The nearest to a signed integer. AVX2 has no vector cast, so each half goes into a double."""
    high, low = declare(double, 0), declare(double, 0)
    bits: cython.ulonglong = whole >> 32 ^ cast(cython.ulonglong, 0x4530000080000000)
    memcpy(cython.address(high), cython.address(bits), 8)
    bits = whole << 32 >> 32 | cast(cython.ulonglong, 0x4330000000000000)
    memcpy(cython.address(low), cython.address(bits), 8)
    return (high - (2.0**84 + 2.0**63 + 2.0**52)) + low


@cfunc
@nogil
@exceptval(check=False)
def load(
    column: Column, start: cython.Py_ssize_t, count: cython.int, scratch: pointer[double]
) -> pointer[double]:
    """Contiguous doubles: the column's own where it has them, else a copy in `scratch`."""
    data = column.data + start * column.stride
    i: cython.int
    if is_direct(column):
        return cast(pointer[double], data)
    if column.kind == ord("d"):
        for i in range(count):
            scratch[i] = cast(pointer[double], data + i * column.stride)[0]
    elif column.kind == ord("f") and column.stride == sizeof(cython.float):
        for i in range(count):
            scratch[i] = cast(cython.p_float, data)[i]
    elif column.kind == ord("f"):
        for i in range(count):
            scratch[i] = cast(cython.p_float, data + i * column.stride)[0]
    elif column.kind == ord("i") and column.stride == sizeof(cython.int):
        for i in range(count):
            scratch[i] = cast(cython.p_int, data)[i]
    elif column.kind == ord("i"):
        for i in range(count):
            scratch[i] = cast(cython.p_int, data + i * column.stride)[0]
    elif column.stride == sizeof(cython.longlong):
        for i in range(count):
            scratch[i] = double_of(cast(cython.p_longlong, data)[i])
    else:
        for i in range(count):
            scratch[i] = cast(double, cast(cython.p_longlong, data + i * column.stride)[0])
    return scratch


@cfunc
@nogil
@exceptval(check=False)
def load_into(
    column: Column, start: cython.Py_ssize_t, count: cython.int, out: pointer[double]
) -> cython.void:
    values = load(column, start, count, out)
    if values != out:
        memcpy(out, values, count * sizeof(double))


@cfunc
@nogil
@exceptval(check=False)
def outside(x: double, support: Support) -> cython.bint:
    """NaN is missing, not outside."""
    return (x < support.low) | (x > support.high) | (support.whole & (abs(rint(x) - x) > 0))


@cfunc
@nogil
@exceptval(check=False)
def any_outside(x: pointer[double], count: cython.int, support: Support) -> cython.bint:
    found: cython.longlong = 0
    i: cython.int
    for i in range(count):
        found += (x[i] < support.low) | (x[i] > support.high)
    if support.whole:
        for i in range(count):
            found += abs(rint(x[i]) - x[i]) > 0
    return found > 0


@cfunc
def first_outside(
    column: Column, first: cython.Py_ssize_t, stop: cython.Py_ssize_t, support: Support
) -> tuple:
    """The position and the value of the first number outside the support, or None."""
    scratch = declare(double[1024])
    start: cython.Py_ssize_t
    i: cython.int
    with nogil:
        for start in range(first, stop, 1024):
            count: cython.int = min(CHUNK, stop - start)
            values = load(column, start, count, scratch)
            for i in range(count if any_outside(values, count, support) else 0):
                if outside(values[i], support):
                    with cython.gil:
                        return start + i, values[i]
    return None
