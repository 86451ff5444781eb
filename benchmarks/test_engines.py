"""Four moments per key on 2e7 rows, already in the engine's memory."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import wait
from pyspark.sql import functions as sql

import online_mom as om
from tests.engines.clusters import dask_client, spark_session

ROWS, KEYS, PARTITIONS = 20_000_000, 1000, 8


def partition(seed):
    rng, size = np.random.default_rng(seed), ROWS // PARTITIONS
    return pd.DataFrame({"key": rng.integers(KEYS, size=size), "x": rng.gamma(2, 90, size)})


def test_dask(race):
    with dask_client():
        frame = dd.from_map(partition, range(PARTITIONS)).persist()
        wait(frame)
        race(
            "Dask, four moments by key, 2e7",
            lambda: om.aggregate(frame, om.Moments(), x="x", by="key"),
            {"groupby, mean and var": frame.groupby("key").x.agg(["mean", "var"]).compute},
        )


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
def test_spark(race):
    with spark_session(**{"spark.driver.memory": "2g"}) as spark:
        columns = (sql.rand(0) * KEYS).cast("long").alias("key"), sql.randn(1).alias("x")
        frame = spark.range(ROWS, numPartitions=PARTITIONS).select(*columns).cache()
        frame.count()
        moments = [f("x") for f in (sql.mean, sql.var_pop, sql.skewness, sql.kurtosis)]
        race(
            "Spark, four moments by key, 2e7",
            lambda: om.aggregate(frame, om.Moments(), x="x", by="key"),
            # A new query each time: a repeated one would reuse its shuffle.
            {"built-in aggregates": lambda: frame.groupBy("key").agg(*moments).collect()},
        )
