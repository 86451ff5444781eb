import copy
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import online_mom as om


def line(**options):
    return om.Estimate("Line", {"a": 2.0, "b": 0.25}, [[0.04, 0.01], [0.01, 0.01]], 12, **options)


def test_intervals_and_p_values_are_students():
    fit = line(dof=10)
    assert fit.conf_int(0.9)["a"] == pytest.approx(stats.t.interval(0.9, 10, 2, 0.2))
    assert fit.p_values["b"] == pytest.approx(2 * stats.t.sf(2.5, 10))
    assert line().conf_int()["b"] == pytest.approx(stats.norm.interval(0.95, 0.25, 0.1))


def test_bounded_parameters_use_the_log_and_logit_scales():
    limits = line(ranges={"a": (0, math.inf), "b": (0, 1)}).conf_int()
    assert limits["a"] == pytest.approx(np.exp(stats.norm.interval(0.95, math.log(2), 0.1)))
    logits = stats.norm.interval(0.95, special.logit(0.25), 0.1 / (0.25 * 0.75))
    assert limits["b"] == pytest.approx(special.expit(logits))


@given(st.floats(0, 1), st.floats(0, 1e6), st.sampled_from([(0, 1), (0, math.inf), (-math.inf, 1)]))
def test_an_interval_holds_its_value_and_stays_in_range(value, var, within):
    low, high = om.Estimate("", {"p": value}, var, 9, ranges={"p": within}).conf_int()["p"]
    assert within[0] <= low <= value <= high <= within[1]


@pytest.mark.parametrize("level", [0, 1, 95, math.nan])
def test_a_level_is_a_fraction(level):
    with pytest.raises(om.Error, match="level"):
        line().conf_int(level)


def test_derived_uses_the_covariance():
    product = line(notes=["mind"]).derived(lambda p: p["a"] * p["b"], "ab")
    assert product.params == {"ab": 0.5} and product.notes == ("mind",)
    assert product.cov[0, 0] == pytest.approx(0.25**2 * 0.04 + 2 * 0.25 * 2 * 0.01 + 4 * 0.01)


def test_derived_ignores_an_unknown_error_that_it_does_not_use():
    fit = om.Estimate("", {"a": 2.0, "b": math.nan}, [[0.04, math.nan], [math.nan, math.nan]], 9)
    assert fit.derived(lambda p: 3 * p["a"]).std_errors["value"] == pytest.approx(0.6)
    assert math.isnan(fit.derived(lambda p: p["a"] + p["b"]).std_errors["value"])


@pytest.mark.parametrize(
    "twin", [lambda e: e, copy.deepcopy, lambda e: pickle.loads(pickle.dumps(e))]
)
def test_is_immutable(twin):
    fit = twin(line(statistics={"r2": 0.5}))
    fit.params["a"] = 0
    for change in (lambda: setattr(fit, "n", 1)), (lambda: delattr(fit, "n")):
        with pytest.raises(AttributeError):
            change()
    with pytest.raises(ValueError, match="read-only"):
        fit.cov[0, 0] = 1
    assert (fit.params["a"], fit.n, fit.r2) == (2, 12, 0.5)


def test_text_stays_text():
    fit = om.Estimate("M", {"<b>\x1b[2J": 1.0}, 1, 3, notes=["<i>"])
    assert "\x1b" not in fit.summary() and "Note: <i>" in fit.summary()
    assert "<b>" not in fit._repr_html_() and "&lt;i&gt;" in fit._repr_html_()


def test_a_summary_shows_the_digits_that_tell_an_interval_from_its_estimate():
    row = om.Estimate("Far", {"m": 1e9 + 0.25}, [[0.01]], 100).summary().splitlines()[-1]
    assert row.split() == ["m", "1000000000.25", "0.1", "1000000000.05", "1000000000.45"]


def test_a_derived_error_that_cancels_away_is_refused():
    r = om.LinearRegression()
    r.learn_many({"t": 1.7e9 + np.arange(5)}, [1, 3, 2, 5, 4])
    with pytest.raises(om.PrecisionLost, match="'now'"):
        r.estimate().derived(lambda p: p["intercept"] + p["t"] * (1.7e9 + 2), "now")


def test_a_level_that_is_text_is_refused():
    with pytest.raises(om.Error, match="level must lie"):
        line().conf_int("95%")


def test_figures_are_listed_for_completion():
    assert {"r2", "params"} <= set(dir(line(statistics={"r2": 0.5})))
