import shutil
from functools import reduce
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.errors import StreamingQueryException
from pyspark.sql import functions as sql

import online_mom as om
from online_mom.engines import lazy_frames, on_spark, spark_sums
from tests import exact
from tests.engines.cases import (
    CALLS,
    COUNTED,
    JOBS,
    assert_intervals,
    assert_rows,
    assert_same,
    close,
)
from tests.engines.clusters import spark_session
from tests.state.test_format_1 import FOLDER as FORMAT_1

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
TABLE = pa.Table.from_pandas(CALLS)


@pytest.fixture(scope="module")
def spark():
    settings = {
        # Jobs this short never repay the JVM's optimising compiler.
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
        "spark.python.daemon.module": "tests.engines.warm_daemon",
        "spark.executorEnv.PYTHONPATH": str(Path(__file__).parents[2]),
    }
    with spark_session("local[2,2]", **settings) as spark:  # two threads, two attempts at a task
        yield spark


@pytest.fixture(scope="module")
def frame_of(spark, tmp_path_factory):
    """Arrow tables as a frame with a partition for each."""

    def read(table):
        path = tmp_path_factory.mktemp("part") / "part.parquet"
        pq.write_table(table, path)
        return spark.read.parquet(str(path))

    return lambda *tables: reduce(lambda a, b: a.union(b), map(read, tables))


@pytest.fixture(scope="module")
def calls(frame_of):
    """Partitions of unequal size and mean, one of them empty."""
    return frame_of(TABLE[:100], TABLE[:0], TABLE[100:3000], TABLE[3000:]).cache()


@pytest.fixture
def in_python(monkeypatch):
    """Leaves no sums to Spark."""
    monkeypatch.setattr(on_spark, "pushed_down", lambda events, recipe: (None, events))


def records(frame):
    return [row.asDict() for row in frame.collect()]


@pytest.mark.parametrize("job", ["plain", "keyed", "regression", "tumbling", "decay", "calls"])
def test_equals_local(calls, job):
    template, columns = JOBS[job]
    assert_same(om.aggregate(calls, template, **columns), om.aggregate(CALLS, template, **columns))


def test_a_deep_tree_against_sparks_own_variance(calls, in_python):
    frame = calls.repartition(on_spark.FAN_IN + 2).withColumnRenamed("handle", "a.`b")
    ours = om.aggregate(frame, om.Moments(), x="a.`b", by="queue")
    theirs = dict(calls.groupBy("queue").agg(sql.var_pop("handle")).collect())
    assert {key: m.var for key, m in ours.items()} == pytest.approx(theirs, rel=1e-12)


def test_a_partition_of_many_batches(spark, in_python):
    size = lazy_frames.CHUNK_ROWS + 30_000
    m = om.aggregate(spark.range(size, numPartitions=1), om.Moments(2), x="id")
    assert (m.n, m.mean, m.var) == (size, (size - 1) / 2, pytest.approx((size**2 - 1) / 12, 1e-14))


@pytest.mark.parametrize("job", ["keyed", "regression", "calls", "local", "best"])
def test_frame_of_estimates(calls, job):
    template, columns = JOBS[job]
    local = om.aggregate(CALLS, template, **columns)
    assert_rows(records(om.estimates(calls, template, **columns)), columns["by"], local)


def texts(frame):
    """NaN is not equal to itself, but its text is."""
    return sorted(repr(tuple(row)) for row in frame.collect())


def test_keys_keep_their_types(spark):
    keys = {
        "time": "timestamp_seconds(id % 2)",
        "day": "date'2020-01-01'",
        "bytes": "x'ff00'",
        "price": "1.50BD",
        "pair": "if(id < 2, null, struct(timestamp_seconds(0), if(id < 4, double('nan'), null)))",
        "list": "array(id % 2, null)",
    }
    frame = spark.range(5).withColumns({name: sql.expr(text) for name, text in keys.items()})
    ours = om.estimates(frame, om.Moments(1), x="id", by=list(keys)).select(*keys, "n")
    assert texts(ours) == texts(frame.groupBy(*keys).count())


