import heapq
import math
from datetime import timedelta

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

import online_mom as om
from online_mom.callcenter import Calls, Patience, staffing
from tests.callcenter.simulation import from_few_days, queue

RATE, HANDLE = 61.75 / 1800, 202.9002


def fed(model, values):
    model.update_many(values)
    return model


@mp.workdps(40)
def chain(agents, load, patience=mp.inf):
    """The chance of a wait and the mean queue, by summing the birth and death chain."""
    terms = [mp.mpf(1)]
    while len(terms) <= agents or terms[-1] > 1e-25 * terms[agents]:
        k = len(terms)
        terms.append(terms[-1] * load / (min(k, agents) + max(k - agents, 0) / mp.mpf(patience)))
    total, busy = mp.fsum(terms), terms[agents:]
    return float(mp.fsum(busy) / total), float(mp.fdot(enumerate(busy)) / total)


def test_the_banks_busy_half_hour():
    s = staffing(RATE, HANDLE, target=0.8, within=20)
    assert s.agents == 10
    assert (s.p_wait, s.service_level) == pytest.approx((0.215774, 0.840086), abs=5e-7)
    assert s.mean_wait == pytest.approx(14.404, abs=5e-4)
    assert staffing(61.75, HANDLE, per=1800) == s


def test_variable_handling_lengthens_only_the_mean_wait(served):
    at = served.arrived.dt
    times = served.handle[(at.hour == 10) & (at.minute < 30) & ~at.day_of_week.isin([4, 5])]
    for handle in om.Moments(), om.Gamma(), om.Rolling(om.Moments(), size=10**5):
        s = staffing(RATE, fed(handle, times))
        assert (s.agents, s.service_level) == pytest.approx((10, 0.840086), abs=2e-6)
        assert s.mean_wait == pytest.approx(16.739, abs=1e-3)
    exponential = fed(om.Exponential(), times)
    assert staffing(RATE, exponential).mean_wait == pytest.approx(14.404, abs=1e-3)


@pytest.mark.parametrize(
    ("agents", "load"), [(1, 0.3), (3, 1e-6), (150, 140.5), (1001, 970.0), (10_000, 9_900.25)]
)
def test_erlang_c(agents, load):
    s = staffing(load, 1, agents=agents)
    assert (s.p_wait, s.mean_wait * load) == pytest.approx(chain(agents, load), rel=1e-11, abs=0)


@pytest.mark.parametrize(
    ("agents", "load", "patience"),
    [
        (1, 0.5, 2.0),
        (10, 7.0, 1e-4),
        (10, 7.0, 1e11),
        (10, 10.0, 3.0),
        (10, 25.0, 40.0),
        (5, 2_000.0, 1e-3),
        (10_000, 9_950.0, 1.7),
        (10_000, 10_300.0, 1.7),
        (4_000, 10_000.0, 1e-5),
    ],
)
def test_erlang_a(agents, load, patience):
    s = staffing(load, 1, patience=patience, agents=agents)
    p_wait, waiting = chain(agents, load, patience)
    expected = p_wait, waiting / load, waiting / load / patience
    assert (s.p_wait, s.mean_wait, s.p_abandon) == pytest.approx(expected, rel=1e-10, abs=0)


@pytest.mark.parametrize("agents", [6, 9])
def test_erlang_a_against_a_simulation(agents):
    wait, abandoned = queue(agents, RATE, HANDLE, 347.7, 400_000)
    patience = Patience()
    patience.update_many(wait, abandoned)
    assert patience.mean == pytest.approx(347.7, rel=0.02)
    s = staffing(RATE, HANDLE, patience=347.7, agents=agents)
    seen = np.array([(wait <= 20) & ~abandoned, wait > 0, wait, abandoned])
    errors = seen.reshape(4, 40, -1).mean(axis=2).std(axis=1) / math.sqrt(39)
    expected = np.array([s.service_level, s.p_wait, s.mean_wait, s.p_abandon])
    assert (abs(seen.mean(axis=1) - expected) < 3.5 * errors).all()
    assert (errors < 0.02 * expected).all()
    assert staffing(RATE, HANDLE, patience=patience) == staffing(
        RATE, HANDLE, patience=patience.mean
    )


