import copy
import math
import pickle
import threading
from itertools import chain

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks, datasets, evaluate, linear_model, metrics, preprocessing

import online_mom as om
from tests.regression.feeding import WAYS, by_batch

X = {"a": [1.0, 2, 4, 7, 8], "b": [3.0, 1, 4, 1, 5]}
Y = [2.0, 7, 1, 8, 2]


def lstsq(columns, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), *columns.values()]), y)[0]


@pytest.fixture
def fitted():
    return by_batch(om.LinearRegression(), X, Y)


@pytest.mark.parametrize("feed", WAYS)
def test_the_buildings_baseline_year(baseline, feed):
    r = feed(om.LinearRegression(), baseline[["temp_f"]], baseline.kwh)
    assert r.params == pytest.approx({"intercept": 31_433.86126, "temp_f": -288.107083}, rel=1e-9)
    assert r.noise_var == pytest.approx(3_472_243.690, abs=5e-4)
    assert r.r2 == pytest.approx(0.6908756, abs=5e-8)
    errors = {"intercept": 540.189318, "temp_f": 10.115033}
    assert r.estimate().std_errors == pytest.approx(errors, abs=5e-7)


@pytest.mark.parametrize("settings", [{}, {"intercept": False, "l2": 1}, {"robust": True}])
def test_rivers_checks(settings):
    checks.check_estimator(om.LinearRegression(**settings))


def test_beats_gradient_descent_in_a_river_pipeline():
    ours, theirs = (
        evaluate.progressive_val_score(
            datasets.TrumpApproval(), preprocessing.StandardScaler() | model, metrics.MAE()
        ).get()
        for model in (om.LinearRegression(), linear_model.LinearRegression())
    )
    assert ours < theirs


def test_before_there_is_enough_data():
    r = om.LinearRegression()
    assert r.predict_one({"a": 1}) == 0
    assert list(r.predict_many(X)) == [0] * 5
    assert math.isnan(r.r2) and math.isnan(r.noise_var)
    for x, y in (1, 5), (2, 7):
        with pytest.raises(om.NotEnoughData):
            _ = r.params
        assert "n=" in repr(r)
        r.learn_one({"a": x}, y)
        assert r.predict_one({"a": x}) == y
    assert r.params == {"intercept": 3, "a": 2}
    with pytest.raises(om.NotEnoughData, match="more than 2"):
        r.estimate()


def test_absent_can_be_zero_while_missing_skips():
    fitted = by_batch(om.LinearRegression(absent=0), X, Y)
    fitted.learn_one({"a": 3}, 4)
    fitted.learn_one({"a": None, "b": 1}, 4)
    fitted.learn_one({"a": 1, "b": 1}, math.nan)
    expected = lstsq({"a": [*X["a"], 3], "b": [*X["b"], 0]}, [*Y, 4])
    assert (fitted.n, fitted.n_missing) == (6, 2)
    assert list(fitted.params.values()) == pytest.approx(expected)
    assert fitted.predict_one({"b": 2, "new": 9}) == pytest.approx(expected @ [1, 0, 2])
    assert fitted.predict_many({"b": [2]}) == pytest.approx([expected @ [1, 0, 2]])
    assert math.isnan(fitted.predict_one({"a": None}))


@pytest.mark.parametrize("kind", [dict, pd.DataFrame, pl.DataFrame, pa.table])
def test_predict_many_is_predict_one(fitted, kind):
    a, b = np.random.default_rng(0).normal(size=(2, 1100))
    expected = [fitted.predict_one({"a": p, "b": q}) for p, q in zip(a, b, strict=True)]
    assert np.asarray(fitted.predict_many(kind({"b": b, "a": a}))).tolist() == expected


def test_predict_many_in_several_parts():
    fitted, a = by_batch(om.LinearRegression(), {"a": X["a"]}, Y), np.arange(300_000.0)
    expected = lstsq({"a": X["a"]}, Y)
    np.testing.assert_allclose(fitted.predict_many({"a": a}), expected[0] + expected[1] * a)
    a[-1] = math.inf
    with pytest.raises(om.InvalidObservation, match="position 299999"):
        fitted.predict_many({"a": a})


def test_pandas_keeps_its_index_and_an_array_is_numbered(fitted):
    assert list(fitted.predict_many(pd.DataFrame(X, index=list("vwxyz"))).index) == list("vwxyz")
    r = by_batch(om.LinearRegression(), np.column_stack(list(X.values())), Y)
    assert r.params == pytest.approx(dict(zip(["intercept", 0, 1], lstsq(X, Y), strict=True)))


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda r: r.learn_one({"new": 1, "a": math.inf}, 1), "inf in 'a'"),
        (lambda r: r.learn_one({"intercept": 1}, 1), "called 'intercept'"),
        (lambda r: r.learn_many({"intercept": [1]}, [1]), "called 'intercept'"),
        (lambda r: r.learn_many(X, Y[:4]), "lengths differ"),
        (lambda r: r.learn_many(np.zeros((1, 1024)), [1]), "limit of 1024"),
        (lambda r: r.predict_one({"a": "7"}), "in 'a' is text"),
        (lambda r: r.predict_one({"a": -math.inf}), "not finite"),
        (lambda r: r.predict_many({"b": [1, math.inf]}), "in 'b' at position 1"),
        (lambda r: r.predict_many({"a": 1}), "expected a column"),
        (lambda r: r.predict_many({"a": [1, 2], "b": [1]}), "lengths differ"),
    ],
)
def test_bad_input_changes_nothing(fitted, action, message):
    before = om.dumps(fitted)
    with pytest.raises(om.InvalidObservation, match=message):
        action(fitted)
    assert om.dumps(fitted) == before


