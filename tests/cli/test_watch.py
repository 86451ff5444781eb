import json
import os
import shutil
import signal
import sys
import time
from datetime import timedelta
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import online_mom as om
from online_mom.cli.job import Job
from online_mom.cli.live import pipe
from online_mom.cli.live.deliveries import Delivery, FeedReader
from tests.state.test_format_1 import FOLDER as FORMAT_1

WATCH = "watch --x x --model moments --refresh 50ms"
HOUR = timedelta(hours=1)
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and locks")


def events(ids):
    return "".join(json.dumps({"id": i, "x": i}) + "\n" for i in ids)


def test_bad_messages_are_reported_and_the_feed_goes_on(start):
    bad = [b"0}", b"[1]", b'{"x": "?"}', b'{"x": -1}', b"\xff", b"[" * 10**5, b'{"x": 1} {"x": 1}']
    lines = [*bad, b'{"x": 1}', b"", b'{"y": 1}', b'{"x": 50, "k": "z"}', b'{"X": "3"}']
    process = start("watch --x x --model gamma --where k!=z").send(b"\r\n".join(lines)).end()
    fit = process.records[-1]
    assert (fit["n"], fit["n_missing"], fit["params"]) == (2, 1, {"shape": 4, "scale": 0.5})
    assert all(f"line {line}" in process.err for line in range(1, 8))
    assert process.err.endswith("11 events: 3 taken, 1 filtered, 0 repeated, 7 bad\n")


def test_csv_is_answered_while_the_pipe_stays_open(start):
    process = start(WATCH, "--window 2").send("k;x\na;100\n").until_n(1)
    process.send('"a;9\na;1,5\nk;x\na;2').until_n(2).send(",5\n").end()
    assert process.records[-1]["params"]["mean"] == 2
    assert "line 3: a quote is never closed" in process.err and "1 bad" in process.err


def test_a_half_life_in_event_time_agrees_with_pandas(start, examples):
    with open(examples / "calls.csv") as file:
        options = "--x wait --by queue --model moments --time arrived --half-life 2h"
        records = start("watch", options, stdin=file).end().records
    calls = pd.read_csv(examples / "calls.csv", parse_dates=["arrived"])
    for fit, (queue, own) in zip(records[-3:], calls.groupby("queue"), strict=True):
        mean = own.wait.ewm(halflife="2h", times=own.arrived).mean().iloc[-1]
        assert (fit["key"], fit["params"]["mean"]) == (queue, approx(mean))


def test_a_window_by_arrival_empties_in_silence(start):
    start(WATCH, "--window 1s").send(events([1, 2])).until_n(2).until_n(0).end()


@posix
def test_signals_checkpoint_and_the_next_run_resumes(start, run, tmp_path):
    state = tmp_path / "feed.mom"
    arguments = WATCH, "--id id --checkpoint-every 1h --checkpoint", state
    first = start(*arguments).send(events(range(10)) + '{"x": 1').until_n(10)
    assert "in use by another watch" in run(*arguments, status=1).err
    first.end(signal.SIGTERM)
    second = start(*arguments).send(events(range(5, 20))).until_n(20).end(signal.SIGINT)
    assert "10 taken, 0 filtered, 5 repeated" in second.err
    (fit,) = run("show --json", state).json()
    assert (fit["n"], fit["params"]["mean"], om.load(state).n) == (20, 9.5, 20)
    before = state.read_bytes()
    for change, cause in ("--window 5", "type"), ("--where x>0", "where"):
        assert f"{cause} differs" in run(*arguments, change, status=1).err
    assert state.read_bytes() == before


@posix
def test_a_replay_after_kill_counts_each_event_once(start, tmp_path):
    state = tmp_path / "feed.mom"
    arguments = WATCH, "--id id --checkpoint-every 50ms --checkpoint", state
    first = start(*arguments).send(events(range(500)))
    first.until(lambda: state.exists() and om.load(state).n == 500).send(events(range(500, 9000)))
    first.end(signal.SIGKILL, status=-9)
    start(*arguments).send(events(range(10_000))).end()
    assert (om.load(state).n, om.load(state).mean) == (10_000, approx(4999.5))


@posix
def test_what_comes_after_a_signal_is_counted_or_left_in_the_pipe(start):
    theirs, ours = os.pipe()
    with open(theirs, "rb") as left, open(ours, "wb", buffering=0) as writer:
        process = start(WATCH, stdin=left)
        writer.write(events([0]).encode())
        process.until_n(1).child.send_signal(signal.SIGTERM)
        for i in range(1, 50):
            line = events([i]).encode()
            writer.write(line[:5])
            time.sleep(0.002)
            writer.write(line[5:])
        n = process.end().records[-1]["n"]
        writer.close()
        assert left.read().decode() == events(range(n, 50))


