import copy
import math
import pickle
import statistics
from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import bandit, linear_model, preprocessing, stats, utils
from river.feature_extraction import Agg, TargetAgg

import online_mom as om

VALUES = np.random.default_rng(0).gamma(2, 90, 200).tolist()


def shape_of(values):
    return statistics.fmean(values) ** 2 / statistics.pvariance(values)


def fed(stat, values=VALUES):
    for x in values:
        stat.update(x)
    return stat


def median(fit):
    return fit.ppf(0.5)


@pytest.mark.parametrize(
    ("model", "reading", "expected"),
    [
        (om.Moments(), "sample_var", statistics.variance(VALUES)),
        (om.Moments(), "n", 200),
        (om.Gamma(), "shape", shape_of(VALUES)),
        (om.Gamma(shape=2), "scale", statistics.fmean(VALUES) / 2),
        (om.Exponential(), "var", statistics.fmean(VALUES) ** 2),
        (om.Exponential(), median, statistics.fmean(VALUES) * math.log(2)),
        (om.Rolling(om.Gamma(), size=20), "shape", shape_of(VALUES[-20:])),
        (om.Rolling(om.Normal(), size=20), median, statistics.fmean(VALUES[-20:])),
        (om.Decayed(om.Moments(), 1), "mean", np.average(VALUES, weights=2.0 ** np.arange(200))),
    ],
)
def test_readings_and_their_saved_state(model, reading, expected):
    stat = fed(om.Stat(model, reading))
    assert stat.get() == pytest.approx(expected, rel=1e-12)
    saved = om.loads(om.dumps(stat), like=stat if callable(reading) else None)
    for twin in saved, pickle.loads(pickle.dumps(stat)), copy.deepcopy(stat):
        assert twin.get() == stat.get() and twin.name == stat.name
        twin.update(1e4)
        assert twin.get() != stat.get()
    assert model.n == stat.clone().n == 0


def test_the_models_own_arguments():
    slope = om.Stat(om.LinearRegression(), "T")
    assert math.isnan(slope.get())
    for temperature, energy in (50, 800), (60, 700), (70, 300):
        slope.update({"T": temperature}, energy)
    recent = om.Stat(om.Rolling(om.Moments(), period=10), "mean")
    for t, x, w in (0, 100, 1), (20, 1, 3), (21, 5, 1):
        recent.update(x, w=w, t=t)
    longest = om.Stat(om.Grouped(om.Moments()), lambda q: max(m.mean for m in q.values()))
    longest.update_many(["a", "b"], [1, 4])
    longest.update("b", 6)
    assert (slope.get(), recent.get(), longest.get()) == (-25, 2, 5)


@given(st.lists(st.lists(st.integers(-1000, 1000), max_size=8), min_size=1, max_size=4))
def test_shards_merge(shards):
    parts = [fed(om.Stat(om.Moments(), "var", default=-1), shard) for shard in shards]
    values = [x for shard in shards for x in shard]
    expected = statistics.pvariance(values) if values else -1
    assert sum(parts).get() == pytest.approx(expected, rel=1e-12)
    assert [part.n for part in parts] == [len(shard) for shard in shards]


def test_agg_equals_rivers_own():
    ours = Agg(on="x", by="k", how=om.Stat(om.Moments(), "mean")).clone()
    theirs = Agg(on="x", by="k", how=stats.Mean())
    for i, x in enumerate(VALUES):
        event = {"x": x, "k": i % 3}
        ours.learn_one(event)
        theirs.learn_one(event)
        expected = theirs.transform_one(event)["x_mean_by_k"]
        assert ours.transform_one(event) == {"x_moments_mean_by_k": pytest.approx(expected)}


def test_target_agg_feeds_a_regression():
    short, long = (om.Stat(om.Rolling(om.Gamma(), size), "mean", default=0) for size in (20, 50))
    features = TargetAgg(by="k", how=short) + TargetAgg(by="k", how=long)
    model = (features | preprocessing.StandardScaler() | linear_model.LinearRegression()).clone()
    for x in VALUES * 3:
        model.learn_one({"k": "short"}, x)
        model.learn_one({"k": "long"}, x + 1000)
    assert len(features.transform_one({"k": "long"})) == 2
    assert model.predict_one({"k": "long"}) == pytest.approx(1180, abs=100)


def test_imputer():
    imputer = preprocessing.StatImputer(("x", om.Stat(om.Exponential(), median)))
    for x in 1, None, 3:
        imputer.learn_one({"x": x})
    assert imputer.transform_one({"x": None}) == {"x": pytest.approx(2 * math.log(2))}


def test_rivers_windows():
    settings = {"model": om.Gamma(), "reading": "shape"}
    by_size = fed(utils.Rolling(om.Stat, window_size=20, **settings))
    by_time = utils.TimeRolling(om.Stat, period=timedelta(seconds=20), **settings)
    for i, x in enumerate(VALUES):
        by_time.update(x, t=datetime(2020, 1, 1) + timedelta(seconds=i))
    assert [by_size.get(), by_time.get()] == pytest.approx([shape_of(VALUES[-20:])] * 2, rel=1e-12)


def test_a_bandit_finds_the_arm_with_the_best_worst_case():
    reward = om.Stat(om.Normal(), lambda fit: fit.ppf(0.05))
    policy = bandit.EpsilonGreedy(epsilon=0.1, burn_in=10, reward_obj=reward, seed=0)
    arms, rng = {"bold": (12, 6), "steady": (10, 1)}, np.random.default_rng(0)
    for _ in range(300):
        arm = policy.pull(list(arms))
        policy.update(arm, rng.normal(*arms[arm]))
    assert policy.ranking == ["steady", "bold"]


def test_no_fit_is_nan_and_a_bad_value_changes_nothing():
    stat = fed(om.Stat(om.Gamma(), "shape"), [3, None, 3])
    with pytest.raises(om.InvalidObservation, match="outside the support"):
        stat.update(-1)
    assert math.isnan(stat.get()) and (stat.n, stat.n_missing) == (2, 1)
    assert "shape=nan" in repr(stat)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: om.Stat(om.Gamma(), "shap"), "no reading 'shap'"),
        (lambda: om.Stat(om.Gamma(), "cdf"), "not a number"),
        (lambda: om.Stat(om.Moments(2), "skew"), "not kept"),
        (lambda: om.Stat(om.Gamma, "shape"), "must be an accumulator"),
        (lambda: om.Stat(om.Gamma(), "shape", default="0"), "default must be"),
        (lambda: om.Stat(om.Gamma(), "shape") + om.Stat(om.Gamma(), "scale"), "reading differs"),
        (lambda: om.Stat(om.Rolling(om.Gamma(), 5), "shape").revert(1), "cannot revert"),
        (lambda: om.Grouped(om.Stat(om.Gamma(), "shape")).update("a", 1), "as its model"),
        (lambda: om.loads(om.dumps(om.Stat(om.Gamma(), median))), "like="),
    ],
)
def test_mistakes(mistake, cause):
    with pytest.raises(om.Error, match=cause):
        mistake()
