import math
import tracemalloc
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import base, checks, preprocessing

import online_mom as om
from tests import exact

RNG = np.random.default_rng(0)
HARD = {
    "offset": 1e9 + RNG.gamma(2, 1, 400),
    "halving": 0.5 ** np.arange(150) * (1 + RNG.random(150)),
    "spikes": np.where(RNG.random(400) < 0.03, 1e12, RNG.gamma(2, 1, 400)),
    "steps": np.repeat([7.3, 0.1, 1e9, 0.7], 100),
    "gaps": np.where(RNG.random(400) < 0.3, np.nan, RNG.gamma(2, 1, 400)),
}


def fed(window, values):
    for value in values:
        window.update(value)
    return window.get()


def test_what_has_left_leaves_no_trace():
    m = fed(om.Rolling(om.Moments(), size=3), [3, 1e12, 5, 1, 2, 4])
    assert (m.sample_var, m.min, m.max, m.n) == (7 / 3, 1, 4, 3)
    assert fed(om.Rolling(om.Moments(), size=3), [7.3, 0.2, 0.1, 0.1, 0.1, 0.1]).var == 0
    pairs = [{"a": a, "b": b} for b, a in enumerate([7.3, 0.2, 0.1, 0.1, 0.1, 0.1])]
    assert math.isnan(fed(om.Rolling(om.CrossMoments(), size=3), pairs).corr("a", "b"))
    m = fed(om.Rolling(om.Moments(), size=5), [2, 1e6, 3, 5, 6, 1, 2, 4, 7, 12])
    assert m.kurtosis == pytest.approx(exact.moments([1, 2, 4, 7, 12])["kurtosis"], rel=1e-15)


def test_a_missing_value_takes_its_place():
    w = om.Rolling(om.Moments(), size=2)
    np.testing.assert_equal(w.trace([1, 3, None, None, 5], "mean"), [1, 2, 3, math.nan, 5])
    assert (w.n, w.n_missing) == (1, 1)


@pytest.mark.parametrize("case", HARD)
@pytest.mark.parametrize("size", [1, 7, 70])
@pytest.mark.parametrize("name", ["mean", "var", "sample_var", "kurtosis"])
def test_every_window_against_exact_arithmetic(case, size, name):
    x = HARD[case]
    windows = [x[max(0, i - size + 1) : i + 1] for i in range(len(x))]
    truth = [exact.moments(w[w == w])[name] if (w == w).any() else math.nan for w in windows]
    by_event, in_parts = om.Rolling(om.Moments(), size=size), om.Rolling(om.Moments(), size=size)
    by_time = om.Rolling(om.Moments(), period=size)
    for got in (
        [getattr(fed(by_event, [value]), name) for value in x],
        np.concatenate([in_parts.trace(part, name) for part in np.split(x, [3, 80])]),
        by_time.trace(x, name, t=np.arange(len(x))),
    ):
        shift = 3 * (name == "kurtosis")  # excess kurtosis can be 0, with no digits to count
        np.testing.assert_allclose(np.add(got, shift), np.add(truth, shift), rtol=1e-12)
    assert om.dumps(in_parts) == om.dumps(by_event)


def test_after_a_million_events():
    x = 1e9 + RNG.gamma(2, 1, 10**6 + 123)
    w = om.Rolling(om.Moments(), size=1000)
    truth = exact.moments(x[-1000:])
    assert exact.digits(w.trace(x, "skew")[-1], truth["skew"]) >= 12
    assert exact.digits(fed(w.clone(), x.tolist()).var, truth["var"]) >= 14
    peer = pd.Series(x - 1e9).rolling(1000).var(ddof=0)
    np.testing.assert_allclose(w.clone().trace(x, "var")[999:], peer[999:], rtol=1e-9)


events = st.lists(st.tuples(st.integers(0, 60), st.integers(-9, 9)), max_size=60)


@given(events, events, st.integers(1, 25))
def test_time_windows_in_any_order_and_any_shards(xs, ys, period):
    template = om.Rolling(om.Moments(), period=period)
    one, unread, now, late = template.clone(), template.clone(), -math.inf, 0
    for i, (t, x) in enumerate(xs + ys):
        one.update(x, t=t)
        unread.update(x, t=t)
        now = max(now, t)
        late += t <= now - period
        inside = [x for t, x in (xs + ys)[: i + 1] if t > now - period]
        assert (one.n, one.get().max, one.n_late) == (len(inside), max(inside), late)
        assert one.get().var == pytest.approx(exact.moments(inside)["var"], rel=1e-14, abs=0)
    assert om.dumps(unread) == om.dumps(one) == om.dumps(om.loads(om.dumps(one)))
    many, a, b = (template.clone() for _ in range(3))
    for window, part in (many, xs), (many, ys), (a, xs), (b, ys):
        window.update_many([x for _, x in part], t=[t for t, _ in part])
    assert many.n_late == late
    for window in many, a + b, b + a:
        assert window.n == one.n
        assert window.get().var == pytest.approx(one.get().var, rel=1e-14, nan_ok=True)


def test_advance_ages_a_quiet_feed():
    start = datetime(2024, 3, 1)
    w = om.Rolling(om.Moments(), period=timedelta(minutes=1))
    w.update(1, t=start)
    w.update(3, t=np.datetime64(start + timedelta(seconds=30)))
    w.advance(start + timedelta(seconds=59, microseconds=999_999))
    assert w.n == 2
    w.advance(pd.Timestamp(start + timedelta(seconds=60)))
    w.advance(start)
    assert w.get().mean == 3


