"""Yule-Walker, against statsmodels."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import time_series
from scipy import signal
from statsmodels.regression.linear_model import yule_walker
from statsmodels.tsa.stattools import acf

import online_mom as om
from online_mom.checks import expect_alike
from tests import data
from tests.dependent import ar, fed


def series(n, seed=0):
    """On a grid, so that an offset of 1e9 rounds nothing."""
    noise = np.random.default_rng(seed).normal(size=n)
    return np.round(signal.lfilter([1], [1, -0.9, 0.3], noise) * 1024) / 1024


def by_event(model, x, **named):
    model = model.clone()
    for i, value in enumerate(x):
        model.update(value, **{name: column[i] for name, column in named.items()})
    return model


def by_merge(model, x):
    return sum(fed(model, part) for part in np.split(x, [1, 1, 3, 4, 100]))


def lags(model):
    return list(model.params.values())[1:]


@pytest.mark.filterwarnings("ignore:yule_walker currently")
@pytest.mark.parametrize("feed", [fed, by_event, by_merge])
@pytest.mark.parametrize(("n", "order"), [(300, 1), (300, 7), (300_000, 2)])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_against_statsmodels(feed, n, order, offset):
    x = series(n)
    model = feed(om.Autoregression(order), x + offset)
    coefficients, sigma = yule_walker(x, order, method="mle")
    assert lags(model) == pytest.approx(coefficients, rel=1e-12, abs=1e-13)
    assert model.noise_var == pytest.approx(sigma**2, rel=1e-12)
    assert model.acf(order) == pytest.approx(acf(x, nlags=order)[order], rel=1e-12)
    ahead = x.mean() + coefficients @ (x[: -order - 1 : -1] - x.mean())
    assert model.forecast(1)[0] - offset == pytest.approx(ahead, abs=1e-6)


def test_the_buildings_baseline_year():
    model = fed(om.Autoregression(2), data.frame("building_daily.csv").kwh[:365])
    assert lags(model) == pytest.approx([0.97175541, -0.15374453], abs=1e-8)


def test_missing_values_do_not_shrink_the_coefficients():
    x = series(200_000)
    x[np.random.default_rng(1).random(len(x)) < 0.3] = math.nan
    assert lags(fed(om.Autoregression(2), x)) == pytest.approx([0.9, -0.3], abs=0.02)


def test_a_forecast_steps_over_a_missing_value():
    model = fed(om.Autoregression(1), series(5000))
    ahead = model.forecast(3)
    model.update(None)
    assert model.forecast(2) == pytest.approx(ahead[1:], rel=1e-2)


@given(
    st.lists(st.lists(st.none() | st.integers(-9, 9), max_size=9), min_size=1), st.integers(1, 4)
)
def test_consecutive_shards_merge_to_the_whole(shards, order):
    model = om.Autoregression(order, independent=True)
    whole = by_event(model, [x for shard in shards for x in shard])
    merged = sum(fed(model, shard) for shard in shards)
    assert (merged.n, merged.n_missing) == (whole.n, whole.n_missing)
    assert merged.acf(order) == pytest.approx(whole.acf(order), abs=1e-12, nan_ok=True)


@pytest.mark.parametrize("window", [{"size": 150}, {"period": 150}])
def test_a_window_is_the_fit_to_its_events(window):
    x, model = series(400), om.Autoregression(3, independent=True)
    expect_alike(fed(om.Rolling(model, **window), x, t=np.arange(400)).get(), fed(model, x[-150:]))


@pytest.mark.parametrize("feed", [fed, by_event])
def test_events_out_of_order(feed):
    x, t, model = series(500), np.arange(500), om.Autoregression(1)
    one_late = feed(model, np.insert(x, 200, 99), t=np.insert(t, 200, 5))
    assert one_late.params == pytest.approx(fed(model, x).params) and one_late.n_missing == 1
    with pytest.raises(om.NotEnoughData, match="sort"):
        feed(model, x, t=np.random.default_rng(0).permutation(t)).estimate()
    with pytest.raises(om.IncompatibleState, match="overlap"):
        feed(model, x[::2], t=t[::2]) + feed(model, x[1::2], t=t[1::2])


@pytest.mark.parametrize("slow", [0, 0.3])
def test_intervals_cover(slow):
    """With a slow level under the noise, one lag leaves most of the dependence unexplained."""
    rng, rho = np.random.default_rng(2), (0.5 + 0.98 * slow**2) / (1 + slow**2)
    truth, held = {"intercept": 0, "lag_1": rho}, np.zeros(2)
    for _ in range(300):
        x = ar(rng, 5000, 0.5) + slow * ar(rng, 5000, 0.98)
        limits = fed(om.Autoregression(1), x).estimate().conf_int()
        held += [limits[name][0] < value < limits[name][1] for name, value in truth.items()]
    assert (held / 300 > 0.9).all() and (held < 298).all()


def test_it_forecasts_no_worse_than_rivers():
    models, misses = (om.Autoregression(2), time_series.SNARIMAX(2, 0, 0)), []
    for x in (50 + series(4000)).tolist():
        misses.append([model.forecast(1)[0] - x for model in models])
        for model in models:
            model.learn_one(x)
    ours, theirs = np.sqrt(np.mean(np.square(misses[1000:]), axis=0))
    assert ours <= theirs and ours == pytest.approx(1, abs=0.05)
    assert isinstance(models[0], time_series.base.Forecaster)


def test_no_fit():
    model = om.Autoregression(2)
    assert model.forecast(2) == [0, 0] and math.isnan(model.acf(1))
    model.update_many([4] * 9)
    assert model.forecast(1) == [4]
    with pytest.raises(om.InfeasibleMoments, match="all equal"):
        model.estimate()


def test_pooled_series_are_never_paired_with_each_other():
    rng = np.random.default_rng(0)
    keys, t = np.arange(4000) % 2, np.arange(4000)
    x = np.c_[ar(rng, 2000, 0.9), ar(rng, 2000, 0.9)].ravel()
    pooled = fed(om.Grouped(om.Tumbling(om.Autoregression(), 10)), keys, x, t=t)
    assert pooled.total().total().params["lag_1"] == pytest.approx(0.9, abs=0.025)
    by_key = fed(om.Grouped(om.Autoregression()), keys, x, t=t)
    assert om.jackknife(by_key).params["lag_1"] == pytest.approx(0.9, abs=0.025)
    with pytest.raises(om.IncompatibleState, match="several series"):
        fed(om.Grouped(om.Rolling(om.Autoregression(), period=500)), keys, x, t=t).total()


def test_merge_puts_timed_stretches_in_order():
    x, t = series(400), np.arange(400)
    parts = [
        fed(om.Autoregression(2), x[i : i + 100], t=t[i : i + 100]) for i in (0, 200, 100, 300)
    ]
    assert om.merge(parts).params == pytest.approx(fed(om.Autoregression(2), x).params, rel=1e-12)
