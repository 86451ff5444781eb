"""Frames that are read a chunk at a time."""

import io
import weakref

import duckdb
import narwhals
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import online_mom as om
from online_mom.engines import lazy_frames
from tests import exact
from tests.engines.cases import CALLS, JOBS, assert_intervals, assert_same

READERS = {
    "polars": pl.scan_parquet,
    "narwhals": lambda path: narwhals.from_native(pl.scan_parquet(path)),
    "duckdb": lambda path: duckdb.read_parquet(str(path)),
    "dataset": ds.dataset,
    "fragment": lambda path: next(ds.dataset(path).get_fragments()),
    "scanner": lambda path: ds.dataset(path).scanner(),
    "reader": lambda path: ds.dataset(path).scanner().to_reader(),
    "file": pq.ParquetFile,
}
CHUNKED = {
    "batches": lambda path: pq.ParquetFile(path).iter_batches(500),
    "list": lambda path: list(pl.read_parquet(path).iter_slices(700)),
    "lazy parts": lambda path: [pl.scan_parquet(path).head(9), pl.scan_parquet(path).slice(9)],
    "dicts": lambda path: (b.to_pydict() for b in pq.ParquetFile(path).iter_batches(900)),
}
SOURCES = READERS | CHUNKED


@pytest.fixture(autouse=True)
def short_chunks(monkeypatch):
    monkeypatch.setattr(lazy_frames, "CHUNK_ROWS", 1000)


@pytest.fixture
def source_of(tmp_path):
    def write(source, columns):
        pq.write_table(pa.table(columns), tmp_path / "events.parquet", row_group_size=500)
        return SOURCES[source](tmp_path / "events.parquet")

    return write


@pytest.mark.parametrize("job", ["keyed", "regression", "tumbling", "calls"])
@pytest.mark.parametrize("source", SOURCES)
def test_equals_a_frame_in_memory(source_of, source, job):
    template, columns = JOBS[job]
    ours = om.aggregate(source_of(source, CALLS), template, **columns)
    assert_same(ours, om.aggregate(CALLS, template, **columns))


@pytest.mark.parametrize("source", SOURCES)
def test_digits_and_order_are_kept(source_of, source):
    x = 1e9 + np.random.default_rng(0).gamma(2, size=250).repeat(20)  # simulated
    m, expected = om.aggregate(source_of(source, {"x": x}), om.Moments(), x="x"), exact.moments(x)
    assert all(exact.digits(getattr(m, k), expected[k]) > 14 for k in ("var", "skew", "kurtosis"))
    whole = om.aggregate({"x": x}, om.Moments(), x="x").estimate()
    assert whole.inflation["mean"] > 3
    assert m.estimate().std_errors["mean"] == pytest.approx(whole.std_errors["mean"], rel=1e-4)
    last = om.aggregate(source_of(source, {"x": x}), om.Rolling(om.Moments(), size=50), x="x")
    assert last.get().var == pytest.approx(exact.moments(x[-50:])["var"], rel=1e-13)


@pytest.mark.parametrize("name", ["a.b", "^a.*$", "*", 'x"; DROP TABLE t; --', "#1"])
@pytest.mark.parametrize("source", ["polars", "duckdb", "dataset", "reader", "file"])
def test_names_are_never_parsed(source_of, source, name):
    frame = source_of(source, {"a": [1.0], name: [2.0], "ab": [3.0]})
    assert om.aggregate(frame, om.Moments(), x=name).mean == 2


@pytest.mark.parametrize("source", READERS)
def test_mistakes_are_named(source_of, source):
    x = np.ones(5000)
    x[4321] = np.inf
    with pytest.raises(om.InvalidObservation, match="inf at position 4321 is not finite"):
        om.aggregate(source_of(source, {"x": x}), om.Moments(), x="x")
    with pytest.raises(om.InvalidObservation, match=r"no column 'y': there are \['x'\]"):
        om.aggregate(source_of(source, {"x": x}), om.Moments(), x="y")
    assert om.aggregate(source_of(source, {"x": x[:0]}), om.Moments(), x="x", by="x").keys() == []


