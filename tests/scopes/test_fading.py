"""What decay must forget, and what it must not pretend to know."""

import math

import numpy as np
import pytest
from river import anomaly

import online_mom as om


def each(stream, xs, **columns):
    for i, x in enumerate(xs):
        stream.update(x, **{name: column[i] for name, column in columns.items()})


def at_once(stream, xs, **columns):
    stream.update_many(xs, **columns)


WAYS = pytest.mark.parametrize("feed", [each, at_once])


@pytest.mark.parametrize("robust", [False, True])
def test_a_quiet_feature_does_not_spoil_the_fit(robust):
    model = om.Decayed(om.LinearRegression(robust=robust), half_life=10)
    model.learn_one({"a": 0, "promo": 1}, 6)
    for i in range(12_000):
        model.learn_one({"a": i % 7}, 1 + 2 * (i % 7))
        if i > 600:
            assert model.predict_one({"a": 1}) == pytest.approx(3, abs=1e-12)
    assert model.get().estimate().params["a"] == pytest.approx(2)


def test_categories_that_come_and_go():
    model = om.Decayed(om.LinearRegression(), half_life=10)
    for category in range(40):
        for i in range(400):
            model.learn_one({"a": i % 7, f"shift_{category}": 1}, category + 2 * (i % 7))
        predicted = model.predict_one({"a": 1, f"shift_{category}": 1})
        assert predicted == pytest.approx(category + 2, abs=1e-8)
        assert model.get().estimate().params["a"] == pytest.approx(2)


@WAYS
@pytest.mark.parametrize("spike", [9.9e37, -1e59, 1e9])
def test_a_spike_is_forgotten(feed, spike):
    x = np.random.default_rng(0).normal(size=20_000)
    decayed = om.Decayed(om.Moments(), half_life=10)
    feed(decayed, np.append(spike, x))
    w = 0.5 ** (np.arange(len(x))[::-1] / 10)
    var, fourth = (np.average((x - np.average(x, weights=w)) ** k, weights=w) for k in (2, 4))
    assert decayed.get().kurtosis == pytest.approx(fourth / var**2 - 3, abs=1e-5)


@WAYS
@pytest.mark.parametrize("odd", [-1.0, 0.0, 1e-300])
def test_an_old_odd_value_does_not_choose_the_family(feed, odd):
    x = np.random.default_rng(1).lognormal(size=20_000)
    troubled, clean = (om.Decayed(om.BestFit(), half_life=100) for _ in range(2))
    feed(troubled, np.append(odd, x))
    feed(clean, x)
    assert troubled.get().best.params == pytest.approx(clean.get().best.params)
    assert troubled.get().estimate().model == clean.get().estimate().model


@WAYS
@pytest.mark.parametrize("weights", ["relative", "counts"])
@pytest.mark.parametrize("family", [om.Normal, om.Gamma, om.BestFit])
def test_one_event_after_a_silence_is_not_enough(feed, family, weights):
    decayed = om.Decayed(family(weights=weights), half_life=60)
    x = np.random.default_rng(2).normal(10, 1, 1001)
    feed(decayed, x, t=[*range(1000), 1000 + 80 * 60])
    with pytest.raises(om.NotEnoughData):
        decayed.get().estimate()


def test_a_regression_after_a_silence_is_not_enough():
    model, rng = om.Decayed(om.LinearRegression(), half_life=60), np.random.default_rng(3)
    model.learn_many({"a": rng.random(1001)}, rng.random(1001), t=[*range(1000), 6000])
    with pytest.raises(om.NotEnoughData):
        model.get().estimate()


@pytest.mark.parametrize("silence", [3600, 4 * 3600, 30 * 86400])
def test_a_scorer_starts_afresh_after_a_silence(silence):
    scorer = om.TailScorer(om.Decayed(om.Normal(), 600), on="x")
    alarm, flagged = anomaly.ThresholdFilter(scorer, 0.999), 0
    for i, x in enumerate(np.random.default_rng(4).normal(size=4000)):
        flagged += alarm.classify(alarm.score_one({"x": x})) * (i >= 2000)
        alarm.learn_one({"x": x}, t=i + silence * (i >= 2000))
    assert flagged < 15


def test_a_group_that_has_faded_away_is_empty():
    decayed = om.Decayed(om.Grouped(om.Gamma()), half_life=1)
    decayed.update_many(["old"] * 3, [1, 2, 4], t=[0, 0, 0])
    decayed.update_many(["new"] * 3, [1, 2, 3], t=[5000] * 3)
    groups = decayed.get()
    assert groups["old"].n == 0 and math.isnan(groups["old"].moments.mean)
    assert groups.total().params == pytest.approx({"shape": 6, "scale": 1 / 3})
    assert list(groups.to_frame()["status"]) == ["ok", "no data"]


@pytest.mark.parametrize("window", [{"size": 20}, {"period": 20}])
def test_variables_that_left_a_window_leave_room(window):
    rolling = om.Rolling(om.CrossMoments(order=4), **window)
    for i in range(400):
        rolling.update({f"label {i}": 1, "x": i}, t=i)
    assert len(rolling.get().variables) == 21 and rolling.get().mean("x") == 389.5


@WAYS
def test_a_first_event_without_its_time(feed):
    decayed = om.Decayed(om.Moments(), half_life=1)
    feed(decayed, [99], t=[None])
    feed(decayed, [2, 12], t=[0, 2])
    assert (decayed.get().mean, decayed.n, decayed.n_missing) == (10, 2, 1)
