import pickle
import subprocess
import sys

import numpy as np
import pytest
import sympy
import sympy.stats
from scipy import stats

import online_mom as om
from online_mom.families import numeric, symbolic

pytestmark = pytest.mark.filterwarnings("error")
k, t = sympy.symbols("k t", positive=True)
a, b = sympy.symbols("a b")
m = sympy.Symbol("m", real=True)
X = np.random.default_rng(0).gamma(2, 3, 500)
COUNTS = np.random.default_rng(0).negative_binomial(3, 0.4, 500)
GAMMA = [k * t, k * t**2 + (k * t) ** 2]
WEIBULL = [t * sympy.gamma(1 + 1 / k), t**2 * sympy.gamma(1 + 2 / k)]
LOGNORMAL = [sympy.exp(m + t**2 / 2), sympy.exp(2 * m + 2 * t**2)]
UNIFORM = [(a + b) / 2, (a**2 + a * b + b**2) / 3]
MAKERS = {
    "moments": lambda: om.derive(GAMMA, [k, t]),
    "variable": lambda: om.derive(sympy.stats.Gamma("X", k, t)),
    "scipy": lambda: om.from_scipy(stats.gamma, loc=0),
}


def fed(family, values):
    fit = family()
    fit.update_many(values)
    return fit


def values(fit):
    return list(fit.params.values())


def findings(fit):
    """The notes, without the advice that a built-in family adds."""
    return [note.partition(":")[0] for note in fit.estimate().notes]


@pytest.mark.parametrize(
    ("make", "x"),
    [
        (MAKERS["moments"], X),
        (MAKERS["scipy"], X),
        # Of counts, because each quantile of a continuous variable is a search over integrals.
        (lambda: om.derive(sympy.stats.Poisson("X", t)), COUNTS[:40]),
    ],
    ids=["moments", "scipy", "variable"],
)
def test_contract(make, x):
    om.check_estimator(make()(), x)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
class TestLikeABuiltIn:
    def test_equal_calls_merge(self, make):
        first = fed(make(), X[:100])
        numeric._make.cache_clear()
        symbolic._make.cache_clear()
        assert make() is not type(first)
        assert values(first + fed(make(), X[100:])) == pytest.approx(values(fed(make(), X)))
        assert om.loads(om.dumps(first), like=make()()).params == first.params
        with pytest.raises(om.Error, match="like"):
            om.loads(om.dumps(first))

    def test_tables(self, make):
        groups = om.Grouped(make()())
        groups.update_many([0] * 499 + [1], X)
        frame, fit = groups.to_frame(), groups[0].estimate()
        assert frame.status.tolist() == ["ok", "2 parameters need at least 2 events"]
        expected = [*fit.params.values(), *fit.std_errors.values()]
        assert sorted(frame.select_dtypes(float).iloc[0]) == pytest.approx(sorted(expected))


def test_another_process_merges_pickles():
    parts = [(make(), fed(make(), X[:100])) for make in MAKERS.values()]
    script = (
        "import pickle, sys; parts, x = pickle.load(sys.stdin.buffer)\n"
        "for family, part in parts: rest = family(); rest.update_many(x); part += rest\n"
        "pickle.dump([part for _, part in parts], sys.stdout.buffer)"
    )
    sent = pickle.dumps((parts, X[100:]))
    reply = subprocess.run([sys.executable, "-c", script], input=sent, capture_output=True)
    for (family, _), whole in zip(parts, pickle.loads(reply.stdout), strict=True):
        assert values(whole + family()) == pytest.approx(values(fed(family, X)))


def test_unlike_definitions_do_not_merge():
    for one, other in [
        (om.from_scipy(stats.gamma, loc=0), om.from_scipy(stats.gamma, loc=-1)),
        (om.derive(GAMMA, [k, t]), om.derive(WEIBULL, [k, t])),
    ]:
        with pytest.raises(om.IncompatibleState, match="definition"):
            one() + other()


def test_steps():
    steps = om.derive(GAMMA, [k, t]).steps()
    m1, m2 = sympy.symbols("mu_1 mu_2")
    (root,) = steps.solutions
    assert sympy.simplify(root[k] - m1**2 / (m2 - m1**2)) == 0
    assert sympy.simplify(root[t] - (m2 - m1**2) / m1) == 0
    assert [line[:2] for line in str(steps).splitlines() if line[0] != " "] == [
        "1.",
        "2.",
        "3.",
        "4.",
    ]
    assert r"\hat{\mu}_{2}" in steps.latex
    assert len(om.derive(UNIFORM, [a, b]).steps().solutions) == 1
    assert "numerically" in str(om.derive(WEIBULL, [k, t]).steps())


