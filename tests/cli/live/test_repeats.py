import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from online_mom.cli.live import remembered


def readings(count, value=lambda i: 10 + i % 3, modulus=10**9, **fields):
    return [{"seq": i % modulus, "x": value(i), **fields} for i in range(count)]


def noise(seed, choices=(10, 11, 12)):
    draw = random.Random(seed)
    return lambda _: draw.choice(choices)


@pytest.mark.parametrize("value", [lambda i: 10 + i % 3, lambda i: 7, lambda i: i % 2, noise(0)])
@pytest.mark.parametrize("retries", [1, 2])
def test_a_counter_that_comes_round(watch, value, retries):
    lines = readings(2000, value, 256)
    run = watch(id="seq").send([line for line in lines for _ in range(retries)])
    assert (run.state.n, run.tracker.repeats.count) == (2000, 2000 * (retries - 1))


def test_a_counter_of_another_length_across_restarts(watch, path):
    lines = readings(1000, modulus=100)
    for start in range(0, 1000, 170):
        run = watch(id="seq", path=path).send(lines[start : start + 170]).end()
    assert run.state.n == 1000


@pytest.mark.parametrize("seed", range(20))
def test_a_reboot_loses_nothing_though_its_first_readings_look_old(watch, seed):
    value = noise(seed)
    lines = [*readings(100, value), *readings(40, value), *readings(150, value)]
    state = watch(id="seq").send(lines).state
    assert (state.n, state.power_sum(1)) == (290, sum(line["x"] for line in lines))


@pytest.mark.parametrize("by", [(), ("meter",)])
def test_meters_that_share_their_ids(watch, by):
    pairs = zip(readings(300, meter="a"), readings(300, meter="b"), strict=True)
    lines = [line for pair in pairs for line in pair]
    assert watch(id="seq", by=by).send(lines).send(lines[-20:]).state.n == 600


def test_a_repeat_may_be_spelled_anew_and_one_with_a_unique_id_may_be_annotated(watch):
    assert watch(id="i").send(['{"i": 1, "x": 2}', '{"x":2,"i":1}']).state.n == 1
    assert watch(id="i").send([{"i": "f3a", "x": 2, "try": n} for n in (1, 2)]).state.n == 1


@given(st.lists(st.integers(0, 30), max_size=100), st.sampled_from([1, 3, 1000]))
def test_any_order_and_any_repeats_of_one_lap_count_once(watch, ids, variety):
    run = watch(id="seq").send([{"seq": i, "x": i % variety} for i in ids])
    assert run.state.n == len(set(ids))


@pytest.mark.parametrize("overlap", [1, 10, 255, 256, 257, 500, 700])
@pytest.mark.parametrize("value", [lambda i: 10 + i % 3, lambda i: i / 7])
def test_a_replay_over_several_laps_counts_once_or_is_refused(watch, path, overlap, value):
    lines = readings(1500, value, 256)
    watch(id="seq", path=path).send(lines[:700]).end()
    run = watch(id="seq", path=path).send(lines[700 - overlap :])
    assert run.state.n == (700 if run.tracker.repeats.refusal else 1500)


def test_a_replay_whose_end_cannot_be_found_is_refused(watch, path):
    lines = readings(1000, modulus=256)
    watch(id="seq", path=path).send(lines).end()
    run = watch(id="seq", path=path).send(lines)
    assert run.state.n == 1000 and "cannot be told" in str(run.tracker.repeats.refusal)


@pytest.mark.parametrize("first", [0, 30])
def test_a_replay_from_before_the_memory_is_refused(watch, path, monkeypatch, first):
    monkeypatch.setattr(remembered, "REMEMBERED", 50)
    watch(id="seq", path=path).send(readings(100)).end()
    run = watch(id="seq", path=path).send(readings(100)[first:])
    assert run.state.n == 100 and run.tracker.repeats.refusal.exact


def test_the_memory_is_bounded(watch, monkeypatch):
    monkeypatch.setattr(remembered, "REMEMBERED", 50)
    monkeypatch.setattr(remembered, "_LANDMARKS", 50)
    run = watch(id="seq").send(readings(5000))
    assert len(repr(run.tracker.repeats.dump())) < 6000
    assert not run.send(readings(5000)[1000:]).tracker.repeats.refusal.exact


def test_the_command_refuses_a_long_replay_and_keeps_what_came_before(start, tmp_path):
    rows = "".join(f"{i},{i % 7}\n" for i in range(100_001))
    process = start("watch --x x --id i --model moments").send(f"i,x\n{rows}{rows[:999]}")
    assert process.end(status=1).records[-1]["n"] == 100_001
    assert "line 100003 repeats an event" in process.err and "100,001 taken" in process.err


@pytest.mark.parametrize("lost", [{255}, {256}, {253, 254, 255, 256}, {255, 511}, {767}, {300}])
@pytest.mark.parametrize("value", [lambda i: 0, lambda i: 10 + i % 3])
def test_messages_lost_where_the_counter_comes_round(watch, lost, value):
    lines = [line for i, line in enumerate(readings(2000, value, 256)) if i not in lost]
    assert watch(id="seq").send(lines).state.n == len(lines)
