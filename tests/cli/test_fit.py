import csv
import io
import runpy
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import online_mom as om
from online_mom import extras
from online_mom.cli.arguments import FAMILIES, span
from online_mom.cli.reservoir import Reservoir
from online_mom.families.family import Family
from tests import data

SERVED = "--x handle --where outcome==AGENT --where handle>0 --model gamma"


def write(text, name="data.csv"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def test_the_bank_log_whole_and_in_halves(run):
    path = data.path("bank_calls.csv")
    whole = run("fit", path, SERVED, "--json")
    assert whole.err == "33,344 rows: 27,077 used, 6,267 filtered, 0 missing, 0 bad\n"
    header, *lines = path.read_text().splitlines(keepends=True)
    for name, half in ("a", lines[:16_672]), ("b", lines[16_672:]):
        run("fit", write("".join([header, *half])), SERVED, f"--save {name}.mom")
    run("merge a.mom b.mom --save both.mom")
    for (fit,) in whole.json(), run("show both.mom --json").json():
        assert fit["n"] == 27_077
        assert fit["params"]["shape"] == approx(0.6630868, abs=5e-8)
    assert om.load("both.mom").params == approx(whole.json()[0]["params"], rel=1e-13)


def test_groups_agree_with_pandas(run, examples):
    fits = run("fit", examples / "calls.csv", "--x handle --by queue --model gamma --json").json()
    groups = pd.read_csv(examples / "calls.csv").groupby("queue").handle
    assert [fit["key"] for fit in fits] == list(groups.groups)
    for fit, (_, x) in zip(fits, groups, strict=True):
        assert (fit["n"], fit["n_missing"], fit["status"]) == (x.count(), x.isna().sum(), "ok")
        scale = x.var(ddof=0) / x.mean()
        assert fit["params"] == approx({"shape": x.mean() / scale, "scale": scale}, rel=1e-12)
        low, high = fit["conf_int"]["shape"]
        assert high - low == approx(2 * 1.96 * fit["std_errors"]["shape"], rel=0.03)


@pytest.mark.parametrize("flag", ["--csv", "--json"])
def test_two_keys_and_intervals_agree_with_pandas(run, examples, flag):
    options = "--x wait --by queue --by outcome --time arrived --every 1d --model moments"
    result = run("fit", examples / "calls.csv", options, flag, "--independent")
    calls = pd.read_csv(examples / "calls.csv")
    groups = calls.groupby(["queue", "outcome", calls.arrived.str[:10] + "T00:00:00"]).wait
    if flag == "--csv":
        table = pd.read_csv(io.StringIO(result.out), index_col=["queue", "outcome", "arrived"])
        keys, means, errors = table.index, table["mean"], table.mean_se
    else:
        rows = [
            (tuple(f["key"]), f["params"]["mean"], f["std_errors"]["mean"]) for f in result.json()
        ]
        keys, means, errors = zip(*rows, strict=True)
    assert list(keys) == list(groups.mean().index)
    assert list(means) == approx(list(groups.mean()))
    assert list(errors) == approx(list(groups.sem()))


def test_days_follow_the_zone(run):
    name = write("t,x\n2026-03-01T22:30Z,1\n2026-03-02T00:30+01:00,3\n")
    fits = run("fit", name, "--x x --time t --every 1d --tz Europe/Paris --model moments --json")
    assert [(fit["key"], fit["n"]) for fit in fits.json()] == [
        ("2026-03-01T00:00:00+01:00", 1),
        ("2026-03-02T00:00:00+01:00", 1),
    ]


def test_a_regression_agrees_with_statsmodels(run):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 3)), columns=["a", "b", "y"])
    frame.to_parquet("data.parquet")
    (fit,) = run("fit data.parquet --x a --x b --y y --model linear --json").json()
    theirs = sm.OLS(frame.y, sm.add_constant(frame[["a", "b"]])).fit()
    assert list(fit["params"].values()) == approx(list(theirs.params))
    assert np.array(list(fit["conf_int"].values())) == approx(theirs.conf_int().to_numpy())
    assert fit["statistics"]["r2"] == approx(theirs.rsquared)


