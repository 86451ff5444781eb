import math

import numpy as np
import pytest
from scipy import stats

import online_mom as om
from online_mom.callcenter import Patience
from tests import data
from tests.callcenter.simulation import censored_waits


def fitted(*columns, **settings):
    p = Patience(**settings)
    p.update_many(*columns)
    return p


def test_the_bank():
    calls = data.frame("bank_calls.csv").query("outcome != 'PHANTOM' and wait > 0")
    calls["abandoned"] = calls.outcome == "HANG"
    p = om.aggregate(calls, Patience(), x="wait", y="abandoned")
    assert (p.n, round(p.n * p.p_abandon)) == (18_028, 3_932)
    assert p.mean == pytest.approx(347.7, abs=0.05)


def test_hang_ups_that_never_queued_are_counted_apart():
    calls = data.frame("bank_calls.csv").query("outcome != 'PHANTOM' and queue == 'PS'")
    abandoned = calls.outcome == "HANG"
    p = fitted(calls.wait, abandoned)
    assert p.mean == pytest.approx(449.256, abs=5e-4)
    assert p.never_queued == (abandoned & (calls.wait == 0)).sum()
    assert (p.n, p.p_abandon) == (21_269, pytest.approx(2_920 / 21_269))


def test_they_change_neither_the_mean_nor_its_error():
    wait, abandoned = censored_waits(200)
    p, before = (fitted(wait, abandoned, independent=True) for _ in "ab")
    for _ in range(100):
        p.update(0, True)
    assert p.mean == pytest.approx(wait.sum() / abandoned.sum())
    assert p.estimate().std_errors == pytest.approx(before.estimate().std_errors)


def test_it_is_scipys_censored_fit():
    wait, abandoned = censored_waits(300)
    _, scale = stats.expon.fit(stats.CensoredData.right_censored(wait, ~abandoned), floc=0)
    assert fitted(wait, abandoned).params == pytest.approx({"mean": scale}, rel=1e-5)


@pytest.mark.parametrize("spike", [0, 5000], ids=["model", "sandwich"])
def test_the_weighted_error(spike):
    wait, abandoned = np.tile([30.0, 10, 80, 120], 50), np.tile([1, 0, 1, 0], 50)
    wait[1] += spike
    w = np.random.default_rng(0).uniform(0.5, 2, 200)
    mean = w @ wait / (w @ abandoned)
    errors = mean * math.sqrt(w**2 @ abandoned), np.linalg.norm(w * (wait - mean * abandoned))
    assert (errors[1] > errors[0]) == bool(spike)
    found = fitted(wait, abandoned, w).estimate().std_errors["mean"]
    assert found == pytest.approx(max(errors) / (w @ abandoned), rel=1e-12)


def test_counts_are_repeated_calls():
    wait, abandoned = censored_waits(50)
    w = np.arange(50) % 4
    counted = fitted(wait, abandoned, w, weights="counts", independent=True).estimate()
    repeated = fitted(wait.repeat(w), abandoned.repeat(w), independent=True).estimate()
    assert counted.conf_int()["mean"] == pytest.approx(repeated.conf_int()["mean"], rel=1e-12)


def test_intervals_cover():
    limits = [fitted(*censored_waits(150, seed=i)).estimate().conf_int() for i in range(1500)]
    assert 0.935 < np.mean([low < 300 < high for low, high in (e["mean"] for e in limits)]) < 0.975


def test_no_fit():
    assert math.isnan(Patience().p_abandon)
    with pytest.raises(om.NotEnoughData, match="no caller has hung up"):
        fitted([5, 9], [False, False]).estimate()
    with pytest.raises(om.InfeasibleMoments, match="every wait is 0"):
        fitted([0, 0], [True, False]).estimate()


def test_missing_calls_are_counted():
    p = fitted([10, None, 30, 7], [True, True, None, False])
    p.update(wait=None, abandoned=True)
    p.update(4, math.nan)
    assert (p.n, p.n_missing, p.mean) == (2, 4, 17.0)


@pytest.mark.parametrize(
    ("wait", "abandoned", "cause"),
    [(-1, True, "waits start at 0"), (5, 0.5, "neither true"), (5, "HANG", "is text")],
)
@pytest.mark.parametrize("grouped", [False, True])
def test_bad_calls_are_refused(wait, abandoned, cause, grouped):
    p = om.Grouped(Patience()) if grouped else Patience()
    with pytest.raises(om.InvalidObservation, match=cause):
        p.update(*["a"] * grouped, wait, abandoned)
    with pytest.raises(om.InvalidObservation, match=f"position 1 .*{cause}"):
        p.update_many(*[["a", "b"]] * grouped, [3, wait], [True, abandoned])
    assert p.n == 0


@pytest.mark.parametrize("names", [{"x": ["wait", "lost"]}, {"x": "wait", "y": "lost"}])
def test_aggregate_takes_both_columns(names):
    assert om.aggregate({"wait": [10, 20, 30], "lost": [0, 1, 1]}, Patience(), **names).mean == 30
