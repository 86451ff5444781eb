"""Aggregating a Dask DataFrame."""

from functools import partial
from typing import Any

import dask
import pandas as pd
import pyarrow as pa
from dask.dataframe import DataFrame
from dask.dataframe.utils import clear_known_categories

from online_mom.engines.estimate_rows import Rows
from online_mom.engines.local import Recipe
from online_mom.engines.shards import bucket, merged, split
from online_mom.persistence.saving import dumps, loads

FAN_IN = 8
BYTES = pd.ArrowDtype(pa.large_binary())  # Dask would take a column of objects for text


def aggregate(frame: DataFrame, recipe: Recipe) -> Any:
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
    frame = frame[recipe.columns]
    scatter = partial(_scatter, recipe, frame.npartitions)
    gather = partial(_gather, rows, {name: frame.dtypes[name] for name in rows.key_names})
    shards = frame.map_partitions(scatter, meta=_shards({}), clear_divisions=True)
    meta = gather(_shards({}))
    return shards.shuffle("bucket", ignore_index=True).map_partitions(
        gather, meta=clear_known_categories(meta)
    )


def _shards(parts: dict[int, bytes]) -> pd.DataFrame:
    states = pd.array(list(parts.values()), BYTES)
    return pd.DataFrame({"bucket": pd.array(list(parts), "int64"), "state": states})


def _scatter(recipe: Recipe, count: int, partition: pd.DataFrame) -> pd.DataFrame:
    # Dask hashes buckets to partitions. With several to each, these come out more even.
    return _shards(split(recipe.reduce(partition), partial(bucket, count=4 * count)))


def _gather(rows: Rows, dtypes: dict[Any, Any], shards: pd.DataFrame) -> pd.DataFrame:
    keys, table = rows.of_groups(merged(shards["state"], rows.recipe.empty))
    typed = {
        name: pd.Series(column, dtype="category" if dtypes[name] == "category" else dtypes[name])
        for name, column in keys.items()
    }
    others = table.to_pandas(types_mapper={pa.binary(): BYTES, pa.string(): pd.StringDtype()}.get)
    return pd.concat([pd.DataFrame(typed), others], axis=1)
