"""One picture for each kind of result."""

from typing import Any

from online_mom.contract import Contract
from online_mom.errors import Error
from online_mom.extras import require
from online_mom.inference.estimate import Estimate


def plot(obj: Any, data: Any = None, *, x: str | None = None, y: str | None = None) -> Any:
    """A matplotlib figure of a fit: a density, a curve, or parameters by time or by group.

    `data` is drawn under a single fit: values for a family, or a pair (x, y) for a regression.
    `x` and `y` say what the values and the target are called.

    >>> handle = np.random.default_rng(0).gamma(2, 100, 500)
    >>> g = om.Gamma()
    >>> g.update_many(handle)
    >>> om.plot(g, handle, x="handle time (s)").savefig("handle.png")
    """
    require("plot", "plotting")
    if not isinstance(obj, Contract | Estimate):
        raise Error(f"plot draws an accumulator, estimator or scope, not {type(obj).__name__}")
    from online_mom.plots.choice import figure_of

    return figure_of(obj, data, x, y)
