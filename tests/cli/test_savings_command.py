"""`online-mom savings` on simulated meters whose savings are known."""

import io

import numpy as np
import pandas as pd
import pytest

OPTIONS = "--time t --temp temp --energy kwh "
OPTIONS += "--baseline 2023-01-01..2023-12-31 --reporting 2024-01-01..2024-12-31"


def building(freq, saved=0.1, tz=None):
    t = pd.date_range("2023", "2025", freq=freq, inclusive="left", tz=tz)
    rng = np.random.default_rng(0)
    temp = (55 - 20 * np.cos(t.day_of_year.to_numpy() / 58.1) + rng.normal(0, 4, len(t))).round(1)
    kwh = (
        40
        + np.maximum(55 - temp, 0)
        + 30 * ((t.day_of_week < 5) & (t.hour < 17))
        + rng.normal(0, 1, len(t))
    )
    return pd.DataFrame({"t": t, "temp": temp, "kwh": kwh * np.where(t.year > 2023, 1 - saved, 1)})


def truth(rows, saved=0.1):
    return rows.kwh[rows.t.dt.year > 2023].sum() * saved / (1 - saved)


@pytest.mark.parametrize("freq", ["D", "h", "15min"])
@pytest.mark.parametrize("counter", [False, True])
def test_readings_in_any_order_with_rows_repeated_and_absent(run, freq, counter):
    rows = building(freq)
    written = rows.assign(kwh=5e4 + rows.kwh.cumsum().shift(fill_value=0)) if counter else rows
    gap = written.t.between("2024-04-01", "2024-04-20")
    gappy = written.assign(kwh=written.kwh.mask(gap)) if counter else written[~gap]
    pd.concat([gappy[::-1], written[:50]]).to_csv("m.csv", index=False)
    (fit,) = run("savings m.csv --json", OPTIONS, "--counter" * counter).json()
    assert fit["params"] == pytest.approx({"avoided": truth(rows), "fraction": 0.1}, rel=0.03)
    assert fit["statistics"]["reporting_coverage"] == pytest.approx(
        1 - gap.sum() / len(gap) * 2, abs=0.004
    )
    assert fit["n_missing"] / fit["n"] == pytest.approx(1 / (0.5 / gap.mean() - 1), abs=0.005)


def test_a_portfolio_as_csv_and_as_a_table(run):
    meters = {"a": building("D"), "=b": building("D", 0.3), "new": building("D")[400:]}
    pd.concat(meters, names=["meter"]).reset_index(0).to_csv("m.csv", index=False)
    table = pd.read_csv(
        io.StringIO(run("savings m.csv --by meter --csv --plot p.png", OPTIONS).out)
    )
    assert table.meter[:3].tolist() == ["'=b", "a", "new"] and table.status[3] == "total"
    assert table.avoided[3] == pytest.approx(
        truth(meters["a"]) + truth(meters["=b"], 0.3), rel=0.02
    )
    assert "'new' is left out" in run("savings m.csv --by meter", OPTIONS).out
    assert "give --by" in run("savings m.csv", OPTIONS, status=1).err


def test_what_is_ambiguous_names_its_option(run):
    rows = building("h", tz="Europe/Paris")
    rows.loc[10_000:10_500, "kwh"] = 0
    rows.to_csv("m.csv", index=False)
    assert "--tz" in run("savings m.csv", OPTIONS, status=1).err
    assert "--zeros outages" in run("savings m.csv --tz Europe/Paris", OPTIONS, status=1).err
    (fit,) = run("savings m.csv --tz Europe/Paris --zeros outages --json", OPTIONS).json()
    assert fit["params"]["fraction"] == pytest.approx(0.1, abs=0.002)
    short = OPTIONS.replace("2023-12-31", "2023-03-31")
    assert (
        "--extrapolate" in run("savings m.csv --tz Europe/Paris --zeros real", short, status=1).err
    )
    assert (
        "overlap" in run("savings m.csv", OPTIONS.replace("2023-12-31", "2024-01-01"), status=2).err
    )


def test_a_register_that_sticks_or_is_not_named_and_a_new_interval(run):
    rows = building("D")
    register = 5e4 + rows.kwh.cumsum().shift(fill_value=0)
    rows.assign(kwh=register.mask(rows.t.between("2024-03-01", "2024-03-26")).ffill()).to_csv(
        "m.csv", index=False
    )
    (fit,) = run("savings m.csv --counter --zeros outages --json", OPTIONS).json()
    assert fit["params"]["fraction"] == pytest.approx(0.1, abs=0.004)
    assert "--counter" in run("savings m.csv", OPTIONS, status=1).err
    pd.concat([rows[:500], building("h")[500 * 24 :]]).to_csv(
        "m.csv", index=False, date_format="%F %T"
    )
    assert "every 1440 minutes to every 60" in run("savings m.csv", OPTIONS, status=1).err