@pytest.mark.parametrize("load", [7, 10_000])
def test_endless_patience_is_erlang_c(load):
    assert staffing(load, 1, within=0.1, patience=1e30) == pytest.approx(
        staffing(load, 1, within=0.1), rel=1e-8, abs=1e-10
    )


@given(
    st.floats(-4, 4.3),
    st.floats(0.01, 0.9999),
    st.floats(0, 5),
    st.none() | st.floats(-4, 6),
    st.none() | st.floats(0.01, 1),
)
def test_one_agent_fewer_misses_the_target(size, target, within, patience, swing):
    load, patience = 10**size, patience and 10**patience
    if swing:
        load = fed(om.Moments(), 1e5 * load * np.array([1 - swing, 1 + swing]))
    options = {"within": within, "patience": patience or None, "per": 1e5 if swing else 1}
    s = staffing(load, 1, target, **options)
    assert target <= s.service_level <= 1 and 0 <= s.p_abandon <= s.p_wait <= 1
    if s.agents > 1:
        assert staffing(load, 1, agents=s.agents - 1, **options).service_level < target


@pytest.mark.parametrize("patience", [None, 347.7])
@pytest.mark.parametrize("size", [1, 1000])
def test_a_long_history_gives_the_negative_binomials_days(size, patience):
    counts = om.NegativeBinomial(weights="counts")
    counts.update_many(size * np.array([40, 55, 61, 70, 85]), w=20_000)
    s = staffing(counts, HANDLE, per=1800, patience=patience)
    days = stats.gamma(counts.r, scale=(1 - counts.p) / counts.p)

    def answered(calls):
        day = staffing(calls, HANDLE, per=1800, patience=patience, agents=s.agents)
        return calls * day.service_level * days.pdf(calls)

    full = s.agents * 1800 / HANDLE
    total, _ = integrate.quad(answered, 0, days.isf(1e-12), points=[0.99 * full, full], limit=200)
    assert s.service_level == pytest.approx(total / counts.mean, abs=5e-4)


def test_steady_counts_approach_a_steady_rate():
    known = staffing(60, HANDLE, per=1800)
    for family, counts in (om.Poisson, [20, 100]), (om.Moments, [59, 61]):
        few, many = (
            staffing(fed(family(), counts * n), HANDLE, per=1800, agents=known.agents)
            for n in (1, 5000)
        )
        assert few.service_level < known.service_level - 0.015
        assert many.service_level == pytest.approx(known.service_level, abs=1e-3)


@pytest.mark.parametrize(("days", "least"), [(3, 0.78), (4, 0.8), (8, 0.8)])
def test_few_days_deliver_what_they_promise(days, least):
    promised, delivered = from_few_days(days, 300)
    assert least <= delivered <= 0.86 and abs(promised - delivered) < 0.03


def test_few_handle_times_cost_service():
    few, many = (fed(om.Moments(), [100, 300] * n) for n in (3, 3000))
    levels = [staffing([60] * 9, h, per=1800, agents=10).service_level for h in (few, many)]
    assert levels[0] < levels[1] - 0.05


def test_the_wait_is_finite_and_smooth():
    waits = [staffing([62 - k, 62, 62 + k], HANDLE, per=1800, agents=11) for k in range(20)]
    ratios = np.exp(np.diff(np.log([s.mean_wait for s in waits])))
    assert ((ratios > 1) & (ratios < 1.2)).all()


@pytest.mark.parametrize("agents", [20, 25, 29])
def test_the_wait_of_an_interval_against_a_simulation(agents):
    """The load is 25. Each half-hour follows a spell that fills the agents but leaves no queue."""
    rng, waits = np.random.default_rng(0), []
    for _ in range(400):
        free_at = sorted(rng.exponential(180, agents) * (np.arange(agents) < rng.poisson(25)))
        arrivals = np.sort(rng.uniform(0, 1800, rng.poisson(250)))
        for now, length in zip(arrivals, rng.exponential(180, len(arrivals)), strict=True):
            waits.append(max(free_at[0] - now, 0))
            heapq.heapreplace(free_at, now + waits[-1] + length)
    s = staffing(fed(om.Poisson(), [250] * 1000), 180, per=1800, agents=agents)
    assert s.mean_wait == pytest.approx(np.mean(waits), rel=0.2)


