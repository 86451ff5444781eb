import math
from itertools import combinations

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import checks
from scipy import optimize

import online_mom as om
from online_mom.energy import ChangePoint
from tests import data
from tests.energy.simulation import TRUTHS, meter


def fitted(x, y, w=None, **settings):
    cp = ChangePoint(**{"independent": True} | settings)
    cp.learn_many(x, y, w)
    return cp


def design(shape, t, knots):
    if shape == "2P":
        return np.column_stack([t**0, t])
    heating, cooling = np.minimum(t - knots[0], 0), np.maximum(t - knots[-1], 0)
    return np.column_stack([t**0, *[heating] * (shape != "3PC"), *[cooling] * (shape != "3PH")])


def every_fit(shape, t, y, step, w=None):
    """Least squares on the events for each choice of knots: squares, coefficients and knots."""
    root = np.sqrt(np.ones(len(t)) if w is None else w)
    edges = [k for k in np.arange(-400, 600) * step if (t < k).sum() >= 3 <= (t >= k).sum()]
    for knots in combinations(edges, {"2P": 0, "5P": 2}.get(shape, 1)):
        columns = design(shape, t, knots) * root[:, None]
        coefficients, squares, *_ = np.linalg.lstsq(columns, y * root)
        if len(squares):
            yield squares[0], list(coefficients), knots


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("truth", ["2P", "5P"])
@pytest.mark.parametrize("kind", TRUTHS)
def test_it_is_brute_force_least_squares(kind, truth, weighted):
    x, y = meter(200, truth)
    t = (x["T"] - 50) / 1.8  # on both sides of 0
    w = np.random.default_rng(1).uniform(0.1, 3, 200) if weighted else np.ones(200)
    squares, coefficients, knots = min(every_fit(kind, t, y, 0.7, w))
    cp = fitted({"T": t}, y, w, kind=kind, resolution=0.7)
    assert list(cp.params.values()) == pytest.approx([*coefficients, *knots], rel=1e-9)
    mean = np.average(y, weights=w)
    rmse = math.sqrt(squares / w.sum() * 200 / (200 - int(kind[0])))
    expected = 1 - squares / (w @ (y - mean) ** 2), rmse / mean, 0
    assert (cp.r2, cp.cv_rmse, cp.nmbe) == pytest.approx(expected, rel=1e-9)
    assert cp.predict_many({"T": t}) == pytest.approx(design(kind, t, knots) @ coefficients)


def test_two_knots_among_many():
    x, y = meter(150, noise=60)
    _, coefficients, knots = min(every_fit("5P", x["T"], y, 0.4))
    found = fitted(x, y, kind="5P", resolution=0.4).params
    assert list(found.values()) == pytest.approx([*coefficients, *knots], rel=1e-9)


@given(
    st.lists(st.tuples(st.integers(-8, 8), st.integers(0, 9)), min_size=5, max_size=25),
    st.sampled_from(list(TRUTHS)),
    st.integers(0, 25),
)
def test_few_events_with_ties_in_two_shards(events, kind, cut):
    t, y = np.array(events, float).T
    a, b = (fitted({"T": t[s]}, y[s], kind=kind, resolution=1) for s in np.s_[:cut, cut:])
    best = min(every_fit(kind, t, y, 1), default=None)
    if best is None:
        with pytest.raises((om.NotEnoughData, om.InfeasibleMoments)):
            (a + b).estimate()
        return
    assert np.sum((y - (a + b).predict_many({"T": t})) ** 2) == pytest.approx(best[0], abs=1e-9)
    assert (b + a).params == pytest.approx(fitted({"T": t}, y, kind=kind, resolution=1).params)


def test_the_baseline_year(baseline):
    cp = fitted(baseline, baseline.kwh, on="temp_f", kind="4P")
    assert (cp.params["knot"], cp.r2) == pytest.approx((60.5, 0.719640), abs=5e-7)


def test_the_school_with_its_gaps():
    school = data.frame("school_hourly.csv")
    cp = fitted(school, school.kwh, on="temp_f", kind="3PC")
    t, y = school.dropna()[["temp_f", "kwh"]].to_numpy().T
    _, coefficients, knots = min(every_fit("3PC", t, y, 0.25))
    assert list(cp.params.values()) == pytest.approx([*coefficients, *knots], rel=1e-9)
    assert (cp.n, cp.n_missing) == (len(t), len(school) - len(t))


@pytest.mark.parametrize("truth", TRUTHS)
def test_auto_finds_the_shape(truth):
    assert np.mean([fitted(*meter(365, truth, seed=i)).shape == truth for i in range(60)]) > 0.85
    exact = fitted(*meter(365, truth, noise=0))
    assert exact.shape == truth and exact.cv_rmse < 1e-9


