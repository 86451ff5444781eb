"""The entry points for frames of every kind."""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

from online_mom.engines import lazy_frames
from online_mom.engines.local import Recipe, flat_names
from online_mom.engines.stored_states import StoredRecipe
from online_mom.errors import BadCall, Error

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


def _prepared(frame: Any, template: Any, **names: Any) -> tuple[Any, Any, Recipe]:
    """The engine, the frame with a column for each name, and the recipe."""
    engine = _engine(frame)
    if engine:
        frame, names = engine.named(frame, names)
    for name in flat_names(names.values()):
        if hasattr(name, "alias"):  # an expression of polars or DuckDB
            raise BadCall(f"expected a column's name, not {name!r:.60}: add the column first")
    state = names.pop("state")
    if state is None:
        recipe = Recipe.of(template, **names)
    else:
        recipe = StoredRecipe.of_states(template, state, **names)
    if engine:
        recipe.check_shardable()
    return engine, frame, recipe


def aggregate(
    frame: Any,
    template: Any,
    x: Any = None,
    y: Any = None,
    *,
    by: Any = None,
    t: Any = None,
    w: Any = None,
    state: Any = None,
) -> Any:
    """A clone of `template`, fed the named columns of a frame. With `by`, a `Grouped` of it.

    `x` is a list of names for a regression or cross moments, and `by` one for tuple keys. In place
    of `x`, `state` names a column of saved states to merge, such as `estimates` writes.

    A polars LazyFrame, a DuckDB relation, an Arrow dataset or reader, or an iterable of frames is
    read a chunk at a time, in order. A Dask or Spark frame is reduced where it lies.

    >>> calls = {"queue": ["help", "sales", "help"], "handle": [30, 200, 50]}
    >>> om.aggregate(calls, om.Moments(), x="handle", by="queue")["help"].mean
    40.0
    >>> om.aggregate([calls, calls], om.Moments(), x="handle").n
    6
    """
    engine, frame, recipe = _prepared(frame, template, x=x, y=y, by=by, t=t, w=w, state=state)
    return (engine or lazy_frames).aggregate(frame, recipe)


def estimates(
    frame: Any,
    template: Any,
    x: Any = None,
    y: Any = None,
    *,
    by: Any = None,
    t: Any = None,
    w: Any = None,
    state: Any = None,
    params: Sequence[Any] | None = None,
    output_mode: str = "append",
) -> Any:
    """As `aggregate`, but the result is a frame with a row for each key and interval of time.

    Its columns are those of `by`, `start` for a `Tumbling`, those of `to_frame`, and `state` for
    `om.loads`. `params` keeps only the parameters and figures that it names. For Dask and Spark
    the frame is lazy, and the driver never holds it.

    A streaming Spark frame gives a new row, with a higher `revision`, whenever a key has had
    events. `output_mode` must be that of its writer: "append" or "update".

    >>> import dask.dataframe as dd
    >>> calls = dd.from_dict({"queue": ["a", "a", "a"], "handle": [30, 100, 50]}, npartitions=2)
    >>> om.estimates(calls, om.Moments(1), x="handle", by="queue").compute().iloc[0, :4].tolist()
    ['a', np.int64(3), np.int64(0), np.float64(60.0)]
    """
    from online_mom.engines.estimate_rows import Rows

    if output_mode not in ("append", "update"):
        raise Error(f"output_mode must be 'append' or 'update', not {output_mode!r}")
    engine, frame, recipe = _prepared(frame, template, x=x, y=y, by=by, t=t, w=w, state=state)
    return (engine or lazy_frames).estimates(frame, Rows.of(recipe, params, output_mode))
