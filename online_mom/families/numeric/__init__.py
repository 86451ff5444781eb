"""`from_scipy`: the method of moments for any distribution in scipy."""

from online_mom.families.numeric.scipy_class import _make, from_scipy

__all__ = ["_make", "from_scipy"]  # pickles of release 0.1 name the first
