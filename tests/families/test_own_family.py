"""The public hooks, and the one quick path that serves every family."""

import math
import pickle
from typing import ClassVar

import numpy as np
import pytest
from river import proba
from scipy import optimize, special, stats

import online_mom as om
from tests.families.cases import CASES

X = np.random.default_rng(0).gamma(3, 2, 400)
READINGS = {"__call__": "pdf", "log_pdf": "logpdf", "cdf": "cdf", "sf": "sf"}


def fed(family, x=X):
    family.update_many(x)
    return family


class PlainGamma(om.Family):
    """As a user would write it: with `math`, a branch and a frozen distribution."""

    parameters: ClassVar = {"shape": (0, math.inf), "scale": (0, math.inf)}
    support = (0, math.inf)

    def from_moments(self, mean, var):
        if var <= 0:
            return math.nan, math.nan
        return math.exp(2 * math.log(mean) - math.log(var)), var / mean

    def given_shape(self, shape, mean):
        return mean / shape

    def to_scipy(self, shape, scale):
        return stats.gamma(shape, scale=scale)


class SearchedWeibull(om.Weibull):
    def from_moments(self, mean, var):
        def gap(k):
            return special.gamma(1 + 2 / k) / special.gamma(1 + 1 / k) ** 2 - 1 - var / mean**2

        shape = optimize.brentq(gap, 0.1, 50, xtol=1e-14)
        return shape, mean / special.gamma(1 + 1 / shape)


@pytest.mark.parametrize(
    ("own", "built_in"), [(PlainGamma, om.Gamma), (SearchedWeibull, om.Weibull)]
)
@pytest.mark.parametrize("fixed", [{}, {"shape": 2}])
def test_a_users_family_gives_what_ours_does(own, built_in, fixed):
    mine, ours = fed(own(**fixed)), fed(built_in(**fixed))
    assert mine.params == pytest.approx(ours.params)
    assert mine.estimate().std_errors == pytest.approx(ours.estimate().std_errors, rel=1e-5)
    for name in "mean", "var", "mode":
        assert getattr(mine, name) == pytest.approx(getattr(ours, name), rel=1e-6)
    assert (mine.cdf(4.0), mine.ppf(0.9)) == pytest.approx((ours.cdf(4.0), ours.ppf(0.9)))
    assert pickle.loads(pickle.dumps(mine)).params == mine.params == fed(mine.clone()).params
    assert isinstance(mine, proba.base.ContinuousDistribution)
    with pytest.raises(om.InfeasibleMoments):
        _ = fed(own(), [2, 2, 2]).params


def test_a_users_family_keeps_the_contract():
    om.check_estimator(om.Grouped(PlainGamma()))
    groups = om.Grouped(PlainGamma())
    groups.update_many(X > 100, X)
    assert groups.to_frame()["shape"][0] == pytest.approx(X.mean() ** 2 / X.var())


def test_a_subclass_has_one_inverse():
    class Doubled(om.Gamma):
        def from_moments(self, mean, var):
            return 2 * mean * mean / var, var / mean

    g = fed(Doubled())
    expected = stats.gamma.cdf(3, 2 * X.mean() ** 2 / X.var(), scale=X.var() / X.mean())
    assert [g.cdf(3.0), *g.cdf([3.0])] == pytest.approx([expected] * 2)


def test_a_fit_is_solved_once_for_each_state():
    calls = []

    class Counted(om.Exponential):
        def from_moments(self, mean):
            calls.append(float(mean))
            return (1 / mean,)

    g = fed(Counted(), [1, 3])
    assert (g.rate, g.cdf(1.0), g.sf([1.0])[0], g.mean) == pytest.approx(
        (0.5, 1 - math.exp(-0.5), math.exp(-0.5), 2)
    )
    assert calls == [2]
    g.update(5)
    g.revert(1)
    assert g.rate == 0.25 and calls == [2, 4]


def test_each_branch_of_a_formula_is_followed():
    class Capped(om.Exponential):
        def from_moments(self, mean):
            return (1 / min(mean, 10),)

    g, rates = Capped(), []
    for x in 2, 38, 2, 2, 1:
        g.update(x)
        rates.append(g.rate)
    assert rates == pytest.approx([1 / 2, 1 / 10, 1 / 10, 1 / 10, 1 / 9])


@pytest.mark.parametrize("case", CASES, ids=str)
def test_single_readings_are_scipys(case):
    family = case.fed(case.draw(200))
    law = family.distribution
    points = [
        *law.ppf([1e-9, 0.01, 0.3, 0.5, 0.8, 1 - 1e-9]),
        *law.support(),
        -1,
        0,
        1,
        2.5,
        1e3,
        -1e4,
    ]
    for ours, theirs in READINGS.items():
        theirs = theirs.replace("pdf", "pmf") if family.whole else theirs
        for x in filter(math.isfinite, points):
            with np.errstate(all="ignore"):
                expected = getattr(law, theirs)(x)
            assert getattr(family, ours)(float(x)) == pytest.approx(expected, rel=1e-11, abs=0), (
                ours,
                x,
            )
        assert math.isnan(getattr(family, ours)(math.nan))
    for q in 0, 1e-12, 0.2, 0.5, 0.7, 1 - 1e-12, 1:
        assert family.ppf(q) == pytest.approx(law.ppf(q), rel=1e-11)


@pytest.mark.parametrize("name", ["genextreme", "t", "rayleigh", "pearson3", "exponnorm", "logser"])
def test_single_readings_of_any_scipy_distribution(name):
    x = np.ceil(X / 5) if name == "logser" else X
    family = fed(om.from_scipy(getattr(stats, name))(), x)
    for reading in family, family.log_pdf, family.cdf, family.sf:
        assert [reading(v) for v in (1.0, 3.0, 9.0)] == pytest.approx(reading([1, 3, 9]), rel=1e-10)
