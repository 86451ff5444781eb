import math

import mpmath
import numpy as np
import pytest
from scipy import stats

import online_mom as om
from tests import data
from tests.dependent import ar

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).gamma(3, 2, 400)


def fed(values, w=None, **settings):
    fit = om.BestFit(**settings)
    fit.update_many(values, w)
    return fit


def aics(fit):
    return {type(family).__name__: aic for family, aic in fit.ranking()}


def test_served_calls(served):
    fit, x = fed(served.handle), served.handle.to_numpy(float)
    laws = {
        "Exponential": stats.expon,
        "Gamma": stats.gamma,
        "LogNormal": stats.lognorm,
        "InverseGaussian": stats.invgauss,
    }
    for name, law in laws.items():
        best = law.fit(x, floc=0)
        assert aics(fit)[name] == pytest.approx(
            2 * (len(best) - 1) + 2 * law.nnlf(best, x), abs=0.01
        )
    assert fit.best.params == pytest.approx({"shape": 0.948726, "scale": 186.4676}, rel=1e-6)
    assert fit.distance == pytest.approx(stats.kstest(x, fit.best.cdf).statistic, abs=1e-3)
    assert fit.notes[0].startswith("no family fits")


def test_a_few_wild_values_do_not_put_the_gamma_below_the_exponential():
    found = aics(fed([*np.random.default_rng(0).gamma(2, 80, 20_000), *[7000] * 10]))
    assert min(found, key=found.get) == "Gamma"


def test_no_family_fits_the_schools_load():
    assert "no family fits" in fed(data.frame("school_hourly.csv").kwh).notes[0]


@pytest.mark.parametrize("n", [30, 1000])
@pytest.mark.parametrize("law", [stats.gamma(2), stats.lognorm(1), stats.norm(), stats.invgauss(2)])
def test_a_true_family_is_seldom_said_not_to_fit(law, n):
    rng = np.random.default_rng(0)
    assert sum("no family" in str(fed(law.rvs(n, rng)).notes) for _ in range(100)) <= 2


@pytest.mark.parametrize(
    "rounded",
    [
        lambda rng: rng.normal(50, 2, 20_000).round(),
        lambda rng: rng.normal(37, 0.4, 5000).round(1).astype(np.float32),
        lambda rng: rng.gamma(3, 3, 5000).round() * 60,
        lambda rng: rng.exponential(5, 5000) // 1,
    ],
)
def test_rounding_is_not_held_against_a_family(rounded):
    fit = fed(rounded(np.random.default_rng(0)))
    assert fit.distance > 0.03 and "no family" not in str(fit.notes)


def test_dependence_neither_makes_nor_hides_a_misfit():
    rng = np.random.default_rng(0)
    assert sum("no family" in str(fed(ar(rng, 3000, 0.95)).notes) for _ in range(100)) <= 3
    assert "no family" in fed(np.r_[rng.normal(10, 1, 2000), rng.normal(30, 1, 2000)]).notes[0]


@pytest.mark.parametrize("x", [X, X * 1e-20, X + 2e4, np.tile(X, 200)], ids=lambda x: f"{x[0]:g}")
def test_aic_is_that_of_the_values(x):
    fit = fed(x)
    ranking = fit.ranking()
    assert len(ranking) == 5 and fit.best.params == ranking[0][0].params
    assert [aic for _, aic in ranking] == sorted(aic for _, aic in ranking)
    for family, aic in ranking:
        expected = 2 * len(family.params) - 2 * family.distribution.logpdf(x).sum()
        assert aic == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("offset", [1e4, 1e5, 1e9])
def test_aic_far_from_zero(offset):
    found = aics(fed(X[:50] + offset))
    with mpmath.workdps(60):
        x = [mpmath.mpf(value) for value in X[:50] + offset]
        mean = sum(x) / 50
        var = sum((v - mean) ** 2 for v in x) / 50
        k, s2, log = mean**2 / var, mpmath.log1p(var / mean**2), mpmath.log
        densities = {
            "Gamma": lambda v: k * log(k * v / mean) - k * v / mean - mpmath.loggamma(k) - log(v),
            "LogNormal": lambda v: log(mpmath.npdf(log(v), log(mean) - s2 / 2, s2**0.5) / v),
            "InverseGaussian": lambda v: log(
                mpmath.npdf(v, mean, (var * v / mean) ** 0.5) * mean / v
            ),
        }
        for name, density in densities.items():
            assert found[name] == pytest.approx(float(4 - 2 * sum(map(density, x))), rel=1e-6)


def test_zeros_are_counted_and_never_floored():
    x = [*X, 0, 0, 0]
    fit = fed(x)
    assert fit.zeros == 3 and fit.n == 403
    assert "3 of 403 values (0.744%) are zero" in fit.notes[0] and fit.zero_share == pytest.approx(
        3 / 403
    )
    assert aics(fit) == pytest.approx(aics(fed(X))) and fit.best.n == 400
    assert fit.distance == pytest.approx(stats.kstest(X, fit.best.cdf).statistic, abs=0.005)
    for _ in range(3):
        fit.revert(0)
    assert aics(fit) == pytest.approx(aics(fed(X)))


def test_other_values_that_rule_families_out():
    assert aics(fed([*X, -1])).keys() == {"Normal"}
    assert aics(fed([*X, 1e-200])).keys() == {"Exponential", "Gamma", "LogNormal", "Normal"}
    assert aics(fed([2, 2, 2])).keys() == {"Exponential"}
    with pytest.raises(om.InfeasibleMoments, match="no family fits"):
        fed([-2, -2]).ranking()
    with pytest.raises(om.InfeasibleMoments, match="above 0"):
        fed([0, 0]).ranking()
    with pytest.raises(om.NotEnoughData):
        fed([2]).ranking()


def test_weights():
    w = np.arange(400) % 3
    assert aics(fed(X, w, weights="counts")) == pytest.approx(aics(fed(np.repeat(X, w))))
    assert aics(fed(X, w * 1e-6)) == pytest.approx(aics(fed(X, w)))


def test_bad_and_missing_values():
    fit = fed([1, None, 2, math.nan])
    fit.update(None)
    with pytest.raises(om.InvalidObservation, match="inf at position 70000"):
        fit.update_many([1] * 70_000 + [math.inf])
    for bad in math.inf, -math.inf, "3", 1e100:
        with pytest.raises(om.InvalidObservation):
            fit.update(bad)
    assert (fit.n, fit.n_missing) == (2, 3)


def test_keeps_the_contract():
    om.check_estimator(om.BestFit(), X)


def test_in_scopes():
    window, groups = om.Rolling(om.BestFit(), size=100), om.Grouped(om.BestFit())
    window.update_many(X[:350])
    for value in X[350:]:
        window.update(value)
    groups.update_many(np.arange(400) >= 300, X)
    for last in window.get(), groups[True]:
        assert aics(last) == pytest.approx(aics(fed(X[300:])))
    assert groups.to_frame()["aic_Gamma"].tolist()[1] == pytest.approx(aics(window.get())["Gamma"])
