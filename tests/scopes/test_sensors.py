"""Stretches between readings, against sums worked out directly."""

import copy
import itertools
import math
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from river import compose
from scipy import integrate

import online_mom as om
from online_mom.checks import expect_alike
from tests import data
from tests.catalogue import LEAVES, SCOPES
from tests.dependent import fed

HOUR = 3600
READINGS = st.lists(
    st.tuples(st.integers(0, 30), st.none() | st.integers(-9, 9)), min_size=1, max_size=130
)


def one_by_one(template, x, t):
    stream = template.clone()
    for value, when in zip(x, t, strict=True):
        stream.update(value, t=when)
    return stream


def area(x, t, start, stop, max_gap=math.inf):
    """The time with data from `start` to `stop`, and the integral over that."""
    spans = [
        (max(min(b, stop) - max(a, start), 0), value)
        for value, (a, b) in zip(x, itertools.pairwise(t), strict=False)
        if value is not None and b - a <= max_gap
    ]
    return sum(length for length, _ in spans), sum(length * value for length, value in spans)


def sums(moments):
    return pytest.approx((moments.weight, moments.power_sum(1)), abs=1e-6)


def test_the_school_reporting_on_change():
    rows = data.frame("school_hourly.csv").dropna()
    kept = []
    for when, kwh in zip(pd.to_datetime(rows.iloc[:, 0]), rows.kwh, strict=True):
        if not kept or abs(kwh - kept[-1][1]) >= 5:
            kept.append((when, kwh))
    t, x = zip(*kept, strict=True)
    assert len(x) == 3027 and fed(
        om.TimeWeighted(om.Moments()), x, t=t
    ).get().mean == pytest.approx(30.735698)


@given(
    READINGS,
    st.sampled_from([None, 20]),
    st.sampled_from([fed, lambda s, x, t: one_by_one(s, x, t)]),
)
def test_intervals_and_windows_cut_each_stretch(readings, max_gap, feed):
    t, x = np.cumsum([gap for gap, _ in readings]).tolist(), [value for _, value in readings]
    limit = max_gap or math.inf
    whole = feed(om.TimeWeighted(om.Moments(), max_gap=max_gap), x, t=t)
    assert area(x, t, 0, math.inf, limit) == sums(whole.get()) and whole.n_missing == x.count(None)
    periods = feed(om.TimeWeighted(om.Tumbling(om.Moments(), 25), max_gap=max_gap), x, t=t).get()
    for start in range(0, t[-1], 25):
        assert area(x, t, start, start + 25, limit) == sums(periods[start])
    window = feed(om.TimeWeighted(om.Rolling(om.Moments(), period=17), max_gap=max_gap), x, t=t)
    assert area(x, t, t[-1] - 17, t[-1], limit) == sums(om.loads(om.dumps(window)).get().get())


@pytest.mark.parametrize("feed", [fed, one_by_one])
def test_decay_fades_within_a_stretch(feed):
    t = np.random.default_rng(0).exponential(30, 200).cumsum()
    x = np.random.default_rng(1).normal(size=200)
    w = [
        integrate.quad(lambda s: 0.5 ** ((t[-1] - s) / 20), a, b)[0]
        for a, b in itertools.pairwise(t)
    ]
    got = feed(om.TimeWeighted(om.Decayed(om.Moments(), 20)), x, t=t).get().get()
    assert (sum(w), w @ x[:-1]) == sums(got)


def test_advance_holds_the_last_reading_for_the_time_being():
    w = fed(om.TimeWeighted(om.Moments(), max_gap=100), [1, 3], t=[0, 10])
    w.advance(40)
    assert sums(w.get()) == (40, 100)
    w.update(5, t=30)
    assert sums(w.get()) == (40, 120) and w.n_late == 0
    w.advance(200)
    assert sums(w.get()) == (30, 70)


@pytest.mark.parametrize("cls", [om.TimeWeighted, om.Rate])
def test_late_events_are_counted(cls):
    t = np.arange(300.0)
    t[[5, 100, 200]] -= 3
    kept, template = t == np.arange(300), cls(om.Moments())
    for stream in fed(template, t + 500, t=t), one_by_one(template, t + 500, t):
        assert stream.n_late == 3
        expect_alike(stream.get(), fed(template, t[kept] + 500, t=t[kept]).get())