def half_hours(template, starts, calls=60):
    t = (np.array(starts)[:, None] + np.arange(calls) * 1800 / calls).ravel()
    history = om.Tumbling(template, period=1800)
    columns = [t * 0, t * 0 + 180, t * 0] if isinstance(template, Calls) else [t * 0 + 180]
    history.update_many(*columns, t=t)
    return history


@pytest.mark.parametrize("step", [1800, 86400], ids=["in a row", "one a day"])
@pytest.mark.parametrize("template", [om.Moments(), om.Exponential(), Calls()], ids=repr)
def test_a_tumbling_of_calls_gives_their_counts(template, step):
    history = half_hours(template, np.arange(10) * step)
    assert staffing(history, 180) == staffing([60] * 10, 180, per=1800)
    assert staffing(history, history, per=timedelta(minutes=30)).agents == 9


def test_empty_intervals_count_and_an_unfinished_one_does_not():
    counts = np.random.default_rng(0).poisson(0.7, 300)
    counts[[0, -1]] = 1
    thin = om.Grouped(om.Tumbling(om.Moments(), period=1800))
    t = np.arange(300).repeat(counts) * 1800
    thin.update_many(np.arange(len(t)) % 2, np.where(t % 7, 180, np.nan), t=t)
    assert staffing(thin, 180) == pytest.approx(staffing(counts, 180, per=1800))
    live = half_hours(om.Moments(), np.arange(5) * 1800)
    live.update(180, t=9010)
    assert staffing(live, 180) == staffing([60] * 5, 180, per=1800)


def test_counts_and_times_in_any_form():
    expected = staffing(fed(om.Moments(), [53, 62, 71]), 180, within=20, patience=300, per=1800)
    for counts in [53, 62, 71], np.array([53, 62, 71]), (53, None, 62, 71):
        for span in (lambda s: timedelta(seconds=s)), (lambda s: np.timedelta64(s * 1000, "ms")):
            s = staffing(counts, span(180), within=span(20), patience=span(300), per=span(1800))
            assert s == pytest.approx(expected)


def one_count_an_interval():
    history = om.Tumbling(om.Poisson(), period=1800)
    history.update_many([53, 62, 71], t=[0, 1800, 3600])
    return history


def test_no_calls_and_too_many():
    assert staffing(0, HANDLE) == (0, 1, 0, 0, 0, 0)
    assert staffing(fed(om.Poisson(), [0, 0]), HANDLE, per=1800).agents == 0
    assert staffing(RATE, HANDLE, agents=6) == (6, 0, 1, math.inf, 0, 1)


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ({"arrival_rate": -1}, "arrival_rate must be"),
        ({"arrival_rate": math.nan}, "arrival_rate must be"),
        ({"arrival_rate": 1e5}, "same unit"),
        ({"arrival_rate": fed(om.Poisson(), [60])}, "need per="),
        ({"arrival_rate": [60, -1], "per": 1800}, "position 1 is below 0"),
        ({"arrival_rate": [], "per": 1800}, "has no events"),
        ({"arrival_rate": one_count_an_interval()}, "if the values are counts"),
        ({"arrival_rate": half_hours(Calls(), [0]), "per": 60}, "leave per out"),
        ({"arrival_rate": Calls(), "per": 60}, "over how long"),
        ({"arrival_rate": om.Grouped(om.Moments()), "per": 60}, "calls or counts"),
        ({"arrival_rate": om.Rolling(om.Moments(), period=60), "per": 60}, "holds calls"),
        ({"per": timedelta(0)}, "per must be"),
        ({"handle": om.Moments()}, "handle has no events"),
        ({"handle": fed(om.Moments(), [0])}, "mean of handle must be"),
        ({"handle": fed(om.CrossMoments(), {"a": [1]})}, "handle needs a mean"),
        ({"handle": "200"}, "handle must be"),
        ({"target": 80}, "such as 0.8"),
        ({"target": 1}, "such as 0.8"),
        ({"within": -1}, "within must be"),
        ({"patience": 0}, "patience must be"),
        ({"patience": Patience()}, "patience has no events"),
        ({"agents": 0}, "agents must be"),
    ],
)
def test_bad_arguments(wrong, cause):
    with pytest.raises(om.Error, match=cause):
        staffing(**{"arrival_rate": RATE, "handle": HANDLE} | wrong)
