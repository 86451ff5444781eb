import copy
import math
import pickle

import mpmath
import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from linearmodels.iv import IVGMM
from scipy import optimize, special

import online_mom as om
from tests.exact import digits
from tests.regression.feeding import exact_fit


def line(E, T, a, b):
    return [E - a * T - b, (E - a * T - b) * T]


def gamma(x, k, t):
    return [x - k * t, x**2 - k * (k + 1) * t**2]


def gamma3(x, k, t):
    return [*gamma(x, k, t), x**3 - k * (k + 1) * (k + 2) * t**3]


def fed(conditions, params, columns, w=None, **settings):
    model = om.GMM(conditions, params, independent=True, **settings)
    model.update_many(columns, w)
    return model


def draws(n=2000, shape=2.0, scale=3.0, seed=0):
    return np.random.default_rng(seed).gamma(shape, scale, n)


def batch_gamma3(x, steps):
    """The same estimator from the rows, with exact derivatives: params, errors and J."""

    def slopes(k, t):
        return -mpmath.matrix(
            [
                [t, k],
                [(2 * k + 1) * t**2, 2 * k * (k + 1) * t],
                [(3 * k**2 + 6 * k + 2) * t**3, 3 * k * (k + 1) * (k + 2) * t**2],
            ]
        )

    def means(k, t):
        return mpmath.matrix(gamma3(0, k, t)) + mpmath.matrix([np.mean(x**p) for p in (1, 2, 3)])

    def cov(k, t):
        rows = np.array(gamma3(x, float(k), float(t)))
        return mpmath.matrix((rows @ rows.T / len(x) ** 2).tolist())

    theta, weight = (x.mean() ** 2 / x.var(), x.var() / x.mean()), mpmath.eye(3)
    with mpmath.workdps(60):
        for step in range(steps):
            weight = cov(*theta) ** -1 if step else weight
            for _ in range(150):  # short Gauss-Newton steps, which converge under any misfit
                gain = (
                    (slopes(*theta).T * weight * slopes(*theta)) ** -1 * slopes(*theta).T * weight
                )
                move = gain * means(*theta)
                theta = list(mpmath.matrix(theta) - move * 0.7)
                if mpmath.norm(move) < 1e-11:
                    break
        errors = [(gain * cov(*theta) * gain.T)[i, i] ** 0.5 for i in range(2)]
        j = (means(*theta).T * weight * means(*theta))[0]
    return [float(v) for v in theta], [float(v) for v in errors], float(j)


def test_the_line_is_least_squares(baseline):
    e = fed(line, ["a", "b"], {"E": baseline.kwh, "T": baseline.temp_f}).estimate()
    expected = sm.OLS(baseline.kwh, baseline[["temp_f"]].assign(one=1.0)).fit(cov_type="HC0")
    assert list(e.params.values()) == pytest.approx(list(expected.params), rel=1e-12)
    assert list(e.std_errors.values()) == pytest.approx(list(expected.bse), rel=1e-11)
    assert not hasattr(e, "j_stat")


@pytest.mark.parametrize("span", [1, 1e3, 1e7])
def test_a_slope_on_raw_unix_time(span):
    u, noise = np.random.default_rng(1).random((2, 50))
    t, y = 1.7e9 + span * u, 20 + u + noise
    params, _, robust = exact_fit({"T": t}, y)
    e = fed(line, ["a", "b"], {"E": y, "T": t}).estimate()
    assert digits(e.params["a"], params["T"]) >= 14
    # The residuals are taken at an intercept that is rounded to a double.
    assert digits(e.std_errors["a"], robust["T"] * math.sqrt(48 / 50)) >= 7