REGISTERS = {  # hourly, with the rollover and the energy used
    "a dip by a rounding": ([5000.0, 5010.1, 5010.0, 5020, 5030], None, 30),
    "a dip at the end": ([5000, 5010, 5009.99], None, 10),
    "flicker while idle": ([5000, 5010, 5009.9, 5009.9, 5010, 5009.9, 5020], None, 20),
    "one zero": ([5000, 5010, 0, 5030, 5040], None, 40),
    "zeros": ([5000, 5010, 0, 0, 0, 5050], None, 50),
    "a zero at the end": ([5000, 5010, 0], None, 10),
    "a zero first": ([0, 50_000, 50_010, 50_020], None, 20),
    "a zero first, then a code": ([0, 50_000, 4e9, 50_020, 50_030, 50_040], None, 40),
    "an error code first": ([-9999, 5000, 5010, 5020], None, 20),
    "a zero first, then a fall": ([0, 50_000, -9999, 50_020, 50_030, 50_040], None, 40),
    "a zero second": ([5000, 0, 5020], None, 20),
    "a zero, then a dip": ([5000, 5010, 0, 5009.9, 5020], None, 20),
    "a lost digit": ([5000, 5010, 502, 5030], None, 30),
    "an error code": ([5000, 5010, -9999, 5030], None, 30),
    "a spike": ([5000, 5010, 4294967295, 5030, 5040], None, 40),
    "a code twice": ([5000, 5010, 2**32 - 1, 2**32 - 1, 5040], None, 40),
    "a code, then a reboot": ([5000, 5010, 65535, 0, 5040], None, 40),
    "a stale pair": ([5000, 5010, 4000, 4010, 5040], None, 40),
    "a code at the end": ([5000, 5010, 5020, 2**32 - 1], None, 20),
    "a zero first, then idle": ([0, 1e6, 1e6, 1e6 + 1, 1e6 + 1, 1e6 + 2], None, 2),
    "use after standby": ([0, 0.001, 0.002, 0.003, 2.003, 2.004, 2.005], None, 2.005),
    "a counter that rests at 0": ([0, 2, 5, 5, 5, 0, 0, 0, 6, 8, 8, 8, 0, 0, 9, 12], None, 25),
    "an early reset": ([5, 10, 0, 6, 12], None, 17),
    "a missing reading": ([5000, 5010, None, 5030, 5035], None, 15),
    "missing, then a zero": ([5000, 5010, None, 0, 5040, 5045], None, 15),
    "a zero, then missing": ([5000, 5010, 0, None, 5040, 5045], None, 15),
    "missing in an outage": ([5000, 5010, 0, 0, None, 0, 0, 0, 5080, 5085], None, 15),
    "stale after missing": ([5000, 5010, *[None] * 8, 5010, 5010, 5120, 5130], None, 20),
    "idle around missing": ([5000, 5010, *[None] * 8, 5010, 5010, 5020, 5030], None, 30),
    "missing after a reset": ([5000, 5010, 4, None, 24, 34], None, 24),
    "missing at a rollover": ([9980, 9990, None, 15, 25], 10_000, 20),
    "a reset": ([5000, 5010, 4, 14], None, 24),
    "a reset to 0": ([5000, 5010, 0, 0, 10], None, 20),
    "a daily counter": ([10, 20, 30, 10, 20, 30, 10], None, 60),
    "a lower meter": ([5000, 5010, 2000, 2010], None, 20),
    "a higher meter": ([5000, 5010, 800_000, 800_010], None, 20),
    "a rollover": ([9980, 9990, 5, 15], 10_000, 35),
    "a rollover at once": ([9990, 5], 10_000, 15),
    "a reset that is no rollover": ([7000, 7010, 5, 15], 10_000, 25),
    "a zero that is no rollover": ([9960, 9970, 0, 9990], 10_000, 30),
    "a short register": ([0, 100, 200, 44, 144, 244, 88, 188], 256, 700),
}


@pytest.mark.parametrize("case", REGISTERS)
def test_the_energy_of_a_faulty_register(case):
    x, rollover, energy = REGISTERS[case]
    template, t = om.Rate(om.Moments(), rollover=rollover), np.arange(len(x)) * HOUR
    assert fed(template, x, t=t).get().power_sum(1) == pytest.approx(energy)
    for cut in range(len(x)):
        merged = fed(template, x[cut:], t=t[cut:]) + fed(template, x[:cut], t=t[:cut])
        assert merged.get().power_sum(1) == pytest.approx(energy)