def test_nan_is_a_key_and_a_failed_fit_is_null(spark):
    rows = "(double('nan'), 1), (double('nan'), 3), (null, 5), (0d, 2), (-0d, 6)"
    frame = spark.sql(f"select * from values {rows} events(k, x)")
    table = om.estimates(frame, om.Gamma(), x="x", by="k").select("k", "n", "shape")
    assert texts(table) == ["(0.0, 2, 4.0)", "(None, 1, None)", "(nan, 2, 4.0)"]
    assert om.aggregate(frame, om.Moments(), x="x", by="k")[None].n == 3


def test_keys_follow_their_collation(spark):
    if spark.version < "4":
        pytest.skip("collations came with Spark 4")
    rows = "('Help', 1), ('help', 3), ('sales', 7), (null, 9)"
    frame = spark.sql(f"select collate(k, 'UTF8_LCASE') k, x from values {rows} events(k, x)")
    table = om.estimates(frame, om.Moments(1), x="x", by="k")
    assert table.schema["k"].dataType == frame.schema["k"].dataType
    assert dict(table.select("k", "mean").collect()) == {"Help": 2, "sales": 7, None: 9}
    assert om.aggregate(frame, om.Moments(1), x="x", by="k").keys() == ["Help", "sales", None]
    stream = spark.readStream.format("rate").load()
    stream = stream.selectExpr("collate(string(value), 'UTF8_LCASE') k", "value x")
    with pytest.raises(om.Error, match="collated key"):
        om.estimates(stream, om.Moments(), x="x", by="k")


def test_names_follow_sparks_rules(spark):
    frame = spark.sql("select 1 Queue, named_struct('Handle', 4) call, 5 a, 6 A, 7 N")
    assert om.aggregate(frame, om.Moments(), x="CALL.`handle`", by="queue")[1].mean == 4
    for columns, cause in [
        ({"x": "a"}, "ambiguous"),
        ({"x": "call.wait"}, "no column 'call.wait'"),
        ({"x": "queue + 1"}, "no column"),
        ({"by": "N"}, "two columns 'n'"),
        ({"by": sql.col("queue").cast("string")}, "give the expression an alias"),
        ({"by": sql.create_map("N", "N")}, "a map cannot be a key"),
    ]:
        with pytest.raises(om.Error, match=cause):
            om.estimates(frame, om.Moments(), **{"x": "queue", "by": "queue", **columns})
    spark.conf.set("spark.sql.caseSensitive", "true")
    try:
        assert om.aggregate(frame, om.Moments(), x="A").mean == 6
        with pytest.raises(om.Error, match="no column 'queue'"):
            om.aggregate(frame, om.Moments(), x="queue")
    finally:
        spark.conf.unset("spark.sql.caseSensitive")


def test_stored_intervals_roll_up(calls, monkeypatch):
    # Some clusters have this setting, which Spark itself would refuse.
    settings = type(calls.sparkSession.conf)
    get = settings.get
    monkeypatch.setattr(
        settings,
        "get",
        lambda own, key, *rest: "auto" if "shuffle" in key else get(own, key, *rest),
    )
    short, long = (om.Tumbling(om.Moments(), period) for period in (50, 200))
    stored = om.estimates(calls, short, x="handle", by="queue", t="t").cache()
    assert_intervals(records(stored), 50)
    assert_intervals(records(om.estimates(stored, long, state="state", by="queue", t="start")), 200)
    assert om.aggregate(stored, om.Moments(), state="state").mean == close(CALLS.handle.mean())


