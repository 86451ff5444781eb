import os
import signal
from datetime import date
from decimal import Decimal

import dask
import dask.dataframe as dd
import pandas as pd
import pyarrow as pa
import pytest

import online_mom as om
from tests.engines.cases import (
    CALLS,
    COUNTED,
    JOBS,
    assert_intervals,
    assert_rows,
    assert_same,
    close,
)
from tests.engines.clusters import dask_client


@pytest.fixture(scope="module", autouse=True)
def client():
    with dask_client() as client:
        yield client


@pytest.fixture
def calls():
    """Twenty partitions, so that the tree has two levels. The first three are empty."""
    frame = dd.from_pandas(pd.concat([CALLS[:1000].assign(row=-1), CALLS], ignore_index=True), 20)
    return frame[frame.row >= 0]


def records(frame):
    return pa.Table.from_pandas(frame.compute()).to_pylist()


@pytest.mark.parametrize("job", JOBS)
def test_equals_local(calls, job):
    template, columns = JOBS[job]
    assert_same(om.aggregate(calls, template, **columns), om.aggregate(CALLS, template, **columns))


def test_against_pandas_with_null_keys(calls):
    ours = om.aggregate(calls, om.Moments(), x="handle", by="queue")
    for key, part in CALLS.groupby("queue", dropna=False).handle:
        assert ours[key].sample_var == pytest.approx(part.var(), rel=1e-12)
    assert None in ours and len(ours) == 5


@pytest.mark.parametrize("job", ["keyed", "regression", "window", "decay"])
def test_frame_of_estimates(calls, job):
    template, columns = JOBS[job]
    local = om.aggregate(CALLS, template, **columns)
    assert_rows(records(om.estimates(calls, template, **columns)), columns["by"], local)


@pytest.mark.parametrize(
    "keys",
    [
        pd.Series([b"\xff", b"\x00", None, b"\xff"], dtype=object),
        pd.Series([Decimal("1.0"), date(2020, 1, 1), None, Decimal("1.00")], dtype=object),
        pd.Series([0.0, 1.5, None, -0.0]),
        pd.Series(["a", "b", None, "a"], dtype="category"),
        pd.Series(pd.to_datetime([1, 2, None, 1], unit="D", utc=True)).dt.tz_convert("Asia/Tokyo"),
    ],
    ids=lambda keys: str(keys.dtype),
)
def test_keys_keep_their_types(keys):
    events = pd.DataFrame({"k": keys, "x": [1, 10, 100, 3]})
    with dask.config.set({"dataframe.convert-string": False}):
        frame = dd.from_pandas(events, 4)
    table = om.estimates(frame, om.Moments(1), x="x", by="k").compute().sort_values("mean")
    assert table["mean"].tolist() == [2, 10, 100]
    assert table.k.tolist()[:2] == keys.tolist()[:2] and pd.isna(table.k.iloc[2])


def test_stored_intervals_roll_up(calls, tmp_path):
    short, long = (om.Tumbling(om.Moments(), period) for period in (50, 200))
    table = om.estimates(calls.repartition(npartitions=3), short, x="handle", by="queue", t="t")
    table.to_parquet(tmp_path)
    stored = dd.read_parquet(tmp_path)
    assert_intervals(records(stored), 50)
    assert_intervals(records(om.estimates(stored, long, state="state", by="queue", t="start")), 200)
    assert om.aggregate(stored, om.Moments(), state="state").mean == close(CALLS.handle.mean())


@pytest.mark.parametrize("zone", [None, "Europe/Paris"])
def test_days_follow_the_clock(zone):
    times = pd.date_range("2024-10-26", periods=72, freq="h", tz=zone)
    frame = dd.from_pandas(pd.DataFrame({"t": times, "x": 1.0}), 2)
    lazy = om.estimates(frame, om.Tumbling(om.Moments(1), "day", tz=zone), x="x", t="t")
    table = lazy.compute()
    assert table.start.dtype == lazy.start.dtype
    assert table.set_index("start").n.to_dict() == times.floor("D").value_counts().to_dict()


def test_untimed_shards_keep_their_order(calls):
    """Merged in the order of their partitions, they have just the blocks of this sum."""
    parts = [om.aggregate(p.compute(), om.Moments(), x="handle") for p in calls.partitions]
    (row,) = records(om.estimates(calls.assign(k=0), om.Moments(), x="handle", by="k"))
    assert row["mean_se"] == pytest.approx(om.merge(parts).estimate().std_errors["mean"])


