"""Files and options that would otherwise give a wrong answer without a word."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

HOURS = pd.date_range("2018-03-01", periods=24 * 61, freq="h")
LOADS = np.random.default_rng(0).gamma(4, 8, len(HOURS)).round(1)
METER = pd.DataFrame({"time": HOURS, "temp": 50.0, "kwh": LOADS})
FIT = "fit data.csv --x kwh --model moments --json"


def write(*parts):
    Path("data.csv").write_text("".join(parts))


def rows(frame, header=False):
    return frame.to_csv(index=False, header=header)


@pytest.mark.parametrize(
    "command",
    [
        "fit data.csv --time time --x kwh --model moments",
        "savings data.csv --time time --temp temp --energy kwh "
        "--baseline 2018-03-01..2018-03-31 --reporting 2018-04-01..2018-04-30",
    ],
)
def test_a_column_that_keeps_falling_is_no_counter(run, command):
    write(rows(METER, True))
    assert "leave out --counter" in run(command, "--counter", status=1).err


def test_nor_is_it_one_in_a_feed(start):
    process = start("watch --time time --x kwh --model moments --counter")
    assert "leave out --counter" in process.send(rows(METER[:200], True)).end(status=1).err


def test_a_counter_may_be_reset_often_and_read_0(run):
    register = np.tile([10.0, 20, 30, 40], len(HOURS) // 4)
    register[101::50] = 0
    write(rows(METER.assign(kwh=register)[:700], True))
    assert run(FIT, "--time time --counter").json()[0]["status"] == "ok"


@pytest.mark.parametrize("label", ["", "Total 2018", "Yhteenveto"])
def test_a_total_is_known_by_its_value(run, label):
    write(rows(METER, True), f"{label},,{LOADS.sum():.0f}\n")
    assert f"line {len(HOURS) + 2}, column 'kwh'" in run(FIT, status=1).err
    assert run(FIT, "--skip-bad").json()[0]["params"]["mean"] == pytest.approx(LOADS.mean())


def test_subtotals_and_their_total(run):
    days = [day for _, day in METER.groupby(HOURS.date)]
    sections = (rows(day) + f"All day,,{day.kwh.sum():.1f}\n" for day in days)
    write("time,temp,kwh\n", *sections, f"Everything,,{LOADS.sum():.1f}\n")
    assert "line 26" in run(FIT, status=1).err
    (fit,) = run(FIT, "--skip-bad").json()
    assert (fit["n"], fit["params"]["mean"]) == (len(HOURS), pytest.approx(LOADS.mean()))


@pytest.mark.parametrize("values", [[2**k for k in [0, *range(20)]], [0] * 50 + [1, 0, 1, 2]])
def test_a_value_may_happen_to_be_the_sum_of_those_before(run, values):
    write("kwh\n", *(f"{value}\n" for value in values))
    assert run(FIT).json()[0]["n"] == len(values)


def test_joined_files_repeat_their_header(run):
    write(rows(METER[:100], True), rows(METER[100:], True))
    result = run(FIT, "--time time --where temp>0")
    assert result.json()[0]["params"]["mean"] == pytest.approx(LOADS.mean())
    assert "1,464 rows: 1,464 used, 0 filtered, 0 missing, 0 bad" in result.err


def test_a_test_in_the_wrong_letter_case(run):
    write("kind,kwh\nreal,1\nTEST,99\nreal,3\n")
    assert "some are 'TEST'" in run(FIT, "--where kind!=test", status=1).err
    assert run(FIT, "--where kind!=TEST").json()[0]["params"]["mean"] == 2
    assert run(FIT, "--where kind!=spare").json()[0]["n"] == 3
