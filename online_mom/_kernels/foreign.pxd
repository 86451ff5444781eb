# What the kernels need of CPython, numpy and the compiler, and Cython's own declarations lack.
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
