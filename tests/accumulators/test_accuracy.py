import math
from concurrent.futures import ProcessPoolExecutor
from fractions import Fraction
from multiprocessing import get_context

import numpy as np
import pytest

import online_mom as om
from tests import data, exact
from tests.feeding import WAYS, by_batch
from tests.hard_cases import cases

CASES = cases()
each_way = pytest.mark.parametrize("feed", WAYS)


def assert_accurate(m, truth):
    for name, wanted in (
        ("mean", 14),
        ("var", 14),
        ("sample_var", 14),
        ("skew", 12),
        ("kurtosis", 12),
    ):
        assert exact.digits(getattr(m, name), truth[name]) >= wanted, name


@pytest.mark.parametrize("case", CASES)
def test_hard_cases(case):
    x, w = CASES[case]
    truth = exact.moments(x, w)
    for feed in WAYS:
        assert_accurate(feed(om.Moments(), x, w), truth)
        cross = om.CrossMoments(4)
        cross.update_many({"x": x}, w)
        assert_accurate(cross["x"], truth)


@each_way
def test_ten_million_drifting_events(feed):
    n, pattern = 10**7, np.array([0.0, 0, 0, 1, 7])
    # Each level of the drift has the same pattern, so central moments follow from the two parts.
    x = (1e9 + np.arange(n // 5)[:, None] * 2.0**-18 + pattern).ravel()
    m, step = n // 5, Fraction(1, 2**18)
    drift_2 = Fraction(m * m - 1, 12) * step**2
    drift_4 = Fraction((m * m - 1) * (3 * m * m - 7), 240) * step**4
    own = exact.moments(pattern)["central"]
    var = drift_2 + own[2]
    got = feed(om.Moments(), x.tolist() if feed is WAYS[0] else x)
    assert exact.digits(got.mean, float(10**9 + step * (m - 1) / 2 + Fraction(8, 5))) >= 14
    assert exact.digits(got.var, float(var)) >= 14
    assert exact.digits(got.skew, float(own[3]) / float(var) ** 1.5) >= 12
    assert (
        exact.digits(got.kurtosis, float((drift_4 + 6 * drift_2 * own[2] + own[4]) / var**2 - 3))
        >= 12
    )


def test_shards_of_one_and_very_many():
    x = np.concatenate([[1e6], np.random.default_rng(2).gamma(2, 1, 100_000), [-1e5]])
    assert_accurate(
        sum(by_batch(om.Moments(), part) for part in np.split(x, [1, 100_001])), exact.moments(x)
    )


@each_way
def test_small_samples(feed):
    m = feed(om.Moments(), [3, 1, 20, 6, 5])
    assert (m.mean, m.var, m.sample_var, m.min, m.max) == (7, 45.2, 56.5, 1, 20)
    assert (m.power_sum(2), m.raw(2), m.central(1), m.central(0)) == (471, 94.2, 0, 1)
    for x in 1e9 + np.array([0.1, 0.2, 0.4]), 1e-9 * np.array([1, 2, 4, 7, 12]):
        assert exact.digits(feed(om.Moments(), x).sample_var, exact.moments(x)["sample_var"]) >= 15


@each_way
@pytest.mark.parametrize("size", [7, 5000])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_constant_has_no_variance(feed, size, weighted):
    m = feed(om.Moments(), [0.7] * size, np.linspace(0.1, 3, size) if weighted else None)
    assert (m.mean, m.var) == (0.7, 0) and math.isnan(m.skew) and math.isnan(m.kurtosis)


@each_way
def test_order_16(feed):
    x = 50 + np.random.default_rng(3).gamma(2, 1, 500)
    m, truth = feed(om.Moments(16), x), exact.moments(x, order=16)
    for k in range(2, 17):
        assert exact.digits(m.central(k), float(truth["central"][k])) >= 14
        assert exact.digits(m.raw(k), float(truth["raw"][k])) >= 14


@pytest.mark.parametrize("power", range(-320, 309, 17))
def test_any_scale_is_right_or_refused(power):
    x = 10.0**power * np.array([1, 2, 4, 7, 12.0])
    truth = exact.moments(x) if abs(power) < 150 else None
    for name in "var", "skew", "kurtosis":
        try:
            got = getattr(by_batch(om.Moments(), x), name)
        except om.InvalidObservation:
            assert abs(power) > 55
        else:
            assert exact.digits(got, truth[name]) >= 12


@each_way
@pytest.mark.parametrize("name", data.NIST_UNIVARIATE)
def test_nist(feed, name):
    x, mean, deviation = data.nist_univariate(name)
    m, truth = feed(om.Moments(2), x), exact.moments(x)
    assert exact.digits(m.mean, mean) >= 14.5
    allowed = exact.digits(math.sqrt(truth["sample_var"]), deviation)  # what the doubles allow
    assert exact.digits(math.sqrt(m.sample_var), deviation) >= min(allowed, 15) - 0.3


def test_served_calls(served):
    x = served.handle.to_numpy(float)
    truth = exact.moments(x)
    assert (truth["mean"], truth["var"]) == pytest.approx((176.9065997, 47197.35624), rel=1e-9)
    with ProcessPoolExecutor(2, mp_context=get_context("spawn")) as pool:
        shards = list(pool.map(by_batch, [om.Moments()] * 5, np.array_split(x, 5)))
    for m in *(feed(om.Moments(), x) for feed in WAYS), sum(shards), sum(shards[::-1]):
        assert m.n == 27_077
        assert_accurate(m, truth)
