import doctest
import pickle
from pathlib import Path

import numpy as np
import pytest
import statsmodels.api as sm
from river import anomaly, compose
from scipy import stats

import online_mom as om
from online_mom.energy import ChangePoint
from tests import data

RNG = np.random.default_rng(0)
HANDLE = RNG.gamma(2, 90, 300)
WEATHER = RNG.normal([50, 10], [10, 3], (40, 2))
ENERGY = 2000 - WEATHER @ [20, -5] + RNG.normal(0, 30, 40)


def taught(model, values=HANDLE, **settings):
    scorer = om.TailScorer(model, on="x", **settings)
    for x in values:
        scorer.learn_one({"x": x})
    return scorer


def gamma_of(values):
    return stats.gamma(values.mean() ** 2 / values.var(), scale=values.var() / values.mean())


@pytest.mark.parametrize(
    ("model", "law"),
    [
        (om.Gamma(), gamma_of(HANDLE)),
        (om.Rolling(om.Gamma(), size=50), gamma_of(HANDLE[-50:])),
        (om.Normal(), stats.norm(HANDLE.mean(), HANDLE.std())),
        (om.Exponential(), stats.expon(scale=HANDLE.mean())),
        (om.Laplace(), stats.laplace(HANDLE.mean(), HANDLE.std() / 2**0.5)),
    ],
)
@pytest.mark.parametrize("x", [-5, 0, 3, 150.0, 1200])
def test_tails_against_scipy(model, law, x):
    expected = {"upper": law.cdf(x), "lower": law.sf(x), "both": abs(2 * law.cdf(x) - 1)}
    scores = {tail: taught(model, tail=tail).score_one({"x": x}) for tail in expected}
    assert scores == pytest.approx(expected, abs=1e-12)


def test_a_count_is_as_far_out_as_itself():
    rare = [0] * 99 + [1]
    assert taught(om.Poisson(), rare).score_one({"x": 0}) == 0
    upper = taught(om.Poisson(), rare, tail="upper")
    assert upper.score_one({"x": 1}) == pytest.approx(1 - stats.poisson(0.01).sf(0))


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weights", [np.ones(40), np.linspace(1, 9, 40)])
def test_the_edge_of_statsmodels_interval_scores_its_level(intercept, weights):
    scorer = om.TailScorer(om.LinearRegression(intercept=intercept))
    for (temperature, wind), energy, w in zip(WEATHER, ENERGY, weights, strict=True):
        scorer.learn_one({"T": temperature, "wind": wind}, energy, w=w)
    fit = sm.WLS(ENERGY, sm.add_constant(WEATHER) if intercept else WEATHER, weights).fit()
    prediction = fit.get_prediction([[1] * intercept + [10, 25]], weights=weights.mean())
    for edge in prediction.conf_int(obs=True, alpha=0.1)[0]:
        assert scorer.score_one({"T": 10, "wind": 25}, edge) == pytest.approx(0.9, rel=1e-10)


@pytest.mark.parametrize("settings", [{}, {"robust": True}, {"l2": 50.0}])
def test_a_meter_that_reads_too_high_for_the_weather(settings):
    model = om.LinearRegression(**settings)
    model.learn_many({"T": WEATHER[:, 0]}, ENERGY)
    scorer = om.TailScorer(model, on="kwh", tail="upper")
    high = model.predict_interval({"T": 70}, level=0.98)[1]
    assert scorer.score_one({"T": 70, "kwh": high}) == pytest.approx(0.99)
    assert scorer.score_one({"T": 40, "kwh": high}) < 0.01
    assert scorer.score_one({"T": None, "kwh": high}) == 0
    scorer.learn_one({"T": 70, "kwh": high})
    assert (scorer.n, model.n, list(scorer.model.params)) == (41, 40, ["intercept", "T"])


def test_a_change_point_model():
    model = ChangePoint(on="T", kind="2P")
    model.update_many({"T": WEATHER[:, 0]}, ENERGY)
    interval = sm.OLS(ENERGY, sm.add_constant(WEATHER[:, 0])).fit().get_prediction([1, 70])
    high = interval.conf_int(obs=True, alpha=0.1)[0, 1]
    scorer = om.loads(om.dumps(om.TailScorer(model, on="kwh")))
    assert scorer.score_one({"T": 70, "kwh": high}) == pytest.approx(0.9, abs=0.01)


def test_an_exact_fit_flags_only_what_is_off_the_line():
    scorer = om.TailScorer(om.LinearRegression(), grace_period=0)
    for x in range(40):
        assert scorer.score_one({"x": x}, 0.1 * x + 3) < 0.1
        scorer.learn_one({"x": x}, 0.1 * x + 3)
    assert scorer.score_one({"x": 5}, 3.6) == 1


def test_neutral_until_there_is_a_fit():
    assert taught(om.Gamma(), HANDLE[:29]).score_one({"x": 1e4}) == 0
    assert taught(om.Gamma(), HANDLE[:30]).score_one({"x": 1e4}) > 0.999
    assert taught(om.Gamma(), [], grace_period=0).score_one({"x": 1}) == 0
    assert taught(om.Gamma()).score_one({"x": None}) == 0


