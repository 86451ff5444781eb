from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import online_mom as om
from online_mom.reports.fits import fits_of

START, MONTH, SPAN = 1.7e9, 30 * 86400, timedelta(minutes=10)
SCOPES = {
    "window": (om.Rolling(om.Moments(), period=SPAN), None),
    "decay": (om.Decayed(om.Moments(), SPAN), None),
    "intervals": (om.Tumbling(om.Moments(), SPAN, keep=1000), None),
    "time-weighted": (om.Moments(), "time-weighted"),
    "counter": (om.Moments(), "counter"),
}


def minutes(count, key="a"):
    return [{"k": key, "t": START + 60 * i, "x": 11 + i * i} for i in range(count)]


def summary(state):
    return state.to_frame()[["n", "mean"]].to_numpy()


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("place", [0, 1, 20, 38])
@pytest.mark.parametrize("ahead", [MONTH, 200 * MONTH])
def test_a_lone_jump_is_bad_and_changes_nothing(watch, path, scope, place, ahead):
    template, readings = SCOPES[scope]
    job = {"time": "t", "by": ("k",), "readings": readings}
    right = minutes(40)
    expected = watch(template, **job).tracker.state
    for line in right:
        expected.update("a", line["x"], t=line["t"])
    wrong = {"k": "a", "t": START + ahead, "x": 500}
    first = watch(template, path, **job).send([*right[:place], wrong])
    second = watch(template, path, **job).send(right[place:]).end()
    (complaint,) = first.said + second.said
    assert f"line {place + 1}, column 't': the time jumps" in complaint
    assert summary(second.state) == approx(summary(expected), nan_ok=True)


@given(st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([0, 1, 60, 7200, MONTH]))))
def test_a_feed_in_order_loses_nothing_whatever_its_gaps(watch, steps):
    lines, t = [], 1e9
    for key, gap in steps:
        lines.append({"k": key, "t": (t := t + gap), "x": 1})
    run = watch(SCOPES["decay"][0], time="t", by=("k",)).send(lines).end()
    assert (run.state.n, run.said) == (len(lines), [])


@pytest.mark.parametrize("others", [0, 5])
def test_a_first_reading_from_an_unset_clock_is_not_held_for_decades(watch, others):
    lines = [*minutes(others, "b"), {"k": "a", "t": 12, "x": 500}, *minutes(5)]
    run = watch(time="t", by=("k",), readings="time-weighted").send(lines)
    assert run.state["a"].get().mean == approx((11 + 12 + 15 + 20) / 4) and len(run.said) == 1


def test_a_wrong_time_does_not_spoil_the_ages_of_a_plain_fit(watch):
    lines = [{"k": "a", "t": START + MONTH, "x": 1}, *minutes(3), *minutes(5, "b")]
    assert watch(time="t", by=("k",)).send(lines).view.ages == {("a",): 120, ("b",): 0}


def test_a_waiting_event_is_in_the_checkpoint(watch, path):
    lines = [*minutes(5), {"t": START + MONTH, "x": 7}]
    watch(SCOPES["window"][0], path, time="t").send(lines).end()
    assert om.load(path).get().mean == 7


def test_a_quiet_keys_window_ages_but_still_takes_its_delayed_events(watch):
    run = watch(SCOPES["window"][0], time="t", by=("k",)).send([*minutes(3), *minutes(113, "b")])
    assert (run.state["a"].n, run.state["b"].n) == (0, 10)
    assert run.view.ages == {("a",): 6600, ("b",): 0}
    assert run.send(minutes(113)[3:]).state["a"].n == 10 and not run.state.n_late


def test_a_wrong_time_on_a_quiet_key_does_not_age_the_others(watch):
    wrong = {"k": "a", "t": START + MONTH, "x": 1}
    run = watch(SCOPES["window"][0], time="t", by=("k",)).send([wrong, *minutes(30, "b")])
    assert run.state["b"].n == 10 and len(run.end().said) == 1