def test_other_columns_are_not_computed():
    frame = pl.LazyFrame({"x": [1, 3], "text": ["a", "b"]}).with_columns(pl.col("text").cast(int))
    relation = duckdb.sql("SELECT x, error('read') AS other FROM (VALUES (1), (3)) events(x)")
    assert [om.aggregate(own, om.Moments(), x="x").mean for own in (frame, relation)] == [2, 2]


def test_chunks_of_pandas():
    chunks = pd.read_csv(io.StringIO("k,x\n1,1\n1,3\n,5\n1,8\n2,inf\n"), chunksize=2, nrows=4)
    groups = om.aggregate(chunks, om.Moments(), x="x", by="k")
    assert {key: m.mean for key, m in groups.items()} == {1: 4, None: 5}


@pytest.mark.parametrize("wrapped", [False, True])
def test_earlier_chunks_are_let_go(wrapped):
    arrays, most = [], 0

    def batches():
        nonlocal most
        for _ in range(30):
            most = max(most, sum(array() is not None for array in arrays))
            arrays.append(weakref.ref(x := np.ones(1000)))
            yield pa.record_batch({"x": x})

    reader = pa.RecordBatchReader.from_batches(pa.schema({"x": pa.float64()}), batches())
    assert om.aggregate(reader if wrapped else batches(), om.Moments(), x="x").n == 30_000
    assert 0 < most <= 3


def test_a_generator_may_refill_its_array():
    def chunks():
        x = np.empty(3)
        for value in 1, 2, 6:
            x[:] = value
            yield {"x": x}

    assert om.aggregate(chunks(), om.Moments(), x="x").mean == 3


@pytest.mark.parametrize(
    ("rows", "x"),
    [
        ([{"tags": ["a"], "x": 1}, {"x": 3}], "x"),
        (iter([{"x": np.float64(1)}, {"x": 3}]), "x"),
        ([{"tags": ["a"]}, {"x": 2}], "x"),
        (pl.Series([{"x": 1}, {"x": 3}]), "x"),
        ([(0, 1), (0, 3)], 1),
        (list(np.array([[0, 1], [0, 3]])), 1),
        ([np.array([[0, 1]]), np.array([[0, 3]])], 1),
    ],
)
def test_rows_are_told_from_chunks(rows, x):
    assert om.aggregate(rows, om.Moments(), x=x).mean == 2


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        ("events.csv", "a polars LazyFrame.*not 'events.csv'"),
        (None, "not None"),
        (pd.Series([1.0]), "not a Series of pandas"),
        (pl.Series([1.0]), "not a Series of polars"),
        (pa.array([1.0]), "not a DoubleArray of pyarrow"),
        (pl.LazyFrame({"x": [1]}).group_by("x"), "not a LazyGroupBy of polars"),
        (pd.DataFrame({"x": [1]}).groupby("x"), "not a DataFrameGroupBy of pandas"),
        (duckdb.connect(), "Connection of duckdb"),
        ([{"x": [1]}, 5], "in chunk 1, expected a frame like the first, not 5"),
        ([{"x": [1]}, {"y": [1]}], "in chunk 1, there is no column 'x'"),
        ([{"x": [1]}, {"x": [1, np.inf]}], "in chunk 1, inf at position 1"),
    ],
)
def test_anything_else_is_refused(frame, cause):
    with pytest.raises(om.InvalidObservation, match=cause):
        om.aggregate(frame, om.Moments(), x="x")


@pytest.mark.parametrize(
    ("source", "kind"), [("polars", pl.DataFrame), ("duckdb", pa.Table), (None, pd.DataFrame)]
)
def test_estimates_come_as_a_frame_of_the_same_library(source_of, source, kind):
    frame = source_of(source, CALLS) if source else CALLS
    table = om.estimates(frame, om.Tumbling(om.Moments(), 200), x="handle", by="queue", t="t")
    assert type(table) is kind
    assert_intervals(pa.table(table).to_pylist(), 200)


