"""`derive`: the method of moments worked by SymPy, which is imported only once it is needed."""

from online_mom.families.symbolic.derived import _make, derive

__all__ = ["_make", "derive"]  # pickles of release 0.1 name the first