@pytest.mark.parametrize("scale", [1e-6, 0.01, 1, 270, 1e6])
@pytest.mark.parametrize("shape", [0.1, 0.7, 5, 300])
def test_two_moments_give_the_gamma_from_the_default_start(shape, scale):
    x = draws(500, shape, scale)
    expected = {"k": x.mean() ** 2 / x.var(), "t": x.var() / x.mean()}
    assert fed(gamma, ["k", "t"], {"x": x}).params == pytest.approx(expected, rel=1e-10, abs=0)


def test_served_calls(served):
    x = served.handle.to_numpy(float)
    assert fed(gamma, ["k", "t"], {"x": x}).params == pytest.approx(
        {"k": 0.6630868, "t": 266.79251}
    )
    params, _, j = batch_gamma3(x, 2)
    e = fed(gamma3, ["k", "t"], {"x": x}).estimate()
    assert [*e.params.values(), e.j_stat] == pytest.approx([*params, j], rel=1e-6)


@pytest.mark.parametrize("scale", [0.3, 3, 300])
@pytest.mark.parametrize(
    ("weighting", "steps"), [("one-step", 1), ("two-step", 2), ("iterated", 12)]
)
def test_over_identified_gamma_against_a_batch_fit(weighting, steps, scale):
    x = draws(scale=scale)
    params, errors, j = batch_gamma3(x, steps)
    e = fed(gamma3, ["k", "t"], {"x": x}, weighting=weighting).estimate()
    assert list(e.params.values()) == pytest.approx(params, rel=1e-7)
    assert list(e.std_errors.values()) == pytest.approx(errors, rel=1e-7)
    if weighting != "one-step":
        assert e.j_stat == pytest.approx(j, rel=1e-7)


def instrumented(y, x, z1, z2, a, b):
    return (y - a * x - b) * np.array([1, z1, z2])


def instrumented_rows(n, seed):
    z1, z2, shock, noise = np.random.default_rng(seed).normal(size=(4, n))
    x = z1 + z2 + shock
    return {"y": 2 * x + shock + noise * z1, "x": x, "z1": z1, "z2": z2}


def test_weighted_instruments_against_linearmodels():
    rows, w = instrumented_rows(400, 0), draws(400)
    parts = rows["y"], np.ones(400), rows["x"], np.column_stack([rows["z1"], rows["z2"]])
    expected = IVGMM(*parts, weights=w).fit(initial_weight=np.eye(3))
    e = fed(instrumented, ["b", "a"], rows, w).estimate()
    assert list(e.params.values()) == pytest.approx(list(expected.params), rel=1e-10)
    assert list(e.std_errors.values()) == pytest.approx(list(expected.std_errors), rel=1e-10)
    assert (e.j_stat, e.j_pvalue) == pytest.approx((expected.j_stat.stat, expected.j_stat.pval))


@pytest.mark.parametrize("weighting", ["one-step", "two-step"])
def test_the_j_test_rejects_a_true_model_at_its_level(weighting):
    p_values = [
        fed(instrumented, ["a", "b"], instrumented_rows(5000, seed), weighting=weighting)
        .estimate()
        .j_pvalue
        for seed in range(400)
    ]
    assert 0.03 <= np.mean(np.array(p_values) < 0.05) <= 0.08


def test_the_j_test_rejects_a_false_model():
    x = np.random.default_rng(0).beta(5, 1, 5000)
    assert fed(gamma3, ["k", "t"], {"x": x}).estimate().j_pvalue < 1e-6


def test_any_smooth_function_of_the_parameters():
    def weibull(x, c, log_scale):
        scale = math.exp(log_scale)
        return [x / scale - special.gamma(1 + 1 / c), np.square(x / scale) - math.gamma(1 + 2 / c)]

    x = 40 * np.random.default_rng(0).weibull(1.7, 500)
    ratio = np.mean(x**2) / x.mean() ** 2
    c = optimize.brentq(lambda c: math.gamma(1 + 2 / c) / math.gamma(1 + 1 / c) ** 2 - ratio, 1, 3)
    params = fed(weibull, ["c", "log_scale"], {"x": x}, bounds={"c": (0.1, None)}).params
    assert params == pytest.approx(
        {"c": c, "log_scale": math.log(x.mean() / math.gamma(1 + 1 / c))}
    )