def test_intervals_agree_with_sparks_windows(calls):
    frame = calls.withColumn("t", sql.timestamp_seconds("t"))
    window = sql.window("t", "200 seconds")
    theirs = frame.groupBy(window).agg(sql.count("handle"))
    ours = om.estimates(frame, om.Moments(), x="handle", by=window)
    assert texts(ours.select("window", "n")) == texts(theirs)
    ours = om.estimates(frame, om.Tumbling(om.Moments(), 200), x="handle", t="t")
    assert texts(ours.select("start", "n")) == texts(theirs.select("window.start", theirs[1]))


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

    def run(arrivals, template, fail=False, **changes):
        def sink(batch, _):
            rows = records(batch)  # by now the new state is written, but not committed
            if fail:
                raise OSError("simulated failure")
            latest.update({(row["queue"], row["agent"]): row for row in rows})

        pq.write_table(arrivals, inbox / f"{len(list(inbox.iterdir()))}.parquet")
        columns = {"x": "handle", "by": by, "t": "t", **changes}
        writer = om.estimates(stream, template, **columns).writeStream.foreachBatch(sink)
        writer = writer.option("checkpointLocation", str(tmp_path / "checkpoint"))
        writer.trigger(availableNow=True).start().awaitTermination()

    run(TABLE[:2000], om.Gamma())
    assert sum(row["n"] for row in latest.values()) == np.isfinite(CALLS.handle[:2000]).sum()
    with pytest.raises(StreamingQueryException, match="simulated failure"):
        run(TABLE[2000:5990], om.Gamma(), fail=True)
    run(TABLE[5990:], om.Gamma(), x="HANDLE")
    assert_rows(
        list(latest.values()), by, om.aggregate(CALLS, om.Gamma(), x="handle", by=by, t="t")
    )

    with pytest.raises(StreamingQueryException, match="type differs"):
        run(TABLE[:10], om.Normal())
    with pytest.raises(StreamingQueryException, match=r"made with by=\['queue', 'agent'\]"):
        run(TABLE[:10], om.Gamma(), by="row")  # none of these keys has a state
    with pytest.raises(StreamingQueryException, match=r"made with x=\['handle'\]"):
        run(TABLE[:10], om.Gamma(), x="load")
    with pytest.raises(om.Error, match=r"om\.estimates"):
        om.aggregate(stream, om.Gamma(), x="handle")


def test_a_stream_of_intervals_in_update_mode(spark, calls, tmp_path):
    for name, part in ("a", TABLE[:2500]), ("b", TABLE[2500:]):
        pq.write_table(part, tmp_path / f"{name}.parquet")
    stream = spark.readStream.schema(calls.schema).option("maxFilesPerTrigger", 1)
    template, columns = om.Tumbling(om.Moments(), 200), {"x": "handle", "by": "queue", "t": "t"}
    table = om.estimates(stream.parquet(str(tmp_path)), template, **columns, output_mode="update")
    writer = table.writeStream.outputMode("update").format("memory").queryName("intervals")
    writer.trigger(availableNow=True).start().awaitTermination()
    rows = records(spark.table("intervals").orderBy("revision"))
    assert {row["start"] for row in rows if row["revision"] == 2} == {200}
    assert_intervals(list({(row["queue"], row["start"]): row for row in rows}.values()), 200)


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


