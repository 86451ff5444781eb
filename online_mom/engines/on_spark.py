"""Aggregating a PySpark DataFrame, at rest or streaming. Events reach Python as Arrow batches."""

import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby
from typing import Any

import pyarrow as pa
from pyspark import TaskContext
from pyspark.errors import PythonException
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema, from_arrow_type
from pyspark.sql.types import LongType, StructField, StructType

from online_mom import errors
from online_mom.engines.estimate_rows import START, Rows, check_distinct
from online_mom.engines.lazy_frames import joined
from online_mom.engines.local import Recipe
from online_mom.engines.shards import bucket, label, merged, split
from online_mom.engines.spark_columns import folded, narrowed
from online_mom.engines.spark_columns import named as named
from online_mom.engines.spark_keys import arrow_type, as_keys, from_keys, with_one_spelling
from online_mom.engines.spark_streams import REVISION, ROLL_CALL, SHARDS, carried
from online_mom.engines.spark_sums import pushed_down
from online_mom.persistence.saving import dumps, loads

FAN_IN = 32
LEVELS = 2  # so the driver meets one state for each 1,024 partitions
USUAL_PARTITIONS = 200  # Spark's default, for a cluster whose setting is "auto"

Batches = Iterable[pa.RecordBatch]
_NODES = "place long, state binary"


def aggregate(frame: DataFrame, recipe: Recipe) -> Any:
    if frame.isStreaming:
        raise errors.Error("a stream has no end to aggregate to: use om.estimates")
    events = _spelt_alike(narrowed(frame, recipe.columns), recipe)
    total, rest = pushed_down(events, recipe)
    if rest is None:
        return total
    others = _reduced_in_python(rest, recipe)
    return others if total is None else total + others


def _reduced_in_python(events: Any, recipe: Recipe) -> Any:
    nodes = events.mapInArrow(partial(_leaf, recipe), _NODES)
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
    events = narrowed(frame, rows.recipe.columns)
    keys = _key_fields(events, rows)
    revision = [StructField(REVISION, LongType())] * frame.isStreaming
    schema = StructType([*keys, *from_arrow_schema(rows.schema), *revision])
    check_distinct(folded(frame, schema.names))
    spelt: Any = _spelt_alike(events, rows.recipe)
    states: Any
    if frame.isStreaming:
        scatter = partial(_scatter, rows, label, {ROLL_CALL: b""})
        states = carried(spelt.mapInArrow(scatter, SHARDS), rows)
    else:
        setting = str(frame.sparkSession.conf.get("spark.sql.shuffle.partitions"))
        count = int(setting) if setting.isdigit() else USUAL_PARTITIONS
        scatter = partial(_scatter, rows, partial(bucket, count=4 * count), {})
        shards = spelt.mapInArrow(scatter, f"{_NODES}, origin long")
        # A shuffle loses the order of the partitions, by which errors allow for dependence.
        states = shards.repartition("place").sortWithinPartitions("origin")
    types = {key.name: arrow_type(key.dataType) for key in keys}
    return states.mapInArrow(partial(_gather, rows, types, frame.isStreaming), schema)


def _spelt_alike(events: DataFrame, recipe: Recipe) -> DataFrame:
    keys = {f"c{recipe.columns.index(name)}": name for name in recipe.roles["by"]}
    return with_one_spelling(events, keys)


def _key_fields(events: DataFrame, rows: Rows) -> list[StructField]:
    recipe = rows.recipe
    kinds = {name: f.dataType for name, f in zip(recipe.columns, events.schema, strict=True)}
    if rows.has_intervals:
        start = rows.start_type(arrow_type(kinds[recipe.t]))
        kinds[START] = from_arrow_type(start, prefer_timestamp_ntz=True)
    return [StructField(name, kinds[name]) for name in rows.key_names]


def _reduced(recipe: Recipe, batches: Batches, keep_nan: bool) -> Any:
    stream = recipe.empty._emptied()
    for chunk in joined(batches, recipe.columns):
        recipe.feed(stream, chunk, partial(as_keys, keep_nan=keep_nan))
    return stream


def _batch(states: dict[Any, bytes], **same: int) -> Batches:
    columns = {"place": list(states), "state": list(states.values())}
    return pa.table(columns | {k: [v] * len(states) for k, v in same.items()}).to_batches()


def _partition() -> int:
    task: Any = TaskContext.get()
    return task.partitionId()


def _leaf(recipe: Recipe, batches: Batches) -> Batches:
    yield from _batch({_partition(): dumps(_reduced(recipe, batches, keep_nan=False))})


def _parents(like: Any, batches: Batches) -> Batches:
    nodes = (node for batch in batches for node in batch.to_pylist())
    for parent, children in groupby(nodes, lambda node: node["place"] // FAN_IN):
        yield from _batch({parent: dumps(merged((child["state"] for child in children), like))})


def _scatter(
    rows: Rows, place: Callable[[Any], Any], extra: dict[Any, bytes], batches: Batches
) -> Batches:
    if parts := split(rows.flattened(_reduced(rows.recipe, batches, keep_nan=True)), place):
        yield from _batch(parts | extra, origin=_partition())


def _gather(rows: Rows, types: dict[str, pa.DataType], revised: bool, batches: Batches) -> Batches:
    groups = rows.empty
    revisions: dict[Any, int] = {}
    for shard in (shard for batch in batches for shard in batch.to_pylist()):
        part = loads(shard["state"], like=groups)
        groups += part
        if revised:
            revisions |= dict.fromkeys(part, shard[REVISION])
    keys, table = rows.of_groups(groups)
    for i, (name, column) in enumerate(keys.items()):
        table = table.add_column(i, name, from_keys(column, types[name]))
    if revised:
        table = table.append_column(REVISION, pa.array(map(revisions.get, groups), pa.int64()))
    yield from table.to_batches(1 << 16)