@pytest.mark.parametrize("x", [X, X * 1e-12, X + 1e9], ids=["plain", "tiny", "offset"])
@pytest.mark.parametrize(
    ("moments", "params", "built_in"),
    [
        (GAMMA, [k, t], om.Gamma),
        (UNIFORM, [a, b], om.Uniform),
        ([a, a**2 + b**2], [a, b], om.Normal),
        (LOGNORMAL, [m, t], om.LogNormal),
        ([1 / k], [k], om.Exponential),
    ],
)
def test_derive_takes_the_admissible_root(moments, params, built_in, x):
    ours, theirs = fed(om.derive(moments, params), x), fed(built_in, x)
    assert values(ours) == pytest.approx(values(theirs), rel=1e-12, abs=0)
    assert ours.mean == pytest.approx(x.mean(), rel=1e-12, abs=0)


@pytest.mark.parametrize("x", [X, X * 1e-12, X + 100])
def test_derive_solves_numerically(x):
    shape, scale = values(fed(om.derive(WEIBULL, [k, t]), x))
    expected = pytest.approx((x.mean(), x.var()), rel=1e-9, abs=0)
    assert stats.weibull_min.stats(shape, scale=scale) == expected


@pytest.mark.parametrize(
    ("variable", "built_in", "x"),
    [
        (sympy.stats.Gamma("X", k, t), om.Gamma, X),
        (sympy.stats.Normal("X", m, t), om.Normal, X + 1e6),
        (sympy.stats.LogNormal("X", m, t), om.LogNormal, X),
        (sympy.stats.Poisson("X", t), om.Poisson, COUNTS),
        (sympy.stats.Binomial("X", 10, t), lambda: om.Binomial(10), COUNTS.clip(0, 10)),
    ],
    ids=["gamma", "normal", "lognormal", "poisson", "binomial"],
)
def test_derive_from_a_variable(variable, built_in, x):
    ours, theirs = fed(om.derive(variable), x), fed(built_in, x)
    assert values(ours) == pytest.approx(values(theirs), rel=1e-12)
    assert ours.estimate().cov == pytest.approx(theirs.estimate().cov, rel=1e-9)
    assert findings(ours) == findings(theirs)
    for point in theirs.ppf([0.05, 0.9999]):
        assert (ours(point), ours.cdf(point)) == pytest.approx((theirs(point), theirs.cdf(point)))
    assert ours.ppf(0.3) == pytest.approx(theirs.ppf(0.3))


def test_derive_refuses():
    with pytest.raises(om.InfeasibleMoments, match="admissible"):
        _ = fed(om.derive(GAMMA, [k, t]), -X).params
    with pytest.raises(om.Error, match="no density"):
        fed(om.derive(GAMMA, [k, t]), X).cdf(1)
    for arguments, reason in [
        ((["k*t", "k"], [k, t]), "SymPy expression"),
        (("k*t", [k, t]), "list"),
        ((GAMMA, ["k", "t"]), "SymPy symbols"),
        ((GAMMA, [k]), "each symbol"),
        (([k * t], [k, t]), "do not determine"),
        (([k * t, 2 * (k * t) ** 2], [k, t]), "do not determine"),
        (([sympy.Function("f")(k)], [k]), "SymPy expression"),
    ]:
        with pytest.raises(om.Error, match=reason):
            om.derive(*arguments)


def test_a_symbols_name_is_only_a_name():
    odd = sympy.Symbol("mean time (s)", positive=True)
    assert fed(om.derive([odd], [odd]), [1, 3]).params == {"mean time (s)": 2}


def test_gev():
    x = [1, 2, 4, 7, 12]
    moments = fed(om.from_scipy(stats.genextreme), x).distribution.stats("mvs")
    assert moments == pytest.approx((5.2, np.var(x), stats.skew(x)), rel=1e-10)


