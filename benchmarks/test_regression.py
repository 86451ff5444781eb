import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from linearmodels.iv import IV2SLS, IVGMM
from river import linear_model, optim
from sklearn.linear_model import LinearRegression
from statsmodels.sandbox.regression.gmm import GMM

import online_mom as om
from benchmarks.loops import loop

ROWS = 10**6
EXAMPLES = 2000


def simulated(rows, width):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(rows, width))
    return x, x.sum(axis=1) + rng.normal(size=rows)


def fed(model, *columns):
    model.update_many(*columns)
    return model


def race_river(race, work, statement, width):
    x, y = simulated(EXAMPLES, width)
    events = list(zip(pd.DataFrame(x).add_prefix("x").to_dict("records"), y.tolist(), strict=True))
    models = om.LinearRegression(), linear_model.LinearRegression(optim.SGD(0.01))
    ours, peer = (loop(statement, events, m=model) for model in models)
    race(work, ours, {"river `LinearRegression`": peer}, per=EXAMPLES)


@pytest.mark.parametrize("width", [1, 10])
def test_learn_one(race, width):
    race_river(
        race, f"`learn_one`, {width} feature{'s' * (width > 1)}", "m.learn_one(x[0], x[1])", width
    )


def test_predict_then_learn(race):
    statement = "m.predict_one(x[0]); m.learn_one(x[0], x[1])"
    race_river(race, "`predict_one`, then `learn_one`, 10 features", statement, 10)


def test_learn_many(race):
    x, y = simulated(ROWS, 10)
    design = np.asfortranarray(sm.add_constant(x))
    race(
        "`learn_many` and `params`, 1e6 × 10",
        lambda: fed(om.LinearRegression(), x, y).params,
        {"numpy `lstsq`": lambda: np.linalg.lstsq(design, y)},
    )


def test_predict_many(race):
    x, y = simulated(ROWS, 10)
    ours, peer = fed(om.LinearRegression(), x, y), LinearRegression().fit(x[:99], y[:99])
    race(
        "`predict_many`, 1e6 × 10",
        lambda: ours.predict_many(x),
        {"scikit-learn": lambda: peer.predict(x)},
    )


@pytest.mark.parametrize(("errors", "width"), [("nonrobust", 10), ("HC1", 5)])
def test_errors(race, errors, width):
    x, y = simulated(ROWS, width)
    design = sm.add_constant(x)

    race(
        f"Least squares with {errors} errors, 1e6 × {width}",
        lambda: fed(om.LinearRegression(robust=errors == "HC1"), x, y).estimate().std_errors,
        {"statsmodels OLS": lambda: sm.OLS(y, design, hasconst=True).fit(cov_type=errors).bse},
    )


@pytest.mark.parametrize(("method", "peer"), [("2sls", IV2SLS), ("gmm", IVGMM)])
def test_instruments(race, method, peer):
    """The regressors are 1, x and price; the instruments are 1, x, z1 and z2."""
    x, z1, z2, shock, noise = np.random.default_rng(0).normal(size=(5, ROWS))
    price = z1 + z2 + shock
    y, columns = x - price + shock + noise, {"x": x, "price": price, "z1": z1, "z2": z2}
    exog, instruments = sm.add_constant(x), np.column_stack([z1, z2])
    errors = "unadjusted" if method == "2sls" else "robust"
    race(
        f"`IVRegression`, {method}, 1e6 rows",
        lambda: fed(om.IVRegression(["price"], ["z1", "z2"], method), columns, y).estimate(),
        {
            f"linearmodels `{peer.__name__}`": lambda: (
                peer(y, exog, price, instruments).fit(cov_type=errors).std_errors
            )
        },
    )


def test_gmm(race):
    x = np.random.default_rng(0).gamma(2.0, 3.0, ROWS)
    powers = np.column_stack([x, x**2, x**3])
    start = [x.mean() ** 2 / x.var(), x.var() / x.mean()]

    def moments(k, t):
        return [k * t, k * (k + 1) * t**2, k * (k + 1) * (k + 2) * t**3]

    def conditions(x, k, t):
        return [x**p - moment for p, moment in enumerate(moments(k, t), 1)]

    class Gamma(GMM):
        def momcond(self, params):
            return powers - moments(*params)

    def peer():
        model = Gamma(x, np.ones((ROWS, 2)), None, k_moms=3, k_params=2)
        return model.fit(np.array(start), maxiter=2, optim_args={"disp": 0}).bse

    race(
        "`GMM`, gamma from 3 moments, 1e6 rows",
        lambda: fed(om.GMM(conditions, ["k", "t"], start=start), {"x": x}).estimate(),
        {"statsmodels `GMM`": peer},
    )


def test_estimate_again(race):
    """The peer is the same model on a thousand rows: the ratio should be near 1."""
    jobs = []
    for rows in ROWS, 1000:
        model = fed(om.LinearRegression(), *simulated(rows, 10))
        event = dict.fromkeys(range(10), 0.5)
        jobs.append(loop("m.learn_one(x, 5.0); m.estimate()", [event] * 10, m=model))
    race(
        "One more event and `estimate`, n = 1e6",
        jobs[0],
        {"n = 1,000": jobs[1]},
        per=10,
    )