@pytest.mark.parametrize(
    "make",
    [
        lambda scorer: anomaly.ThresholdFilter(scorer, 0.99, protect_anomaly_detector=False),
        lambda scorer: anomaly.QuantileFilter(scorer, 0.99, protect_anomaly_detector=False),
    ],
)
@pytest.mark.parametrize("on", ["x", None])
def test_rivers_filters_flag_one_in_a_hundred(make, on):
    alarm, flagged = make(om.TailScorer(om.Gamma(), on=on)).clone(), 0
    for x in np.random.default_rng(1).gamma(2, 90, 20_000).tolist():
        event = ({"x": x},) if on else (None, x)
        flagged += alarm.classify(alarm.score_one(*event))
        alarm.learn_one(*event)
    assert 150 < flagged < 260


def test_in_pipelines():
    alarm = anomaly.ThresholdFilter(om.TailScorer(om.Gamma(), on="x"), 0.9999)
    alone = compose.Select("x") | alarm
    supervised = compose.Select("T") | om.TailScorer(om.LinearRegression())
    for x, (temperature, wind), energy in zip(HANDLE, WEATHER, ENERGY, strict=False):
        alone.learn_one({"x": x, "queue": "help"})
        supervised.learn_one({"T": temperature, "wind": wind}, energy)
    alone.learn_one({"x": 1e6})
    assert alarm.anomaly_detector.n == 40
    assert alone.score_one({"x": 1e4}) > 0.999 and supervised.score_one({"T": 50}, y=2000) > 0.999


def test_a_window_in_time():
    scorer = om.TailScorer(om.Rolling(om.Gamma(), period=50), on="x", tail="upper")
    for t, x in enumerate(HANDLE):
        scorer.learn_one({"x": x}, t=t)
    assert scorer.score_one({"x": 400}) == pytest.approx(gamma_of(HANDLE[-50:]).cdf(400))


def test_merged_and_saved():
    first, second = (taught(om.Gamma(), part, tail="lower") for part in np.split(HANDLE, [40]))
    total = first + second
    for twin in total, om.loads(om.dumps(total)), pickle.loads(pickle.dumps(total)):
        assert twin.score_one({"x": 20}) == pytest.approx(gamma_of(HANDLE).sf(20), rel=1e-12)
    assert (first.n, total.clone().n) == (40, 0)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: om.TailScorer(om.Moments()), "needs a family"),
        (lambda: om.TailScorer(om.Grouped(om.Gamma())), "needs a family"),
        (lambda: om.TailScorer(om.Gamma(), tail="high"), "tail must be"),
        (lambda: om.TailScorer(om.Gamma()).score_one({"x": 1}), "on="),
        (lambda: taught(om.Gamma()).score_one({"y": 1}), "lacks 'x'"),
        (lambda: taught(om.Gamma()).score_one({"x": "1"}), "is text"),
        (lambda: taught(om.Gamma()).score_one({"x": np.inf}), "not finite"),
        (lambda: taught(om.Gamma()) + taught(om.Normal()), "type differs"),
    ],
)
def test_mistakes(mistake, cause):
    with pytest.raises(om.Error, match=cause):
        mistake()


@pytest.mark.parametrize(
    "family", [om.Normal, om.Gamma, om.Exponential, om.Poisson, om.NegativeBinomial]
)
def test_a_value_after_nothing_but_zeros(family):
    scorer = om.TailScorer(family(), on="x")
    for _ in range(100):
        scorer.learn_one({"x": 0})
    assert (scorer.score_one({"x": 5000}), scorer.score_one({"x": 0})) == (1, 0)


def test_steady_counts_are_scored_as_a_poissons():
    scorer = om.TailScorer(om.NegativeBinomial(), on="x")
    for i in range(99):
        scorer.learn_one({"x": 49 + i % 3})
    assert [scorer.score_one({"x": x}) for x in (500, 0, 50)] == pytest.approx([1, 1, 0])
    assert scorer.score_one({"x": 60}) == pytest.approx(2 * stats.poisson(50).cdf(59) - 1)


def test_the_manuals_alarm_on_a_school():
    manual = (Path(__file__).parents[2] / "docs" / "alarms.md").read_text(encoding="utf-8")
    examples = doctest.DocTestParser().get_examples(manual)
    names = {"om": om, "anomaly": anomaly}
    exec(next(each.source for each in examples if "def unusual_hours" in each.source), names)
    hours = data.frame("school_hourly.csv", parse_dates=["time"])
    flagged = hours.time.isin([*names["unusual_hours"](hours.to_numpy())])
    assert flagged.mean() < 0.02 and flagged.rolling(4).sum().max() < 4
    hours.loc[499::500, "kwh"] += 60
    assert {*hours.time[499::500]} <= {*names["unusual_hours"](hours.to_numpy())}
