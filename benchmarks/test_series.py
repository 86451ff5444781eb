"""Events with times, and `Autoregression`."""

import numpy as np
import pytest
from river import proba, time_series
from statsmodels.regression.linear_model import yule_walker

import online_mom as om
from benchmarks.loops import EVENTS, VALUES, loop
from tests.dependent import ar, fed


def fresh(job, model):
    """Or each round's times would come late, after those of the round before."""
    return lambda: (model.__init__(), job())


@pytest.mark.parametrize("order", ["in order", "shuffled"])
def test_a_timed_update(race, order):
    rng = np.random.default_rng(0)
    times = 1.7e9 + rng.exponential(3, EVENTS).cumsum()
    events = list(
        zip(
            VALUES, (times if order == "in order" else rng.permutation(times)).tolist(), strict=True
        )
    )
    race(
        f"`Normal.update` with `t=`, {order}",
        fresh(loop("m.update(x, t=t)", events, "x, t", m=(model := om.Normal())), model),
        {"river `Gaussian`": loop("m.update(x)", events, "x, t", m=proba.Gaussian())},
        per=EVENTS,
    )


@pytest.mark.parametrize("order", [2, 24])
def test_learn_and_forecast(race, order):
    statement, values = "m.learn_one(x); m.forecast(1)", [x / 100 for x in VALUES[:1000]]
    race(
        f"`Autoregression({order})`, learn and forecast",
        loop(statement, values, m=om.Autoregression(order)),
        {"river `SNARIMAX`": loop(statement, values, m=time_series.SNARIMAX(order, 0, 0))},
        per=len(values),
    )


@pytest.mark.filterwarnings("ignore:yule_walker currently")
@pytest.mark.parametrize("order", [2, 24])
def test_a_series_at_once(race, order):
    x = ar(np.random.default_rng(0), 10**6, 0.9)
    race(
        f"`Autoregression({order})`, 1e6 values",
        lambda: fed(om.Autoregression(order), x).params,
        {"statsmodels `yule_walker`": lambda: yule_walker(x, order, method="mle")},
    )
