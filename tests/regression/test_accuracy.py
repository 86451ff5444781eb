import math
import re

import numpy as np
import pytest

import online_mom as om
from tests import data
from tests.exact import digits
from tests.regression.feeding import WAYS, by_batch, exact_fit


def worst(got, expected):
    assert got.keys() == expected.keys()
    return min(digits(got[name], value) for name, value in expected.items())


@pytest.mark.parametrize("feed", WAYS)
@pytest.mark.parametrize("name", data.NIST_REGRESSION)
def test_nist(name, feed):
    columns, y, certified, header = data.nist_regression(name)
    e = feed(om.LinearRegression("intercept" in certified), columns, y).estimate()
    assert worst(e.params, {k: v for k, (v, _) in certified.items()}) >= (
        7 if name == "Filip" else 12
    )
    pairs = [(e.std_errors[k], error) for k, (_, error) in certified.items()]
    for got, label in (e.residual_std, "Standard Deviation"), (e.r2, "R-Squared"):
        pairs.append((got, float(re.search(rf"{label} +(\d\S+)", header)[1])))
    assert min(digits(*pair) for pair in pairs if pair[1]) >= (7 if name == "Filip" else 10)


def hard_cases():
    rng = np.random.default_rng(1)
    u, v, noise = rng.normal(size=(3, 60))
    t = 1.7e9 + np.sort(rng.uniform(0, 3600, 60))
    return {
        "unix time": ({"t": t}, 20 + 1e-3 * (t - t[0]) + noise),
        "offset": ({"a": 1e9 + u, "b": v - 1e9}, 1e9 + u + 2 * v + noise * u),
        "nearly collinear": ({"a": u, "b": u + 1e-4 * v}, u + noise),
        "nearly exact": ({"a": u, "b": v}, 3 + u - v + 1e-8 * noise * u),
        "scales": ({"a": 1e-30 * u, "b": 1e30 * v}, 1e20 * (u + v + noise)),
        "first is an outlier": ({"a": np.r_[1e4, u[1:]]}, u + noise),
    }


@pytest.mark.parametrize("feed", WAYS)
@pytest.mark.parametrize("case", hard_cases())
def test_hard_cases_against_exact_arithmetic(case, feed):
    columns, y = hard_cases()[case]
    params, classical, robust = exact_fit(columns, y)
    e = feed(om.LinearRegression(), columns, y).estimate()
    assert worst(e.params, params) >= 14
    assert worst(e.std_errors, classical) >= 13
    e = feed(om.LinearRegression(robust=True), columns, y).estimate()
    assert worst(e.std_errors, robust) >= 12


def test_robust_errors_are_right_or_refused():
    u, v, noise = np.random.default_rng(2).normal(size=(3, 30))
    refused = []
    for gap in range(3, 13):
        columns = {"a": u, "b": u + 10.0**-gap * v}
        try:
            e = by_batch(om.LinearRegression(robust=True), columns, u + noise).estimate()
        except om.PrecisionLost:
            refused.append(gap)
        else:
            assert worst(e.std_errors, exact_fit(columns, u + noise)[2]) >= 5
    assert min(refused) >= 6


@pytest.mark.parametrize("robust", [False, True])
def test_an_exact_fit_has_no_error(robust):
    x = np.random.default_rng(3).normal(size=50)
    e = by_batch(om.LinearRegression(robust=robust), {"x": x}, 0.3 * x + 0.7).estimate()
    assert max(e.std_errors.values()) < 1e-15
    assert e.r2 == 1


@pytest.mark.parametrize("feed", WAYS)
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(
    ("extra", "lost"),
    [
        (lambda a, b: {"c": a}, {"a", "c"}),
        (lambda a, b: {"c": 0.1 * a - 0.7 * b}, {"a", "b", "c"}),
        (lambda a, b: {"c": 1.8 * a + 32}, {"intercept", "a", "c"}),
        (lambda a, b: {"c": a * 0 + 0.7}, {"intercept", "c"}),
        (lambda a, b: {"c": a * 0}, {"c"}),
        (lambda a, b: {"c": a * 0, "d": -b / 3}, {"b", "c", "d"}),
    ],
)
def test_collinear_features(extra, lost, offset, feed):
    a, b, noise = np.random.default_rng(4).normal(size=(3, 40))
    y, a = 1 + 2 * a - b + noise, a + offset
    columns = {"a": a, "b": b} | extra(a, b)
    params, classical, _ = exact_fit({"a": a, "b": b}, y)
    r = feed(om.LinearRegression(), columns, y)
    e = r.estimate()
    assert {name for name, value in e.params.items() if math.isnan(value)} == lost
    assert {name for name, value in e.std_errors.items() if math.isnan(value)} == lost
    assert all(repr(name) in e.notes[0] for name in lost)
    for name in params.keys() - lost:
        assert (e.params[name], e.std_errors[name]) == pytest.approx(
            (params[name], classical[name])
        )
    fitted = params["intercept"] + params["a"] * a + params["b"] * b
    assert r.predict_many(columns) == pytest.approx(fitted, abs=1e-8)


@pytest.mark.parametrize("feed", WAYS)
def test_a_full_set_of_dummies_stays_collinear_on_a_long_stream(feed):
    rng = np.random.default_rng(5)
    level, x, noise = rng.integers(3, size=200_000), *rng.normal(size=(2, 200_000))
    columns = {"x": x} | {k: (level == k) * 1.0 for k in range(3)}
    params = feed(om.LinearRegression(), columns, level + x + noise, rng.random(len(x))).params
    assert params.pop("x") == pytest.approx(1, abs=0.02)
    assert np.isnan(list(params.values())).all()


def wide_feed(kind):
    """Twenty features, which is wide enough for each event to update the last solution."""
    rng = np.random.default_rng(5)
    x = rng.normal(size=(90, 20))
    if kind == "offset":
        x += 1e9
    elif kind == "nearly collinear":
        x[:, 7] = x[:, 3] + 1e-6 * x[:, 7]
    elif kind == "outlier":
        x[70, 2:4] = 1e12
    elif kind == "wakes late":
        x[:75, 4] = 0
    y = x @ rng.normal(size=20) + rng.normal(size=90)
    return {f"x{j}": x[:, j] for j in range(20)}, y


@pytest.mark.parametrize("kind", ["plain", "offset", "nearly collinear", "outlier", "wakes late"])
def test_predicting_after_each_event_keeps_the_fit_exact(kind):
    columns, y = wide_feed(kind)
    model = om.LinearRegression()
    for i, target in enumerate(y):
        x = {name: column[i] for name, column in columns.items()}
        model.predict_one(x)
        model.learn_one(x, target)
    assert worst(model.params, exact_fit(columns, y)[0]) >= (7 if kind == "outlier" else 13)


@pytest.mark.parametrize("settings", [{}, {"l2": 3.0}, {"weights": "counts"}, {"intercept": False}])
def test_a_model_that_predicts_on_the_way_is_the_same_model(settings):
    columns, y = wide_feed("wakes late")
    columns["twice"] = 2 * columns["x0"]
    asked = om.LinearRegression(**settings)
    for i, target in enumerate(y):
        x = {name: column[i] for name, column in columns.items()}
        fresh = om.loads(om.dumps(asked))
        assert asked.predict_one(x) == pytest.approx(fresh.predict_one(x), rel=1e-12)
        if i > 30:
            assert (asked.r2, asked.noise_var) == pytest.approx((fresh.r2, fresh.noise_var), 1e-12)
        asked.learn_one(x, target, 1 + i % 3 * (i > 80))
