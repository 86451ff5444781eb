import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Ridge

import online_mom as om
from tests import data
from tests.regression.feeding import WAYS, by_batch


def simulated(n=300, width=3):
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(5, 2, (n, width))).add_prefix("x")
    return x, 1 + x.x0 - 0.2 * x.x1 + rng.normal(size=n) * x.x0


def meter(name):
    frame = data.frame(name)
    return pd.DataFrame({"temp": frame.temp_f, "heat": (55 - frame.temp_f).clip(0)}), frame.kwh


def reference(x, y, w=None, robust=False, intercept=True):
    design = x.assign(intercept=1.0) if intercept else x
    model = sm.WLS(y, design, 1.0 if w is None else w, missing="drop")
    return model.fit(cov_type="HC1" if robust else "nonrobust", use_t=True)


def assert_agrees(e, expected):
    def close(value):
        return pytest.approx(value, rel=1e-9, abs=0)

    names = list(e.params)
    assert e.n == expected.nobs
    assert e.params == close(expected.params.to_dict())
    assert e.std_errors == close(expected.bse.to_dict())
    assert e.t_values == close(expected.tvalues.to_dict())
    assert e.p_values == pytest.approx(expected.pvalues.to_dict(), rel=1e-6)
    assert e.cov == pytest.approx(expected.cov_params().loc[names, names].to_numpy())
    assert np.array(list(e.conf_int(0.9).values())) == close(
        expected.conf_int(0.1).loc[names].values
    )
    assert (e.r2, e.adj_r2, e.f_stat) == close(
        (expected.rsquared, expected.rsquared_adj, expected.fvalue)
    )
    assert e.f_pvalue == pytest.approx(expected.f_pvalue, rel=1e-6)


@pytest.mark.parametrize("feed", WAYS)
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("source", ["simulated", "building_daily.csv", "school_hourly.csv"])
def test_against_statsmodels(source, weighted, robust, feed):
    x, y = simulated() if source == "simulated" else meter(source)
    w = np.random.default_rng(1).gamma(2, 50, len(y)) if weighted else None
    e = feed(om.LinearRegression(robust=robust), x, y, w).estimate()
    assert_agrees(e, reference(x, y, w, robust))


@pytest.mark.parametrize("robust", [False, True])
def test_no_intercept(robust):
    x, y = simulated()
    e = by_batch(om.LinearRegression(intercept=False, robust=robust), x, y).estimate()
    assert_agrees(e, reference(x, y, robust=robust, intercept=False))


@pytest.mark.parametrize(("width", "robust"), [(100, False), (31, True)])
def test_many_features(width, robust):
    x, y = simulated(width=width)
    e = by_batch(om.LinearRegression(robust=robust), x, y).estimate()
    assert_agrees(e, reference(x, y, robust=robust))


@pytest.mark.parametrize(("order", "robust"), [(2, False), (3, False), (4, False), (4, True)])
def test_a_sub_model_of_one_accumulator(order, robust):
    x, y = simulated(width=5)
    c = om.CrossMoments(order)
    c.update_many(x.assign(y=y))
    e = om.LinearRegression.of(c, "x0", ["y", "x3"], robust=robust).estimate()
    assert_agrees(e, reference(x[["x3"]].assign(y=y), x.x0, robust=robust))


@pytest.mark.parametrize("robust", [False, True])
def test_counts_are_repeated_rows(robust):
    x, y = simulated()
    counts = np.random.default_rng(2).integers(0, 4, len(y))
    e = by_batch(om.LinearRegression(robust=robust, weights="counts"), x, y, counts).estimate()
    rows = np.repeat(x.index, counts)
    assert e.std_errors == pytest.approx(
        reference(x.loc[rows], y[rows], robust=robust).bse.to_dict()
    )


@pytest.mark.parametrize("robust", [False, True])
def test_scaling_the_weights_changes_nothing(robust):
    x, y = simulated()
    w, template = np.random.default_rng(3).random(len(y)), om.LinearRegression(l2=50, robust=robust)
    a, b = (by_batch(template, x, y, w * scale) for scale in (1, 1e-12))
    assert a.estimate().cov == pytest.approx(b.estimate().cov, rel=1e-12)
    at = dict.fromkeys(x, 1)
    assert a.predict_interval(at) == pytest.approx(b.predict_interval(at), rel=1e-12)


@pytest.mark.parametrize("robust", [False, True])
def test_predict_interval(robust):
    x, y = simulated(30)
    point = {"x0": 9.0, "x1": -1.0, "x2": 5.0}
    expected = reference(x, y, robust=robust).get_prediction([[*point.values(), 1.0]])
    got = by_batch(om.LinearRegression(robust=robust), x, y).predict_interval(point, 0.8)
    assert got == pytest.approx(expected.conf_int(obs=True, alpha=0.2)[0], rel=1e-11)


@pytest.mark.parametrize("order", [2, 3, 4])
@pytest.mark.parametrize("l2", [0.1, 300.0, 1e15])
def test_ridge(l2, order):
    x, y = simulated()
    x["twin"] = x.x0
    c = om.CrossMoments(order, independent=True)
    c.update_many(x.assign(y=y))
    e = om.LinearRegression.of(c, "y", l2=l2, robust=order == 4).estimate()
    peer = Ridge(l2).fit(x, y)
    assert list(e.params.values()) == pytest.approx([peer.intercept_, *peer.coef_], rel=1e-9, abs=0)
    design, residuals = sm.add_constant(x.to_numpy()), (y - peer.predict(x)).to_numpy()
    influence = np.linalg.solve(design.T @ design + np.diag([0] + [l2] * 4), design.T)
    dof = len(y) - np.trace(influence @ design)
    variances = residuals**2 * len(y) / dof if order == 4 else residuals @ residuals / dof
    cov = influence * variances @ influence.T
    units = np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))
    assert e.cov / units == pytest.approx(cov / units, abs=1e-8)
    assert "ridge" in e.notes[0]
