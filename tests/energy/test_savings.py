"""Savings against sums worked out directly, and their intervals on simulated and real noise."""

import numpy as np
import pytest

import online_mom as om
from online_mom.energy import Baseline, ChangePoint, savings
from tests.dependent import ar, fed
from tests.energy.simulation import meter

LINES = [ChangePoint(kind="2P"), om.LinearRegression()]
MODELS = [*LINES, Baseline()]
YEAR = np.arange("2021-01-01", "2022-01-01", dtype="M8[D]")


def days(model, rows, y=None):
    return fed(model, rows[["temp_f"]], rows.kwh if y is None else y, t=rows.date)


def pair(model, y, v, x=None, u=None):
    x = x or meter(365)[0]
    return fed(model, x, y, t=YEAR), fed(model, u or x, v, t=YEAR + 365)


@pytest.fixture
def reporting(building):
    return building[building.date >= "2014-03-01"]


@pytest.mark.parametrize(
    "model", [*LINES, *(om.Tumbling(line, "week") for line in LINES)], ids=repr
)
def test_the_retrofit(baseline, reporting, model):
    e = savings(days(model, baseline), days(model, reporting))
    assert e.params["fraction"] == pytest.approx(0.0646926, abs=5e-8)
    assert e.params["avoided"] == pytest.approx(e.predicted - reporting.kwh.sum())
    assert "outside the baseline's 30.3451 to 77.9046" in e.notes[0]
    assert (e.baseline_coverage, e.reporting_coverage, e.meets_guideline_14) == (1, 1, True)


@pytest.mark.parametrize("model", [ChangePoint(), Baseline()], ids=repr)
def test_it_sums_the_models_predictions(model):
    (x, y), (u, v) = meter(365), meter(365, seed=1)
    before, after = pair(model, y, v, x, u)
    predicted = before.predict_many(u, **({"t": YEAR + 365} if isinstance(model, Baseline) else {}))
    assert savings(before, after).params["avoided"] == pytest.approx(np.sum(predicted - v))


def test_bills_with_their_days_as_weights():
    t = {"T": [30, 33, 42, 53, 63, 72, 77, 75, 68, 56, 45, 35]}
    energy = np.array([195, 176, 158, 116, 104, 97, 103, 95, 102, 108, 149, 171])
    lengths = [31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31]
    before, after = (fed(ChangePoint(), t, y, lengths) for y in (energy, energy - 10))
    assert before.shape == "3PH"
    assert before.estimate().std_errors["heating_slope"] == pytest.approx(0.1852, abs=5e-5)
    assert savings(before, after).params["avoided"] == pytest.approx(3650)


def test_a_register_gives_the_energy_that_it_counted():
    (x, y), template = meter(365), om.Rate(ChangePoint())
    sides = pair(template, *(5e4 + np.r_[0, factor * y[:-1].cumsum()] for factor in (1, 0.9)), x)
    assert savings(*sides).params["avoided"] == pytest.approx(0.1 * y[:-1].sum())


@pytest.mark.parametrize(
    ("days", "shown", "lost"),
    [
        ([50, 200], np.nan, 4),
        (range(100, 130), np.nan, 31),
        ([0], np.nan, 1),
        ([50, 200], 0, 0),
        (range(335, 365), 0, 30),
    ],
)
@pytest.mark.parametrize("model", [LINES[0], om.Tumbling(LINES[0], "week")], ids=repr)
def test_time_that_a_register_misses_counts_as_average_time(model, days, shown, lost):
    before, after = (5e4 + np.arange(365.0) * daily for daily in (100, 90))
    after[list(days)] = shown
    found = savings(*pair(om.Rate(model), before, after))
    assert found.statistics["reporting_coverage"] == pytest.approx(1 - lost / 364)
    assert found.params["avoided"] == pytest.approx(10 * 364)


def test_a_long_gap_in_a_register():
    before, after = (5e4 + np.arange(365.0) * daily for daily in (100, 90))
    after[100:160] = 0
    with pytest.raises(om.Error, match="max_gap"):
        savings(*pair(om.Rate(LINES[0]), before, after))
    found = savings(*pair(om.Rate(LINES[0], max_gap=2 * 86400), before, after))
    assert found.statistics["reporting_coverage"] == pytest.approx(1 - 61 / 364)
    assert found.params["avoided"] == pytest.approx(10 * 364)


@pytest.mark.parametrize("model", [ChangePoint(), Baseline()], ids=repr)
def test_a_register_that_stuck_and_caught_up_is_not_counted_twice(model):
    x, y = meter(365)
    before, after = (5e4 + np.r_[0, factor * y[:-1].cumsum()] for factor in (1, 0.9))
    after[100:130] = after[99]
    with pytest.raises(om.Error, match="repeated readings as missing"):
        savings(*pair(om.Rate(model), before, after, x), zeros="outages")
    after[100:130] = np.nan
    found = savings(*pair(om.Rate(model), before, after, x))
    assert found.params["fraction"] == pytest.approx(0.1, abs=0.005)


