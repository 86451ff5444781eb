"""The entry points for frames of every kind."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from online_mom.engines.local import Recipe
from online_mom.errors import Error

_ENGINES = {"dask": "on_dask", "pyspark": "on_spark"}


def _engine(frame: Any) -> Any:
    """The module for a distributed frame, or None. Neither library is imported for a local one."""
    name = _ENGINES.get(type(frame).__module__.partition(".")[0])
    if name is None:
        return None
    engine = import_module(f"online_mom.engines.{name}")
    if not isinstance(frame, engine.DataFrame):
        raise Error(f"expected a DataFrame of dask.dataframe or pyspark.sql, not {type(frame)}")
    return engine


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

    `x` is a list of names for a regression or cross moments, and `by` one for tuple keys. Each
    partition of a Dask or Spark frame is reduced where it lies, and only states travel.

    >>> calls = {"queue": ["help", "sales", "help"], "handle": [30, 200, 50]}
    >>> om.aggregate(calls, om.Moments(), x="handle", by="queue")["help"].mean
    40.0
    """
    recipe, engine = Recipe.of(template, x, y, by, t, w), _engine(frame)
    if not engine:
        return recipe.reduce(frame)
    recipe.check_shardable(frame)
    return engine.aggregate(frame, recipe)


def estimates(
    frame: Any,
    template: Any,
    x: Any,
    y: Any = None,
    *,
    by: Any,
    t: Any = None,
    w: Any = None,
    params: Sequence[Any] | None = None,
) -> Any:
    """As `aggregate`, but the result is a lazy Dask or Spark frame that the driver never holds.

    It has a row for each key: the `by` columns, those of `to_frame`, and `state` for `om.loads`.
    `params` keeps only the parameters and figures that it names. A streaming Spark frame gives a
    new row whenever a key has had events.

    >>> import dask.dataframe as dd
    >>> calls = dd.from_dict({"queue": ["a", "a", "a"], "handle": [30, 100, 50]}, npartitions=2)
    >>> om.estimates(calls, om.Moments(1), x="handle", by="queue").compute().iloc[0, :4].tolist()
    ['a', np.int64(3), np.int64(0), np.float64(60.0)]
    """
    engine = _engine(frame)
    if not engine:
        raise Error("estimates takes a Dask or Spark frame: for others, aggregate(...).to_frame()")
    from online_mom.engines.estimate_rows import Rows

    recipe = Recipe.of(template, x, y, by, t, w)
    recipe.check_shardable(frame)
    return engine.estimates(frame, Rows.of(recipe, params))
