"""Data whose spread is so small beside their mean that the usual formulas lose digits."""

from importlib import import_module
from typing import Any

import numpy as np

NARROW = 4e-6  # the squared CV below which the series in mended.py beat scipy's own formulas


def is_narrow(squared_cv: Any) -> bool:
    """Never of an array: a table takes only moments from scipy, and those keep their digits."""
    return not isinstance(squared_cv, np.ndarray) and bool(squared_cv < NARROW)


def log1p(x: Any) -> Any:
    """With the tiny imaginary step of a derivative, numpy's would drop small values."""
    if isinstance(x, np.ndarray) and x.dtype.kind == "c":
        return np.log1p(x.real) + 1j * x.imag / (1 + x.real)
    return np.log1p(x)


def mended_law(name: str) -> Any:
    """A distribution of mended.py, which is slow to import because scipy.stats is."""
    return getattr(import_module("online_mom.families.mended"), name)