def test_a_held_reading_lasts_until_the_feeds_present(watch):
    lines = [("a", 0, 10), ("a", 100, 40), ("b", 300, 1)]
    run = watch(time="t", by=("k",), readings="time-weighted")
    run.send([dict(zip("ktx", line, strict=True)) for line in lines])
    assert run.state["a"].get().mean == approx((10 * 100 + 40 * 200) / 300)
    run.send([{"k": "a", "t": 200, "x": 0}, {"k": "a", "t": 250}, {"k": "b", "t": 400, "x": 1}])
    assert run.state["a"].get().mean == approx((10 * 100 + 40 * 100) / 400)


def test_by_time_every_reading_of_a_pair_starts_a_stretch(watch):
    lines = [{"t": 0, "x": 1}, {"t": 0, "y": 10}, {"t": 30, "x": 2}, {"t": 60, "y": 20}]
    run = watch(om.LinearRegression(), y="y", time="t", readings="time-weighted")
    fit = run.send([*lines, {"t": 90, "y": 0}]).state.get()
    assert fit.params["x"] == approx((10 + 20) / 2 - 10)


def alone(watch, scope, lines, **job):
    template, readings = SCOPES[scope]
    return watch(template, time="t", readings=readings, **job).send(lines).end()


def fits(state, key=None):
    """Those of one key, or of a state that has no keys."""
    own = [fit for fit in fits_of(state) if key is None or fit.keys[0] == key]
    return [(fit.n, fit.estimate and approx(fit.estimate.params["mean"])) for fit in own]


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("offset", [7200, 12 * MONTH])
@pytest.mark.parametrize(
    ("keys", "sign"), [("abc", 1), ("cab", 1), ("ac", 1), ("cccab", 1), ("abc", -1), ("ac", -1)]
)
def test_a_key_on_another_clock_leaves_every_key_right(watch, scope, offset, keys, sign):
    rows = [minutes(40, key) for key in keys]
    lines = [
        line | {"t": line["t"] + sign * offset * (line["k"] == "c")}
        for row in zip(*rows, strict=True)
        for line in row
    ]
    state = alone(watch, scope, lines, by=("k",)).state
    for key in set(keys):
        own = [line for line in lines if line["k"] == key]
        assert fits(state, key) == fits(alone(watch, scope, own).state)


def test_the_present_never_follows_a_stray_key_and_a_quiet_one_still_ages(watch):
    run = watch(SCOPES["window"][0], time="t", by=("k",)).send(minutes(1, "quiet"))
    for line in minutes(30):
        assert run.send([line, line | {"k": "c", "t": line["t"] + 12 * MONTH}]).state["a"].n
    assert (run.state["quiet"].n, run.state["a"].n, run.state["c"].n) == (0, 10, 10)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("by", [(), ("k",)])
@pytest.mark.parametrize("wrong", [{20, 22}, {20, 21}, {0, 1}, set(range(10, 30))])
def test_a_key_recovers_from_several_wrong_times(watch, path, scope, by, wrong):
    template, readings = SCOPES[scope]
    job = {"time": "t", "by": by, "readings": readings}
    lines = [own | {"t": own["t"] + MONTH * (i in wrong)} for i, own in enumerate(minutes(50))]
    first = watch(template, path, **job).send(lines[: max(wrong) + 2]).end()
    second = watch(template, path, **job).send(lines[max(wrong) + 2 :]).end()
    right = [line for i, line in enumerate(lines) if i not in wrong]
    assert fits(second.state) == fits(alone(watch, scope, right, by=by).state)
    assert len(first.said + second.said) == len(wrong)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("unset", [[5, 65], [946684800], [946684800 + i for i in range(20)]])
def test_times_from_before_a_clock_was_set_are_bad(watch, scope, unset):
    run = alone(watch, scope, [*({"t": t, "x": 1} for t in unset), *minutes(30)])
    assert fits(run.state) == fits(alone(watch, scope, minutes(30)).state)
    assert len(run.said) == len(unset)


def test_nothing_is_put_by_for_a_key_whose_steps_are_always_long(watch):
    run = alone(watch, "window", [{"t": START + 3600 * i, "x": 1} for i in range(30)])
    ((*_, marks),) = run.tracker.dump(with_ids=True)[1]["setbacks"]["courses"]
    assert not marks
