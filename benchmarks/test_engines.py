"""Four moments of simulated events, beside each engine's own aggregates.

The keys are 1,000 random 40-bit ids, or as many names of 10 to 36 bytes.
"""

import dask.dataframe as dd
import duckdb
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest
from distributed import wait
from pyarrow import acero
from pyspark.sql import functions as sql

import online_mom as om
from tests.engines.clusters import dask_client, spark_session

ROWS, KEYS, PARTITIONS = 20_000_000, 1000, 8
IDS = np.random.default_rng(0).integers(2**40, size=KEYS)
NAMES = pa.array([f"{key:010x}-customer-service-northwest"[: 10 + key % 27] for key in IDS])
GROUPINGS = {None: "no key", "id": "by id", "name": "by name"}


def partition(seed):
    rng, size = np.random.default_rng(seed), ROWS // PARTITIONS
    codes = rng.integers(KEYS, size=size)
    return pa.table({"id": IDS[codes], "name": NAMES.take(codes), "x": rng.gamma(2, 90, size)})


def pandas_partition(seed):
    return partition(seed).drop_columns("name").to_pandas()


@pytest.fixture(scope="module")
def parquet(tmp_path_factory):
    path = tmp_path_factory.mktemp("engines") / "events.parquet"
    pq.write_table(pa.concat_tables(map(partition, range(PARTITIONS))), path, 1 << 18)
    yield str(path)
    path.unlink()


def ours(frame, by, x="x"):
    return lambda: om.aggregate(frame, om.Moments(), x=x, by=by)


@pytest.mark.parametrize("by", GROUPINGS)
def test_polars(race, parquet, by):
    frame, x = pl.scan_parquet(parquet), pl.col("x")
    moments = {"mean": x.mean(), "var": x.var(), "skew": x.skew(), "kurtosis": x.kurtosis()}
    query = frame.group_by(by).agg(**moments) if by else frame.select(**moments)
    race(
        f"polars LazyFrame of Parquet, {GROUPINGS[by]}, 2e7",
        ours(frame, by),
        {
            f"its own, {engine}": lambda engine=engine: query.collect(engine=engine)
            for engine in ("streaming", "in-memory")
        },
    )


@pytest.mark.parametrize("by", GROUPINGS)
def test_duckdb(race, parquet, by):
    relation, moments = duckdb.read_parquet(parquet), "avg(x), var_pop(x), skewness(x), kurtosis(x)"
    arguments = (f"{by}, {moments}", by) if by else (moments,)
    race(
        f"DuckDB relation of Parquet, {GROUPINGS[by]}, 2e7",
        ours(relation, by),
        {"its own": lambda: relation.aggregate(*arguments).to_arrow_table()},
    )


@pytest.mark.parametrize("by", GROUPINGS)
def test_arrow(race, parquet, by):
    dataset, keys = ds.dataset(parquet), [by] if by else []
    names = [f"{'hash_' if by else ''}{name}" for name in ("mean", "variance", "skew", "kurtosis")]
    moments = acero.AggregateNodeOptions([("x", name, None, name) for name in names], keys)
    scan = acero.Declaration("scan", acero.ScanNodeOptions(dataset, columns=["x", *keys]))
    race(
        f"Arrow dataset of Parquet, {GROUPINGS[by]}, 2e7",
        ours(dataset, by),
        {"Acero": acero.Declaration("aggregate", moments, [scan]).to_table},
    )


def test_chunks_of_pandas(race):
    """pandas is spared the merging of its chunks' results, for which it has no function."""
    chunks = list(map(pandas_partition, range(PARTITIONS)))
    moments = ["mean", "var", "skew", "kurt"]
    race(
        "Chunks of pandas, by id, 2e7",
        ours(chunks, "id"),
        {"groupby of each": lambda: [chunk.groupby("id").x.agg(moments) for chunk in chunks]},
    )


def test_dask(race):
    with dask_client():
        frame = dd.from_map(pandas_partition, range(PARTITIONS)).persist()
        wait(frame)
        race(
            "Dask, four moments by key, 2e7",
            ours(frame, "id"),
            {"groupby, mean and var": frame.groupby("id").x.agg(["mean", "var"]).compute},
        )


@pytest.fixture(scope="module")
def spark():
    settings = {"spark.driver.memory": "3g", "spark.sql.shuffle.partitions": "200"}  # its default
    with spark_session(**settings) as spark:
        yield spark


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
@pytest.mark.parametrize(
    ("work", "by", "x", "cached"),
    [
        ("cached, by id, at 1e9", "id", "1e9 + x", True),
        ("cached, by id, keys far apart", "id", "id + x", True),
        ("cached, no key", None, "x", True),
        ("Parquet, by name", "name", "x", False),
    ],
)
def test_spark(race, spark, parquet, work, by, x, cached):
    frame = spark.read.parquet(parquet).selectExpr(by or "id", f"{x} AS x")
    if cached:
        frame.cache().count()
    moments = [f("x") for f in (sql.mean, sql.var_pop, sql.skewness, sql.kurtosis)]

    def theirs():  # a new query each time: a repeated one would reuse its shuffle
        return (frame.groupBy(by) if by else frame).agg(*moments).collect()

    for _ in range(2):  # the JVM compiles as it goes
        theirs(), ours(frame, by)()
    race(f"Spark, {work}, 2e7", ours(frame, by), {"built-in aggregates": theirs})
    frame.unpersist()
