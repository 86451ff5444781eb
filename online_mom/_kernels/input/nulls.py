"""A column with nulls, through Arrow's C stream. polars takes far longer to fill them in."""

from typing import Any

import cython
import numpy as np
from cython import address, cast, cfunc, declare, double, exceptval, longlong, nogil, pointer
from cython.cimports.cpython.pycapsule import PyCapsule_GetPointer
from cython.cimports.libc.math import NAN
from cython.cimports.online_mom._kernels.foreign import ArrowArray, ArrowArrayStream

if not cython.compiled:
    from .columns import Column, load_into


@cfunc
@nogil
@exceptval(check=False)
def copy_chunk(chunk: pointer[ArrowArray], column: Column, out: pointer[double]) -> cython.void:
    validity = cast(cython.p_uchar, chunk.buffers[0])
    start: longlong
    i: longlong
    for start in range(chunk.offset, chunk.offset + chunk.length, 32):
        count: longlong = min(32, chunk.offset + chunk.length - start)
        load_into(column, start, count, out)
        bits: cython.ulonglong = 0
        for i in range((start % 8 + count + 7) // 8 if validity else 0):
            bits |= cast(cython.ulonglong, validity[start // 8 + i]) << (8 * i)
        bits >>= start % 8
        for i in range(count if validity else 0):
            out[i] = out[i] if bits >> i & 1 else NAN
        out += count


def doubles_with_nan(values: Any, kind: str) -> Any:
    """`kind` is the `struct` code of the column's own type: d, f, q or i."""
    capsule, result = values.__arrow_c_stream__(), np.empty(len(values))
    stream = cast(pointer[ArrowArrayStream], PyCapsule_GetPointer(capsule, "arrow_array_stream"))
    column = Column(cython.NULL, 8 if kind in "dq" else 4, ord(kind))
    out: double[::1] = result
    chunk, done = declare(ArrowArray), declare(longlong, 0)
    while not stream.get_next(stream, address(chunk)) and chunk.release:
        column.data = cast(cython.p_char, chunk.buffers[1])
        if chunk.length and done + chunk.length <= len(out):
            with nogil:
                copy_chunk(address(chunk), column, address(out[done]))
        done += chunk.length
        chunk.release(address(chunk))
    if done != len(out):
        raise RuntimeError("the column changed while it was read")
    return result