@pytest.mark.parametrize("seed", range(8))
def test_auto_is_the_least_bic_among_sensible_fits(seed):
    x, y = meter(100, list(TRUTHS)[seed % 5], noise=60, seed=seed)
    t, y = x["T"], y if seed < 5 else 2000 - y  # upside down, no shape is right
    sensible = {
        "2P": lambda slope: True,
        "3PH": lambda heating: heating < 0,
        "3PC": lambda cooling: cooling > 0,
        "4P": lambda heating, cooling: heating < cooling,
        "5P": lambda heating, cooling: heating < 0 < cooling,
    }
    _, shape, values = min(
        (100 * math.log(squares) + int(shape[0]) * math.log(100), shape, [*coefficients, *knots])
        for shape in TRUTHS
        for squares, coefficients, knots in every_fit(shape, t, y, 2)
        if sensible[shape](*coefficients[1:]) and np.bincount(np.digitize(t, knots)).min() >= 5
        if all(min(knot - t.min(), t.max() - knot) >= 0.1 * np.ptp(t) for knot in knots)
    )
    cp = fitted(x, y, resolution=2)
    assert cp.shape == shape and list(cp.params.values()) == pytest.approx(values, rel=1e-9)


def test_a_large_base_load_costs_no_digits():
    x, y = meter(365)
    y = np.round(y)
    plain, raised = fitted(x, y), fitted(x, y + 1e9)
    expected = plain.params | {"base": plain.params["base"] + 1e9}
    assert raised.params == pytest.approx(expected, rel=1e-9)
    assert raised.r2 == pytest.approx(plain.r2, rel=1e-9)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_units_of_energy_and_weight_do_not_matter(scale):
    x, y = meter(365)
    plain, scaled = fitted(x, y).estimate(), fitted(x, y * scale, scale).estimate()
    assert scaled.std_errors["heating_knot"] == pytest.approx(plain.std_errors["heating_knot"])


def test_celsius():
    x, y = meter(2000)
    f, c = fitted(x, y).params, fitted({"T": (x["T"] - 32) / 1.8}, y).params
    assert c["heating_knot"] * 1.8 + 32 == pytest.approx(f["heating_knot"], abs=0.45)
    assert c["cooling_slope"] == pytest.approx(1.8 * f["cooling_slope"], rel=0.02)


@pytest.mark.parametrize("kind", TRUTHS)
def test_errors_are_those_of_nonlinear_least_squares(kind):
    x, y = meter(365, kind)
    e = fitted(x, y, kind=kind, resolution=0.05).estimate()
    linear = 3 if kind in ("4P", "5P") else 2

    def curve(p):
        return design(kind, x["T"], p[linear:]) @ p[:linear]

    p = np.array(list(e.params.values()))
    slopes = optimize.approx_fprime(p, curve, 1e-6)
    cov = np.linalg.inv(slopes.T @ slopes) * np.sum((y - curve(p)) ** 2) / (365 - len(p))
    assert e.cov == pytest.approx(cov, rel=1e-4, abs=1e-6)


def test_predictive_intervals_cover():
    covered = []
    for seed in range(150):
        cp, (x, y) = fitted(*meter(100, seed=seed)), meter(20, seed=1000 + seed)
        low, high = np.transpose([cp.predict_interval({"T": t}, 0.9) for t in x["T"]])
        covered.append((low < y) & (y < high))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.02)


def test_a_fit_is_never_stale():
    (x, y), (u, v) = meter(100), meter(100, "3PC", seed=1)
    cp = fitted(x, y)
    first, twin = cp.params, cp.clone()
    twin.learn_many(u, v)
    assert twin.params == fitted(u, v).params and cp.params == first
    assert (cp + twin).params == (fitted(x, y) + fitted(u, v)).params
    cp.learn_one({"T": 20}, 900)
    assert cp.params == om.loads(om.dumps(cp)).params != first


def test_events_of_no_weight_change_no_parameter():
    x, y = meter(100)
    w = np.arange(100) % 2
    assert fitted(x, y, w, kind="5P").params == pytest.approx(
        fitted({"T": x["T"][1::2]}, y[1::2], kind="5P").params
    )
    with pytest.raises(om.NotEnoughData):
        fitted(x, y, 0).estimate()


def test_counts_are_repeated_events():
    x, y = meter(12, "3PH")
    days = np.arange(12) % 3 + 29
    counted = fitted(x, y, days, weights="counts").estimate()
    repeated = fitted({"T": x["T"].repeat(days)}, y.repeat(days)).estimate()
    assert counted.params == pytest.approx(repeated.params)
    assert counted.std_errors == pytest.approx(repeated.std_errors)


