import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import online_mom as om

TOPICS = ("#",)


def test_bare_numbers_on_a_pipe(watch):
    run = watch().send(["", "1.5", " 2.5e0 ", "oops", "5"])
    assert (run.state.n, run.state.mean, len(run.said)) == (3, 3, 1)


@pytest.mark.parametrize(
    ("job", "n", "total"),
    [
        ({"x": ("temp",)}, 2, 43),
        ({"x": ("hall/temp",)}, 1, 21),
        ({"x": ("value",)}, 3, 103),
        ({"x": ("anything",), "by": ("topic",)}, 3, 103),
    ],
)
def test_a_bare_value_goes_by_the_name_of_its_topic(watch, job, n, total):
    messages = ("hall/temp", "21"), ("hall/damp", "60"), ("attic/temp", '"22"')
    state = watch(topics=TOPICS, **job).publish(*messages).state
    state = state.total() if "by" in job else state
    assert (state.n, state.power_sum(1)) == (n, total)


def test_a_table_of_one_column_is_not_taken_for_bare_numbers(watch):
    assert watch(x=("temp_f",)).send(["Temp F", "1", "3"]).state.mean == 2


def test_a_bare_status_beside_objects_is_no_reading(watch):
    run = watch(topics=TOPICS, by=("topic",)).publish(("a", {"x": 5}), ("a/online", "1"))
    assert run.state.n == 1


def test_nested_fields_serve_every_option(watch):
    lines = [{"E": {"P": [0, p], "on": p > 1}, "dev": {"id": "a"}} for p in (1, 2, 4)]
    run = watch(x=("e.p.1",), by=("dev.id",), where=("E.on=true",)).send(lines)
    assert run.state["a"].mean == 3


def test_a_missing_field_lists_the_nested_ones(watch):
    run = watch(x=("Power",), topics=TOPICS).publish(("t", {"ENERGY": {"Power": 1}}))
    assert "'ENERGY.Power'" in run.said[0]


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("abA."), inner),
    max_leaves=6,
)


@given(st.lists(JSON.map(json.dumps) | st.text(min_size=1).filter(str.strip), min_size=1))
def test_no_payload_stops_the_feed_or_goes_uncounted(watch, payloads):
    run = watch(x=("a.b",), id="a.a", topics=TOPICS).send(payloads, ["t"] * len(payloads))
    state, tally = run.state, run.decoder.reader.tally
    assert state.n + state.n_missing + tally.bad + run.tracker.repeats.count == len(payloads)


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=5), st.floats(-1e9, 1e9))
def test_a_path_finds_its_value(watch, steps, value):
    payload = value
    for step in reversed(steps):
        payload = {step: payload, "other": [1, {"a": 2}]}
    assert watch(x=(".".join(steps),)).send([payload]).state.mean == value


def test_readings_are_held_by_key_and_across_a_restart(watch, path):
    job = {"x": ("temp",), "y": "kw", "by": ("topic.0",), "topics": TOPICS, "path": path}
    first = watch(om.LinearRegression(), **job)
    first.publish(("a/temp", "1"), ("b/kw", "99"), ("b/temp", "10"), ("a/kw", "3"), ("a/temp", "2"))
    run = watch(om.LinearRegression(), **job)
    run.publish(("a/kw", "5"), ("b/kw", "0"), ("b/temp", "20"), ("b/kw", "10"))
    assert [run.state[key].params["temp"] for key in "ab"] == approx([2, 1])
    assert (run.state.n, run.state.n_missing) == (4, 1)


def test_one_field_name_on_two_topics(watch):
    run = watch(om.LinearRegression(), x=("out:v",), y="meter:v", topics=TOPICS)
    run.publish(("out", {"v": 1}), ("meter", {"v": 7}), ("out", {"v": 2}), ("meter", {"v": 10}))
    assert run.state.params["out:v"] == approx(3)


@pytest.mark.parametrize("second", [{"x": None}, {"x": 2, "y": 2}])
def test_no_stale_reading_stands_in_for_a_missing_one(watch, second):
    run = watch(om.LinearRegression(), y="y").send([{"x": 1}, second, {"y": 5}])
    assert (run.state.n, run.state.n_missing) == (len(second) - 1, 1)


def test_a_code_for_no_value_is_a_bad_event(watch):
    run = watch().send(["-9999", "20", "-9999", "-127", "22"])
    assert run.state.n == 2 and len(run.said) == 3 and "--missing -9999" in run.said[0]
    assert watch().send(["999", "998", "999"]).state.n == 3


def test_a_wrong_name_is_answered_with_the_right_one(watch):
    assert "add .0" in watch(x=("E.Power",)).send([{"E": {"Power": [45, 12]}}]).said[0]
    assert "'E.Power'" in watch(x=("Power",)).send([{"E": {"Power": 45}}]).said[0]