@pytest.mark.parametrize(
    "wild", [datetime(9999, 1, 1), datetime(2124, 1, 1), datetime.now(UTC), "noon", math.inf]
)
def test_a_wild_time_wipes_out_nothing(wild):
    w, now = om.Rolling(om.Moments(), period=3600), datetime(2024, 3, 1)
    w.update(7, t=datetime(1970, 1, 1))
    w.update(1, t=now)
    w.update(9, t=datetime(1970, 1, 1))
    with pytest.raises(om.InvalidObservation):
        w.update(5, t=wild)
    with pytest.raises(om.InvalidObservation):
        w.update_many([5, 5], t=[now, wild])
    assert (w.n, w.n_late, w.get().mean) == (1, 1, 1)


def test_times_are_needed_and_may_be_missing():
    w = om.Rolling(om.Moments(), period=10)
    for attempt in lambda: w.update(1), lambda: w.update_many([1]):
        with pytest.raises(om.InvalidObservation, match="t="):
            attempt()
    w.update(1, t=None)
    np.testing.assert_equal(
        w.trace([5, 2, 8, 4], "mean", t=[None, 1, math.nan, 2]), [math.nan, 2, 2, 3]
    )
    assert (w.n, w.n_missing) == (2, 3)


def test_count_windows_do_not_merge():
    a = om.Rolling(om.Moments(), size=3)
    a.update_many([1, 2, 3, 4])
    with pytest.raises(om.IncompatibleState, match="no shared order"):
        a + a
    assert (a.clone() + a).get().mean == 3


@pytest.mark.parametrize(
    "settings", [{}, {"size": 0}, {"size": 1.5}, {"period": -1}, {"size": 1, "period": 1}]
)
def test_settings_are_checked(settings):
    with pytest.raises(om.Error):
        om.Rolling(om.Moments(), **settings)


def test_rolling_regression():
    x, y = RNG.random((120, 2)), RNG.random(120)
    w = om.Rolling(om.LinearRegression(), size=20)
    slopes = w.trace(x, y, 1)
    design = np.column_stack([np.ones(120), x])
    truth = [
        np.linalg.lstsq(design[max(0, i - 19) : i + 1], y[max(0, i - 19) : i + 1])[0]
        for i in range(120)
    ]
    np.testing.assert_allclose(slopes[2:], np.array(truth)[2:, 2], rtol=1e-9)
    assert np.isnan(slopes[:2]).all()
    assert w.predict_one({0: 1.0, 1: 2.0}) == pytest.approx(truth[-1] @ [1, 1, 2], rel=1e-9)


def test_a_failed_trace_changes_nothing():
    w = om.Rolling(om.Moments(), size=3)
    with pytest.raises(ZeroDivisionError):
        w.trace([1, 2, 3], lambda m: 1 / (m.n - 2))
    with pytest.raises(om.Error, match="median"):
        w.trace([1, 2, 3], "median")
    assert w.n == 0


@pytest.mark.parametrize(
    "make", [lambda r: om.Rolling(r, size=50), lambda r: om.Decayed(r, half_life=50)]
)
def test_scopes_over_a_regressor_are_river_regressors(make):
    scope = make(om.LinearRegression())
    assert isinstance(scope, base.Regressor) and not isinstance(make(om.Moments()), base.Regressor)
    checks.check_estimator(scope)
    model = (preprocessing.MinMaxScaler() | scope).clone()
    model.learn_one({"a": 1.0}, 2.0, w=3.0)
    assert model[-1].get().moments.weight == 3


def test_a_pipeline_passes_the_time():
    model = preprocessing.StandardScaler() | om.Rolling(om.LinearRegression(), period=10)
    for t in range(30):
        model.learn_one({"a": t}, 1.0, t=t)
    assert model[-1].n == 10


def test_history_is_taken_in_any_order_and_the_future_in_none():
    w = om.Rolling(om.Moments(), period=60)
    with pytest.raises(om.InvalidObservation, match="future"):
        w.update(1, t=5e9)
    w.update_many([1, 2, 3], t=[datetime(year, 1, 1) for year in (1990, 2015, 2008)])
    assert (w.get().mean, w.n_late) == (2, 1)
    w.advance(5e9)
    w.update(7, t=5e9 + 1)
    assert w.get().mean == 7


def test_seconds_are_taken_as_they_were_written():
    times = [(17e9 + i) / 10 for i in range(50)]
    w = om.Rolling(om.Moments(), period=0.3)
    assert w.trace(np.ones(50), "n", t=times)[2:].tolist() == [3] * 48


@pytest.mark.parametrize("reading", ["params", "typo"])
def test_a_reading_that_is_no_number(reading):
    w = om.Rolling(om.LinearRegression(), period=20)
    with pytest.raises(om.Error, match=reading):
        w.trace(RNG.random((5, 1)), RNG.random(5), reading, t=[1, 2, None, 3, 4])
    assert om.dumps(w) == om.dumps(w.clone())


def test_copies_go_on_by_themselves():
    q = om.Grouped(om.Rolling(om.Moments(), size=5))
    q.update_many([0] * 7, range(7))
    first, second = q[0], q[0]
    first.update(100)
    q.update(0, 7)
    second.update_many([10] * 4)
    assert [w.get().mean for w in (first, q[0], second)] == [23.6, 5, 9.2]


def test_reading_a_window_of_groups_takes_little_memory():
    rng, window = np.random.default_rng(0), om.Rolling(om.Grouped(om.Moments()), size=160_000)
    window.update_many(rng.integers(0, 16_000, 170_000), rng.random(170_000))
    tracemalloc.start()
    try:
        assert window.get().n == 160_000
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
