"""Weights, readings that hold, counters and codes for no value, through `fit`."""

import random
from datetime import datetime, timedelta
from fractions import Fraction
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

from online_mom.cli import sorting
from online_mom.cli.reading import text

FIT = "--x v --model moments --json"


def write(header, rows, name="data.csv"):
    Path(name).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]))
    return name


def at(minute):
    return datetime(2026, 1, 5) + timedelta(minutes=minute)


def test_weights(run):
    name = write("v,w", [(1, 3), (5, 1), (9, 0), (7, ""), (8, -1)])
    assert "line 6, column 'w'" in run("fit", name, FIT, "--w w", status=1).err
    result = run("fit", name, FIT, "--w w --skip-bad")
    assert result.json()[0]["params"]["mean"] == approx(np.average([1, 5], weights=[3, 1]))
    assert result.err.startswith("5 rows: 2 used, 0 filtered, 1 missing, 1 bad, 1 of weight 0")


@pytest.mark.parametrize("code", [-9999, -999.9, 65535])
def test_a_code_for_no_value_stops_the_run(run, code):
    name = write("v", [[-3], [code], [9]])
    assert f"line 3, column 'v': {code} looks like" in run("fit", name, FIT, status=1).err
    for missing, mean in (code, 3), ("none", (code + 6) / 3):
        assert run("fit", name, FIT, f"--missing {missing}").json()[0]["params"]["mean"] == approx(
            mean
        )


def test_a_value_among_its_like_is_no_code(run):
    assert run("fit", write("v", [[9999], [8200], [-99], [-70]]), FIT).json()[0]["n"] == 4


@pytest.mark.parametrize("flag", ["--time-weighted", "--counter"])
@pytest.mark.parametrize("order", ["sorted", "newest first", "shuffled"])
def test_readings_in_any_order(run, monkeypatch, flag, order):
    monkeypatch.setattr(text, "BLOCK", 500)
    monkeypatch.setattr(sorting, "ROWS", 512)
    draw = random.Random(0)
    series = {
        key: list(zip(*(sorted(draw.sample(range(5000, 8000), 400)) for _ in "tv"), strict=True))
        for key in "ab"
    }
    rows = sorted((at(t), key, v) for key, own in series.items() for t, v in own)
    if order != "sorted":
        rows.reverse() if order == "newest first" else draw.shuffle(rows)
    files = write("t,k,v", rows[300:], "b.csv"), write("t,k,v", [*rows[:300], ("", "a", 1)])
    result = run("fit", *files, FIT, "--time t --by k", flag)
    assert result.err.startswith("801 rows: 800 used, 0 filtered, 1 missing, 0 bad")
    for fit, own in zip(result.json(), series.values(), strict=True):
        held = sum(v * (end - t) for (t, v), (end, _) in pairwise(own))
        total = 60 * (own[-1][1] - own[0][1]) if flag == "--counter" else held
        assert fit["params"]["mean"] == approx(Fraction(total, own[-1][0] - own[0][0]), rel=1e-12)


@pytest.mark.parametrize("direction", [1, -1])
def test_of_two_readings_at_one_time_the_later_holds(run, direction):
    rows = [(at(0), 2), (at(10), 100), (at(10), 4), (at(20), 0)][::direction]
    (fit,) = run("fit", write("t,v", rows), FIT, "--time t --time-weighted").json()
    assert fit["params"]["mean"] == approx(3)


def test_gaps_and_missing_readings_are_no_data(run):
    rows = [(at(0), 2), (at(10), "unavailable"), (at(20), 50), (at(200), 6), (at(230), 0)]
    result = run("fit", write("t,v", rows), FIT, "--time t --time-weighted --max-gap 1h")
    assert result.json()[0]["params"]["mean"] == approx((2 * 10 + 6 * 30) / 40)
    assert result.err.startswith("5 rows: 4 used, 0 filtered, 1 missing, 0 bad; n counts the 2 ")


def test_a_counter_that_rolls_over_is_saved_and_shown(run):
    name = write("t,v", [(at(0), 980), (at(60), 990), (at(120), 0), (at(180), 10)])
    run("fit", name, FIT, "--time t --counter --rollover 1000 --save s")
    assert run("show s --json").json()[0]["params"]["mean"] == approx(10)


@pytest.mark.parametrize(
    ("every", "starts"),
    {
        "1w": ["2025-12-29", "2026-01-05"],
        "1mo": ["2025-12-01", "2026-01-01"],
        "1q": ["2025-10-01", "2026-01-01"],
        "12mo": ["2025-01-01", "2026-01-01"],
    }.items(),
)
def test_calendar_intervals(run, every, starts):
    name = write("t,v", [("2025-12-31", 1), ("2026-01-05", 2)])
    assert [
        f["key"][:10] for f in run("fit", name, FIT, "--time t --every", every).json()
    ] == starts


