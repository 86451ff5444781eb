from datetime import timedelta

import numpy as np
import pytest

import online_mom as om


def unusual(run):
    return [(alarm.event.key, alarm.event.line) for alarm in run.alarms if not alarm.change]


@pytest.mark.parametrize(
    "template",
    [
        om.Moments(),
        om.Normal(),
        om.BestFit(),
        om.LocalMoments(),
        om.Rolling(om.Gamma(), size=200),
        om.Decayed(om.Normal(), timedelta(hours=1)),
        om.Tumbling(om.Normal(), 60),
    ],
    ids=lambda template: type(template).__name__,
)
def test_each_key_is_judged_by_its_own_past_also_after_a_restart(watch, path, template):
    noise = np.random.default_rng(0).uniform(-1, 1, 600)
    lines = [{"k": "ab"[i % 2], "t": i, "x": [10, 100][i % 2] + e} for i, e in enumerate(noise)]
    job = {"by": ("k",), "time": "t", "alarm": 0.9999, "path": path}
    watch(template, **job).send(lines)
    run = watch(template, **job).send([{"k": key, "t": 600, "x": 100} for key in "ba"])
    assert unusual(run) == [(("a",), 2)]


def test_a_step_is_a_drift_and_then_the_alarms_stop(watch):
    values = np.random.default_rng(1).normal(np.repeat([10, 20], 1000))
    run = watch(om.Normal(), alarm=0.99999).send([{"x": x} for x in values])
    (drift,) = [alarm for alarm in run.alarms if alarm.change]
    assert drift.change == "level up" and 1000 < drift.event.line < 1030
    assert {line for _, line in unusual(run)} <= set(range(1001, 1030))


@pytest.mark.parametrize("model", ["linear", "changepoint"])
def test_a_regression_judges_by_its_prediction(watch, model):
    from online_mom.energy import ChangePoint

    template = om.LinearRegression() if model == "linear" else ChangePoint(on="x")
    draw = np.random.default_rng(2)
    lines = [{"x": x, "y": 200 - 2 * x + draw.uniform(-1, 1)} for x in draw.uniform(0, 50, 100)]
    lines += [{"x": 5, "y": 190}, {"x": 45, "y": 190}]
    assert unusual(watch(template, y="y", alarm=0.99999).send(lines)) == [((), 102)]


def test_a_counter_is_judged_by_its_rate(watch):
    used = np.random.default_rng(3).uniform(1, 2, 200)
    used[150] = 20
    register = np.cumsum(used)
    register[100] = 0
    lines = [{"t": 3600 * i, "x": x} for i, x in enumerate(register)]
    run = watch(om.Normal(), time="t", readings="counter", alarm=0.9999).send(lines)
    assert [(alarm.event.line, round(alarm.value)) for alarm in run.alarms] == [(151, 20)]
