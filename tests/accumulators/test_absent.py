"""What it means that an event lacks a variable."""

import math

import numpy as np
import pytest

import online_mom as om
from online_mom.checks import expect_alike

DROPPED = [{"T": 20, "E": 5}, {"T": 21, "E": 6}, {"E": 7}, {"T": 22, "E": 8}]
SCOPES = pytest.mark.parametrize(
    "scope",
    [
        lambda leaf: leaf,
        lambda leaf: om.Rolling(leaf, size=10),
        lambda leaf: om.Rolling(leaf, period=10),
        lambda leaf: om.Decayed(leaf, half_life=5),
        lambda leaf: om.Tumbling(leaf, period=2),
        om.Grouped,
    ],
)


def each(stream, events):
    for i, event in enumerate(events):
        stream.update(*["k"] * stream._n_keys, event, **({"t": i} if stream._timing else {}))
    return stream


def at_once(stream, events):
    times = {"t": range(len(events))} if stream._timing else {}
    stream.update_many(*[["k"] * len(events)] * stream._n_keys, events, **times)
    return stream


WAYS = pytest.mark.parametrize("feed", [each, at_once])


@WAYS
@SCOPES
def test_a_dropped_field_is_missing(feed, scope):
    spelt_out = [{"T": None} | event for event in DROPPED]
    expect_alike(*(feed(scope(om.CrossMoments()), events) for events in (DROPPED, spelt_out)))


@WAYS
def test_the_mean_under_each_rule(feed):
    c = feed(om.CrossMoments(), DROPPED)
    assert (c.mean("T"), c.n, c.n_missing) == (21, 3, 1)
    assert om.loads(om.dumps(feed(om.CrossMoments(absent=0), DROPPED))).mean("T") == 15.75


@WAYS
@SCOPES
def test_an_absent_indicator_is_0(feed, scope):
    events = [{"x": 2}, {"x": 3, "on": 1}, {"x": 5}, {"x": 7, "on": True}]
    stream = feed(scope(om.CrossMoments()), events)
    assert (stream.n, stream.n_missing) == (4, 0)


@WAYS
@SCOPES
def test_a_late_measurement_is_refused(feed, scope):
    with pytest.raises(om.InvalidObservation, match=r"'T'.*absent=0"):
        feed(scope(om.CrossMoments()), [{"E": 7}, {"T": 22, "E": 8}])


def test_a_regressor_notes_a_late_measurement():
    r = om.LinearRegression()
    r.learn_many({"a": [1, 2, 4]}, [1, 3, 4])
    r.learn_many({"a": [1, 2, 4], "b": [5, 3, 9]}, [4, 4, 9])
    assert r.n == 6 and "'b' turned up late" in r.estimate().notes[0]


@pytest.mark.parametrize("read", [lambda r: r.params, lambda r: r.estimate()])
def test_sparse_counts_are_told_the_setting(read):
    rng, r = np.random.default_rng(0), om.LinearRegression()
    for _ in range(100):
        r.learn_one({word: rng.integers(1, 4) for word in rng.choice(list("abcdef"), 2)}, 1.0)
    with pytest.raises(om.NotEnoughData, match="absent=0"):
        read(r)


def test_a_shard_that_lacks_a_measurement_is_skipped():
    whole, lacking = at_once(om.CrossMoments(), DROPPED), at_once(om.CrossMoments(), [{"E": 1}])
    total = whole + lacking
    assert (total.mean("T"), total.n, total.n_missing) == (21, 3, 2)


def test_a_skipped_event_can_be_reverted():
    c = each(om.CrossMoments(), DROPPED)
    c.revert({"E": 7})
    assert (c.mean("T"), c.n, c.n_missing) == (21, 3, 0)


def test_a_prediction_without_a_feature_is_that_of_the_others():
    rng = np.random.default_rng(1)
    a, b, y = rng.normal(20, size=(3, 50)).cumsum(axis=0)
    r = om.LinearRegression()
    r.learn_many({"a": a, "b": b}, y)
    expected = np.polyval(np.polyfit(a, y, 1), 21)
    assert r.predict_one({"a": 21}) == pytest.approx(expected)
    rows = [{"a": 21}, {"a": 21, "b": None}, {}]
    assert r.predict_many(rows) == pytest.approx([expected, math.nan, y.mean()], nan_ok=True)


@pytest.mark.parametrize("absent", [None, 0])
def test_empty_events_are_counted(absent):
    expect_alike(*(feed(om.CrossMoments(absent=absent), [{}, {}]) for feed in (each, at_once)))
    c = at_once(om.CrossMoments(absent=absent), [{}, {}])
    assert c.n + c.n_missing == 2


@pytest.mark.parametrize("window", [{"size": 10}, {"period": 10}])
@pytest.mark.parametrize("model", [om.CrossMoments(), om.LinearRegression()])
def test_a_dropout_that_outlasts_a_window(window, model):
    absent, spelt_out = (om.Rolling(model, **window) for _ in range(2))
    for i in range(59):
        T, y = 50 + i % 7, [i % 5] * (model._arity - 1)
        absent.update({} if 30 <= i < 55 else {"T": T}, *y, t=i)
        spelt_out.update({"T": None if 30 <= i < 55 else T}, *y, t=i)
        absent = om.loads(om.dumps(absent))
    assert absent.n == 4
    assert absent.get()._state.sums.dump() == spelt_out.get()._state.sums.dump()


def test_a_retired_feature_does_not_freeze_a_decayed_fit():
    model = om.Decayed(om.LinearRegression(), half_life=10)
    model.learn_many({"a": np.arange(5000) % 7, "old": np.arange(5000) % 3}, np.ones(5000))
    for i in range(30):
        model.learn_one({"a": i % 7}, 100)
    with pytest.raises(om.NotEnoughData, match="absent=0"):
        model.get().estimate()