@pytest.mark.parametrize(
    ("tz", "day"), [("", "2026-01-05T00:00:00+09:00"), ("--tz UTC", "2026-01-04T00:00:00+00:00")]
)
def test_days_follow_the_source_zone_unless_told_otherwise(run, tz, day):
    name = write("t,v", [(at(60), 1)])
    (fit,) = run("fit", name, FIT, "--time t --every 1d --source-tz Asia/Tokyo", tz).json()
    assert fit["key"] == day


def test_a_counter_that_is_blank_in_every_other_row(run):
    name = write("t,v", [(at(30 * n), "" if n % 2 else 5000 + 4 * n) for n in range(9)])
    arguments = "fit", name, FIT, "--time t --counter"
    assert "leave blank ones out with --where" in run(*arguments, status=1).err
    assert run(*arguments, "--where v>0").json()[0]["params"]["mean"] == approx(8)


def test_a_counter_through_the_night_when_the_clocks_go_back(run):
    clocks = "00:30", "01:00", "01:30", "01:00", "01:30", "02:00"
    name = write("t,v", [(f"2025-11-02 {c}", 5000 + 4 * n) for n, c in enumerate(clocks)])
    assert "--source-tz" in run("fit", name, FIT, "--time t --counter", status=1).err
    (fit,) = run("fit", name, FIT, "--time t --counter --source-tz America/Denver").json()
    assert (fit["n"], fit["params"]["mean"]) == (5, approx(8))


@pytest.mark.parametrize("flag", ["--time-weighted", "--counter"])
@pytest.mark.parametrize("wrong", [["1970-01-01 00:00"], ["2000-01-01 00:00", "2000-01-01 00:01"]])
def test_a_stretch_from_an_unset_clock_stops_the_run(run, flag, wrong):
    rows = [*((t, "a", 0) for t in wrong), *((at(i), k, 20 + i) for i in range(3) for k in "ab")]
    arguments = "fit", write("t,k,v", rows), FIT, "--time t --by k", flag
    err = run(*arguments, status=1).err
    assert f"line {len(wrong) + 1}: the next" in err and "--max-gap" in err
    run(*arguments, "--max-gap 1h")


def test_readings_that_are_all_years_apart_are_a_series(run):
    rows = [(f"{year}-01-01", 1) for year in (1990, 2000, 2001, 2010)]
    run("fit", write("t,v", rows), FIT, "--time t --time-weighted")


@pytest.mark.parametrize("flag", ["--time-weighted", "--counter"])
def test_mixed_meters_stop_the_run(run, flag):
    name = write("t,k,v", [(at(i), k, k + i) for i in range(3) for k in (100, 5000)])
    assert "--by" in run("fit", name, FIT, "--time t", flag, status=1).err
    run("fit", name, FIT, "--time t --by k", flag)


def test_one_register_may_be_read_faster_than_its_clock_ticks(run):
    run("fit", write("t,v", [(at(i // 2), i) for i in range(9)]), FIT, "--time t --counter")


@pytest.mark.parametrize("code", ["-127", "3.4028235E+38", "-3.4028234663852886e38", "9.96921e36"])
def test_the_advice_on_a_code_works(run, code):
    name = write("v", [[20], [code], [22]])
    option = run("fit", name, FIT, status=1).err.partition("give ")[2].partition(",")[0]
    assert run("fit", name, FIT, option).json()[0]["params"]["mean"] == 21


@pytest.mark.parametrize("footer", [["Total", "Average"], ["Summe"], ["Mean", "Min", "Max:"]])
def test_a_footer_is_no_data(run, footer):
    name = write("t,v", [(at(0), 1), (at(1), 3), *((label, 9) for label in footer)])
    assert "line 4" in run("fit", name, FIT, status=1).err
    assert run("fit", name, FIT, "--skip-bad").json()[0]["n"] == 2


def test_a_name_is_no_footer(run):
    assert run("fit", write("k,v", [("Ann", 1), ("Max", 3)]), FIT).json()[0]["n"] == 2


@pytest.mark.parametrize(
    ("cells", "order"),
    [
        ("250301000000 250401010000", "ymd"),
        ("2503010000 2504010100", "ymd"),
        ("010325000000 010425010000", "dmy"),
        ("202503 202504", "ymd"),
        ("2025-03 2025-04", None),
    ],
)
def test_short_dates_and_months(run, cells, order):
    name = write("t,v", [(cell, 1) for cell in cells.split()])
    arguments = "fit", name, FIT, "--time t --every 1mo"
    fits = run(*arguments, f"--date-order {order}" if order else "").json()
    assert [fit["key"][:10] for fit in fits] == ["2025-03-01", "2025-04-01"]
    if order:
        assert "--date-order" in run(*arguments, status=1).err
