"""Aggregating a PySpark DataFrame, at rest or streaming. Events reach Python as Arrow batches."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import groupby
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_type
from pyspark.sql.types import StructField, StructType

from online_mom import errors
from online_mom.engines.estimate_rows import Rows
from online_mom.engines.local import Recipe
from online_mom.engines.shards import bucket, label, merged, split
from online_mom.persistence.saving import dumps

FAN_IN = 32
LEVELS = 2  # so the driver meets one state for each 1,024 partitions
ROWS_TO_JOIN = 1 << 19

Batches = Iterable[pa.RecordBatch]
_NODES = "place long, state binary"


def aggregate(frame: DataFrame, recipe: Recipe) -> Any:
    if frame.isStreaming:
        raise errors.Error("a stream has no end to aggregate to: use om.estimates")
    nodes = _narrowed(frame, recipe).mapInArrow(partial(_leaf, recipe), _NODES)
    for _ in range(LEVELS):
        # Sorted, so that the order of merges, and with it every bit, is the same in each run.
        siblings = nodes.repartition((nodes.place / FAN_IN).cast("long"))
        nodes = siblings.sortWithinPartitions("place").mapInArrow(
            partial(_parents, recipe.empty), _NODES
        )
    try:
        return merged((row.state for row in sorted(nodes.collect())), recipe.empty)
    except PythonException as error:
        if ours := re.search(r"online_mom\.errors\.(\w+): (.*)", str(error)):
            raise getattr(errors, ours[1], errors.Error)(ours[2]) from error
        raise


def estimates(frame: DataFrame, rows: Rows) -> Any:
    recipe, events = rows.recipe, _narrowed(frame, rows.recipe)
    if frame.isStreaming:
        # pandas, which Spark's keyed state needs, sees only bytes: it could change a key's type.
        shards = events.mapInArrow(partial(_scatter, recipe, label), "place binary, state binary")
        states = shards.groupBy("place").applyInPandasWithState(
            partial(_carry, recipe.empty), "state binary", "state binary", "append", "NoTimeout"
        )
    else:
        count = int(frame.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)
        shards = events.mapInArrow(
            partial(_scatter, recipe, partial(bucket, count=4 * count)), _NODES
        )
        states = shards.repartition("place")
    keys = [StructField(name, frame.schema[name].dataType) for name in rows.key_names]
    schema = StructType([*keys, *from_arrow_schema(rows.of_groups(recipe.empty)[1].schema)])
    types = {key.name: to_arrow_type(key.dataType, timezone="UTC") for key in keys}
    return states.mapInArrow(partial(_gather, rows, types), schema)


def _narrowed(frame: DataFrame, recipe: Recipe) -> Any:
    """Only the columns that are read, under plain names: Spark would parse a dot or a backtick."""
    every = frame.toDF(*(f"c{i}" for i in range(len(frame.columns))))
    return every.select(*(f"c{frame.columns.index(name)}" for name in recipe.columns))


def _reduced(recipe: Recipe, batches: Batches) -> Any:
    """Spark's batches are small, and are joined so that keys are coded less often."""
    stream, held, size = recipe.empty._emptied(), [], 0
    for batch in batches:
        held.append(batch.rename_columns(recipe.columns))
        size += len(batch)
        if size >= ROWS_TO_JOIN:
            recipe.feed(stream, pa.Table.from_batches(held))
            held, size = [], 0
    return recipe.feed(stream, pa.Table.from_batches(held)) if size else stream


def _batch(states: dict[Any, bytes]) -> Batches:
    return pa.table({"place": list(states), "state": list(states.values())}).to_batches()


def _cells(batches: Batches, name: str) -> Iterator[Any]:
    return (cell.as_py() for batch in batches for cell in batch[name])


def _leaf(recipe: Recipe, batches: Batches) -> Batches:
    task: Any = TaskContext.get()
    yield from _batch({task.partitionId(): dumps(_reduced(recipe, batches))})


def _parents(like: Any, batches: Batches) -> Batches:
    nodes = (node for batch in batches for node in batch.to_pylist())
    for parent, children in groupby(nodes, lambda node: node["place"] // FAN_IN):
        yield from _batch({parent: dumps(merged((child["state"] for child in children), like))})


def _scatter(recipe: Recipe, place: Callable[[Any], Any], batches: Batches) -> Batches:
    if parts := split(_reduced(recipe, batches), place):
        yield from _batch(parts)


def _carry(like: Any, key: Any, shards: Iterable[pd.DataFrame], kept: Any) -> Iterator[Any]:
    """Add a key's new shards to its checkpointed state, which Spark commits with the offsets."""
    new = [state for frame in shards for state in frame["state"]]
    state = dumps(merged([*(kept.get if kept.exists else ()), *new], like))
    kept.update((state,))
    yield pd.DataFrame({"state": [state]})


def _gather(rows: Rows, types: dict[str, pa.DataType], batches: Batches) -> Batches:
    keys, table = rows.of_groups(merged(_cells(batches, "state"), rows.recipe.empty))
    for i, (name, column) in enumerate(keys.items()):
        table = table.add_column(i, name, pa.array(column, types[name]))
    yield from table.to_batches(1 << 16)