@pytest.mark.parametrize("mean", [0, -5, 1e3, 1e9])
@pytest.mark.parametrize("start", [1, -1])
def test_the_start_chooses_between_mirrored_solutions(start, mean):
    x = np.random.default_rng(0).normal(size=100)
    x += mean - x.mean()
    model = fed(
        lambda x, mu, s: [x - mu, (x - mu) ** 2 - s**2], ["mu", "s"], {"x": x}, start={"s": start}
    )
    assert model.params == pytest.approx({"mu": mean, "s": start * x.std()}, abs=1e-9)


@pytest.mark.parametrize("offset", [1e3, 1e6, 1e9])
def test_an_offset_does_not_blur_the_derivatives(offset):
    x = np.random.default_rng(0).normal(size=500) + offset
    centred = x - offset
    mu = optimize.brentq(lambda mu: np.mean((centred - mu) ** 3), -1, 1)
    error = np.mean((centred - mu) ** 6 / 500) ** 0.5 / (3 * np.mean((centred - mu) ** 2))
    e = fed(lambda x, mu: (x - mu) ** 3, ["mu"], {"x": x}, start=[offset]).estimate()
    assert e.params["mu"] - offset == pytest.approx(mu, abs=1e-6)
    assert e.std_errors["mu"] == pytest.approx(error, rel=1e-5)


def test_a_parameter_on_its_bound():
    rows = {"T": np.arange(9.0), "E": np.array([1.0, 3, 2, 5, 4, 7, 9, 8, 9])}
    model = fed(line, ["a", "b"], rows, weighting="one-step", bounds={"a": (None, 0.5)})
    left, T = rows["E"] - 0.5 * rows["T"], rows["T"]
    b = (left.mean() + T.mean() * (left * T).mean()) / (1 + T.mean() ** 2)
    e = model.estimate()
    assert e.params == pytest.approx({"a": 0.5, "b": b})
    assert math.isnan(e.std_errors["a"]) and "'a' is on its bound" in e.notes[0]


def test_keeps_only_the_products_it_needs():
    model = fed(line, ["a", "b"], {"T": [1, 2, 4], "E": [1, 5, 2], "site": ["a", "b", "c"]})
    assert model.moments.product_sum("E", "E", "T", "T") == 165
    with pytest.raises(om.IncompatibleState, match="not kept"):
        model.moments.raw("E", "E", "E")
    with pytest.raises(om.IncompatibleState, match="every product"):
        om.LinearRegression.of(model.moments, "E")


@pytest.mark.parametrize(
    "term",
    [
        np.log,
        math.exp,
        special.digamma,
        abs,
        lambda x: 1 / x,
        lambda x: x / x,
        lambda x: x**0.5,
        lambda x: x**-1,
        lambda x: 2**x,
        lambda x: x > 0,
        lambda x: x == 0,
        lambda x: x != 0,
        lambda x: 1 if x else 0,
        lambda x: np.maximum(x, 0),
        lambda x: x.clip(0),
    ],
)
def test_what_is_not_polynomial_is_refused(term):
    with pytest.raises(om.Error, match=r"polynomial.*update\(\{'log_x'"):
        om.GMM(lambda x, a: [term(x) - a], ["a"])