def test_the_plain_copy_of_a_register_with_gaps_is_refused():
    before, after = (5e4 + np.arange(365.0) * daily for daily in (100, 90))
    after[1::3] = np.nan
    with pytest.raises(om.Error, match="only a Rate knows"):
        savings(*(side.get() for side in pair(om.Rate(LINES[0]), before, after)))


def test_a_meter_that_ends_early_is_not_scaled_to_the_end_of_the_portfolio():
    x, keys, days = meter(365)[0]["T"], ["short"] * 201 + ["long"] * 365, np.r_[:201, :365]
    sides = (
        fed(om.Grouped(om.Rate(LINES[0])), keys, {"T": x[days]}, 5e4 + daily * days, t=year[days])
        for daily, year in ((100, YEAR), (90, YEAR + 365))
    )
    assert savings(*sides).by_key["short"].params["avoided"] == pytest.approx(10 * 200)


def test_a_pool_of_registers_is_refused():
    (x, y), meters = meter(365), om.Grouped(om.Rate(LINES[0]))
    meters.update_many(["a"] * 365, x, y.cumsum(), t=YEAR)
    with pytest.raises(om.Error, match="give both sides as a Grouped"):
        savings(meters["a"], meters.total())


@pytest.mark.parametrize(
    "model", [ChangePoint(kind="3PH", resolution=1), om.LinearRegression(), Baseline()], ids=repr
)
@pytest.mark.parametrize("length", [60, 365])
def test_intervals_cover_with_correlated_days(model, length):
    rng, covered, shape = (
        np.random.default_rng(0),
        [],
        "3PH" if isinstance(model, ChangePoint) else "2P",
    )
    for i in range(120):
        (x, y), (u, v) = (meter(365, shape, noise=0, seed=seed) for seed in (2 * i, 2 * i + 1))
        before = fed(model, x, y + 25 * ar(rng, 365, 0.47), t=YEAR)
        after = fed(
            model,
            {"T": u["T"][:length]},
            (0.9 * v + 25 * ar(rng, 365, 0.47))[:length],
            t=YEAR[:length] + 365,
        )
        low, high = savings(before, after, extrapolate=True).conf_int()["fraction"]
        covered.append(low < 0.1 < high and high - low < 0.12)
    assert np.mean(covered) >= 0.9


@pytest.mark.parametrize("model", [ChangePoint(resolution=1), Baseline()], ids=repr)
def test_intervals_cover_with_real_residuals_in_a_circle(baseline, model):
    rng, fitted = (
        np.random.default_rng(0),
        days(ChangePoint(), baseline).predict_many(baseline[["temp_f"]]),
    )
    residuals, found = (baseline.kwh - fitted).to_numpy(), 0
    for length in [365, 120] * 30:
        before, after = (fitted + np.roll(residuals, 7 * rng.integers(52)) for _ in "ab")
        later = baseline.assign(date=baseline.date + np.timedelta64(364, "D"))[:length]
        found += (
            savings(days(model, baseline, before), days(model, later, after[:length])).p_values[
                "avoided"
            ]
            < 0.05
        )
    assert found <= 6