def test_the_simulated_meter_gives_back_its_curve(run, examples):
    result = run("fit", examples / "meter.csv", "--x temp_f --y kwh --model changepoint --csv")
    (fit,) = csv.DictReader(io.StringIO(result.out))
    truth = {"base": 800, "heating_slope": -22, "cooling_slope": 35, "cooling_knot": 66}
    assert fit["shape"] == "5P"
    for name, value in truth.items():
        assert abs(float(fit[name]) - value) < 3 * float(fit[f"{name}_se"])


def test_best_finds_the_simulated_family(run, examples):
    fits = run("fit", examples / "calls.csv", "--x handle --by queue --model best --json").json()
    assert [fit["model"] for fit in fits] == ["Gamma"] * 3
    assert all(f["statistics"]["aic_Gamma"] < f["statistics"]["aic_LogNormal"] for f in fits)
    assert not any("no family fits" in note for f in fits for note in f["notes"])


def test_quantiles(run, examples):
    (fit,) = run(
        "fit", examples / "calls.csv", "--x handle --model quantiles:50,99.5 --json"
    ).json()
    handle = pd.read_csv(examples / "calls.csv").handle.dropna()
    expected = np.quantile(handle, [0.5, 0.995], method="inverted_cdf")
    assert [fit["params"][name] for name in ("p50", "p99.5")] == pytest.approx(expected, rel=0.02)


def test_every_family_is_offered():
    classes = {name: getattr(om, name) for name in om.__all__}
    families = {
        n for n, cls in classes.items() if isinstance(cls, type) and issubclass(cls, Family)
    }
    assert set(FAMILIES) == families - {"Family"}


@pytest.mark.parametrize("name", FAMILIES)
def test_a_family_has_the_mean_of_the_data(run, name):
    values = {"Bernoulli": [0, 1, 1], "Beta": [0.2, 0.3, 0.7]}.get(name, [1, 1, 2, 9, 14])
    model = "binomial:20" if name == "Binomial" else name
    result = run("fit", write("\n".join(map(str, ["x", *values]))), "--x x --save s --model", model)
    assert result.out.startswith(f"{name}: x\n") and "Note: too few events" in result.out
    assert om.load("s").mean == approx(np.mean(values))


def test_every_row_is_accounted_for(run):
    name = write("k,x\na,1\na,3\nb,5\n,7\nz,9\na,\na,oops\na,-2\na,1,1\n")
    result = run("fit", name, "--x x --by k --where k!=z --model gamma --skip-bad --json")
    account, *skipped = result.err.splitlines()
    assert account == "9 rows: 4 used, 1 filtered, 1 missing, 3 bad"
    assert sorted(line.split()[3].strip(",:") for line in skipped) == ["10", "8", "9"]
    a, b, unnamed = result.json()
    assert (a["n"], a["n_missing"], a["params"]) == (2, 1, {"shape": 4, "scale": 0.5})
    assert "at least 2 events" in b["status"] and not b["params"] and unnamed["key"] is None