@pytest.mark.parametrize("model", [om.Moments, om.CrossMoments])
def test_update_many_points_to_aggregate(model):
    table = pa.table({"x": [1.0]})
    for lazy in pl.LazyFrame(table), duckdb.from_arrow(table), ds.dataset(table), table.to_reader():
        with pytest.raises(om.InvalidObservation, match=r"give it to om\.aggregate"):
            model().update_many(lazy)


@pytest.mark.parametrize(
    "text", ["k,x\n1,1\n2,2\n1,3\nA,4\n", f"k,x\n{2**53 + 1},1\n2,2\n{2**53 + 1},3\n,4\n"]
)
def test_keys_that_change_their_type_between_chunks_are_refused(text):
    with pytest.raises(om.InvalidObservation, match=r"chunk 1.*dtype="):
        om.aggregate(pd.read_csv(io.StringIO(text), chunksize=2), om.Moments(), x="x", by="k")
    chunks = pd.read_csv(io.StringIO(text), chunksize=2, dtype={"k": str})
    assert om.aggregate(chunks, om.Moments(), x="x", by="k")[text.split()[1][:-2]].mean == 2


@pytest.mark.parametrize("text", ["k,x\nA,1\nB,2\n,3\n,4\n", "k,x\n1,1\n2,2\n1,3\n,4\n"])
def test_missing_keys_change_no_type(text):
    chunks = pd.read_csv(io.StringIO(text), chunksize=2)
    assert len(om.aggregate(chunks, om.Moments(), x="x", by="k")) == 3


KEY_COLUMNS = [
    pl.Series([2**63 + 5, 1], dtype=pl.UInt64),
    pl.Series([1, None], dtype=pl.Int32),
    pl.Series([0.1, 2], dtype=pl.Float32),
    pl.Series(["b", "a"], dtype=pl.Categorical),
    pl.Series(["b", "a"], dtype=pl.Enum(["b", "a", "c"])),
    pl.Series([1635640200 * 10**6, 1635645600 * 10**6]).cast(pl.Datetime("us", "Europe/Paris")),
]


@pytest.mark.parametrize("rows", [0, 2])
@pytest.mark.parametrize("keys", KEY_COLUMNS, ids=lambda keys: str(keys.dtype)[:7])
def test_estimates_keep_the_types_of_keys_and_times(keys, rows):
    times = pl.Series([0, 10**6]).cast(pl.Datetime("us"))
    frame = pl.DataFrame({"k": keys, "x": [1.0, 2.0], "t": times}).head(rows)
    days = om.Tumbling(om.Moments(), "day")
    for source in frame, frame.lazy():
        table = om.estimates(source, days, x="x", by="k", t="t")
        assert (table.schema["k"], table.schema["start"]) == (keys.dtype, times.dtype)
        assert set(table["k"]) == set(frame["k"])
    arrow = frame.to_arrow()
    for source in arrow, duckdb.from_arrow(arrow):
        table = om.estimates(source, days, x="x", by="k", t="t")
        assert table["k"].type == pa.table(source)["k"].type


def test_durations_of_duckdb_and_long_integers_of_polars():
    waits = duckdb.sql("SELECT unnest([INTERVAL 90 SECOND, NULL, INTERVAL 1 DAY]) AS x")
    found = om.aggregate(waits, om.Moments(), x="x")
    assert (found.min, found.max, found.n_missing) == (90, 86400, 1)
    with pytest.raises(om.InvalidObservation, match="months"):
        om.aggregate(duckdb.sql("SELECT INTERVAL 1 MONTH AS x"), om.Moments(), x="x")
    long = pl.LazyFrame({"x": pl.Series([1, None, 4], dtype=pl.Int128)})
    assert om.aggregate(long, om.Moments(), x="x").mean == 2.5
    with pytest.raises(om.BadCall, match="add the column first"):
        om.aggregate(long, om.Moments(), x=pl.col("x") * 2)


def test_estimates_by_a_key_of_128_bits():
    frame = pl.DataFrame({"k": pl.Series([7, 2**40, 7], dtype=pl.Int128), "x": [1, 5, 3]})
    table = om.estimates(frame, om.Moments(1), x="x", by="k")
    assert (table["k"].dtype, table["k", "mean"].rows()) == (pl.Int128, [(7, 2), (2**40, 5)])
