"""Memory outside Python's objects."""

import cython
from cython import cfunc
from cython.cimports.cpython.mem import PyMem_Malloc


@cfunc
def allocate(size: cython.size_t) -> cython.p_void:
    memory = PyMem_Malloc(size + 1)
    if not memory:
        raise MemoryError
    return memory
