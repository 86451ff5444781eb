import math

import numpy as np
import pytest
from river import utils

import online_mom as om
from tests import exact
from tests.feeding import by_batch, by_event


@pytest.mark.parametrize("feed", [by_event, by_batch])
@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("spike", 1.1 * 10.0 ** np.arange(1, 40))
def test_a_spike_is_taken_out_rightly_or_not_at_all(feed, copies, spike):
    kept = [1.1, 2.3, 4.7] * copies
    m = feed(om.Moments(), [spike, *kept])
    before, truth = om.dumps(m), exact.moments(kept)
    try:
        m.revert(spike)
    except om.PrecisionLost:
        assert om.dumps(m) == before and spike > 1e3
        return
    assert m.n == len(kept) and exact.digits(m.var, truth["var"]) >= 10
    try:
        assert exact.digits(m.kurtosis, truth["kurtosis"]) >= 9
    except om.PrecisionLost:
        assert spike > 100


@pytest.mark.parametrize("size", [1, 2, 5, 200])
def test_rivers_rolling_window(size):
    x = np.round(np.random.default_rng(0).lognormal(1, 1.5, 3000)) / 10
    x[1000:1300] = 0.1
    x[2000:2300] = 0
    window = utils.Rolling(om.Moments, window_size=size)
    for i, value in enumerate(x):
        window.update(value)
        if i % 7 == 0:
            truth = exact.moments(x[max(0, i - size + 1) : i + 1])
            assert window.var == pytest.approx(truth["var"], rel=1e-12, abs=0)


def test_extremes_become_unknown_and_nothing_is_empty():
    m = by_event(om.Moments(), [1, None, 2, 9])
    m.revert(9)
    m.revert(None)
    assert (m.min, m.n_missing) == (1, 0) and math.isnan(m.max)
    m.revert(1)
    m.revert(2)
    assert om.dumps(m) == om.dumps(om.Moments())


@pytest.mark.parametrize("event", [(50,), (None,), (2, 7.0)])
def test_an_event_that_was_never_added(event):
    m = by_event(om.Moments(), [1, 2, 3])
    with pytest.raises(om.InvalidObservation, match="never added"):
        m.revert(*event)
    assert (m.n, m.mean) == (3, 2)


def test_cross_moments():
    c = om.CrossMoments(4)
    for event, w in ({"a": 1, "b": 5}, 1), ({"a": 9}, 2), ({"b": 1, "a": 3}, 1):
        c.update(event, w)
    c.revert({"a": 9}, 2)
    assert (c.n, c.cov("a", "b"), c.central("a", "a", "b", "b")) == (2, -2, 4)


def test_a_heavy_weight_would_cancel_n_eff():
    m = by_event(om.Moments(), [1, 2, 4, 2.1], [0.3, 0.7, 1.1, 1e15 / 3])
    with pytest.raises(om.PrecisionLost):
        m.revert(2.1, 1e15 / 3)
