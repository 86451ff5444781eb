from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om
from tests import exact

RNG = np.random.default_rng(0)


def test_small_cases():
    d = om.Decayed(om.Moments(), half_life=3)
    d.update_many([8, 8, 8])
    assert (d.get().mean, d.get().var) == (8, 0)
    timed, counted = om.Decayed(om.Moments(), half_life=1), om.Decayed(om.Moments(), half_life=1)
    for t, x in enumerate([2, None, 12]):
        timed.update(x, t=t)
        counted.update(x)
    assert timed.get().mean == counted.get().mean == 10
    assert (timed.n, timed.n_missing, timed.get().weight) == (2, 1, 1.25)


@pytest.mark.parametrize("half_life", [0.7, 5, 300])
@pytest.mark.parametrize("jump", [0, 1e9])
@pytest.mark.parametrize("order", [2, 4])
def test_offset_and_a_moving_level(half_life, jump, order):
    x = 1e9 + RNG.gamma(2, 1, 1500) + jump * (np.arange(1500) > 700)
    x[RNG.integers(1500, size=40)] = np.nan
    one, many, traced = (om.Decayed(om.Moments(order), half_life=half_life) for _ in range(3))
    for value in x:
        one.update(value)
    many.update_many(x)
    trace = traced.trace(x, "var")
    for end in 600, 702, 760, 1100, 1500:
        w, used = 0.5 ** (np.arange(end)[::-1] / half_life), x[:end] == x[:end]
        truth = exact.moments(x[:end][used], w[used])
        assert exact.digits(trace[end - 1], truth["var"]) >= 12
    for d in one, many, traced:
        m = d.get()
        assert (m.n, m.min, m.max) == (used.sum(), np.nanmin(x), np.nanmax(x))
        assert m.weight == pytest.approx(w[used].sum(), rel=1e-13)
        for name in ("mean", "var", "sample_var", "kurtosis")[: order // 2 + 2]:
            assert exact.digits(getattr(m, name), truth[name]) >= 12


def test_a_long_trace_matches_pandas():
    x = RNG.gamma(2, 1, 100_000)
    ewm = pd.Series(x).ewm(halflife=500)
    d = om.Decayed(om.Moments(2), half_life=500)
    np.testing.assert_allclose(d.clone().trace(x, "var"), ewm.var(bias=True), rtol=1e-10)
    np.testing.assert_allclose(d.trace(x[:999], "sample_var"), ewm.var()[:999], rtol=1e-10)


def test_a_gap_of_ten_thousand_half_lives():
    d = om.Decayed(om.Moments(), half_life=timedelta(hours=1))
    start = datetime(2020, 1, 1)
    later = start + timedelta(hours=10_000)
    d.update_many([1e9, 3e9], t=[start, start])
    d.update(None, t=later)
    assert (d.get().mean, d.get().var) == (2e9, 1e18)
    d.update(1, t=later)
    d.update(3, t=later)
    assert (d.get().mean, d.get().var, d.get().n_eff) == (2, 1, 2)


events = st.lists(st.tuples(st.floats(0, 100), st.integers(-9, 9)), min_size=1, max_size=30)


@given(events, events, st.floats(0.5, 50))
def test_any_order_and_any_shards(xs, ys, half_life):
    one, a, b = (om.Decayed(om.Moments(), half_life=half_life) for _ in range(3))
    for t, x in xs + ys:
        one.update(x, t=t)
    for shard, part in (a, xs), (b, ys):
        shard.update_many([x for _, x in part], t=np.array([t for t, _ in part]))
    t, x = np.array(xs + ys).T
    w = 0.5 ** ((t.max() - t) / half_life)
    for d in one, a + b, b + a:
        assert d.get().weight == pytest.approx(w.sum(), rel=1e-12)
        assert d.get().var == pytest.approx(exact.moments(x, w)["var"], rel=1e-12, abs=0)


def test_events_and_time_do_not_mix():
    counted, timed = om.Decayed(om.Moments(), half_life=2), om.Decayed(om.Moments(), half_life=2)
    counted.update(1)
    timed.update(1, t=0)
    with pytest.raises(om.IncompatibleState, match="no shared order"):
        counted + counted
    for attempt in lambda: counted.update(1, t=0), lambda: timed.update(1), lambda: counted + timed:
        with pytest.raises(om.Error, match="some events have a time"):
            attempt()


def test_counts_fade():
    d = om.Decayed(om.Moments(weights="counts"), half_life=10)
    d.update(1, w=8, t=0)
    d.advance(20)
    assert d.get().n_eff == 2


def test_a_mean_that_decays_towards_zero():
    x = [1] * 37 + [0] * 3000
    truth = (2**3.7 - 1) / (2 ** (np.arange(37, 3038) / 10) - 1)
    traced, one = (om.Decayed(om.Bernoulli(), half_life=10) for _ in range(2))
    np.testing.assert_allclose(traced.trace(x, "p")[36:], truth, rtol=1e-11)
    for value in x:
        one.update(value)
    assert [one.get().p, traced.get().p] == pytest.approx([truth[-1]] * 2, rel=1e-11, abs=0)
