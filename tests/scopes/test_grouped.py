import math
from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import online_mom as om

TEXT = ["b", None, "a longer key, past twelve bytes", "", "b", "ñandú 007"]
NUMBERS = [7, None, -(2**62) - 1, 0, 7, 3]
DATES = [date(2020, 1, day) if day else None for day in (7, 0, 1, 2, 7, 3)]


def grouped(keys, x, template=None):
    q = om.Grouped(template or om.Moments())
    q.update_many(keys, x)
    return q


@pytest.mark.parametrize(
    ("keys", "make"),
    [
        *((keys, make) for keys in (TEXT, NUMBERS, DATES) for make in (list, pl.Series, pa.array)),
        (TEXT, pd.Series),
        (TEXT, pd.Categorical),
        (TEXT, lambda keys: pd.Series(keys, dtype="category")),
        (TEXT, lambda keys: pd.Series(keys, dtype=object)),
        (TEXT, lambda keys: pl.Series(keys, dtype=pl.Categorical)),
        (TEXT, lambda keys: pa.array(keys).dictionary_encode()),
        (TEXT, lambda keys: pa.chunked_array([["x", *keys[:2]], [], keys[2:]], pa.string())[1:]),
        (NUMBERS, lambda keys: pd.Series(keys, dtype="Int64")),
        (DATES, lambda keys: np.array(keys, "M8[D]")),
        ([1.5, None, 0.0, 2.0, 1.5, 9.0], lambda keys: np.array(keys, np.float32)),
        ([(1, "a"), (1, None), (2, "a"), (None, "b"), (1, "a"), (0, "")], list),
    ],
)
def test_every_kind_of_key(keys, make):
    q = grouped(make(keys), range(6))
    assert {key: (m.n, m.mean) for key, m in q.items()} == {
        key: (keys.count(key), np.mean([i for i, k in enumerate(keys) if k == key])) for key in keys
    }
    assert {type(key) for key in q} == {type(key) for key in keys}
    for backend in "pandas", "polars", "pyarrow":
        assert len(q.to_frame(backend)) == 5


def test_one_key_in_many_spellings():
    q = om.Grouped(om.Moments())
    spellings = [
        3,
        np.int64(3),
        np.uint8(3),
        None,
        math.nan,
        np.float32("nan"),
        pd.NA,
        pd.NaT,
        np.str_("a"),
        "a",
    ]
    for key in [
        *spellings,
        pd.Timestamp("2020-01-01"),
        np.datetime64("2020-01-01", "ns"),
        datetime(2020, 1, 1),
    ]:
        q.update(key, 1)
    assert {key: m.n for key, m in q.items()} == {3: 3, None: 5, "a": 2, datetime(2020, 1, 1): 3}
    assert q[np.int16(3)].n == 3 and math.nan in q and q.keys()[-1] is None


@pytest.mark.parametrize("size", [3, 100_000])
@pytest.mark.parametrize(
    "spell",
    [
        np.asarray,
        lambda k: k * 10**12 - 5,
        lambda k: pl.Series(k).cast(str),
        lambda k: pd.Series(k).map("key number {}".format),
    ],
)
def test_large_batches_match_pandas(size, spell):
    rng = np.random.default_rng(0)
    keys, x = spell(rng.integers(size, size=600_000)), rng.gamma(2, 1, 600_000)
    x[::101] = np.nan
    truth = pd.Series(x).groupby(np.asarray(keys))
    frame = grouped(keys, x).to_frame()
    assert frame["key"].tolist() == truth.count().index.tolist()
    assert frame["n"].tolist() == truth.count().tolist()
    np.testing.assert_allclose(frame["var"], truth.var(ddof=0), rtol=1e-9)


