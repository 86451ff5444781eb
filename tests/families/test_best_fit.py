import math

import mpmath
import numpy as np
import pytest

import online_mom as om

pytestmark = pytest.mark.filterwarnings("error")
X = np.random.default_rng(0).gamma(3, 2, 400)


def fed(values, w=None, **settings):
    fit = om.BestFit(**settings)
    fit.update_many(values, w)
    return fit


def aics(fit):
    return {type(family).__name__: aic for family, aic in fit.ranking()}


def test_served_calls(served):
    found = aics(fed(served.handle))
    expected = {
        "Exponential": 334_436.63,
        "Gamma": 336_449.59,
        "LogNormal": 342_068.42,
        "Normal": 368_250.39,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected, abs=0.006)


@pytest.mark.parametrize("x", [X, X * 1e-20, X + 2e4, np.tile(X, 200)], ids=lambda x: f"{x[0]:g}")
def test_aic_is_that_of_the_values(x):
    fit = fed(x)
    ranking = fit.ranking()
    assert len(ranking) == 5 and not fit.notes and fit.best.params == ranking[0][0].params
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
            assert found[name] == pytest.approx(float(4 - 2 * sum(map(density, x))), rel=1e-8)


def test_zeros_are_counted_and_never_floored():
    x = [*X, 0, 0, 0]
    fit = fed(x)
    assert fit.zeros == 3 and fit.n == 403
    assert "3 of 403 values are zero" in fit.notes[0]
    assert aics(fit).keys() == {"Exponential", "Normal"}
    assert aics(fit)["Exponential"] == pytest.approx(2 + 2 * 403 * (math.log(np.mean(x)) + 1))
    for _ in range(3):
        fit.revert(0)
    assert aics(fit) == pytest.approx(aics(fed(X)))


def test_other_values_that_rule_families_out():
    assert aics(fed([*X, -1])).keys() == {"Normal"}
    assert aics(fed([*X, 1e-200])).keys() == {"Exponential", "Gamma", "LogNormal", "Normal"}
    assert aics(fed([2, 2, 2])).keys() == {"Exponential"}
    with pytest.raises(om.InfeasibleMoments, match="no family fits"):
        fed([-2, -2]).ranking()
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