class TestPushedDown:
    """Sums that Spark adds up itself. The thresholds are lowered, so that small frames will do."""

    SIZE = 40_000

    @pytest.fixture(autouse=True)
    def passes(self, monkeypatch):
        """Who read the events, each time that they were summed."""
        passes, collected, reduced = [], spark_sums._collected, on_spark._reduced_in_python
        monkeypatch.setattr(spark_sums, "FEW_ROWS", 0)
        monkeypatch.setattr(spark_sums, "FIRST_ROWS", 500)
        monkeypatch.setattr(spark_sums, "ROWS_PER_PIECE", 4)
        monkeypatch.setattr(
            spark_sums, "_collected", lambda f: passes.append("sql") or collected(f)
        )
        monkeypatch.setattr(
            on_spark, "_reduced_in_python", lambda *a: passes.append("python") or reduced(*a)
        )
        return passes

    @pytest.fixture
    def events(self):
        """Simulated: five keys, and values that come in runs of 80, so that errors must widen."""
        rng = np.random.default_rng(0)
        x = rng.gamma(2, 1, self.SIZE) + rng.normal(size=self.SIZE // 80).repeat(80)
        x[::101] = np.nan
        return {"k": rng.integers(5, size=self.SIZE), "x": x, "w": rng.uniform(0, 2, self.SIZE)}

    @pytest.fixture
    def both(self, frame_of):
        def run(events, template, **columns):
            table = pa.table(events)
            frame = frame_of(table[: self.SIZE // 3], table[self.SIZE // 3 :])
            return [om.aggregate(own, template, **columns) for own in (frame, table)]

        return run

    @staticmethod
    def assert_exact(ours, x, w=None):
        used = ~np.isnan(x) if w is None else ~np.isnan(x) & (w > 0)
        expected = exact.moments(x[used], None if w is None else w[used])
        assert (ours.n, ours.n_missing) == (used.sum(), np.isnan(x).sum())
        assert (ours.min, ours.max) == (x[used].min(), x[used].max())
        for name in "mean", "var", "sample_var", "skew", "kurtosis":
            assert exact.digits(getattr(ours, name), expected[name]) >= 12, name

    @staticmethod
    def assert_widened(ours, local):
        ours, local = (m.estimate().inflation["mean"] for m in (ours, local))
        assert local > 1.5 and ours == pytest.approx(local, rel=0.25)

    def test_an_offset_without_keys(self, events, both, passes):
        events["x"] += 1e9
        ours, local = both(events, om.Moments(), x="x")
        self.assert_exact(ours, events["x"])
        self.assert_widened(ours, local)
        assert passes == ["sql"]
        for m in ours, local:  # its blocks go on as any others
            m.update_many(events["x"])
        self.assert_widened(om.loads(om.dumps(ours)), local)

    def test_first_rows_that_mislead(self, events, both, passes):
        events["x"][1000:] += 1e9
        events["x"][:1000] = np.nan
        self.assert_exact(both(events, om.Moments(), x="x")[0], events["x"])
        assert passes == ["sql", "sql"]

    def test_weighted_keys_far_apart(self, events, both, passes):
        events["x"] = events["x"] * 10.0 ** -events["k"] + 1e9 * (events["k"] - 2)
        events["w"][::7] = 0
        ours, local = both(events, om.Moments(), x="x", by="k", w="w")
        for key in range(5):
            self.assert_exact(ours[key], *(events[c][events["k"] == key] for c in "xw"))
            self.assert_widened(ours[key], local[key])
        assert passes == ["sql"]

    def test_keys_that_the_first_rows_do_not_show(self, events, both, passes):
        late = np.arange(self.SIZE) >= self.SIZE - 4000
        events["k"] = np.where(late, 9, events["k"])
        events["k"][5000:5003], events["x"][6000:6100], events["k"][6000:6100] = 7, 0.1, 8
        events["x"] += 1e12 * late
        ours, local = both(events, om.Moments(), x="x", by="k")
        assert_same(ours[8], local[8])
        for key in 0, 7, 9:
            self.assert_exact(ours[key], events["x"][events["k"] == key])
        self.assert_widened(ours[9], local[9])
        assert passes == ["sql", "sql"]

    def test_python_takes_the_keys_that_are_left(self, events, both, passes, monkeypatch):
        monkeypatch.setattr(spark_sums, "PASSES", 1)
        events["k"] = np.where(np.arange(self.SIZE) > 30_000, None, events["k"].astype(str))
        events["x"][30_001:] += 1e9
        assert_same(*both(events, om.Moments(), x="x", by="k"))
        assert passes == ["sql", "python"]

    @pytest.mark.parametrize("kind", ["seconds", "naive", "aware", "date"])
    def test_times_give_the_very_same_errors(self, events, both, passes, kind):
        seconds = 1.7e9 + np.arange(self.SIZE) * 777.25
        moments = (seconds * 1e6).astype("M8[us]")
        events["t"] = {
            "seconds": seconds,
            "naive": moments,
            "aware": pa.array(moments, pa.timestamp("us", "UTC")),
            "date": moments.astype("M8[D]"),
        }[kind]
        shuffled = pa.table(events).take(np.random.default_rng(0).permutation(self.SIZE))
        ours, local = both(shuffled, om.Normal(), x="x", by="k", t="t")
        for key in local:
            assert local[key].estimate().inflation["mu"] > 1.5
            assert ours[key].estimate().std_errors == pytest.approx(
                local[key].estimate().std_errors
            )
        assert passes == ["sql"]

    @pytest.mark.parametrize(
        ("template", "column", "value", "cause"),
        [
            (om.Gamma(), "x", -1.0, "outside the support"),
            (om.Moments(), "x", np.inf, "not finite"),
            (om.Moments(), "x", 2**53 + 1, "more digits than a double"),
            (om.Poisson(), "x", 0.5, "outside the support"),
            (om.Moments(), "w", np.nan, "not a weight"),
            (om.Moments(), "t", 1e12, "not a time"),
        ],
    )
    def test_bad_values_are_refused(self, frame_of, monkeypatch, template, column, value, cause):
        """They are left to Python, which here is this process, because that is quicker."""
        table = pa.table({"x": [1] * 4000, column: [type(value)(1)] * 3999 + [value]})
        monkeypatch.setattr(on_spark, "_reduced_in_python", lambda _, own: own.reduce(table))
        with pytest.raises(om.InvalidObservation, match=cause):
            om.aggregate(frame_of(table), template, **{"x": "x", column: column})