def test_several_columns_and_rollup():
    frame = pd.DataFrame({"queue": list("aabb"), "day": [1, 2, 1, 1], "x": [1.0, 3, 5, 9]})
    for keys in frame[["queue", "day"]], (frame.queue, frame.day.to_numpy()):
        q = grouped(keys, frame.x)
        assert q.keys() == [("a", 1), ("a", 2), ("b", 1)]
    assert om.dumps(om.aggregate(frame, om.Moments(), x="x", by=["queue", "day"])) == om.dumps(q)
    assert q.rollup(0)["a"].mean == 2 and q.rollup([1])[(1,)].mean == 5 and q.rollup(len)[2].n == 4
    assert list(q.to_frame(names=["queue", "day"]))[:3] == ["queue", "day", "n"]
    del q["a", 2]
    assert q.pop(("a", 1)).mean == 1 and q.total().mean == 7 and q.n == 2


def test_what_is_handed_out_is_a_copy():
    q = grouped(["a"], [1])
    q["a"].update(5)
    q.total().update(5)
    assert q.n == 1


def test_bad_input_leaves_no_group():
    q = om.Grouped(om.Moments())
    for keys, x in (
        (["a", "b"], [1, math.inf]),
        (["a", ["b"]], [1, 2]),
        (["a"], [1, 2]),
        ("ab", [1, 2]),
    ):
        with pytest.raises(om.InvalidObservation):
            q.update_many(keys, x)
    for key, x in ("a", "text"), (object(), 1):
        with pytest.raises(om.InvalidObservation):
            q.update(key, x)
    assert len(q) == 0


def test_arguments_by_position_and_by_name():
    q = om.Grouped(om.Moments())
    q.update("a", 1, 2)
    q.update("a", x=1, w=2)
    q.update(key="a", x=1)
    q.update_many(["a"], [1], [2])
    assert q["a"].weight == 7
    for arguments in ("a",), ("a", 1, 2, 3):
        with pytest.raises(TypeError, match="key, x, w"):
            q.update(*arguments)


rows = st.lists(
    st.tuples(st.sampled_from(["a", "b", 1, None]), st.integers(0, 50), st.integers(-9, 9)),
    max_size=70,
)


@given(rows, rows)
def test_nested_scopes_merge_as_one_stream(xs, ys):
    one, a, b = (om.Grouped(om.Tumbling(om.Moments(2), period=10, keep=3)) for _ in range(3))
    for key, t, x in xs + ys:
        one.update(key, x, t=t)
    for shard, part in (a, xs), (b, ys):
        shard.update_many([r[0] for r in part], [r[2] for r in part], t=[r[1] for r in part])
    for merged in a + b, b + a:
        pd.testing.assert_frame_equal(merged.to_frame(), one.to_frame(), rtol=1e-14)


def test_count_windows_merge_where_keys_do_not_meet():
    a, b, c = (om.Grouped(om.Rolling(om.Moments(), size=2)) for _ in range(3))
    a.update_many(["a"] * 3, [1, 2, 4])
    b.update("b", 7)
    c.update_many(["z", "a"], [1, 1])
    a += b
    with pytest.raises(om.IncompatibleState, match="no shared order"):
        a += c
    assert a.to_frame()["mean"].tolist() == [3, 7]


def test_one_bad_group_spoils_no_other():
    q = om.Grouped(om.LinearRegression())
    q.update_many(["a", "a", "a", "b"], {"n": [1, 2, 3, 1]}, [2, 4, 7, 5])
    frame = q.to_frame()
    assert frame["status"][0] == "ok" and "event" in frame["status"][1]
    assert frame["n"].tolist() == [3, 1] and frame["n_"][0] == 2.5 and math.isnan(frame["n_"][1])


def test_queues_and_half_hours_match_pandas(served):
    truth = served.groupby(["queue", served.arrived.dt.floor("30min")]).handle
    for frame in served, pl.from_pandas(served), pa.Table.from_pandas(served):
        template = om.Tumbling(om.Moments(), period=1800)
        table = om.aggregate(frame, template, x="handle", by="queue", t="arrived").to_frame()
        filled = table[table.n > 0]
        assert list(zip(filled.key, filled.start, strict=True)) == truth.size().index.tolist()
        np.testing.assert_allclose(filled["var"], truth.var(ddof=0), rtol=1e-12)