@pytest.mark.parametrize("length", [7, 28])
def test_fake_regimes_seldom_differ(baseline, length):
    rng, block = np.random.default_rng(0), np.arange(364) // length
    t, y = baseline[["temp_f", "kwh"]].to_numpy()[:364].T
    template, findings = (
        om.Grouped(om.Tumbling(ChangePoint(kind="2P", resolution=1), length * 86400, origin=0)),
        [],
    )
    for _ in range(100):
        regimes = fed(
            template,
            (rng.permutation(364 // length) % 2)[block],
            {"T": t},
            y,
            t=np.arange(364) * 86400,
        )
        findings.append(savings(regimes[0], regimes[1], True).p_values["avoided"] < 0.05)
    assert np.mean(findings) <= 0.08


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_a_season_that_the_baseline_lacks_is_refused(baseline, model):
    sides = days(model, baseline[:91]), days(model, baseline[91:])
    with pytest.raises(om.NotEnoughData, match=r"lacks the season of .*Aug.*Dec"):
        savings(*sides)
    assert "extrapolated" in savings(*sides, extrapolate=True).notes[0]


@pytest.mark.parametrize("model", LINES, ids=repr)
def test_weather_that_the_baseline_lacks_is_refused(baseline, model):
    sides = (
        fed(model, rows[["temp_f"]], rows.kwh) for _, rows in baseline.groupby(baseline.temp_f > 55)
    )
    with pytest.raises(om.NotEnoughData, match="outside the baseline's"):
        savings(*sides)


@pytest.mark.parametrize("model", [ChangePoint(), Baseline()], ids=repr)
@pytest.mark.parametrize("side", [0, 1])
def test_outages(baseline, reporting, model, side):
    def with_days_at(value):
        years = [rows.copy() for rows in (baseline, reporting)]
        years[side].iloc[100:126, 2] = value
        return [days(model, rows) for rows in years]

    with pytest.raises(om.Error, match="26 readings of exactly 0"):
        savings(*with_days_at(0))
    left_out, missing = savings(*with_days_at(0), zeros="outages"), savings(*with_days_at(np.nan))
    assert left_out.params == pytest.approx(missing.params)
    assert min(left_out.baseline_coverage, left_out.reporting_coverage) == 339 / 365
    assert (
        abs(savings(*with_days_at(0), zeros="real").params["fraction"] - missing.params["fraction"])
        > 0.04
    )


def test_zeros_that_the_model_expects_and_those_of_a_line():
    x, y = meter(365, "3PH", noise=5)
    gas = np.where(x["T"] > 55, 0, np.maximum(y - 300, 0))
    assert savings(*pair(ChangePoint(), gas, 0.9 * gas, x)).params["fraction"] == pytest.approx(0.1)
    with pytest.raises(om.Error, match="exactly 0"):
        savings(*pair(om.LinearRegression(), y, y * (np.arange(365) > 20), x))


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_missing_temperatures_do_not_shrink_the_energy_avoided(model):
    x, y = meter(365, "2P", noise=0)
    e = savings(*pair(model, y, y - 10, x, {"T": np.where(np.arange(365) % 6, x["T"], np.nan)}))
    assert (
        e.params["avoided"] == pytest.approx(3650, rel=0.01) and e.reporting_coverage == 304 / 365
    )
    assert "16.7% of the reporting readings are missing" in e.notes[0]


def test_a_portfolio_is_the_sum_of_its_meters():
    before, after = om.Grouped(ChangePoint()), om.Grouped(ChangePoint())
    for i in range(13):
        (x, y), (u, v) = meter(365, seed=i), meter(365, seed=100 + i)
        before.update_many([i] * 365, x, (1 + i) * y)
        kept = slice(None, 365 * (i < 12), 2 if i > 8 else 1)
        after.update_many([i] * len(v[kept]), {"T": u["T"][kept]}, (1 + i) * v[kept])
    e = savings(before, after)
    assert abs(e.params["fraction"]) < 0.005 and list(e.by_key) == list(range(12))
    assert e.notes == ("meter 12 is left out: it has no reporting period",)
    own = [savings(before[i], after[i]) for i in range(12)]
    assert e.params["avoided"] == pytest.approx(sum(each.params["avoided"] for each in own))
    assert e.cov[0, 0] == pytest.approx(sum(each.cov[0, 0] for each in own))


def test_mistakes_are_named():
    x, y = meter(28)
    good, line = fed(ChangePoint(), x, y), om.LinearRegression()
    cases = {
        "reporting must be a Baseline": (good, om.Grouped(om.Gamma())),
        "reporting period has no data": (good, ChangePoint()),
        "both sides must be a Grouped": (om.Grouped(ChangePoint()), good),
        "resolution differs": (good, fed(ChangePoint(resolution=1), x, y)),
        "type differs": (good, fed(line, x, y)),
        "does not identify": (fed(line, x | {"open": y**0}, y), fed(line, x | {"open": y**0}, y)),
        "no feature 'temp'": (fed(line, x, y), fed(line, {"temp": x["T"]}, y)),
        "zeros must be": (good, good, False, "drop"),
    }
    for cause, sides in cases.items():
        with pytest.raises(om.Error, match=cause):
            savings(*sides)


HOURS = np.arange("2021-01-01", "2022-01-01", dtype="M8[h]")


def test_a_load_that_is_often_0_shows_no_savings_against_itself():
    x, _ = meter(8760)
    chiller = np.maximum(x["T"] - 65, 0) * np.random.default_rng(0).gamma(20, 0.05, 8760)
    sides = (fed(Baseline(), x, chiller, t=HOURS + later) for later in (0, 8760))
    assert abs(savings(*sides, zeros="real").params["fraction"]) < 0.005


@pytest.mark.parametrize("model", MODELS, ids=repr)
def test_another_interval_between_readings_is_refused(model):
    x, y = meter(8760)
    halves = fed(
        model,
        {"T": x["T"].repeat(2)},
        y.repeat(2) / 2,
        t=np.arange("2022", "2023", 30, dtype="M8[m]"),
    )
    with pytest.raises(om.InfeasibleMoments, match="2 times as often"):
        savings(fed(model, x, y, t=HOURS), halves)


def test_days_of_the_week_that_the_baseline_lacks_are_refused(baseline, reporting):
    with pytest.raises(om.NotEnoughData, match="no readings for Sat, Sun"):
        savings(
            days(Baseline(), baseline[baseline.date.dt.day_of_week < 5]),
            days(Baseline(), reporting),
        )


def test_bills_every_other_month_cover_the_year():
    months, model = np.arange("2021-01", "2025-01", dtype="M8[M]"), ChangePoint(kind="2P")
    t = 55 - 20 * np.cos(np.arange(48) * np.pi / 6)
    sides = (
        fed(model, {"T": t[rows]}, 900 - 6 * t[rows], t=months[rows])
        for rows in (slice(0, 12, 2), slice(13, 25, 2))
    )
    assert savings(*sides).params["fraction"] == pytest.approx(0, abs=1e-9)
