# What the kernels need of CPython, numpy, Arrow and the compiler, and Cython's own declarations lack.
from cpython.object cimport PyTypeObject

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        const char* ml_doc

    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)

cdef extern from "numpy/ndarraytypes.h":
    ctypedef Py_ssize_t npy_intp

cdef extern from "numpy/ufuncobject.h":
    ctypedef void (*PyUFuncGenericFunction)(char**, const npy_intp*, const npy_intp*, void*) noexcept

    ctypedef struct PyUFuncObject:
        PyUFuncGenericFunction* functions
        void** data

cdef extern from *:
    void prefetch "PREFETCH"(const void* place) noexcept nogil  # setup.py names the compiler's

# Arrow's C data interface, whose layout its specification fixes.
cdef struct ArrowArray:
    long long length, null_count, offset, n_buffers, n_children
    const void** buffers
    void* children
    void* dictionary
    void (*release)(ArrowArray*) noexcept
    void* private_data

cdef struct ArrowArrayStream:
    void* get_schema
    int (*get_next)(ArrowArrayStream*, ArrowArray*) noexcept
    void* get_last_error
    void* release
    void* private_data