def test_jackknife_by_day(served):
    days = grouped(served.arrived.dt.date, served.handle)
    assert om.jackknife(days).std_errors["mean"] == pytest.approx(3.4356, abs=5e-5)
    with pytest.raises(om.NotEnoughData):
        om.jackknife(grouped([datetime.now(UTC)], [1]))


@pytest.mark.parametrize(
    "mistake", [{"x": "nope"}, {"x": ["a"]}, {"x": "a", "y": "a"}, {"x": "a", "t": "b"}]
)
def test_aggregate_names_a_mistake(mistake):
    with pytest.raises(om.Error):
        om.aggregate({"a": [1]}, om.Moments(), **mistake)


def test_windows_are_pooled_as_of_one_time():
    q = om.Grouped(om.Rolling(om.Moments(), period=10))
    q.update_many(list("aabbcc"), [100, 100, 1, 2, 3, 4], t=[0, 1, 1000, 1001, 1002, 1003])
    assert om.jackknife(q).params["mean"] == q.total().get().mean == 2.5


def test_advance_reaches_later_groups():
    q = om.Grouped(om.Rolling(om.Moments(), period=10))
    q.advance(1000)
    q = om.loads(om.dumps(q))
    q.update("a", 1, t=5)
    assert (q.n, q.n_late) == (0, 1)


def test_key_columns_are_never_overwritten():
    assert grouped(["open"], [1]).to_frame(names=["status"])["status_"][0] == "open"
    with pytest.raises(om.Error, match="distinct"):
        grouped([(1, 2)], [1]).to_frame(names=["k", "k"])


def test_keys_that_arrow_cannot_hash():
    months = pd.Series(pd.to_datetime(["2024-01-05", "2024-01-09", "2024-02-01"])).dt.to_period("M")
    assert grouped(months, [1, 3, 5])[months[0]].mean == 2
    objects = pl.Series([(1, 2), (1, int("2")), (3, 4)], dtype=pl.Object)
    assert grouped(objects, [1, 3, 5]).keys() == [(1, 2), (3, 4)]


def test_aggregate_takes_an_absent_field_for_missing():
    q = om.aggregate([{"x": 1, "k": "a"}, {"x": 3}, {"k": "a"}], om.Moments(), x="x", by="k")
    assert (q.keys(), q["a"].mean, q.n_missing) == (["a", None], 1, 1)


def test_the_jackknife_of_equal_blocks_is_the_t_interval_of_their_means():
    x = np.random.default_rng(0).gamma(2, 3, (5, 8))
    estimate = om.jackknife(grouped(np.repeat(range(5), 8), x.ravel()))
    limits = stats.ttest_1samp(x.mean(axis=1), 0).confidence_interval()
    assert estimate.dof == 4 and estimate.conf_int()["mean"] == pytest.approx(tuple(limits))


@pytest.mark.parametrize("far", [(2**31 - 1, pa.date32()), (2**63 - 1, pa.timestamp("us"))])
def test_a_date_past_the_calendar_is_refused_as_a_key(far):
    q = om.Grouped(om.Moments())
    with pytest.raises(om.InvalidObservation, match="years 1 to 9999"):
        q.update_many(pa.array([0, far[0]], far[1]), [1, 2])
    assert not q.n


@pytest.mark.parametrize(
    ("keys", "counts"),
    [
        (pa.chunked_array([pa.nulls(2), pa.nulls(2)]), {None: 4}),
        (pd.array([1, "1", 1.0, None]), {1: 2, "1": 1, None: 1}),
    ],
)
def test_columns_of_keys_with_no_one_type(keys, counts):
    groups = om.Grouped(om.Moments())
    groups.update_many(keys, [1, 2, 3, 4])
    assert {key: own.n for key, own in groups.items()} == counts


def test_a_set_has_no_order_to_be_a_column_of_keys():
    with pytest.raises(om.InvalidObservation, match="expected a column of keys"):
        om.Grouped(om.Moments()).update_many({"a", "b"}, [1, 2])
