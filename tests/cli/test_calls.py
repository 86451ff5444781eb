import io
from pathlib import Path

import pandas as pd
import pytest

COLUMNS = "--time arrived --wait wait --handle handle"
LOG = f"{COLUMNS} --abandoned outcome==HANG"


@pytest.fixture
def log(examples):
    return examples / "calls.csv"


@pytest.mark.parametrize("picture", ["", "--plot calls.png"])
def test_the_report_is_that_of_pandas(run, log, picture):
    records = run("calls", log, LOG, "--by queue --within 1min --json", picture).json()
    for record, (queue, own) in zip(records, pd.read_csv(log).groupby("queue"), strict=True):
        answered = own[own.outcome == "AGENT"]
        assert (record["key"], record["statistics"]["answered"]) == (queue, len(answered))
        expected = (answered.wait <= 60).sum() / len(own), answered.handle.mean()
        assert (record["params"]["service_level"], record["params"]["aht"]) == pytest.approx(
            expected
        )
    assert Path("calls.png").exists() == bool(picture)


def test_each_interval_is_a_line(run, log):
    first = pd.read_csv(log).query("arrived < '2026-03-02 09'")
    line = run("calls", log, LOG, "--every 1h").out.splitlines()[1].split()
    assert line[:4] == ["2026-03-02", "08:00", str(len(first)), str(first.handle.count())]


def test_the_plan(run, log):
    plan = "--plan --by queue --shrinkage 0.5"
    rows = pd.read_csv(io.StringIO(run("calls", log, LOG, plan, "--csv --plot plan.svg").out))
    assert rows.calls.sum() == pytest.approx(3000, rel=0.02)
    assert (rows.agents == 2 * rows.on_phones).all() and (rows.service_level >= 0.8).all()
    assert "service level promised" in Path("plan.svg").read_text()
    assert [row["agents"] for row in run("calls", log, LOG, plan, "--json").json()] == [
        *rows.agents
    ]


def test_an_export_with_clocks_and_a_flag(run):
    Path("log.csv").write_text(
        "day;at;wait;handle;lost\n13.03.2026;09:00:05;0:00:10;0:03:00;0\n"
        "13.03.2026;09:10:00;0:01:00;;1\n13.03.2026;09:20:00;-5;0:02:00;0\n"
    )
    words = "calls log.csv --time day --time at --wait wait --handle handle --abandoned lost"
    assert "line 4, column 'wait'" in run(words, status=1).err
    params = run(words, "--skip-bad --json --plot one.png").json()[0]["params"]
    assert (params["service_level"], params["aht"], params["patience"]) == (0.5, 180, 70)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (f"{COLUMNS} --abandoned outcome==LOST", 1, "no call meets --abandoned"),
        (f"{COLUMNS} --abandoned outcome<>HANG", 2, "--abandoned 'outcome<>HANG' is not one"),
        (f"{LOG} --shrinkage 0.3", 2, "need --plan"),
        (f"{LOG} --plan --target 80", 2, "such as 0.8"),
        (f"{LOG} --plan --every 7h", 2, "divide a day"),
    ],
)
def test_mistakes(run, log, words, status, cause):
    assert cause in run("calls", log, words, status=status).err


def test_a_column_that_is_blank_for_one_kind_of_call(run, tmp_path):
    rows = [
        f"2026-03-02 09:00:{i:02},5,{'' if i % 4 == 0 else 60},{'Y' * (i % 4 == 0)}"
        for i in range(40)
    ]
    (tmp_path / "log.csv").write_text("\n".join(["t,wait,handle,lost", *rows]))
    command = "calls log.csv --time t --wait wait --handle handle --json --abandoned"
    assert "COLUMN==Y" in run(command, "lost", status=1).err
    assert run(command, "lost==Y").json()[0]["params"]["service_level"] == 0.75