def test_named_parameters_of_any_model(calls):
    template = om.GMM(lambda handle, centre: [handle - centre], params=["centre"])
    table = om.estimates(calls, template, x="handle", by="queue", params=["centre"]).compute()
    expected = CALLS.groupby("queue", dropna=False).handle.mean()
    assert sorted(table.centre) == pytest.approx(sorted(expected), rel=1e-12)


def test_no_events(calls):
    none = calls[calls.row < 0]
    assert om.aggregate(none, om.Gamma(), x="handle", by="queue").keys() == []
    assert records(om.estimates(none, om.Gamma(), x="handle", by="queue")) == []


def test_estimates_survive_parquet(calls, tmp_path):
    om.estimates(calls, om.Moments(), x="handle", by="queue").to_parquet(tmp_path)
    total = om.merge(map(om.loads, pd.read_parquet(tmp_path).state))
    assert_same(total, om.aggregate(CALLS, om.Moments(), x="handle"))


def failing_once(mark, how):
    """A template whose merge, once in the whole cluster, fails just after it has been applied."""

    class Fragile(om.Moments):
        def __iadd__(self, other):
            super().__iadd__(other)
            if not mark.exists():
                mark.touch()
                how()
            return self

    return Fragile()


@pytest.mark.filterwarnings("ignore:Dask annotations")  # they do reach the merges
def test_a_retried_merge_counts_once(calls, tmp_path):
    template = failing_once(tmp_path / "failed", lambda: 1 / 0)
    with dask.annotate(retries=1):
        ours = om.aggregate(calls, template, x="handle")
    assert (tmp_path / "failed").exists()
    assert_same(ours, om.aggregate(CALLS, template, x="handle"))


def test_a_killed_worker_loses_nothing(calls, client, tmp_path):
    before = set(client.run(os.getpid).values())
    template = failing_once(tmp_path / "killed", lambda: os.kill(os.getpid(), signal.SIGKILL))
    assert_same(
        om.aggregate(calls, template, x="handle"), om.aggregate(CALLS, template, x="handle")
    )
    client.wait_for_workers(2)
    assert len(before - set(client.run(os.getpid).values())) == 1


def test_a_bad_value_is_named(calls):
    with pytest.raises(om.InvalidObservation, match="outside the support"):
        om.aggregate(calls.assign(handle=-calls.handle), om.Gamma(), x="handle")


@pytest.fixture
def unreadable(calls):
    return calls.map_partitions(lambda part: 1 / 0, meta=CALLS[:0])


@pytest.mark.parametrize("entry", [om.aggregate, om.estimates])
@pytest.mark.parametrize("template", COUNTED)
def test_counted_scopes_are_refused_before_any_work(unreadable, template, entry):
    with pytest.raises(om.IncompatibleState, match="counted in events"):
        entry(unreadable, template, x="handle", by="queue")


@pytest.mark.parametrize(
    ("template", "columns", "cause"),
    [
        (om.Gamma(), {"x": "hande"}, "no column 'hande'"),
        (om.Rolling(om.Gamma(), period=5), {}, "give t="),
        (om.Tumbling(om.Gamma(), period=5, keep=2), {"t": "t"}, "drop keep="),
        (om.Rolling(om.Tumbling(om.Gamma(), 5), period=50), {"t": "t"}, "one row for each key"),
        (om.Gamma(), {"output_mode": "complete"}, "'append' or 'update'"),
        (om.Gamma(), {"by": None}, "one row for each key"),
        (om.Gamma(), {"params": ["rate"]}, "no parameter 'rate'"),
        (om.LinearRegression(), {"x": ["queue"], "y": "load"}, "two columns 'queue'"),
    ],
)
def test_mistakes_are_refused_before_any_work(unreadable, template, columns, cause):
    with pytest.raises(om.Error, match=cause):
        om.estimates(unreadable, template, **{"x": "handle", "by": "queue", **columns})


def test_other_frames_are_refused(calls):
    with pytest.raises(om.Error, match="expected a DataFrame"):
        om.aggregate(calls.handle, om.Gamma(), x="handle")