@given(
    st.lists(st.tuples(st.integers(1, 9), st.booleans()), min_size=1, max_size=150),
    st.integers(0, 150),
)
def test_a_register_has_no_data_around_a_missing_reading(readings, cut):
    rises, known = zip(*readings, strict=True)
    x, t = np.where(known, 1000 + np.cumsum(rises), np.nan), np.arange(len(rises)) * HOUR
    template, used = om.Rate(om.Moments()), np.diff(x)[np.isfinite(np.diff(x))]
    early = om.loads(om.dumps(fed(template, x[:cut], t=t[:cut])))
    merged = fed(template, x[cut:], t=t[cut:]) + early
    early.update_many(x[cut:], t=t[cut:])
    for stream in one_by_one(template, x, t), merged, early:
        assert sums(stream.get()) == (len(used), used.sum())
        assert stream.n_missing == known.count(False)


@pytest.mark.parametrize(("order", "used"), [([0, 1, 2], 18), ([2, 0, 1], 20), ([1, 2, 0], 18)])
def test_shards_of_one_instant_count_in_the_order_of_merging(order, used):
    readings = [(1000, 0), (1018, HOUR), (1020, HOUR)]
    shards = [fed(om.Rate(om.Moments()), [readings[i][0]], t=[readings[i][1]]) for i in order]
    assert sums(om.merge(shards).get()) == (1, used)


def test_a_register_that_is_missing_for_long_at_the_start_of_a_shard():
    x, t = np.r_[5000, 5010, [np.nan] * 200, 7020, 7025], np.arange(204) * HOUR
    shards = [fed(om.Rate(om.Moments()), x[rows], t=t[rows]) for rows in (np.s_[:2], np.s_[2:])]
    assert sums(om.loads(om.dumps(om.merge(shards))).get()) == (2, 15)


@pytest.mark.parametrize("feed", [fed, one_by_one])
def test_a_stale_reading_after_a_long_gap(feed):
    hours = np.r_[:200, 207:400]
    x = 5000 + 10.0 * hours
    x[200] = x[199]
    got = feed(om.Rate(om.Moments(), max_gap=2 * HOUR), x, t=hours * HOUR)
    assert sums(got.get()) == (390, 3900) and got.n_missing == 1


def test_a_false_reading_before_a_missing_one_is_counted():
    x = [5000, 5010, 0, None, 5040]
    assert fed(om.Rate(om.Moments()), x, t=np.arange(5) * HOUR).n_missing == 2


def faulty_register(n):
    rng = np.random.default_rng(0)
    x = 50_000 + rng.gamma(2, 5, n).cumsum()
    faults = rng.choice(np.arange(2, n - 2, 3), 30, replace=False)
    used = x[-1] - x[0] - (x[faults[:10] + 1] - x[faults[:10] - 1]).sum()
    x[faults] = np.repeat([np.nan, 0, 4e9], 10)
    return x, rng.integers(1, 1800, n).cumsum(), used


@pytest.mark.parametrize("cls", [om.TimeWeighted, om.Rate])
@pytest.mark.parametrize("inner", [om.Moments(), om.Tumbling(om.Moments(), "day")])
@pytest.mark.parametrize("count", [7, 1300])
def test_runs_in_time_merge_in_any_order(cls, inner, count):
    (x, t, used), template = faulty_register(3000), cls(inner)
    shards = [fed(template, x[rows], t=t[rows]) for rows in np.array_split(np.arange(3000), count)]
    order = np.random.default_rng(0).permutation(count)
    for total in (
        om.merge(shards[i] for i in order),
        sum(shards[i] for i in (order if count < 100 else range(count))),
    ):
        expect_alike(om.loads(om.dumps(total)), one_by_one(template, x, t))
    expect_alike(total, fed(template, x, t=t))
    assert cls is om.TimeWeighted or total._plain().power_sum(1) == pytest.approx(used)
    with pytest.raises(om.IncompatibleState, match="overlap"):
        fed(template, x[::2], t=t[::2]) + fed(template, x[1::2], t=t[1::2])


def test_sensors_in_groups_are_pooled_and_not_joined():
    groups = fed(
        om.Grouped(om.TimeWeighted(om.Moments())),
        [*"abab", "b"],
        [1, 5, 2, 7, 0],
        t=[0, 1, 10, 11, 31],
    )
    assert sums(groups.total().get()) == (40, 200) == sums(groups._plain())
    with pytest.raises(om.IncompatibleState, match="pool"):
        groups.total() + groups.total()
    assert groups.to_frame()["mean"].tolist() == pytest.approx([1, float(Fraction(190, 30))])


