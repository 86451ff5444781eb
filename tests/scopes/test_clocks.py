"""Times that are wrong, and clocks that change."""

import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om

ERASABLE = pytest.mark.parametrize(
    "scope",
    [
        om.Rolling(om.Moments(), period=600),
        om.Decayed(om.Moments(), half_life=600),
        om.Tumbling(om.Moments(), period=600, keep=6),
    ],
    ids=lambda scope: type(scope).__name__,
)


def fed_until(scope, end):
    scope = scope.clone()
    scope.update_many(np.linspace(0, 2, 200), t=end - np.arange(200)[::-1])
    return scope


@ERASABLE
@pytest.mark.parametrize("age", [0, 86400 * 400])
def test_a_time_a_day_ahead_is_refused(scope, age):
    now = time.time()
    scope = fed_until(scope, now - age)
    before = om.dumps(scope)
    with pytest.raises(om.InvalidObservation, match="future"):
        scope.update(999, t=now + 86400)
    with pytest.raises(om.InvalidObservation, match=r"position 1 .*future"):
        scope.update_many([1, 999, 1], t=[now, now + 86400, now])
    assert om.dumps(scope) == before


@ERASABLE
def test_a_first_event_a_day_ahead(scope):
    now = time.time()
    stray, live = scope.clone(), fed_until(scope, now)
    stray.update(999, t=now + 86400)
    for a, b in (stray, live), (live, stray):
        with pytest.raises(om.IncompatibleState, match="future"):
            a + b
    with pytest.raises(om.InvalidObservation, match=r"position 0 .*future"):
        scope.clone().update_many([999, 1, 2], t=[now + 86400, now, now])
    by_batch = stray.clone(include_attributes=True)
    by_batch.update_many([1], t=[now])
    stray.update(1, t=now)
    for own in stray, by_batch:
        assert (own.n, own.n_missing, own._plain().mean) == (1, 1, 1)


@ERASABLE
def test_zones_history_and_simulations_are_taken(scope):
    now = time.time()
    for end, later in (now, now + 13 * 3600), (1e9, 1.2e9), (now + 1e7, now + 1e7 + 86400):
        own = fed_until(scope, end)
        own.update(999, t=later)
        assert (own[later] if hasattr(own, "keep") else own.get()).mean == pytest.approx(999)


def test_a_time_that_erases_nothing_is_taken():
    window = fed_until(om.Rolling(om.Moments(), period=timedelta(days=30)), time.time())
    window.update(999, t=time.time() + 86400)
    assert window.n == 201


@pytest.mark.parametrize("period", [1 / 30, 1 / 3, 0.0000015, 1 / 7])
@pytest.mark.parametrize("start", [datetime(2024, 5, 1, tzinfo=UTC), 1714521600.0])
def test_each_key_finds_its_own_interval(period, start):
    steps = np.arange(200) * period * 1.37
    times = [start + (timedelta(seconds=s) if isinstance(start, datetime) else s) for s in steps]
    tumbling = om.Tumbling(om.Moments(), period)
    tumbling.update_many(range(200), t=times)
    assert [tumbling[key].mean for key in tumbling] == list(tumbling.to_frame()["mean"].dropna())


CHANGES = [
    ("America/New_York", "2024-11-03T06:00Z"),
    ("America/New_York", "2024-03-10T07:00Z"),
    ("Pacific/Chatham", "2024-04-06T14:00Z"),
    ("Pacific/Chatham", "2024-09-28T14:00Z"),
    ("Australia/Lord_Howe", "2024-04-06T15:00Z"),
    ("America/Havana", "2024-11-03T05:00Z"),
    ("America/Sao_Paulo", "2018-02-18T02:00Z"),
]


@given(
    st.sampled_from(CHANGES),
    st.sampled_from([10, 20, 30, 40, 45, 60, 90, 120, 180, 1440]),
    st.integers(1, 5),
)
def test_an_interval_is_one_stretch_and_keep_is_exact(change, minutes, keep):
    zone, moment = change
    times = datetime.fromisoformat(moment).timestamp() + 300 * np.arange(-60, 60)
    every = om.Tumbling(om.Moments(), minutes * 60, tz=zone)
    last = every.clone({"keep": keep})
    for i, t in enumerate(times):
        every.update(i, t=t)
        last.update(i, t=t)
        assert list(last) == list(every)[-keep:]
    assert all(m.max - m.min + 1 == m.n for m in every.values())
