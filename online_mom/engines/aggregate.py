"""The one entry point for frames of every kind."""

from typing import Any

from online_mom.engines.local import Recipe


def aggregate(
    frame: Any,
    template: Any,
    x: Any,
    y: Any = None,
    *,
    by: Any = None,
    t: Any = None,
    w: Any = None,
) -> Any:
    """A clone of `template`, fed the named columns of a frame. With `by`, a `Grouped` of it.

    `x` is a list of names for a regression or cross moments, and `by` one for tuple keys.

    >>> calls = {"queue": ["help", "sales", "help"], "handle": [30, 200, 50]}
    >>> om.aggregate(calls, om.Moments(), x="handle", by="queue")["help"].mean
    40.0
    """
    return Recipe.of(template, x, y, by, t, w).reduce(frame)