def test_a_regressor_learns_the_rate_in_a_pipeline():
    temperature = np.random.default_rng(0).uniform(0, 30, 200)
    register = np.r_[0, (100 - 2 * temperature[:-1]).cumsum()] + 1e5
    model = compose.Select("T") | om.Rate(om.LinearRegression())
    for hour, (x, y) in enumerate(zip(temperature, register, strict=True)):
        model.learn_one({"T": x, "other": 1}, y, t=hour * HOUR)
    assert model.predict_one({"T": 10}) == pytest.approx(80)


@pytest.mark.parametrize("scope", [None, "size", "period", "decayed", "tumbling", "keep"])
@pytest.mark.parametrize(
    "leaf", ["Gamma", "LocalMoments", "BestFit", "LinearRegression", "ChangePoint"]
)
@pytest.mark.parametrize("cls", [om.TimeWeighted, om.Rate])
def test_the_contract(cls, leaf, scope):
    template, *events = LEAVES[leaf]
    template = cls(SCOPES[scope](template) if scope else template, per=1)
    om.check_estimator(template, *events)
    if leaf == "Gamma" or not scope:
        om.check_estimator(om.Grouped(template), *events)


def test_a_time_from_the_future_is_refused():
    now = datetime.now()
    w = fed(om.TimeWeighted(om.Moments()), [1, 2], t=[now - timedelta(hours=1), now])
    with pytest.raises(om.InvalidObservation, match="future"):
        w.update(3, t=now + timedelta(days=2))


@pytest.mark.parametrize(
    ("mistake", "reason"),
    [
        (lambda: om.TimeWeighted(om.Moments()).update(1), "give t="),
        (lambda: om.TimeWeighted(om.Grouped(om.Moments())), "Grouped outside"),
        (lambda: om.Tumbling(om.Rate(om.Moments()), 60), "Tumbling inside"),
        (lambda: om.Rate(om.TimeWeighted(om.Moments())), "weight by time"),
        (lambda: om.Rate(om.Poisson()), "any number from 0"),
        (lambda: om.Rate(om.CrossMoments()), "one register"),
        (lambda: om.Rate(om.Moments(), rollover=0), "rollover"),
        (lambda: om.TimeWeighted(om.Autoregression()), "equal"),
        (lambda: om.TailScorer(om.Rate(om.Gamma())), "register"),
    ],
)
def test_mistakes(mistake, reason):
    with pytest.raises(om.Error, match=reason):
        mistake()


@pytest.mark.parametrize("seed", range(12))
def test_a_bursty_faulty_register_by_batch_by_event_and_in_shards(seed):
    rng, template = np.random.default_rng(seed), om.Rate(om.Moments(), max_gap=2 * HOUR)
    x = 9000 + (rng.lognormal(0, 1 + seed % 3, 1500) * (rng.random(1500) < 0.8)).cumsum()
    x[rng.choice(1500, 10)] = rng.choice([0, 99, 1e5, 4e9], 10)
    t = rng.choice([0, 600, 900, 9000], 1500, p=[0.003, 0.5, 0.49, 0.007]).cumsum()
    whole = one_by_one(template, x, t)
    expect_alike(fed(template, x, t=t), whole)
    merged = sum(fed(template, x[rows], t=t[rows]) for rows in np.array_split(np.arange(1500), 40))
    assert merged.get().power_sum(1) == pytest.approx(whole.get().power_sum(1))


@pytest.mark.parametrize("cls", [om.TimeWeighted, om.Rate])
@given(
    st.lists(st.tuples(st.integers(-3, 30), st.none() | st.integers(-9, 40)), max_size=60),
    st.integers(1, 9),
)
def test_later_readings_leave_a_copy_alone(cls, steps, every):
    """Times that are floats take a short cut that reuses its memory. Whole numbers do not."""
    quick, plain, copies, t, x = cls(om.Moments()), cls(om.Moments()), [], 0, 1000
    for i, (gap, rise) in enumerate(steps):
        t, x = t + gap, x + (rise or 0)
        quick.update(rise and x, 2.0, t=float(t))
        plain.update(rise and x, 2.0, t=t)
        if i % every == 0:
            copies.append((copy.copy(quick), om.dumps(plain)))
    for own, expected in [*copies, (quick, om.dumps(plain))]:
        assert om.dumps(own) == expected
