import warnings

import numpy as np
import pandas as pd
import pytest
from river import linear_model
from scipy import optimize

import online_mom as om
from benchmarks.loops import loop
from online_mom.energy import Baseline, ChangePoint
from tests.energy.simulation import meter

HOURS = 8760


def five_parameters(t, base, heating, cooling, low, high):
    return base + heating * np.minimum(t - low, 0) + cooling * np.maximum(t - high, 0)


def slopes(t, base, heating, cooling, low, high):
    runs = np.minimum(t - low, 0), np.maximum(t - high, 0)
    return np.array([np.ones_like(t), *runs, -heating * (t < low), -cooling * (t > high)])


def ten_restarts(t, y):
    """With the analytic Jacobian, and knots that start inside the data."""
    fits = []
    for knots in np.sort(np.quantile(t, np.random.default_rng(0).uniform(0.1, 0.9, (10, 2)))):
        with warnings.catch_warnings(action="ignore"):
            p, _ = optimize.curve_fit(
                five_parameters, t, y, [y.mean(), -1, 1, *knots], jac=slopes, col_deriv=True
            )
        fits.append((np.sum((y - five_parameters(t, *p)) ** 2), list(p)))
    return min(fits)


def test_a_year_of_hours(race):
    x, y = meter(HOURS)

    def ours():
        cp = ChangePoint()
        cp.learn_many(x, y)
        return cp.params

    peers = {"`curve_fit`, 5P, ten restarts": lambda: ten_restarts(x["T"], y)}
    race("`ChangePoint`, feed and fit a year of hours", ours, peers)


def test_a_thousand_meters(benchmark):
    """To be under 10 s."""
    years = [meter(HOURS, seed=i) for i in range(1000)]
    t, y = np.concatenate([x["T"] for x, _ in years]), np.concatenate([y for _, y in years])
    keys = np.arange(1000).repeat(HOURS)

    def ours():
        meters = om.Grouped(ChangePoint())
        meters.update_many(keys, {"T": t}, y)
        return meters.to_frame()

    assert (benchmark.pedantic(ours, rounds=2).status == "ok").all()


def test_learn_one(race):
    x, y = meter(HOURS)
    events = [({"T": t}, energy) for t, energy in zip(x["T"].tolist(), y.tolist(), strict=True)]
    models = ChangePoint(on="T"), linear_model.LinearRegression()
    ours, peer = (loop("m.learn_one(*x)", events, m=m) for m in models)
    race("`ChangePoint.learn_one`", ours, {"river `LinearRegression`": peer}, per=HOURS)


def test_predict_one(race):
    x, y = meter(HOURS)
    events = [{"T": t} for t in x["T"][:1000].tolist()]
    models = ChangePoint(on="T"), linear_model.LinearRegression()
    models[0].learn_many(x, y)
    models[1].learn_one(events[0], y[0])
    ours, peer = (loop("m.predict_one(x)", events, m=m) for m in models)
    race("`ChangePoint.predict_one`", ours, {"river `LinearRegression`": peer}, per=1000)


@pytest.mark.filterwarnings("ignore")
def test_a_baseline_of_hours(race):
    eemeter = pytest.importorskip("opendsm.eemeter")
    x, y = meter(HOURS)
    t = pd.date_range("2023", periods=HOURS, freq="h", tz="UTC")
    y = y + 200 * ((t.weekday < 5) & (t.hour > 7) & (t.hour < 18))
    frame = pd.DataFrame({"temperature": x["T"], "observed": y}, t)

    def ours():
        model = Baseline(tz="UTC")
        model.learn_many(x, y, t=t)
        return model.predict_many(x, t=t)

    def caltrack():
        model = eemeter.HourlyCaltrackModel().fit(eemeter.HourlyCaltrackBaselineData(frame, True))
        return model.predict(eemeter.HourlyCaltrackReportingData(frame, True))

    race(
        "`Baseline`, fit and predict a year of hours",
        ours,
        {"OpenDSM's CalTRACK": caltrack},
    )
