import copy
import pickle
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import base, drift, linear_model

import online_mom as om
from online_mom.persistence.envelope import decode, encode
from tests.dependent import ar

LAWS = {
    "normal far from 0": lambda rng, n: rng.normal(1e9, 1, n),
    "tiny": lambda rng, n: rng.exponential(1e-200, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "pareto": lambda rng, n: rng.pareto(0.5, n),
    "rounded": lambda rng, n: rng.lognormal(5, 1, n).round(),
}


def alarms(values, detector=None):
    detector, found = detector or om.MomentDrift(), []
    for i, x in enumerate(values):
        detector.update(x)
        if detector.drift_detected:
            found.append(i)
    return found


def count(values, every):
    detector = om.MomentDrift(every)
    detector.update_many(values)
    return detector.n_drifts


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("every", [200, 5000])
def test_the_false_alarm_rate_is_the_stated_one(law, every):
    assert 0.6 * 300 < count(LAWS[law](np.random.default_rng(0), 300 * every), every) < 300


@pytest.mark.parametrize("p", [0, 0.001, 0.1, 0.5, 0.999])
def test_ties_raise_no_more_false_alarms(p):
    assert count(np.random.default_rng(0).random(300_000) < p, 1000) <= (300 if p else 0)


def test_shuffled_handle_times(served):
    rng = np.random.default_rng(0)
    counts = [count(rng.permutation(served.handle), 10_000) for _ in range(50)]
    assert 0.5 < np.mean(counts) / (len(served) / 10_000) < 1.1


@pytest.mark.parametrize(
    ("before", "after", "within"),
    [
        (lambda rng, n: rng.gamma(2, 90, n), lambda rng, n: rng.gamma(2, 117, n), 200),
        (lambda rng, n: rng.gamma(2, 90, n), lambda rng, n: rng.gamma(2, 63, n), 200),
        (lambda rng, n: rng.normal(5, 1, n), lambda rng, n: rng.normal(5, 2**0.5, n), 100),
        (lambda rng, n: rng.normal(5, 1, n), lambda rng, n: rng.normal(5, 0.5, n), 100),
        (lambda rng, n: rng.random(n) < 0.1, lambda rng, n: rng.random(n) < 0.3, 200),
        (lambda rng, n: np.ones(n), lambda rng, n: np.zeros(n), 10),
    ],
)
def test_changes_are_found(before, after, within):
    rng, delays = np.random.default_rng(0), []
    for _ in range(21):
        found = alarms([*before(rng, 1000).tolist(), *after(rng, 500).tolist()])
        delays.append(min((i - 1000 for i in found if i >= 1000), default=500))
    assert np.median(delays) < within


def test_it_starts_afresh_after_an_alarm():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(level, 1, 500) for level in (0, 1000, -50)])
    assert [i // 20 * 20 for i in alarms(values, om.MomentDrift(1e6))] == [500, 1000]


@given(st.lists(st.none() | st.floats(-1e300, 1e300), max_size=40), st.integers(0, 400))
def test_saved_at_any_moment_it_goes_on_the_same(start, cut):
    values = start + np.random.default_rng(cut).normal(size=700).tolist()
    whole, first = om.MomentDrift(300), om.MomentDrift(300)
    alarms(values, whole)
    first.update_many(values[:cut])
    for twin in om.loads(om.dumps(first)), pickle.loads(pickle.dumps(first)), copy.deepcopy(first):
        twin.update_many(values[cut:])
        assert om.dumps(twin) == om.dumps(whole)
    assert (whole.n_missing, whole.clone().n) == (start.count(None), 0)


JUNK = st.none() | st.integers() | st.floats() | st.text(max_size=2)


@given(st.integers(0, 6), JUNK | st.lists(JUNK, max_size=300))
def test_damaged_state_is_refused_or_usable(place, junk):
    detector = om.MomentDrift()
    detector.update_many([3, 1, 2])
    description, data = decode(om.dumps(detector))[1]
    with suppress(om.InvalidState):
        loaded = om.loads(encode([description, data | {[*data][place]: junk}]))
        loaded.update_many(range(300))
        assert loaded.n_drifts > 0


def test_river_retrains_on_its_alarm():
    assert isinstance(om.MomentDrift(), base.DriftDetector)
    model = drift.DriftRetrainingClassifier(
        linear_model.LogisticRegression(), om.MomentDrift(), train_in_background=False
    ).clone()
    for i, x in enumerate(np.random.default_rng(0).normal(size=1100).tolist()):
        model.learn_one({"x": x}, (x > 0) == (i < 1000))
    assert model.drift_detector.n_drifts >= 1 and model.predict_one({"x": -1})


def test_mistakes():
    detector = om.MomentDrift()
    with pytest.raises(om.IncompatibleState, match="depends on the order"):
        detector + detector
    with pytest.raises(om.InvalidObservation, match="inf at position 1"):
        detector.update_many([1, np.inf])
    with pytest.raises(om.InvalidObservation, match="not finite"):
        detector.update(np.inf)
    with pytest.raises(om.Error, match="false_alarm_every"):
        om.MomentDrift(0.01)
    assert detector.n == 0


FEEDS = {
    **{rho: lambda rng, n, rho=rho: ar(rng, n, rho) for rho in (0.2, 0.5, 0.9, 0.99)},
    "slow level": lambda rng, n: ar(rng, n, 0.999) + rng.normal(size=n),
    "faint level": lambda rng, n: ar(rng, n, 0.99) * 0.3 + rng.normal(size=n),
}


@pytest.mark.parametrize("feed", FEEDS)
def test_false_alarms_on_dependent_feeds(feed):
    detector = om.MomentDrift()
    detector.update_many(FEEDS[feed](np.random.default_rng(0), 10**6))
    assert 50 <= detector.n_drifts <= 200


def test_a_skewed_dependent_feed_raises_no_more():
    detector = om.MomentDrift()
    detector.update_many(np.exp(ar(np.random.default_rng(0), 10**6, 0.9)))
    assert detector.n_drifts <= 200


@pytest.mark.parametrize("rho", [0, 0.7])
@pytest.mark.parametrize(
    ("level", "spread", "change"),
    [(2, 1, "level up"), (-2, 1, "level down"), (0, 2, "spread up"), (0, 0.5, "spread down")],
)
def test_it_says_what_changed(rho, level, spread, change):
    rng, right = np.random.default_rng(0), 0
    for _ in range(20):
        detector, x = om.MomentDrift(1e6), ar(rng, 2400, rho)
        detector.update_many(x[:2000])
        assert detector.change is None
        detector.update_many(level + spread * x[2000:2150])
        right += om.loads(om.dumps(detector)).change == change
    assert right >= 16


@pytest.mark.parametrize("seed", range(3))
def test_a_flag_that_comes_in_runs_does_not_alarm_for_ever(seed):
    detector = om.MomentDrift()
    detector.update_many((ar(np.random.default_rng(seed), 200_000, 0.9) > 1) * 1.0)
    assert detector.n_drifts < 60
