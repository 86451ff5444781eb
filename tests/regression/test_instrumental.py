import copy
import pickle
import random

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from linearmodels.datasets import card, mroz
from linearmodels.iv import IV2SLS, IVGMM
from river import checks

import online_mom as om
from tests.exact import digits
from tests.regression.feeding import WAYS, by_batch

# Data, then the target, exogenous features, endogenous ones and instruments.
MODELS = {
    "mroz": (mroz, "lwage", ["exper", "expersq"], ["educ"], ["motheduc", "fatheduc"]),
    "card": (card, "lwage", ["black", "smsa"], ["educ", "exper"], ["nearc2", "nearc4", "age"]),
}


def simulated(n=500, strength=1.0):
    z1, z2, x, shock, noise = np.random.default_rng(0).normal(size=(5, n))
    price = strength * (z1 + z2) + x + shock
    frame = pd.DataFrame({"price": price, "x": x, "z1": z1, "z2": z2})
    return frame, 1 - 2 * price + x + shock + noise


@pytest.mark.parametrize("feed", WAYS)
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("method", "robust"), [("2sls", False), ("2sls", True), ("gmm", True)])
@pytest.mark.parametrize("name", MODELS)
def test_against_linearmodels(name, method, robust, weighted, feed):
    source, target, exog, endog, instruments = MODELS[name]
    frame = source.load()[[target, *exog, *endog, *instruments]].dropna().astype(float)
    w = np.random.default_rng(1).gamma(4, 9, len(frame)) if weighted else None
    parts = frame[target], frame[exog].assign(intercept=1.0), frame[endog], frame[instruments]
    efficient = IVGMM(*parts, weights=w).fit()
    expected, j = efficient, efficient.j_stat
    if method == "2sls":
        expected = IV2SLS(*parts, weights=w).fit(cov_type="robust" if robust else "unadjusted")
        j = j if robust else expected.sargan
    model = feed(
        om.IVRegression(endog, instruments, method, robust=robust),
        frame.drop(columns=target),
        frame[target],
        w,
    )
    e = model.estimate()
    assert e.params == pytest.approx(expected.params.to_dict(), rel=1e-8)
    assert e.std_errors == pytest.approx(expected.std_errors.to_dict(), rel=1e-8)
    assert (e.j_stat, e.j_pvalue) == pytest.approx((j.stat, j.pval), rel=1e-8)
    assert e.r2 == pytest.approx(expected.rsquared, rel=1e-8)
    fitted = expected.fitted_values.to_numpy().ravel()
    assert model.predict_many(frame[exog + endog]).to_numpy() == pytest.approx(fitted, rel=1e-8)
    assert model.predict_one(frame[exog + endog].iloc[0]) == pytest.approx(fitted[0], rel=1e-8)
    for feature in endog:
        design = parts[1].join(parts[3])
        first = sm.WLS(frame[feature], design, 1.0 if w is None else w)
        test = first.fit(cov_type="HC1" if robust else "nonrobust").f_test(instruments)
        assert e.first_stage_f[feature] == pytest.approx(test.fvalue, rel=1e-8)


def test_exactly_identified_with_no_intercept_from_a_view():
    x, y = simulated()
    c = om.CrossMoments(4)
    c.update_many(x.assign(y=y))
    settings = {"endog": "price", "instruments": "z1", "method": "gmm", "intercept": False}
    e = om.IVRegression.of(c, "y", ["x"], **settings).estimate()
    expected = IV2SLS(y, x[["x"]], x.price, x.z1).fit()
    assert e.params == pytest.approx(expected.params.to_dict())
    assert e.std_errors == pytest.approx(expected.std_errors.to_dict())
    assert not hasattr(e, "j_stat")


@pytest.mark.parametrize("method", ["2sls", "gmm"])
def test_offsets_cost_no_digits(method):
    x, y = simulated()
    x, y = (x + 1.7e9) - 1.7e9, (y + 1.7e9) - 1.7e9
    expected = (IV2SLS if method == "2sls" else IVGMM)(
        y, x[["x"]].assign(one=1.0), x.price, x[["z1", "z2"]]
    ).fit()
    template = om.IVRegression(["price"], ["z1", "z2"], method, robust=True)
    e = by_batch(template, x + 1.7e9, y + 1.7e9).estimate()
    assert digits(e.params["price"], expected.params.price) >= 12
    assert digits(e.std_errors["price"], expected.std_errors.price) >= 12


def test_weak_instruments_are_noted():
    template = om.IVRegression(["price"], ["z1", "z2"])
    assert not by_batch(template, *simulated()).estimate().notes
    assert (
        "weak instruments for 'price'"
        in by_batch(template, *simulated(strength=0.03)).estimate().notes[0]
    )


def test_instruments_that_move_two_features_alike_are_weak():
    x, y = simulated()
    x["cost"] = x.z1 + x.z2 + np.random.default_rng(2).normal(size=len(y))
    e = by_batch(om.IVRegression(["price", "cost"], ["z1", "z2"]), x, y).estimate()
    assert min(e.first_stage_f.values()) > 100
    assert "Cragg-Donald" in e.notes[0]


def test_a_redundant_instrument_or_feature_changes_nothing():
    x, y = simulated()
    expected = IVGMM(y, x[["x"]].assign(one=1.0), x.price, x[["z1", "z2"]]).fit()
    template = om.IVRegression(["price"], ["z1", "z2", "z3"], "gmm")
    e = by_batch(template, x.assign(z3=x.z1 - x.x, twin=2 * x.x), y).estimate()
    assert (e.params["price"], e.j_pvalue) == pytest.approx(
        (expected.params.price, expected.j_stat.pval)
    )
    assert np.isnan([e.params["x"], e.params["twin"]]).all()


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda x: x.assign(z1=3.0), om.InfeasibleMoments, "do not identify"),
        (lambda x: x.assign(z1=x.x), om.InfeasibleMoments, "do not identify"),
        (lambda x: x.drop(columns="z1"), om.NotEnoughData, "no variable 'z1'"),
        (lambda x: x[:2], om.NotEnoughData, "needs 4 events"),
    ],
)
def test_no_fit(change, error, message):
    x, y = simulated()
    x = change(x)
    model = by_batch(om.IVRegression(["price"], ["z1"]), x, y[: len(x)])
    with pytest.raises(error, match=message):
        model.estimate()
    assert model.predict_one({"price": 1}) == 0


@pytest.mark.parametrize(
    "arguments", [(["a", "b"], ["z"]), ([], ["z"]), (["a"], ["a"]), (["a"], ["z"], "liml")]
)
def test_bad_settings(arguments):
    with pytest.raises(om.Error):
        om.IVRegression(*arguments)


def test_a_reading_follows_its_own_state():
    model = by_batch(om.IVRegression(["price"], ["z1", "z2"]), *simulated())
    before = model.params
    for twin in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        assert twin.params == before
        twin.learn_one({"price": 1, "z1": 1, "z2": 0, "x": 0}, 100)
        assert twin.params != before == model.params


@pytest.mark.parametrize("method", ["2sls", "gmm"])
def test_rivers_checks(method):
    checks.check_estimator(om.IVRegression(["gallup"], ["ipsos", "you_gov"], method))


@pytest.mark.parametrize("seed", [5, 12, 65])
def test_predictions_wait_for_a_fit_that_keeps_its_digits(seed):
    model = om.IVRegression(["gallup"], ["ipsos", "you_gov"], "gmm", absent=0)
    (check,) = (c for c in checks.yield_checks(model) if c.__name__ == "check_emerging_features")
    random.seed(seed)
    check(model)
    assert model.n > 100