def test_bad_rows_of_a_timed_regression_are_skipped_alone(run):
    rows = ["2026-01-01T00:00Z,a,b,50,800", "2026-01-01T01:00Z,a,b,-9999,1", ",a,b,55,1"]
    rows += ["1700-01-01T00:00Z,a,b,55,1", "2026-01-01T02:00Z,a,b,60,700"]
    rows += ["2026-01-01T03:00Z,a,b,70,300"]
    options = "--x T --y E --by k --by j --time t --every 1d --model changepoint:2p --skip-bad"
    result = run("fit", write("\n".join(["t,k,j,T,E", *rows])), options, "--json")
    assert result.err.startswith("6 rows: 3 used, 0 filtered, 1 missing, 2 bad")
    (fit,) = result.json()
    assert fit["key"] == ["a", "b", "2026-01-01T00:00:00+00:00"]
    assert fit["params"] == approx({"intercept": 2100, "slope": -25})


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        ("--x x --model gamma", 1, "data.csv, line 3, column 'x': -2"),
        ("--x nope --model gamma", 1, "no column 'nope'; there are 't', 'x'"),
        ("--x x --model gama", 2, "there is no model 'gama'"),
        ("--x x --model binomial", 2, "binomial:10"),
        ("--x x --model linear", 2, "linear needs --y"),
        ("--x x --x t --model normal", 2, "takes one --x"),
        ("--x x --model normal --every 1h", 2, "needs --time"),
        ("--x x --model normal --time t --every 1m", 2, "not a span"),
        ("--x x --model normal --time t --every 1d --tz UTC", 1, "leave out --tz"),
        ("--x x --model normal --where __import__('os')", 2, "not one comparison"),
        ("--x x --model binomial:0", 2, "trials must be"),
        ("--x x --model normal --time t --every 1d --tz Mars", 2, "no time zone 'Mars'"),
        ("--x x --model normal --model gamma", 2, "--model takes one value, but is given 2"),
        ("--x x --model normal --time t --every=1d --every 1h", 2, "--every takes one value"),
        ("--x x --model normal --time t --time x --time y", 2, "one column, or two"),
        ("--x x --model normal --time x --time t", 1, "the first must hold the dates"),
        ("--x x --model normal --time t --every 2mo", 2, "1mo, 3mo (or 1q) and 1y"),
        ("--x x --model normal --time t --source-tz Mars", 2, "no time zone 'Mars'"),
        ("--x x --model normal --counter", 2, "--counter needs --time"),
        ("--x x --model normal --time t --counter --time-weighted", 2, "not both"),
        ("--x x --model normal --time t --counter --w x", 2, "leave out --w"),
        ("--x x --model normal --time t --max-gap 1h", 2, "--max-gap needs"),
        ("--x x --model normal --time t --time-weighted --rollover 9", 2, "needs --counter"),
        ("--x x --y x --model linear", 2, "stands twice"),
        ("--x x --x x --y t --model linear", 2, "stands twice"),
        ("--x x --model normal --save p.png --plot ./p.png", 2, "the same file"),
        ("--x x --model normal --json --csv", 2, "not both"),
        ("--x x --model normal --plot p.doc", 2, ".png"),
        ("--x x --model normal --plot nowhere/p.png", 1, "no folder nowhere"),
        ("--x x --model normal --save data.csv", 1, "is not saved state"),
        ("absent.csv --x x --model normal", 1, "absent.csv: No such file"),
    ],
)
def test_an_error_names_its_cause_and_changes_nothing(run, options, status, message):
    text = "t,x\n2026-01-01,1\n2026-01-02,-2\n"
    save = "" if "--save" in options else "--save state"
    result = run("fit", save, write(text), options, status=status)
    assert message in result.err and not result.out
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"data.csv": text}


def test_no_rows_is_an_error_unless_they_are_a_shard_to_save(run):
    fit = "fit", write("x\n1\n2\n"), "--x x --model normal --where x>5"
    assert "nothing to fit in 2 rows: 0 used, 2 filtered" in run(*fit, status=1).err
    run(*fit, "--save state")
    assert om.load("state").n == 0


def test_unlike_or_damaged_states_are_refused(run):
    for model in "gamma", "normal":
        run("fit", write("x\n1\n3\n"), f"--x x --model {model} --save {model}")
    error = run("merge gamma normal --save both", status=1).err
    assert "normal does not merge with gamma: type differs" in error
    assert not Path("both").exists()
    Path("cut").write_bytes(Path("gamma").read_bytes()[:-3])
    assert "cut: saved state is truncated" in run("show cut", status=1).err
    assert "not saved state" in run("show data.csv", status=1).err


@pytest.mark.parametrize("flag", ["", "--csv", "--json"])
def test_show_opens_what_python_saved(run, flag):
    state = om.Grouped(om.Rolling(om.Moments(order=1), size=2))
    state.update_many([(1, "a")] * 3 + [None], [1000, 11, 13, 5])
    om.save(state, "state")
    assert "12.0" in run("show state", flag).out