@pytest.mark.parametrize("value", ["null", '"?"'])
def test_a_feed_with_no_values_fails(start, value):
    process = start(WATCH).send(f'{{"x": {value}}}\n' * 3).end(status=1)
    assert "nothing to fit" in process.err


def test_a_serial_device_with_a_greeting_and_carriage_returns(start):
    process = start(WATCH).send("booting\r1.5\r2.5\r").until_n(2).end()
    assert process.records[-1]["params"]["mean"] == 2 and "1 bad" in process.err


def test_every_interval_is_printed_before_it_is_dropped(start, tmp_path):
    lines = "".join(json.dumps({"t": 10 * i, "x": i}) + "\n" for i in range(120))
    options = "--time t --every 1min --keep 3 --checkpoint"
    records = start(WATCH, options, tmp_path / "s").send(lines).end().records
    last = {fit["key"]: (fit["n"], fit["params"].get("mean")) for fit in records}
    assert last == {60.0 * i: (6, 6 * i + 2.5) for i in range(20)}
    assert om.load(tmp_path / "s").keys() == [1020, 1080, 1140]


def test_alarms_are_lines_of_their_own(start):
    values = [*np.tile([9.0, 10, 11, 10.5, 9.5], 20), 30, 10]
    lines = "".join(json.dumps({"k": "a", "t": i, "x": x}) + "\n" for i, x in enumerate(values))
    options = "--x x --by k --time t --model normal --alarm 0.999"
    alarm, *_, fit = start("watch", options).send(lines).end().records
    assert alarm == {
        "alarm": "unusual", "key": "a", "time": 100, "value": 30, "score": 1, "change": None
    }  # fmt: skip
    assert (fit["n"], fit["age"]) == (102, 0)


def test_twenty_keys_and_their_ages_fit_a_small_terminal(terminal, monkeypatch):
    monkeypatch.setenv("LINES", "24")
    monkeypatch.setenv("COLUMNS", "80")
    rows = "".join(f"meter{k:02},{600 * k + x},{x}\n" for k in range(20) for x in (1, 2, 6))
    shown = terminal(WATCH, "--by k --time t", typed=f"k,t,x\n{rows}", then=b"60 taken")
    table = click.unstyle(shown[shown.rindex("Moments: x") :]).splitlines()
    assert len(table) == 23 and max(map(len, table)) <= 80 and "more keys" not in shown
    assert table[2].split()[:4] == ["meter00", "3h", "3", "3.000"]
    assert table[20].split()[:2] == ["meter18", "10min"]


def test_a_terminal_gets_a_table_that_refreshes(terminal):
    typed = '{"k": "[red]\\u001b[2J", "x": 7}\nbad\n'
    shown = terminal(WATCH, "--by k", typed=typed, then=b"1 taken")
    assert shown.count("[red]\\x1b[2J") >= 2 and "\x1b[2J" not in shown
    assert "line 2: not one JSON object" in shown and '"params"' not in shown


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--window 5 --half-life 5", "not both"),
        ("--half-life 5 --time t", "as a span"),
        ("--topic t", "go together"),
        ("--every 1h --window 5", "takes no --window"),
        ("--keep 5", "need --every"),
        ("--alarm 99.9", "flags one event in 1,000"),
        ("--client-id me", "need --mqtt"),
        ("--window soon", "not a span"),
        ("--half-life 0", "must be a positive"),
    ],
)
def test_options_that_clash(run, options, message):
    assert message in run(WATCH, options, status=2).err


@pytest.mark.parametrize("lines", ['{"a": 1, "b": 2}\n', "a,b\n1,2\n"])
def test_a_field_that_is_not_there_is_named_at_once_and_at_the_end(start, lines):
    cause = "no column 'x'; there are 'a', 'b'"
    process = start(WATCH).send(lines)
    process.until(lambda: cause in process.err).end(status=1)
    assert process.err.endswith(f"{cause}\n")


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters())
TIMES = st.sampled_from(
    ["2026-01-01T00:00Z", "0001-01-01T00:00+05:00", "9999-12-31T23:59-05:00", "2026-01-01", 1e300]
)
VALUES = SCALARS | TIMES | st.lists(SCALARS, max_size=1)