@pytest.mark.parametrize(
    ("name", "fixed", "truth"),
    [
        ("gamma", {}, {"a": 3, "loc": 1e6, "scale": 2}),
        ("gamma", {"scale": 2}, {"a": 3, "loc": -5}),
        ("beta", {}, {"a": 2, "b": 5, "loc": 1, "scale": 3}),
        ("beta", {"loc": 0, "scale": 1}, {"a": 0.5, "b": 4}),
        ("genextreme", {"loc": 0}, {"c": 0.15, "scale": 2}),
        ("t", {}, {"df": 12, "loc": 1, "scale": 2}),
        ("norm", {"loc": 0}, {"scale": 2}),
        ("rayleigh", {"loc": 0}, {"scale": 2e-9}),
        ("skewnorm", {}, {"a": -3, "loc": 1, "scale": 2}),
        ("binom", {"n": 12}, {"p": 0.3}),
        ("betabinom", {"n": 12}, {"a": 2, "b": 3}),
        ("logser", {}, {"p": 0.6}),
    ],
)
def test_from_scipy_recovers_parameters(name, fixed, truth):
    law, family = (
        getattr(stats, name)(**fixed, **truth),
        om.from_scipy(getattr(stats, name), **fixed),
    )
    fit = fed(family, law.rvs(200_000, random_state=0))
    estimate = fit.estimate()
    for key, value in truth.items():
        assert abs(estimate.params[key] - value) < 4 * estimate.std_errors[key]
        assert estimate.std_errors[key] < 0.1 * abs(value)
    assert fit.params.items() >= fixed.items()
    assert fit(fit.mode) >= fit(law.ppf(np.linspace(0.01, 0.99, 50))).max() * (1 - 1e-9)


@pytest.mark.parametrize(
    ("name", "built_in", "x"),
    [
        ("weibull_min", om.Weibull, X),
        ("gamma", om.Gamma, X),
        ("nbinom", om.NegativeBinomial, COUNTS),
    ],
)
def test_from_scipy_has_the_errors_of_the_built_in(name, built_in, x):
    ours = fed(om.from_scipy(getattr(stats, name), loc=0), x).estimate().std_errors
    assert ours.pop("loc") == 0
    expected = list(fed(built_in, x).estimate().std_errors.values())
    assert list(ours.values()) == pytest.approx(expected, rel=1e-6)


def test_earlier_reads_change_no_bit_of_a_later_one():
    watched = om.from_scipy(stats.genextreme)()
    for part in np.split(X, 50):
        watched.update_many(part)
        last = watched.params
    numeric._make.cache_clear()
    assert pickle.loads(pickle.dumps(watched)).params == last


def test_from_scipy_takes_a_users_own_distribution():
    class Power(stats.rv_continuous):
        def _pdf(self, x, c):
            return c * x ** (c - 1)

        def _munp(self, n, c):
            return c / (c + n)

    family = om.from_scipy(Power(a=0, b=1, name="power"), loc=0, scale=1)
    assert fed(family, [0.5, 1]).params["c"] == pytest.approx(3)


def test_from_scipy_refuses():
    for family, x in (om.from_scipy(stats.gamma), -X), (om.from_scipy(stats.nbinom), [2, 3, 4]):
        with pytest.raises(om.InfeasibleMoments, match="has these moments"):
            _ = fed(family, x).params
    with pytest.raises(om.InvalidObservation, match="support"):
        fed(om.from_scipy(stats.gamma, loc=0), [-1])
    for distribution, fixed, reason in [
        (stats.cauchy, {}, "do not exist"),
        (stats.gamma(2), {}, "not frozen"),
        (stats.gamma, {"floc": 0}, "no 'floc'"),
        (stats.gamma, {"a": -1}, "must lie between"),
        (stats.gamma, {"a": "2"}, "finite number"),
        (stats.binom, {}, "fix n"),
        (stats.norm, {"loc": 0, "scale": 1}, "nothing to estimate"),
    ]:
        with pytest.raises(om.Error, match=reason):
            om.from_scipy(distribution, **fixed)


@pytest.mark.parametrize("shape", [1.3, 5])
def test_the_next_moment_chooses_between_two_roots(shape):
    """A Weibull of known scale has the same mean at two shapes."""
    x = stats.weibull_min.rvs(shape, size=20_000, random_state=0)
    window = om.Rolling(om.from_scipy(stats.weibull_min, loc=0, scale=1)(), size=len(x))
    window.update_many(x[:-2])
    assert window.trace(x[-2:], "c")[-1] == pytest.approx(window.get().c)
    assert window.get().c == pytest.approx(shape, rel=0.15)