def test_keys_stay_text(run):
    keys = ["\x1b[2J", "[bold]x[/]", "=1+1", "@SUM(A1)", "a;=1", "-5", "007", "$\\frac$"]
    pd.DataFrame({"k": keys * 2, "x": range(16)}).to_csv("data.csv", index=False)
    fit = "fit data.csv --x x --by k --model normal"
    table = run(fit, "--plot keys.svg").out
    assert "\\x1b[2J" in table and "[bold]x[/]" in table
    cells = {row[0] for row in csv.reader(io.StringIO(run(fit, "--csv").out))}
    assert cells >= {"\\x1b[2J", "'=1+1", "'@SUM(A1)", "a;'=1", "-5", "007"}
    assert {fit["key"] for fit in run(fit, "--json").json()} == set(keys)
    assert "\x1b" not in run("fit data.csv --x k --model normal", status=1).err


def test_a_terminal_gets_a_progress_bar_and_no_escapes_from_the_file(terminal):
    shown = terminal("fit - --x x --by k --model moments", typed="k,x\n\x1b[2J,1\n\x1b[2J,2\n")
    assert "bytes" in shown and "1.500" in shown
    assert "\\x1b[2J" in shown and "\x1b[2J" not in shown


def test_a_missing_extra_says_how_to_install_it(run, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: name not in ("matplotlib", "paho"))
    assert 'pip install ".[plot]"' in run("show s --plot p.png", status=1).err
    error = run("watch --mqtt :0 --topic t --x x --model gamma", status=1).err
    assert 'pip install ".[mqtt]"' in error
    monkeypatch.setattr(extras, "find_spec", lambda name: name != "click")
    message = 'Error: the command needs click: in a clone of online-mom, run pip install ".[cli]"'
    run("--help", status=message)


def test_help_loads_nothing_heavy(start, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imports = start("fit --help", stdout=subprocess.DEVNULL).end().err
    loaded = {line.split("|")[-1].strip() for line in imports.splitlines()}
    assert "click" in loaded and not loaded & {"scipy", "pyarrow", "river", "rich", "matplotlib"}


@pytest.mark.parametrize("model", ["moments", "quantiles", "linear --y wait", "gamma"])
def test_a_small_job_loads_no_large_library(start, examples, monkeypatch, model):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    job = start("fit", examples / "calls.csv", f"--x handle --by queue --model {model}").end()
    loaded = {line.split("|")[-1].strip() for line in job.err.splitlines()}
    assert "pyarrow" in loaded and not loaded & {"scipy.stats", "pandas", "polars"}


@pytest.mark.skipif(sys.platform == "win32", reason="a closed pipe is another error there")
def test_a_closed_pipe_ends_quietly(start, examples):
    options = "--x wait --model moments --csv"
    process = start("fit", examples / "calls.csv", options, stdout=subprocess.PIPE)
    process.child.stdout.close()
    assert not process.end(status=1).err


def test_the_samples_are_what_the_script_simulates(examples, tmp_path):
    script = tmp_path / "simulate.py"
    script.write_bytes((examples / script.name).read_bytes())
    runpy.run_path(str(script), run_name="__main__")
    for name in "calls.csv", "meter.csv", "retrofit.csv":
        assert (tmp_path / name).read_text() == (examples / name).read_text()


def test_the_sample_to_draw_is_bounded_and_even():
    sample = Reservoir(2, size=2000)
    for rows in np.array_split(np.arange(100_000.0), 37):
        sample.add([rows, -rows])
    x, y = sample.columns
    assert len(set(x)) == 2000 and (x == -y).all()
    assert np.histogram(x, 4, (0, 100_000))[0] == approx(500, abs=60)


@given(st.integers(1, 999), st.sampled_from(["seconds", "minutes", "hours", "days", "weeks"]))
def test_spans(count, unit):
    short = "min" if unit == "minutes" else unit[0]
    assert span(f"{count}{short}") == span(f"{count} {unit}") == timedelta(**{unit: count})
