"""Whole processes, start-up included. ONLINE_MOM_CSV_MB=1000 gives the file its full size."""

import json
import os
import subprocess
import sys
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
MEGABYTES = int(os.getenv("ONLINE_MOM_CSV_MB", "200"))
EVENTS = 1_000_000
COMMAND = [sys.executable, "-m", "online_mom"]
GROUPED = ["--x", "handle", "--by", "queue", "--model", "gamma", "--json"]
PANDAS = """
import sys, pandas
groups = pandas.read_csv(sys.argv[1], {}).groupby("queue", observed=True).handle
print((groups.mean() ** 2 / groups.var(ddof=0)).to_json(double_precision=15))
"""
USED = "usecols=['queue', 'handle'], dtype={'queue': 'category', 'handle': 'float64'}"
FORMS = {
    "pandas, plain": "",
    "pandas, usecols": USED,
    "pandas, usecols and the pyarrow engine": f"{USED}, engine='pyarrow'",
}
POLARS = """
import json, sys, polars as pl
shape = pl.col("handle").mean() ** 2 / pl.col("handle").var(ddof=0)
print(json.dumps(dict(pl.scan_csv(sys.argv[1]).group_by("queue").agg(shape).collect().rows())))
"""
SCRIPTS = {name: PANDAS.format(form) for name, form in FORMS.items()} | {"polars": POLARS}
# A child starts with its parent's peak of memory, so a small parent stands between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def output(*command, source=os.devnull):
    with open(source) as stdin:
        return subprocess.run(
            command, stdin=stdin, capture_output=True, check=True, cwd=ROOT
        ).stdout


def simulated_calls(count):
    random = np.random.default_rng(0)
    arrived = np.datetime64("2026-01-01") + np.arange(count).astype("m8[s]")
    columns = {
        "arrived": arrived.astype(str).tolist(),
        "queue": [f"queue{k}" for k in random.integers(100, size=count)],
        "outcome": random.choice(["AGENT", "HANG"], count).tolist(),
        "wait": random.poisson(40, count).tolist(),
        "handle": random.gamma(2, 100, count).round(2).tolist(),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The same 100,000 calls over and over: in a large CSV, one a tenth its size, and two feeds."""
    calls = simulated_calls(100_000)
    header = ",".join(calls[0]) + "\n"
    rows = "".join(",".join(map(str, call.values())) + "\n" for call in calls)
    objects = "".join(json.dumps(call) + "\n" for call in calls)
    tenth = max(1, round(MEGABYTES * 1e5 / len(rows)))
    contents = {
        "large": [header, *[rows] * 10 * tenth],
        "tenth": [header, *[rows] * tenth],
        "CSV": [header, *[rows] * (EVENTS // len(calls))],
        "JSON Lines": [objects] * (EVENTS // len(calls)),
    }
    folder = tmp_path_factory.mktemp("calls")
    for name, pieces in contents.items():
        with (folder / name).open("w") as file:
            file.writelines(pieces)
    yield folder
    for name in contents:
        (folder / name).unlink()


@pytest.fixture
def report(capsys):
    def report(line):
        with capsys.disabled():
            print(f"\n{line}")

    return report


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_a_grouped_fit(race, files, library):
    path, printed = files / "large", {}

    def theirs(script):
        printed["theirs"] = output(sys.executable, "-c", script, path)

    race(
        f"`fit` {path.stat().st_size / 1e6:,.0f} MB of CSV by 100 keys, beside {library}",
        lambda: printed.update(ours=output(*COMMAND, "fit", path, *GROUPED)),
        {form: partial(theirs, script) for form, script in SCRIPTS.items() if library in form},
    )
    shapes = {fit["key"]: fit["params"]["shape"] for fit in json.loads(printed["ours"])}
    assert shapes == pytest.approx(json.loads(printed["theirs"]), rel=1e-9)


@pytest.mark.parametrize("model", ["moments", "quantiles", "linear --y wait", "gamma"])
def test_a_small_file(race, files, tmp_path, model):
    path = tmp_path / "calls.csv"
    with (files / "tenth").open() as file:
        path.write_text("".join(islice(file, 11)))
    race(
        f"`fit` 10 rows of CSV, `{model.split()[0]}`",
        lambda: output(*COMMAND, "fit", path, "--x", "handle", "--model", *model.split()),
        {"pandas": lambda: output(sys.executable, "-c", PANDAS.format(""), path)},
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_memory(files, report):
    for path in files / "tenth", files / "large":
        peak = int(output(sys.executable, "-c", PEAK, *COMMAND, "fit", path, *GROUPED)) * 1024
        report(f"fit {path.stat().st_size / 1e6:,.0f} MB: {peak / 1e6:.0f} MB at the peak")


def test_help(benchmark, report):
    benchmark.pedantic(output, (*COMMAND, "--help"), rounds=3)
    report(f"--help: {benchmark.stats.stats.min:.2f} s")


@pytest.mark.parametrize("kind", ["JSON Lines", "CSV"])
def test_watch(benchmark, report, files, kind):
    data = (files / kind).read_bytes()
    options = {"input": data, "capture_output": True, "check": True, "cwd": ROOT}
    done = benchmark.pedantic(subprocess.run, ([*COMMAND, "watch", *GROUPED],), options)
    assert f"{EVENTS:,} taken".encode() in done.stderr
    rate = EVENTS / benchmark.stats.stats.min
    report(f"watch, {kind} from a pipe: {rate:,.0f} events a second")
