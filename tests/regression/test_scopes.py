import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from linearmodels.iv import IV2SLS

import online_mom as om


def line(x, z, y, a, b):
    return [y - a * x - b, (y - a * x - b) * z]


@pytest.fixture
def rows():
    z, shock, noise = np.random.default_rng(0).normal(size=(3, 120))
    return pd.DataFrame({"x": z + shock, "z": z, "y": 2 * (z + shock) + shock + noise * z})


TEMPLATES = [
    om.LinearRegression(robust=True),
    om.IVRegression(["x"], ["z"], "gmm"),
    om.GMM(line, ["a", "b"]),
]
SCOPES = [
    lambda template: template,
    lambda template: om.Rolling(template, period=120),
    lambda template: om.Decayed(template, half_life=80),
    lambda template: om.Grouped(om.Tumbling(template, period=100)),
]


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("template", TEMPLATES, ids=lambda template: type(template).__name__)
def test_the_contract(template, scope, rows):
    columns = [rows] if isinstance(template, om.GMM) else [rows[["x", "z"]], rows.y]
    om.check_estimator(scope(template), *columns)


def test_a_window_of_instruments_and_of_conditions(rows):
    last = rows[-50:]
    expected = IV2SLS(last.y, np.ones(50), last.x, last.z).fit()
    iv, gmm = (om.Rolling(template, size=50) for template in TEMPLATES[1:])
    iv.update_many(rows[["x", "z"]], rows.y)
    gmm.update_many(rows)
    for e, slope in (iv.get().estimate(), "x"), (gmm.get().estimate(), "a"):
        assert e.params[slope] == pytest.approx(expected.params.x)
        assert e.std_errors[slope] == pytest.approx(expected.std_errors.x)


def test_decay_leaves_the_effective_number_of_events(rows):
    decayed = om.Decayed(om.LinearRegression(robust=True), half_life=10)
    decayed.update_many(rows[["x"]], rows.y)
    w = 0.5 ** (np.arange(120)[::-1] / 10)
    n_eff = w.sum() ** 2 / (w @ w)
    expected = sm.WLS(rows.y, sm.add_constant(rows.x), w).fit(cov_type="HC0").bse.x
    e = decayed.get().estimate()
    assert e.std_errors["x"] == pytest.approx(expected * (n_eff / (n_eff - 2)) ** 0.5)
    assert e.dof == pytest.approx(n_eff - 2)
