import pytest
from river import anomaly, drift, linear_model, stats, utils

import online_mom as om
from benchmarks.loops import EVENTS, VALUES, loop


@pytest.fixture
def keep_up(race):
    """The same statement on ours and on each of river's."""

    def run(work, statement, ours, peers, events=VALUES):
        jobs = {f"river `{name}`": loop(statement, events, m=peer) for name, peer in peers.items()}
        race(work, loop(statement, events, m=ours), jobs, per=EVENTS)

    return run


@pytest.mark.parametrize(
    ("model", "reading", "peer"),
    [
        (om.Moments(2), "mean", stats.Mean),
        (om.Moments(2), "var", stats.Var),
        (om.Moments(2), "sample_var", stats.Var),
        (om.Moments(), "kurtosis", stats.Kurtosis),
        (om.Gamma(), "shape", stats.Var),
    ],
)
def test_stat(keep_up, model, reading, peer):
    work = f"`Stat` of `{reading}`, update and get"
    keep_up(work, "m.update(x); m.get()", om.Stat(model, reading), {peer.__name__: peer()})


def test_rolling_stat(keep_up):
    ours = om.Stat(om.Rolling(om.Moments(2), size=100), "var")
    peers = {"utils.Rolling(Var)": utils.Rolling(stats.Var, window_size=100)}
    keep_up("`Stat` of a window's `var`, update and get", "m.update(x); m.get()", ours, peers)


@pytest.mark.parametrize("family", [om.Normal, om.Gamma, om.LogNormal])
def test_tail_of_a_family(keep_up, family):
    work = f"`TailScorer({family.__name__}())`, score and learn"
    statement = "m.score_one(None, x); m.learn_one(None, x)"
    keep_up(work, statement, om.TailScorer(family()), {"GaussianScorer": anomaly.GaussianScorer()})


def test_tail_of_a_regressor(keep_up):
    events = [({"T": x / 100}, x + y) for x, y in zip(VALUES, reversed(VALUES), strict=True)]
    peer = anomaly.PredictiveAnomalyDetection(linear_model.LinearRegression())
    keep_up(
        "`TailScorer(LinearRegression())`, score and learn",
        "m.score_one(*x); m.learn_one(*x)",
        om.TailScorer(om.LinearRegression()),
        {"PredictiveAnomalyDetection": peer},
        events,
    )


def test_drift(keep_up):
    peers = {"ADWIN": drift.ADWIN(), "PageHinkley": drift.PageHinkley()}
    keep_up("`MomentDrift.update`", "m.update(x); m.drift_detected", om.MomentDrift(), peers)
