# The one CPython call that Cython's own declarations lack.
from cpython.object cimport PyTypeObject

cdef extern from "Python.h":
    ctypedef struct PyMethodDef:
        pass

    ctypedef struct PyMethodDescrObject:
        PyMethodDef* d_method

    object PyDescr_NewMethod(PyTypeObject* owner, PyMethodDef* method)
