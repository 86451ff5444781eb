"""The model of schedule, season and weather, on weeks that it has not seen."""

from datetime import date

import numpy as np
import pandas as pd
import pytest

import online_mom as om
from online_mom.checks import expect_alike
from online_mom.energy import Baseline, ChangePoint
from tests import data
from tests.dependent import fed


def split(rows):
    held = ((rows.t - rows.t.iloc[0]).dt.days // 7) % 4 == 3
    known, new = rows[~held].dropna(), rows[held].dropna()
    return fed(Baseline(on="temp_f"), known, known.kwh, t=known.t), new


def cv_rmse(model, rows):
    return np.sqrt(((model.predict_many(rows, t=rows.t) - rows.kwh) ** 2).mean()) / rows.kwh.mean()


@pytest.fixture(scope="module")
def school():
    return split(
        data.frame("school_hourly.csv", parse_dates=["time"]).rename(columns={"time": "t"})
    )


def test_held_out_weeks(school, baseline):
    assert (
        cv_rmse(*school) < 0.44 and cv_rmse(*split(baseline.rename(columns={"date": "t"}))) < 0.06
    )
    assert school[0].cv_rmse == pytest.approx(cv_rmse(*school), rel=0.15)


def test_intervals_cover_busy_and_quiet_hours(school):
    model, rows = school
    low, high = np.transpose(
        [
            model.predict_interval({"temp_f": x}, t=t)
            for x, t in zip(rows.temp_f, rows.t, strict=True)
        ]
    )
    inside, weekday, hour = (
        (low <= rows.kwh) & (rows.kwh <= high),
        rows.t.dt.day_of_week < 5,
        rows.t.dt.hour,
    )
    for part in weekday & hour.between(6, 11), weekday & hour.between(12, 17), hour < 5, ~weekday:
        assert 0.9 <= inside[part].mean() <= 0.995
    assert low.min() == 0


def office(times):
    local = times.tz_localize(None)
    temp = (
        55
        - 20 * np.cos(local.day_of_year.to_numpy() / 58.1)
        + np.random.default_rng(0).normal(0, 5, len(times))
    )
    open_ = (local.day_of_week < 5) & (local.hour >= 8) & (local.hour < 18) & (local.day != 15)
    return {"T": temp}, 20 + 0.5 * np.maximum(55 - temp, 0) + 50 * open_


def test_the_local_clock_and_holidays():
    times = pd.date_range("2024", "2025", freq="30min", tz="America/New_York")
    (x, y), holidays = office(times), [date(2024, month, 15) for month in range(1, 13)]
    aware = fed(Baseline(tz="America/New_York", holidays=holidays), x, y, t=times)
    naive = fed(Baseline(holidays=map(str, holidays)), x, y, t=times.tz_localize(None))
    predicted = om.loads(om.dumps(aware)).predict_many(x, t=times)
    assert (
        predicted == pytest.approx(naive.predict_many(x, t=times.tz_localize(None)))
        and abs(predicted - y).max() < 3
    )
    with pytest.raises(om.InvalidObservation, match="local already"):
        aware.learn_one({"T": 50}, 1, t=date(2024, 1, 1))


def test_daily_readings_whose_hour_drifts(baseline):
    late = baseline.date + pd.to_timedelta(np.arange(365) // 100 % 2, "h")
    models = [fed(Baseline("temp_f"), baseline, baseline.kwh, t=t) for t in (baseline.date, late)]
    assert models[0].cv_rmse == pytest.approx(models[1].cv_rmse)


def test_a_year_in_shards_by_event_and_in_a_scorer():
    times = pd.date_range("2024", periods=3000, freq="3h")
    x, y = office(times)
    y = y + np.random.default_rng(1).normal(size=3000)
    whole, scorer = fed(Baseline(), x, y, t=times), om.TailScorer(Baseline(holidays=[]))
    expect_alike(
        sum(fed(Baseline(), {"T": x["T"][i::3]}, y[i::3], t=times[i::3]) for i in range(3)), whole
    )
    for temp, energy, t in zip(x["T"], y, times, strict=True):
        scorer.learn_one({"T": temp}, energy, t=t)
    expect_alike(scorer.model, whole)
    noon, night = (pd.Timestamp(f"2025-03-04 {hour}:00") for hour in (12, 3))
    assert (
        scorer.score_one({"T": 55}, 70, t=noon) < 0.9
        and scorer.score_one({"T": 55}, 70, t=night) > 0.999
    )


def test_no_data_and_mistakes():
    model = Baseline()
    assert model.predict_one({"T": 50}, t=0) == 0 and np.isnan(model.cv_rmse)
    model.learn_one({"T": 50}, 7, t=0)
    assert model.predict_one({"T": 20}, t=1e6) == 7 and np.isnan(model.predict_one({}, t=0))
    for mistake, reason in [
        (lambda: model.learn_one({"T": 50}, 1), "give t="),
        (lambda: model.predict_many({"T": [50]}), "give t="),
        (lambda: om.Grouped(Baseline()).update("a", {"T": 50}, 1), "give t="),
        (lambda: model.predict_interval({"T": 50}, t=0), "about a week"),
        (lambda: Baseline(holidays=["Easter"]), "list of dates"),
    ]:
        with pytest.raises(om.Error, match=reason):
            mistake()


def test_auto_takes_no_segment_too_narrow_for_its_slope():
    t = {"T": [28, 30, 36, 38, 43, 48, 56, 58, 64, 68.2, 68.5, 68.9]}
    assert (
        fed(ChangePoint(), t, [58, 55, 47, 45, 39, 33, 31, 32, 31, 30, 35, 41]).predict_one(
            {"T": 75}
        )
        < 45
    )


def test_intervals_cover_in_the_season_of_a_seasonal_load():
    times, rng, inside = pd.date_range("2024", "2025", freq="4h"), np.random.default_rng(0), []
    for _ in range(6):
        temp = 55 - 20 * np.cos(times.day_of_year.to_numpy() / 58.1) + rng.normal(0, 5, len(times))
        heat = np.maximum(58 - temp, 0) * rng.gamma(16, 1 / 16, len(temp))
        model, rows = split(pd.DataFrame({"t": times, "temp_f": temp, "kwh": heat}))
        for t, x, y in rows[rows.t.dt.month.isin([12, 1, 2])].itertuples(index=False):
            low, high = model.predict_interval({"temp_f": x}, t=t)
            inside.append(low <= y <= high)
    assert np.mean(inside) >= 0.9