@settings(max_examples=200)
@given(
    st.lists(st.fixed_dictionaries({"x": st.just(1) | VALUES, "k": VALUES, "t": TIMES | VALUES}))
)
def test_no_message_stops_the_feed_or_goes_uncounted(messages):
    job, state = Job(x=("x",), by=("k",), time="t"), om.Grouped(om.Decayed(om.Gamma(), HOUR))
    reader = FeedReader(lambda complaint: None, **job.wanted)
    if chunk := reader.chunk(Delivery([json.dumps(message) for message in messages])):
        job.feed(state, chunk, reader)
    assert state.n + state.n_missing + reader.tally.bad == len(messages)


CELLS = ["1", "2.5", "2,5", '"1,234"', "1.234", "NA", '"', "x", "", "1;2", "\0", "3\r4", " 5"]


@given(st.sampled_from(['{{"x": {}}}', "a,{}", "a;{}"]), st.lists(st.sampled_from(CELLS)))
def test_how_lines_are_batched_changes_nothing(form, cells):
    lines = [form.format(cell) for cell in ["1" if "{{" in form else "x", *cells]]

    def read(deliveries):
        said = []
        reader = FeedReader(said.append, numbers=["x"])
        chunks = [reader.chunk(Delivery(texts)) for texts in deliveries]
        return np.concatenate([chunk.numbers["x"] for chunk in chunks]), said, vars(reader.tally)

    np.testing.assert_equal(read([lines]), read([[line] for line in lines]))


def test_an_endless_line_is_dropped_and_not_held(monkeypatch):
    monkeypatch.setattr(pipe, "LONGEST", 10)
    feed, delivery = pipe.Pipe("utf-8"), Delivery()
    for piece in b"a\nb", *[b"b" * 8] * 100:
        feed._split(piece, delivery)
    assert len(feed._rest) <= 11
    feed._split(b"b\nc\n", delivery)
    assert (delivery.texts, list(delivery.broken)) == (["a", "", "c"], [1])


@pytest.mark.parametrize(
    ("name", "options", "counts"),
    [
        ("ids", "--x x --by q --model gamma --id id", [11, 11]),
        ("window", "--x T --y x --model linear --time t --window 30s", [24]),
        ("best", "--x x --model best --half-life 10", [24]),
    ],
)
def test_a_checkpoint_of_format_1_resumes(start, tmp_path, name, options, counts):
    """Release 0.1.0 wrote it after events 1 to 20. Here 19 and 20 come again."""
    state = Path(shutil.copy(FORMAT_1 / f"watch-{name}.checkpoint", tmp_path))
    fields = [
        {"id": i, "q": "ab"[i % 2], "x": i * i, "T": i % 5, "t": 1.7e9 + i} for i in range(19, 23)
    ]
    lines = "".join(json.dumps(event) + "\n" for event in fields)
    records = start("watch", options, "--checkpoint", state).send(lines).end().records
    assert [fit["n"] for fit in records[-len(counts) :]] == counts
    assert om.load(state).n == sum(counts)


def test_intervals_follow_the_source_zone(start):
    process = start("watch --x v --model moments --time t --source-tz Europe/Berlin --every 1d")
    records = process.send("t,v\n2025-03-01 00:30,1\n").end().records
    assert records[-1]["key"] == "2025-03-01T00:00:00+01:00"


@pytest.mark.parametrize("more", ["", "--by k --time-weighted"])
def test_going_on_from_the_intervals_of_fit(run, start, tmp_path, more):
    (tmp_path / "old.csv").write_text("k,t,v\na,0,1\na,90000,2\na,180000,3\n")
    options = f"--x v --model moments --time t --every 1d {more}"
    run("fit old.csv", options, "--save s")
    arguments = "watch", options, "--checkpoint", tmp_path / "s"
    assert "larger --keep" in start(*arguments, "--keep 2").end(status=1).err
    start(*arguments).send("k,t,v\na,270000,4\n").end()
    assert len(run("show s --json").json()) == 4


def test_intervals_saved_without_a_zone_go_on_as_utc(start, tmp_path):
    arguments = "watch --x v --model moments --time t --every 1d --checkpoint", tmp_path / "s"
    start(*arguments).send("t,v\n2025-03-01T10:00Z,1\n").end()
    process = start(*arguments, "--source-tz Europe/Berlin --tz UTC")
    assert process.send("t,v\n2025-03-01 12:00,1\n").end().records[-1]["n"] == 2
