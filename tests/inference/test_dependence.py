"""Errors on feeds whose events are not independent. `benchmarks.dependence` has the long runs."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from river import utils

import online_mom as om
from online_mom.callcenter import Patience
from online_mom.checks import expect_alike
from online_mom.energy import ChangePoint
from tests import data
from tests import dependent as trials
from tests.dependent import ar, fed, intervals

PLAIN = [trials.mean, trials.gamma_shape, trials.slope, trials.iv_coefficient]


@pytest.mark.parametrize("trial", PLAIN)
@pytest.mark.parametrize(("rho", "least"), [(0.5, 0.88), (0.9, 0.9), (0.99, 0.8)])
def test_coverage(trial, rho, least):
    assert intervals(trial, 1000, rho, 300)[0] >= least


@pytest.mark.parametrize("trial", PLAIN)
@pytest.mark.parametrize("n", [30, 300])
def test_independent_events_keep_nearly_their_intervals(trial, n):
    (held, width), textbook = (intervals(trial, n, 0, 400, independent=i) for i in (False, True))
    assert held >= textbook[0] and width <= 1.07 * textbook[1]


@pytest.mark.parametrize(
    "trial",
    [trials.days_whole, trials.days_merged, trials.interleaved, trials.window, trials.decay],
)
def test_coverage_after_merging_and_in_scopes(trial):
    assert intervals(trial, 1000, 0.9, 300)[0] >= 0.9


@pytest.mark.parametrize("test", [trials.f_test, trials.j_test])
@pytest.mark.parametrize("restrictions", [1, 4])
def test_joint_tests_keep_their_level(test, restrictions):
    assert trials.rejections(test, 1000, 0.9, restrictions, 200) <= 0.1
    assert trials.rejections(test, 1000, 0.9, restrictions, 50, independent=True) > 0.3


def line(x, y, a, b):
    return [y - a * x - b, (y - a * x - b) * x]


def repeated(rng, k):
    """Each of 2,000 independent events comes k times, so errors must grow by the root of k."""
    x, noise = rng.normal(size=(2, 2000))
    x, noise, t = x.repeat(k), noise.repeat(k), rng.uniform(30, 90, 2000).repeat(k)
    wide = {i: rng.normal(size=2000).repeat(k) for i in range(45)}
    return {
        "Moments": (om.Moments(8), x),
        "Gamma": (om.Gamma(), np.exp(x / 3)),
        "Bernoulli": (om.Bernoulli(), x > 0),
        "BestFit": (om.BestFit(), np.exp(x / 3)),
        "CrossMoments": (om.CrossMoments(4), {"x": x, "y": noise}),
        "robust": (om.LinearRegression(robust=True), {"x": x + 1e9}, x + noise),
        "ridge": (om.LinearRegression(l2=50, intercept=False), {"x": x}, x + noise),
        "wide": (om.LinearRegression(), wide, x),
        "GMM": (om.GMM(line, ["a", "b"]), {"x": x, "y": x + noise}),
        "Patience": (Patience(), np.exp(x), noise > 0),
        "ChangePoint": (ChangePoint(kind="3PC"), {"T": t}, np.maximum(t - 60, 0) + noise),
    }


@pytest.mark.parametrize("name", repeated(np.random.default_rng(0), 1))
@pytest.mark.parametrize("timed", [False, True])
def test_every_estimator_sees_repeats(name, timed):
    rng, found = np.random.default_rng(1), []
    for _ in range(6):
        model, *columns = repeated(rng, 16)[name]
        estimate = fed(model, *columns, t=np.arange(32_000) if timed else None).estimate()
        found += estimate.inflation.values()
    assert (2.5 if name == "wide" else 3.3) < np.median(found) < 5
    assert "Sorted or cyclic" in estimate.notes[-1]
    textbook = fed(model.clone({"independent": True}), *columns).estimate()
    assert textbook.params == pytest.approx(estimate.params, rel=1e-12)
    assert {*textbook.inflation.values()} == {1}
    widened = {k: error * estimate.inflation[k] for k, error in textbook.std_errors.items()}
    assert estimate.std_errors == pytest.approx(widened)


def test_derived_quantities_and_tables():
    x = np.exp(ar(np.random.default_rng(2), 5000, 0.9) / 2)
    gamma, moments = fed(om.Gamma(), x), fed(om.Moments(), x)
    mean = gamma.estimate().derived(lambda p: p["shape"] * p["scale"])
    assert mean.std_errors["value"] == pytest.approx(
        moments.estimate().std_errors["mean"], rel=1e-3
    )
    assert gamma.estimate_ppf(0.9).inflation["ppf(0.9)"] > 3
    for model in gamma, moments:
        row = fed(om.Grouped(model.clone()), np.zeros(5000), x).to_frame().iloc[0]
        for name, error in list(model.estimate().std_errors.items())[:2]:
            assert row[f"{name}_se"] == pytest.approx(error, rel=1e-5)


def test_a_prediction_beyond_a_persistent_feed():
    rng, held = np.random.default_rng(3), np.zeros(2)
    for _ in range(300):
        x, noise = ar(rng, 200, 0.95), ar(rng, 200, 0.95)
        model, new = fed(om.LinearRegression(), {"x": x}, noise), rng.normal()
        views = model, om.LinearRegression.of(model.moments, independent=True)
        held += [
            abs(new - np.mean(ends)) < np.ptp(ends) / 2
            for ends in (v.predict_interval({"x": 3}) for v in views)
        ]
    assert held[0] / 300 > 0.9 > held[1] / 300


FEED = np.exp(ar(np.random.default_rng(4), 600, 0.9))
TEMPLATES = [om.Gamma(), om.Decayed(om.Gamma(), 300), om.Rolling(om.Gamma(), period=900)]


@given(st.integers(0, 2**32), st.integers(1, 9), st.sampled_from(TEMPLATES))
def test_with_times_neither_order_nor_sharding_matters(seed, count, template):
    rng = np.random.default_rng(seed)
    t = rng.exponential(rng.uniform(0.01, 8), len(FEED)).cumsum() - rng.uniform(0, 1000)
    shards = [
        fed(template, FEED[rows], t=t[rows])
        for rows in np.array_split(rng.permutation(len(t)), count)
    ]
    whole = template.clone()
    for x, when in zip(FEED, t, strict=True):
        whole.update(x, t=when)
    expect_alike(sum(shards), whole)


@given(
    st.lists(st.integers(0, len(FEED)), max_size=6),
    st.booleans(),
    st.sampled_from([1, 1e-40, 1e40]),
)
def test_without_times_batches_equal_events(cuts, weighted, scale):
    x, w = (
        np.where(np.arange(len(FEED)) % 17, FEED * scale, math.nan),
        1 + FEED[::-1] % 1 * weighted,
    )
    single, batched = om.Normal(), om.Normal()
    for value, weight in zip(x, w, strict=True):
        single.update(value, weight)
    for rows in np.split(np.arange(len(x)), sorted(cuts)):
        batched.update_many(x[rows], w[rows] if weighted else None)
    assert batched.estimate().inflation == pytest.approx(single.estimate().inflation, rel=1e-4)


@pytest.mark.parametrize("column", [np.asarray, pd.Series, lambda x: x.astype(np.float32)])
@pytest.mark.parametrize("model", [om.Normal(), om.BestFit()])
def test_a_batch_in_parts_equals_small_batches(column, model):
    x = 10 + ar(np.random.default_rng(5), 1_500_000, 0.99)
    large, small = fed(model, x[:777]), model.clone()
    large.update_many(column(x[777:]))
    for part in np.array_split(x, 100):
        small.update_many(part)
    assert large.estimate().inflation == pytest.approx(small.estimate().inflation, rel=1e-4)


def test_a_few_missing_times_do_not_undo_the_others():
    rng = np.random.default_rng(6)
    rows, x = rng.permutation(5000), ar(rng, 5000, 0.9)
    t = np.where(np.arange(5000) % 50, rows, math.nan)
    model = fed(om.Moments(), x[rows], t=t)
    assert model.n == 5000 and model.estimate().inflation["mean"] > 3


def test_a_timed_history_and_an_untimed_feed():
    x = ar(np.random.default_rng(7), 20_000, 0.9)
    model = fed(om.Moments(), x[:1000], t=np.arange(1000))
    model.update_many(x[1000:])
    assert model.estimate().inflation["mean"] > 3


def test_a_snapshot_of_a_window_keeps_its_own_blocks():
    window = fed(om.Rolling(om.Moments(), size=300), FEED[:500])
    early, twin = window.get(), om.loads(om.dumps(window))
    window.update_many(FEED)
    twin.get().estimate()
    expect_alike(early, twin.get())
    assert early.estimate().inflation["mean"] > 2


def test_a_trace_leaves_the_blocks_of_a_batch():
    x, traced = ar(np.random.default_rng(8), 50_000, 0.9), om.Decayed(om.Moments(), 500)
    traced.trace(x, "mean")
    expected = fed(traced, x).get().estimate().inflation
    assert traced.get().estimate().inflation == pytest.approx(expected, rel=1e-3)


def test_reverting():
    rng, window = np.random.default_rng(9), utils.Rolling(om.Normal, window_size=2000)
    for x in [*ar(rng, 2000, 0.99) * 5, *ar(rng, 2500, 0.8)]:
        window.update(x)
    assert 2 < window.estimate().inflation["mu"] < 4.5
    model = fed(om.Moments(), FEED)
    before = model.estimate().inflation
    model.update(300)
    model.revert(300)
    assert model.estimate().inflation == pytest.approx(before, rel=1e-2)


def test_the_mean_of_positive_values_is_not_negative():
    assert fed(om.Moments(), [1, 300]).estimate().conf_int()["mean"][0] == 0
    assert fed(om.Moments(), [-1, 300]).estimate().conf_int()["mean"][0] < -1000


def test_independent_keeps_no_blocks_and_merges_only_with_its_like():
    textbook = fed(om.Moments(independent=True), FEED, t=np.arange(600))
    assert len(om.dumps(textbook)) == len(om.dumps(textbook.clone()))
    with pytest.raises(om.IncompatibleState, match="independent"):
        textbook + om.Moments()


@pytest.mark.parametrize(("events", "most"), [(5, 350), (64, 700), (5000, 700)])
def test_the_memory_of_a_group(events, most):
    keys = np.arange(2000 * events) % 2000 + 1000
    x = np.random.default_rng(0).random(len(keys))
    groups = fed(om.Grouped(om.Gamma()), keys[:5], x[:5]).clone()
    tracemalloc.start()
    try:
        groups.update_many(keys, x)
        assert tracemalloc.get_traced_memory()[0] / 2000 < most
    finally:
        tracemalloc.stop()


def test_the_banks_calls():
    calls = data.frame("bank_calls.csv", parse_dates=["arrived"]).query(
        "outcome == 'AGENT' and handle > 0"
    )
    timed = om.aggregate(calls, om.Moments(), x="handle", t="arrived").estimate()
    assert 3.4 < timed.std_errors["mean"] < 5.5
    assert timed.std_errors["mean"] / timed.inflation["mean"] == pytest.approx(calls.handle.sem())


@pytest.mark.parametrize("timed", [False, True])
def test_the_buildings_baseline_year(timed):
    days = data.frame("building_daily.csv", parse_dates=["date"])[:365]
    model = fed(om.LinearRegression(), days[["temp_f"]], days.kwh, t=days.date if timed else None)
    estimate, textbook = model.estimate(), sm.OLS(days.kwh, sm.add_constant(days.temp_f)).fit()
    assert 17 < estimate.std_errors["temp_f"] < 30
    assert estimate.std_errors["temp_f"] / estimate.inflation["temp_f"] == pytest.approx(
        textbook.bse["temp_f"]
    )


def _stray_times(n):
    t = 1.7e9 + 60.0 * np.arange(n)
    t[:25] -= 86400 * np.arange(25, 0, -1)
    return {"t": t}


@pytest.mark.parametrize(
    "lopsided",
    [
        _stray_times,
        lambda n: {"t": np.arange(n) * 4 // n * 86400},
        lambda n: {"w": np.where(np.arange(n) < n // 10, 10, 1)},
    ],
)
def test_coverage_where_a_few_blocks_hold_the_weight(lopsided):
    def trial(rng, n, rho):
        return fed(om.Moments(), ar(rng, n, rho), **lopsided(n)), "mean", 0

    assert intervals(trial, 2000, 0.9, 300)[0] > 0.8
    assert "stretches" in trial(np.random.default_rng(0), 2000, 0.9)[0].estimate().notes[-1]


def test_times_that_begin_late_still_order_the_events():
    rng = np.random.default_rng(0)
    order = rng.permutation(2000)
    x, t = ar(rng, 2000, 0.9)[order], np.where(np.arange(2000) < 40, np.nan, order)
    one_by_one = om.Moments()
    for value, when in zip(x, t, strict=True):
        one_by_one.update(value, t=when)
    expect_alike(one_by_one, fed(om.Moments(), x[::-1], t=t[::-1]))
    assert one_by_one.estimate().inflation["mean"] > 3