@pytest.mark.parametrize("code", [-9999, -99, 999.9, 293.15, math.inf])
def test_a_failed_sensor_is_refused(code):
    cp = fitted(*meter(50), on="T")
    before = om.dumps(cp)
    with pytest.raises(om.InvalidObservation, match="in 'T' is not an outdoor temperature"):
        cp.learn_one({"T": code}, 300)
    with pytest.raises(om.InvalidObservation, match="at position 1 is not an outdoor"):
        cp.learn_many({"T": [50, code]}, [300, 300])
    with pytest.raises(om.InvalidObservation):
        cp.predict_one({"T": code})
    assert om.dumps(cp) == before


def test_memory_does_not_grow_with_the_events():
    t = np.linspace(-90, 150, 100_000)
    once = fitted({"T": t}, t)
    assert len(om.dumps(once + once)) == len(om.dumps(once)) < 300_000


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.DataFrame, pa.table, lambda x: pd.DataFrame(x).to_dict("records")]
)
def test_frames_with_other_columns(form):
    x, y = meter(60)
    frame = form(x | {"site": ["north"] * 60})
    cp = fitted(frame, y, on="T")
    assert cp.params == fitted(x, y).params
    assert np.asarray(cp.predict_many(frame)).tolist() == [cp.predict_one({"T": t}) for t in x["T"]]


def test_an_absent_temperature_is_missing_not_zero():
    events = [{"T": 50}, {"wind": 3}, {"T": None}, {"T": 60}, {"T": 70}]
    energy = [800, 5, 5, 700, None]
    one_by_one = ChangePoint(on="T")
    for event in zip(events, energy, strict=True):
        one_by_one.learn_one(*event)
    for cp in one_by_one, fitted(events, energy, on="T"):
        assert (cp.n, cp.n_missing, cp.params) == (2, 3, {"intercept": 1300, "slope": -10})
        assert math.isnan(cp.predict_one({}))


def test_without_a_fit():
    cp = ChangePoint(kind="4P")
    assert cp.predict_one({"T": 50}) == 0 and math.isnan(cp.r2)
    cp.learn_many({"T": [50] * 6}, [1, 2, 3, 4, 5, 9])
    assert cp.predict_one({"T": 70}) == 4
    with pytest.raises(om.InfeasibleMoments, match="temperatures are all equal"):
        cp.estimate()
    cp.learn_one({"T": 60}, 3)
    with pytest.raises(om.NotEnoughData, match="3 events on each side"):
        cp.estimate()


def test_a_dead_meter():
    cp = fitted(meter(50)[0], np.zeros(50))
    assert cp.params == {"intercept": 0, "slope": 0} and math.isnan(cp.r2 + cp.cv_rmse)


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: ChangePoint(kind="6P"), "kind must be"),
        (lambda: ChangePoint(resolution=1e-9), "resolution must be"),
        (lambda: ChangePoint().learn_one({"T": 1, "wind": 2}, 3), "say with on="),
        (lambda: ChangePoint().learn_one(50, 3), "an event is a dict"),
        (lambda: ChangePoint("T").learn_many({"temp": [1]}, [3]), "no column 'T'"),
        (lambda: ChangePoint("T").learn_many({"T": [1, 2]}, [3]), "lengths differ"),
        (lambda: ChangePoint() + ChangePoint(resolution=1), "resolution differs"),
        (lambda: ChangePoint() + ChangePoint(weights="counts"), "weights differs"),
    ],
)
def test_mistakes_are_named(attempt, cause):
    with pytest.raises(om.Error, match=cause):
        attempt()


def test_models_from_different_scopes_merge():
    x, y = meter(100)
    window, days = om.Rolling(ChangePoint(), size=200), om.Tumbling(ChangePoint(), period=86400)
    window.update_many(x, y)
    days.update_many(x, y, t=pd.date_range("2024-01-01", periods=100))
    assert (window.get() + days.total()).params == pytest.approx(fitted(x, y).params)
    assert window.predict_one({"T": 40}) == pytest.approx(days.total().predict_one({"T": 40}))
    again = om.Grouped(days.total().clone())
    again.update("a", {"T": 50}, 3)
    assert om.loads(om.dumps(again["a"] + window.get())).n == 101


def test_a_meter_that_reads_too_high_for_the_weather():
    scorer = om.TailScorer(ChangePoint(on="T"), tail="upper")
    x, y = meter(365)
    for t, energy in zip(x["T"], y, strict=True):
        scorer.learn_one({"T": t}, energy)
    assert scorer.score_one({"T": 58}, 400) > 0.999 > 0.5 > scorer.score_one({"T": 85}, 400)


def test_a_table_of_meters():
    meters = om.Grouped(ChangePoint())
    for shape in TRUTHS:
        meters.update_many([shape] * 365, *meter(365, shape, noise=1))
    meters.update("new", {"T": 50}, 300)
    table = meters.to_frame().set_index("key")
    assert table.knot[["3PH", "3PC", "4P"]].tolist() == [55, 62, 58]
    assert table.status["new"] == "this fit needs 2 events, and has 1"


def test_rivers_own_checks():
    checks.check_estimator(ChangePoint(on="gallup"))
