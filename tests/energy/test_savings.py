import numpy as np
import pytest
from scipy import signal

import online_mom as om
from online_mom.energy import ChangePoint, savings
from tests.energy.simulation import meter

LINES = [ChangePoint(kind="2P"), om.LinearRegression()]


def blocks(model, x, y, days=7, w=None):
    scope = om.Grouped(model)
    scope.update_many(np.arange(len(y)) // days, x, y, w)
    return scope


@pytest.mark.parametrize("model", LINES, ids=repr)
def test_the_retrofit(building, baseline, model):
    weeks = om.Tumbling(model, period=7 * 86400)
    years = baseline, building[building.date >= "2014-03-01"]
    e = savings(*(om.aggregate(year, weeks, x="temp_f", y="kwh", t="date") for year in years))
    assert e.params["fraction"] == pytest.approx(0.0646926, abs=5e-8)
    assert e.params["avoided"] == pytest.approx(e.predicted - years[1].kwh.sum())
    assert "outside the baseline's 30.3451 to 77.9046" in e.notes[0]


@pytest.mark.parametrize("model", LINES, ids=repr)
def test_it_is_the_jackknife_of_both_sides(model):
    (x, y), (u, v) = meter(70, "2P"), meter(45, "2P", seed=1)
    v = 0.9 * v

    def saved(before=-1, after=-1):
        old, new = np.arange(70) // 7 != before, np.arange(45) // 7 != after
        predicted = np.polyval(np.polyfit(x["T"][old], y[old], 1), u["T"][new]).mean()
        return 45 * (predicted - v[new].mean()), 1 - v[new].mean() / predicted

    cov = 9 * np.cov([saved(before=i) for i in range(10)], rowvar=False, ddof=0)
    cov += 6 * np.cov([saved(after=i) for i in range(7)], rowvar=False, ddof=0)
    for w in None, 0.01:
        e = savings(blocks(model, x, y, w=w), blocks(model, u, v, w=w))
        assert list(e.params.values()) == pytest.approx(saved(), rel=1e-9)
        assert e.cov == pytest.approx(cov, rel=1e-8)
    assert 6 <= e.dof <= 15 and "only 7 blocks" in e.notes[-1]


def test_it_sums_the_models_predictions_and_names_it():
    (x, y), (u, v) = meter(365), meter(100, seed=1)
    u["T"] = u["T"].clip(30, 80)
    before = blocks(ChangePoint(), x, y)
    e = savings(before, blocks(ChangePoint(), u, v))
    assert e.params["avoided"] == pytest.approx(np.sum(before.total().predict_many(u) - v))
    assert (e.model, e.notes) == ("Savings against ChangePoint 5P", ())


def test_bills_count_their_days():
    (x, y), model = meter(12, "3PH", noise=0), ChangePoint(kind="3PH", weights="counts")
    e = savings(blocks(model, x, y, 1, w=30), blocks(model, x, y - 10, 1, w=30))
    assert e.params["avoided"] == pytest.approx(3600)


@pytest.mark.parametrize("kind", ["2P", "auto"])
@pytest.mark.parametrize("days", [7, 28])
def test_fake_regimes_seldom_differ(baseline, days, kind):
    rng, block = np.random.default_rng(0), np.arange(364) // days
    t, y = baseline[["temp_f", "kwh"]].to_numpy()[:364].T
    findings = []
    for _ in range(400 if kind == "2P" else 150):
        regimes = om.Grouped(om.Grouped(ChangePoint(kind=kind, resolution=1)))
        regimes.update_many((rng.permutation(364 // days) % 2)[block], block, {"T": t}, y)
        findings.append(savings(regimes[0], regimes[1]).p_values["avoided"] < 0.05)
    assert np.mean(findings) <= 0.08


def test_intervals_cover_with_correlated_days():
    rng, covered = np.random.default_rng(0), []
    for i in range(200):
        years = []
        for seed, factor in (2 * i, 1.0), (2 * i + 1, 0.9):
            x, y = meter(364, "3PH", noise=0, seed=seed)
            noise = signal.lfilter([1], [1, -0.7], rng.normal(0, 20, 364))
            years.append(blocks(ChangePoint(kind="3PH", resolution=1), x, factor * y + noise, 28))
        low, high = savings(*years).conf_int()["fraction"]
        covered.append(low < 0.1 < high)
    assert 0.91 <= np.mean(covered) <= 0.99


def test_mistakes_are_named():
    x, y = meter(28)
    good, line = blocks(ChangePoint(), x, y), om.LinearRegression()
    cases = {
        "baseline must be a Tumbling or Grouped": (good.total(), good),
        "reporting must be a Tumbling or Grouped": (good, om.Grouped(om.Gamma())),
        "reporting needs 2 blocks": (good, blocks(ChangePoint(), x, y, days=28)),
        "resolution differs": (good, blocks(ChangePoint(resolution=1), x, y)),
        "type differs": (good, blocks(line, x, y)),
        "without baseline block 0": (blocks(ChangePoint(), x, y, days=27), good),
        "does not identify": (blocks(line, x | {"open": y**0}, y), blocks(line, x, y)),
        "no feature 'temp'": (blocks(line, x, y), blocks(line, {"temp": x["T"]}, y)),
    }
    for cause, sides in cases.items():
        with pytest.raises(om.Error, match=cause):
            savings(*sides)
