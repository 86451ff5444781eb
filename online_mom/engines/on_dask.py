"""Aggregating a Dask DataFrame."""

from functools import partial
from typing import Any

import dask
import pandas as pd
import pyarrow as pa
from dask.dataframe import DataFrame
from dask.dataframe.utils import clear_known_categories

from online_mom.engines.estimate_rows import START, Rows
from online_mom.engines.local import Recipe
from online_mom.engines.shards import bucket, merged, split
from online_mom.persistence.saving import dumps, loads

FAN_IN = 8
BYTES = pd.ArrowDtype(pa.large_binary())  # Dask would take a column of objects for text


def named(frame: DataFrame, names: dict[str, Any]) -> tuple[DataFrame, dict[str, Any]]:
    """Dask's columns are given by their names alone."""
    return frame, names


def aggregate(frame: DataFrame, recipe: Recipe) -> Any:
    recipe.check_columns(list(frame.columns))
    reduce = dask.delayed(partial(_reduce, recipe), name="om-reduce")
    merge = dask.delayed(partial(_merge, recipe.empty), name="om-merge")
    level = [reduce(partition) for partition in frame[recipe.columns].to_delayed()]
    while len(level) > 1:
        level = [merge(*level[i : i + FAN_IN]) for i in range(0, len(level), FAN_IN)]
    return loads(level[0].compute(), like=recipe.empty)


def _reduce(recipe: Recipe, partition: pd.DataFrame) -> bytes:
    return dumps(recipe.reduce(partition))


def _merge(like: Any, *states: bytes) -> bytes:
    return dumps(merged(states, like))


def estimates(frame: DataFrame, rows: Rows) -> Any:
    recipe = rows.recipe
    recipe.check_columns(list(frame.columns))
    frame = frame[recipe.columns]
    dtypes = {name: frame.dtypes[name] for name in recipe.roles["by"]}
    if rows.has_intervals:
        dtypes[START] = rows.start_type(pa.array(pd.Series(dtype=frame.dtypes[recipe.t])).type)
    scatter, gather = partial(_scatter, rows, frame.npartitions), partial(_gather, rows, dtypes)
    shards = frame.map_partitions(scatter, meta=_shards({}, 0), clear_divisions=True)
    meta = gather(_shards({}, 0))
    return shards.shuffle("bucket", ignore_index=True).map_partitions(
        gather, meta=clear_known_categories(meta)
    )


def _shards(parts: dict[int, bytes], origin: int) -> pd.DataFrame:
    states = pd.array(list(parts.values()), BYTES)
    return pd.DataFrame(
        {"bucket": pd.array(list(parts), "int64"), "origin": origin, "state": states}
    )


def _scatter(
    rows: Rows, count: int, partition: pd.DataFrame, partition_info: Any = None
) -> pd.DataFrame:
    groups = rows.flattened(rows.recipe.reduce(partition))
    # Dask hashes buckets to partitions. With several to each, these come out more even.
    return _shards(split(groups, partial(bucket, count=4 * count)), partition_info["number"])


def _gather(rows: Rows, dtypes: dict[Any, Any], shards: pd.DataFrame) -> pd.DataFrame:
    # A shuffle loses the order of the partitions, by which errors allow for dependence.
    keys, table = rows.of_groups(merged(shards.sort_values("origin")["state"], rows.empty))
    typed = {name: _typed(column, dtypes[name]) for name, column in keys.items()}
    others = table.to_pandas(types_mapper={pa.binary(): BYTES, pa.string(): pd.StringDtype()}.get)
    return pd.concat([pd.DataFrame(typed), others], axis=1)


def _typed(keys: list[Any], dtype: Any) -> pd.Series:
    if isinstance(dtype, pa.DataType):
        return pa.array(keys, dtype).to_pandas()
    return pd.Series(keys, dtype="category" if dtype == "category" else dtype)
