"""Fits to logarithms, against scipy's maximum likelihood, and notes on a family that is wrong."""

import numpy as np
import pytest
from scipy import special, stats

import online_mom as om
from tests.dependent import ar, fed, intervals

# A template, its scipy law, and the parameters of that.
CASES = [
    (om.Gamma(match="logs"), stats.gamma(0.3, scale=5), {"shape": 0.3, "scale": 5}),
    (om.LogNormal(match="logs"), stats.lognorm(1.5, scale=np.e), {"mu": 1, "sigma": 1.5}),
    (om.Weibull(match="logs"), stats.weibull_min(0.7, scale=9), {"shape": 0.7, "scale": 9}),
    (om.Beta(bounds=(-1, 3), match="logs"), stats.beta(0.6, 4, -1, 4), {"a": 0.6, "b": 4}),
    (om.InverseGaussian(match="reciprocals"), stats.invgauss(2, scale=3), {"mu": 6, "lam": 3}),
]
every_case = pytest.mark.parametrize(
    ("template", "law", "truth"), CASES, ids=lambda v: type(v).__name__
)


@pytest.mark.parametrize("shape", [0.05, 1, 30, 5000])
def test_against_scipy(shape):
    rng = np.random.default_rng(0)
    x = rng.gamma(shape, 3, 500)
    k, _, scale = stats.gamma.fit(x, floc=0)
    assert fed(om.Gamma(match="logs"), x).params == pytest.approx(
        {"shape": k, "scale": scale}, rel=1e-8
    )
    assert fed(om.LogNormal(match="logs"), x).params == pytest.approx(
        {"mu": np.log(x).mean(), "sigma": np.log(x).std()}
    )
    u = rng.beta(shape, 2, 500)
    a, b = fed(om.Beta(match="logs"), u).params.values()
    assert special.psi([a, b]) - special.psi(a + b) == pytest.approx(
        [np.log(u).mean(), np.log1p(-u).mean()], rel=1e-9
    )


def test_served_calls(served):
    gamma = fed(om.Gamma(match="logs"), served.handle)
    assert gamma.params == pytest.approx({"shape": 0.948726, "scale": 186.4676}, rel=1e-6)
    assert [*fed(om.LogNormal(match="logs"), served.handle).params.values()] == pytest.approx(
        [4.563385, 1.260164], rel=1e-6
    )
    gamma.update(61_437)
    assert gamma.shape == pytest.approx(0.948726, rel=0.025)


@every_case
@pytest.mark.parametrize("rho", [0, 0.9])
def test_intervals_cover(template, law, truth, rho):
    for name in truth:

        def trial(rng, n, rho, name=name):
            return fed(template, law.ppf(special.ndtr(ar(rng, n, rho)))), name, truth[name]

        assert intervals(trial, 1000 if rho else 100, rho, 120)[0] > 0.87


@every_case
def test_fixed_parameters_tables_and_traces(template, law, truth):
    x = law.rvs(20_000, np.random.default_rng(0))
    for name, value in truth.items():
        estimate = fed(template.clone({name: value}), x).estimate()
        assert estimate.params == pytest.approx(truth, rel=0.04) and estimate.std_errors[name] == 0
    whole, (name, _) = fed(template, x[:500]).estimate(), truth
    (row,) = fed(om.Grouped(template), [0] * 500, x[:500]).to_frame().to_dict("records")
    assert (row[name], row[f"{name}_se"]) == pytest.approx(
        (whole.params[name], whole.std_errors[name])
    )
    assert om.Rolling(template, size=500).trace(x[:500], name)[-1] == pytest.approx(row[name])


@pytest.mark.parametrize("cls", [om.Gamma, om.LogNormal, om.Weibull])
def test_far_from_zero(cls):
    x = 1e9 + np.random.default_rng(0).normal(size=1000)
    fit = fed(cls(match="logs"), x)
    assert fit.var == pytest.approx(x.var(), rel=1e-5) and all(
        e > 0 for e in fit.estimate().std_errors.values()
    )


def test_mistakes():
    for template, bad in (om.Gamma(match="logs"), 0), (om.Beta(match="logs"), 1):
        with pytest.raises(om.InvalidObservation, match="no logarithm"):
            template.update(bad)
        with pytest.raises(om.InvalidObservation, match="no logarithm"):
            template.update_many([0.5, bad])
    with pytest.raises(om.InfeasibleMoments, match="all equal"):
        fed(om.Gamma(match="logs"), [2, 2, 2]).estimate()
    with pytest.raises(om.IncompatibleState, match="match differs"):
        om.Gamma() + om.Gamma(match="logs")
    with pytest.raises(om.IncompatibleState, match="only powers"):
        om.Gamma.of(om.Moments(), match="logs")
    with pytest.raises(om.Error, match="match must be"):
        om.Gamma(match="log")


TRUE = [
    (om.Normal(), stats.norm()),
    (om.Exponential(), stats.expon()),
    (om.Gamma(), stats.gamma(0.3)),
    (om.LogNormal(), stats.lognorm(1.2)),
    (om.Laplace(), stats.laplace()),
    (om.Poisson(), stats.poisson(0.2)),
    (om.NegativeBinomial(), stats.nbinom(1.5, 0.1)),
]


def doubted(template, x):
    return any("LocalMoments" in note for note in fed(template, x).estimate().notes)


@pytest.mark.parametrize(("template", "law"), TRUE, ids=lambda v: type(v).__name__)
@pytest.mark.parametrize("n", [100, 3000])
def test_a_true_family_is_seldom_doubted(template, law, n):
    rng = np.random.default_rng(0)
    assert sum(doubted(template, law.rvs(n, rng)) for _ in range(150)) <= 3


@pytest.mark.parametrize(
    ("template", "law"),
    [
        (om.Normal(), stats.expon()),
        (om.Normal(), stats.uniform()),
        (om.Normal(), stats.t(4)),
        (om.Gamma(), stats.lognorm(1)),
        (om.LogNormal(), stats.uniform()),
    ],
)
def test_a_wrong_family_is_doubted(template, law):
    assert doubted(template, law.rvs(5000, np.random.default_rng(0)))


@pytest.mark.parametrize("template", [om.Moments(), om.Moments(2), om.Gamma()])
def test_one_value_that_makes_the_variance(template):
    x = np.random.default_rng(0).gamma(2, 80, 1000)
    assert "single value, 61437," in str(fed(template, [*x, 61_437]).estimate().notes)
    faded = fed(om.Decayed(template, 20), [61_437, *x]).get()
    assert "single value" not in str([fed(template, x).estimate().notes, faded.estimate().notes])