@pytest.mark.parametrize(
    "settings",
    [{"l2": -1}, {"l2": math.nan}, {"features": ["a", "a"]}, {"target": "a", "features": ["a"]}],
)
def test_bad_settings(settings):
    with pytest.raises(om.Error):
        om.LinearRegression(**settings)


def test_robust_has_a_limit_on_variables():
    with pytest.raises(om.InvalidObservation, match="limit of 32 at order 4"):
        om.LinearRegression(robust=True).learn_one(dict.fromkeys(range(32), 1.0), 1)


def test_a_feature_may_be_the_intercept_when_there_is_no_other():
    r = by_batch(om.LinearRegression(intercept=False), {"intercept": [1] * 5, **X}, Y)
    assert list(r.params.values()) == pytest.approx(lstsq(X, Y))


def test_features_that_were_never_seen_are_not_identified():
    template = om.LinearRegression(intercept=False, features=["intercept", "z"])
    e = by_batch(template, X, Y).estimate()
    assert np.isnan([*e.params.values(), *e.std_errors.values()]).all()
    assert "'intercept', 'z'" in e.notes[0]


def test_a_view_is_live_and_picks_its_variables():
    c = om.CrossMoments()
    view = om.LinearRegression.of(c, target="b", features=["a"])
    assert view.predict_one({"a": 1}) == 0
    c.update_many(X | {"y": Y})
    assert list(view.params.values()) == pytest.approx(lstsq({"a": X["a"]}, X["b"]))
    assert list(om.LinearRegression.of(c, "y").params.values()) == pytest.approx(lstsq(X, Y))
    assert view.moments.n == 5
    assert pickle.loads(pickle.dumps(view)).params == view.params
    assert (view.clone().n, view.clone().features) == (0, ("a",))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": "z"}, "no variable 'z'"),
        ({"target": "a", "features": ["z"]}, "no variable 'z'"),
        ({"target": "a", "robust": True}, "order 4"),
    ],
)
def test_a_view_that_does_not_suit(settings, message):
    c = om.CrossMoments()
    c.update_many(X)
    with pytest.raises(om.IncompatibleState, match=message):
        om.LinearRegression.of(c, **settings)


def test_copies_are_whole_and_apart(fitted):
    before = fitted.predict_one({"a": 1})
    for twin in copy.deepcopy(fitted), pickle.loads(pickle.dumps(fitted)), sum([fitted]):
        assert om.dumps(twin) == om.dumps(fitted)
        twin.learn_one({"a": 1, "b": 3}, 100)
        assert twin.predict_one({"a": 1}) > before == fitted.predict_one({"a": 1})
    with pytest.raises(om.IncompatibleState, match="l2"):
        fitted + om.LinearRegression(l2=1)


def test_threads_that_predict_and_learn_lose_nothing():
    r = om.LinearRegression()

    def work():
        for x in range(3000):
            r.predict_one({"x": x})
            r.learn_one({"x": x}, 2 * x + 1)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (r.n, r.params) == (12_000, {"intercept": 1, "x": 2})


SMALL = st.integers(-9, 9)
EXAMPLES = st.lists(st.tuples(st.dictionaries(st.sampled_from("abc"), SMALL), SMALL), max_size=6)


@given(st.lists(EXAMPLES, min_size=1, max_size=4).filter(any))
def test_shards_with_different_features_merge_to_the_least_squares_fit(shards):
    parts = [om.LinearRegression(absent=0) for _ in shards]
    for part, shard in zip(parts, shards, strict=True):
        for x, y in shard:
            part.learn_one(x, y)
    xs, ys = zip(*chain(*shards), strict=True)
    design = np.array([[1] + [x.get(name, 0) for name in "abc"] for x in xs], float)
    expected = design @ np.linalg.lstsq(design, ys)[0]
    forward, backward = om.merge(parts), om.merge(reversed(parts))
    assert forward.predict_many(xs) == pytest.approx(expected, abs=1e-9)
    unseen = {"a": 0.5, "b": 11, "c": -3}
    assert forward.predict_one(unseen) == pytest.approx(backward.predict_one(unseen), abs=1e-9)


def test_columns_by_position_are_not_taken_for_absent_features():
    array, named, numbered = pd.DataFrame(X).values, om.LinearRegression(), om.LinearRegression()
    named.learn_many(X, Y)
    numbered.learn_many(array, Y)
    for model, rows in (named, array), (named, [[1, 2]]), (numbered, X), (numbered, array[:, :1]):
        with pytest.raises(om.InvalidObservation, match="the model's features are"):
            model.predict_many(rows)
    assert named.predict_many({"new": [1]}) == pytest.approx([np.mean(Y)])
    assert numbered.predict_many([{1: 2}]) == pytest.approx([numbered.predict_one({1: 2})])


def test_a_view_with_no_target_asks_for_one():
    c = om.CrossMoments()
    c.update_many(X)
    with pytest.raises(om.IncompatibleState, match=r"target=: there are \['a', 'b'\]"):
        om.LinearRegression.of(c)
