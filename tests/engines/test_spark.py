import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as sql

import online_mom as om
from online_mom.engines import on_spark
from tests.engines.cases import CALLS, COUNTED, JOBS, assert_rows, assert_same
from tests.engines.clusters import spark_session
from tests.state.test_format_1 import FOLDER as FORMAT_1

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
TABLE = pa.Table.from_pandas(CALLS)


@pytest.fixture(scope="module")
def spark():
    with spark_session("local[2,2]") as spark:  # two threads, and two attempts at a task
        yield spark


@pytest.fixture(scope="module")
def calls(spark):
    """Partitions of unequal size and mean, one of them empty."""
    parts = [TABLE[:100], TABLE[:0], TABLE[100:]]
    first, empty, rest = (spark.createDataFrame(part).coalesce(1) for part in parts)
    return first.union(empty.repartition(1)).union(rest.repartitionByRange(2, "row")).cache()


def records(frame):
    return frame.toArrow().to_pylist()


@pytest.mark.parametrize("job", ["plain", "keyed", "regression", "tumbling", "decay"])
def test_equals_local(calls, job):
    template, columns = JOBS[job]
    assert_same(om.aggregate(calls, template, **columns), om.aggregate(CALLS, template, **columns))


def test_a_deep_tree_against_sparks_own_variance(calls):
    frame = calls.repartition(on_spark.FAN_IN + 2).withColumnRenamed("handle", "a.`b")
    ours = om.aggregate(frame, om.Moments(), x="a.`b", by="queue")
    theirs = dict(calls.groupBy("queue").agg(sql.var_pop("handle")).collect())
    assert {key: m.var for key, m in ours.items()} == pytest.approx(theirs, rel=1e-12)


def test_a_partition_of_many_batches(spark):
    size = on_spark.ROWS_TO_JOIN + 30_000
    m = om.aggregate(spark.range(size, numPartitions=1), om.Moments(2), x="id")
    assert (m.n, m.mean, m.var) == (size, (size - 1) / 2, pytest.approx((size**2 - 1) / 12, 1e-14))


@pytest.mark.parametrize("job", ["keyed", "regression"])
def test_frame_of_estimates(calls, job):
    template, columns = JOBS[job]
    local = om.aggregate(CALLS, template, **columns)
    assert_rows(records(om.estimates(calls, template, **columns)), columns["by"], local)


def test_keys_keep_their_types(spark):
    keys = {
        "time": "timestamp_seconds(id % 2)",
        "day": "date'2020-01-01'",
        "bytes": "x'ff00'",
        "price": "1.50BD",
    }
    frame = spark.range(5).withColumns({name: sql.expr(text) for name, text in keys.items()})
    ours = om.estimates(frame, om.Moments(1), x="id", by=list(keys)).select(*keys, "n")
    assert sorted(ours.collect()) == sorted(frame.groupBy(*keys).count().collect())


def test_no_events(calls):
    assert om.aggregate(calls.limit(0), om.Gamma(), x="handle", by="queue").keys() == []
    assert om.estimates(calls.where("row < 0"), om.Gamma(), x="handle", by="queue").count() == 0


def test_retried_tasks_count_once(calls, tmp_path):
    class Fragile(om.Moments):
        """Fails once after it has taken in events, and once after it has merged."""

        def fail_once(self, name):
            if not (tmp_path / name).exists():
                (tmp_path / name).touch()
                raise OSError("simulated failure")

        def update_many(self, x):
            super().update_many(x)
            if len(x):
                self.fail_once("fed")

        def __iadd__(self, other):
            super().__iadd__(other)
            self.fail_once("merged")
            return self

    ours = om.aggregate(calls, Fragile(), x="handle")
    assert {path.name for path in tmp_path.iterdir()} == {"fed", "merged"}
    assert_same(ours, om.aggregate(CALLS, Fragile(), x="handle"))


def test_a_bad_value_is_named(calls):
    with pytest.raises(om.InvalidObservation, match="outside the support"):
        om.aggregate(calls.withColumn("handle", -calls.handle), om.Gamma(), x="handle")


@pytest.mark.parametrize("entry", [om.aggregate, om.estimates])
@pytest.mark.parametrize("template", COUNTED)
def test_counted_scopes_are_refused_before_any_work(calls, template, entry):
    unreadable = calls.withColumn("handle", sql.raise_error("read").cast("double"))
    with pytest.raises(om.IncompatibleState, match="counted in events"):
        entry(unreadable, template, x="handle", by="queue")


def test_a_restarted_stream_counts_every_event_once(spark, calls, tmp_path):
    inbox, by, latest = tmp_path / "inbox", ["queue", "agent"], {}
    inbox.mkdir()
    stream = spark.readStream.schema(calls.schema).parquet(str(inbox))

    def run(arrivals, template, fail=False):
        def sink(batch, _):
            rows = records(batch)  # by now the new state is written, but not committed
            if fail:
                raise OSError("simulated failure")
            latest.update({(row["queue"], row["agent"]): row for row in rows})

        pq.write_table(arrivals, inbox / f"{len(list(inbox.iterdir()))}.parquet")
        writer = om.estimates(stream, template, x="handle", by=by, t="t").writeStream.foreachBatch(
            sink
        )
        writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.trigger(availableNow=True).start().awaitTermination()

    run(TABLE[:2000], om.Gamma())
    assert sum(row["n"] for row in latest.values()) == np.isfinite(CALLS.handle[:2000]).sum()
    with pytest.raises(StreamingQueryException, match="simulated failure"):
        run(TABLE[2000:5990], om.Gamma(), fail=True)
    run(TABLE[5990:], om.Gamma())
    assert_rows(
        list(latest.values()), by, om.aggregate(CALLS, om.Gamma(), x="handle", by=by, t="t")
    )

    with pytest.raises(StreamingQueryException, match="type differs"):
        run(TABLE[:10], om.Normal())
    with pytest.raises(om.Error, match=r"om\.estimates"):
        om.aggregate(stream, om.Gamma(), x="handle")


def test_a_checkpoint_of_format_1_goes_on(spark, tmp_path):
    """Release 0.1.0 wrote it after the first batch, which held 0 to 9."""
    shutil.unpack_archive(FORMAT_1 / "spark-checkpoint.zip", tmp_path)
    source = spark.readStream.format("rate-micro-batch").option("rowsPerBatch", 10).load()
    stream, rows = source.selectExpr("value % 2 as key", "cast(value as double) as x"), []
    writer = om.estimates(stream, om.Gamma(), x="x", by="key").writeStream
    writer = writer.foreachBatch(lambda batch, _: rows.extend(batch.collect()))
    writer.option("checkpointLocation", str(tmp_path)).trigger(once=True).start().awaitTermination()
    found = [(row.key, row.n, row.shape) for row in sorted(rows)]
    assert found == [(0, 10, pytest.approx(9**2 / 33)), (1, 10, pytest.approx(10**2 / 33))]