@pytest.mark.parametrize(
    ("conditions", "settings", "message"),
    [
        (lambda x, a, b: [x - a - b], {}, "as many conditions"),
        (lambda x, a: [x - a, x], {}, "'b' is not among"),
        (lambda a, b: [a, b], {}, "argument that is data"),
        (lambda x, a, b: [x - a, x**10**9 - b], {}, "limit of 8"),
        (lambda x, y, z, u, a, b: [x - a, (x + y + z + u) ** 8 - b], {}, "over 400"),
        (lambda x, a, b: [x - a, x * x - math.log(b - 1)], {}, "start="),
        (line, {"start": {"c": 1}}, "start names 'c'"),
        (line, {"start": [1]}, "does not suit"),
        (line, {"start": [1, 1], "bounds": {"a": (2, 3)}}, "not within"),
        (line, {"bounds": {"a": (3, 2)}}, "under its high"),
        (line, {"weighting": "best"}, "weighting must"),
    ],
)
def test_bad_settings(conditions, settings, message):
    with pytest.raises(om.Error, match=message):
        om.GMM(conditions, ["a", "b"], **settings)


@pytest.mark.parametrize(
    "conditions",
    [
        lambda x, a, b: [x - a, x + b * b],
        lambda x, a, b: [x - a, x + np.exp(b)],
        lambda x, a, b: [x - a, np.exp(b)],
        lambda x, a, b: [x - a, x * x - a],
        lambda x, a, b: [x - a * b, x * x - 1.5 * (a * b) ** 2],
        lambda x, a, b: [x - a * b, 2 * x - 2 * b * a],
        lambda x, a, b: [x - (a + b), x * x - (a + b) ** 2, x**3 - (a + b) ** 3],
        lambda x, a, b: [x - a, x * x - b, 2 * x - 2 * a],
    ],
)
def test_no_solution_is_an_error_and_never_a_number(conditions):
    model = fed(conditions, ["a", "b"], {"x": draws(200)})
    with pytest.raises(om.InfeasibleMoments):
        _ = model.params
    assert "status=" in repr(model)


def test_too_few_events():
    model = om.GMM(line, ["a", "b"])
    for T in 1, 2:
        with pytest.raises(om.NotEnoughData):
            _ = model.params
        model.update({"T": T, "E": 3 * T})
    assert model.params == pytest.approx({"a": 3, "b": 0})
    with pytest.raises(om.NotEnoughData):
        model.estimate()


def test_copies_and_merges():
    x = draws()
    whole, head, tail = (fed(gamma3, ["k", "t"], {"x": part}) for part in (x, x[:7], x[7:]))
    assert pickle.loads(pickle.dumps(head + tail)).params == pytest.approx(whole.params, rel=1e-9)
    mean = fed(lambda x, a: x - a, ["a"], {"x": [1, 2, None]})
    assert (copy.deepcopy(mean).params, mean.n_missing, mean.clone().n) == ({"a": 1.5}, 1, 0)
    assert (mean + om.GMM(lambda x, a: [-a + x], ["a"], independent=True)).n == 2
    for other in lambda x, a: x - 2 * a, lambda x, a: x - a * a:
        with pytest.raises(om.IncompatibleState, match="conditions differs"):
            mean + om.GMM(other, ["a"], independent=True)


EXPRESSIONS = st.recursive(
    st.sampled_from([lambda x, y: x, lambda x, y: y, lambda x, y: 3, lambda x, y: np.float64(0.5)]),
    lambda parts: st.builds(
        lambda join, f, g: lambda x, y: join(f(x, y), g(x, y)),
        st.sampled_from([np.add, np.subtract, np.multiply, lambda a, b: -a / 4 + b**1]),
        parts,
        parts,
    ),
    max_leaves=8,
)


@given(EXPRESSIONS, st.integers(0, 9))
def test_any_polynomial_has_the_mean_of_its_rows_however_they_are_split(f, cut):
    x, y = np.random.default_rng(0).normal(1, 2, (2, 9))
    model = fed(lambda x, y, a: f(x, y) - a, ["a"], {"x": x[:cut], "y": y[:cut]})
    other = model.clone()
    for p, q in zip(x[cut:], y[cut:], strict=True):
        other.update({"y": q, "x": p})
    assert (model + other).params["a"] == pytest.approx(np.mean(f(x, y)))
