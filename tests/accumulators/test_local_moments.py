"""The data's own distribution, against numpy's and scipy's of the values themselves."""

import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import online_mom as om
from tests import data
from tests.dependent import ar, fed, intervals
from tests.quantiles import LAWS, SHARES, TIED, rank_errors

EVERY = LAWS | TIED
GRID = np.linspace(0, 1, 41)
VALUES = st.lists(
    st.floats(-1e40, 1e40) | st.floats(1e9, 1e9 + 1) | st.integers(-50, 50) | st.floats(0, 3),
    min_size=1,
    max_size=150,
)


def exact(x, q, w=None):
    return np.quantile(np.array(x, float), q, method="inverted_cdf", weights=w)


@pytest.mark.parametrize("law", EVERY)
def test_rank_error_bounds_and_size(law):
    x = EVERY[law](np.random.default_rng(3), 100_000)
    s = fed(om.LocalMoments(), x)
    errors, (low, high) = rank_errors(x, s.ppf(SHARES)), s.ppf_bounds(GRID)
    assert errors.mean() < 0.012 and errors.max() < 0.06 and len(om.dumps(s)) < 3000
    assert ((low <= exact(x, GRID)) & (exact(x, GRID) <= high)).all()
    points = exact(x, SHARES)
    assert s.cdf(points) == pytest.approx(stats.ecdf(x).cdf.evaluate(points), abs=6e-4)
    assert s.sf(points) + s.cdf(points) == pytest.approx(1)
    assert s.trimmed_mean(0.1) == pytest.approx(stats.trim_mean(x, 0.1), abs=1e-4 * stats.iqr(x))


def test_rank_error_in_about_a_kilobyte():
    samples = [law(np.random.default_rng(4), 100_000) for law in LAWS.values()]
    assert (
        np.mean([rank_errors(x, fed(om.LocalMoments(16), x).ppf(SHARES)) for x in samples]) < 0.02
    )


@pytest.mark.parametrize("law", EVERY)
@pytest.mark.parametrize("n", [400, 5000])
def test_order_and_shards_do_not_matter(law, n):
    rng = np.random.default_rng(5)
    x, one_by_one = EVERY[law](rng, n), om.LocalMoments()
    for value in np.sort(x):
        one_by_one.update(value)
    merged = sum(fed(om.LocalMoments(), part) for part in np.array_split(rng.permutation(x), 9))
    assert merged.ppf(SHARES) == pytest.approx(one_by_one.ppf(SHARES), rel=1e-12)


@given(VALUES, st.integers(0, 60), st.integers(0, 99))
def test_a_batch_gets_the_bins_that_single_events_would(values, more, seed):
    rng = np.random.default_rng(seed)
    x = rng.permutation([*values, -0.0, 0.0, math.nan, *(np.arange(more) / 7)])
    w, one_by_one = rng.integers(3, size=len(x)), om.LocalMoments(8)
    for value, weight in zip(x, w, strict=True):
        one_by_one.update(value, weight)
    first, second = (s._state["bins"].dump() for s in (one_by_one, fed(om.LocalMoments(8), x, w)))
    assert all(first[part] == second[part] for part in ("grain", "keys", "weights"))


@given(VALUES)
def test_few_distinct_values_are_exact(x):
    s = om.loads(om.dumps(fed(om.LocalMoments(), x)))
    assert s.ppf(GRID).tolist() == exact(x, GRID).tolist()
    assert s.cdf(x) == pytest.approx(stats.ecdf(np.array(x, float)).cdf.evaluate(x))


@given(VALUES, VALUES, st.booleans())
def test_bounds_hold_whatever_the_values(first, second, weighted):
    x = first + second + [*range(100, 140)]
    w = np.random.default_rng(0).uniform(0.1, 3, len(x)) if weighted else np.ones(len(x))
    cut = len(first)
    s = fed(om.LocalMoments(8), x[:cut], w[:cut]) + fed(om.LocalMoments(8), x[cut:], w[cut:])
    (low, high), truth = s.ppf_bounds(GRID), exact(x, GRID, w if weighted else None)
    assert ((low <= truth) & (truth <= high)).all() and (np.diff(s.ppf(GRID)) >= 0).all()
    assert om.loads(om.dumps(s)).ppf(GRID).tolist() == s.ppf(GRID).tolist()


def test_the_titanics_fares_are_exact():
    fares = data.frame("titanic.csv").rename(columns=str.lower).fare.dropna()
    assert fed(om.LocalMoments(), fares).ppf(SHARES).tolist() == exact(fares, SHARES).tolist()


@pytest.mark.parametrize("wild", [[], [61_437]])
def test_the_banks_calls(served, wild):
    calls, q = data.frame("bank_calls.csv"), [0.5, 0.8, 0.9, 0.95, 0.99]
    handle = fed(om.LocalMoments(), [*served.handle, *wild])
    waits = fed(om.LocalMoments(), [*calls.wait[calls.outcome != "PHANTOM"], *wild])
    assert handle.ppf(q) == pytest.approx([107, 255, 409, 583, 1064], rel=0.004)
    assert handle.trimmed_mean(0.05) == pytest.approx(147.02, abs=0.05 if wild else 0.005)
    assert waits.ppf(q) == pytest.approx([9, 72, 131, 186, 308], rel=0.004)
    assert waits.cdf(20) == pytest.approx(0.586917, abs=1e-4 if wild else 1e-6)


def test_intervals_cover_on_resampled_calls(served):
    rng, q = np.random.default_rng(0), np.array([0.5, 0.95, 0.99])
    truth, template = exact(served.handle, q), om.LocalMoments(percentiles=[50, 95, 99])
    limits = np.array(
        [
            [*fed(template, rng.choice(served.handle, 1000)).estimate().conf_int().values()]
            for _ in range(400)
        ]
    )
    assert (((limits[..., 0] <= truth) & (truth <= limits[..., 1])).mean(axis=0) >= 0.94).all()


@pytest.mark.parametrize("q", [0.5, 0.95, 0.99])
def test_intervals_cover_on_a_dependent_feed(q):
    rng, held = np.random.default_rng(0), 0
    for _ in range(200):
        ((low, high),) = (
            fed(om.LocalMoments(), ar(rng, 5000, 0.9)).estimate_ppf(q).conf_int().values()
        )
        held += low <= special.ndtri(q) <= high and (q > 0.95 or high - low < 2)
    assert held >= 0.88 * 200


def test_an_interval_is_open_where_too_few_events_lie_beyond():
    estimate = fed(om.LocalMoments(independent=True), range(1, 51)).estimate()
    assert estimate.conf_int()["p99"][1] == math.inf and "p99" in estimate.notes[0]
    assert estimate.conf_int()["p50"] == tuple(
        stats.quantile_test(range(1, 51)).confidence_interval()
    )
    assert estimate.derived(lambda p: p["p80"] - p["p50"]).params == {"value": 15}


def test_distance():
    x = np.random.default_rng(0).lognormal(0, 1, 20_000)
    for law in fed(om.Gamma(), x), stats.lognorm(1):
        assert fed(om.LocalMoments(), x).distance(law) == pytest.approx(
            stats.kstest(x, law.cdf).statistic, abs=1e-3
        )
    counts = np.random.default_rng(0).poisson(3, 20_000)
    assert fed(om.LocalMoments(), counts).distance(stats.poisson(3)) < 0.01
    heads = np.random.default_rng(0).binomial(10, 0.3, 20_000)
    assert fed(om.LocalMoments(), heads).distance(stats.Binomial(n=10, p=0.3)) < 0.01


def test_decay_forgets_a_wild_value_and_follows_a_change():
    rng = np.random.default_rng(0)
    x = np.r_[1e30, rng.exponential(10, 20_000), rng.normal(200, 10, 100_000)]
    s, w = (
        fed(om.Decayed(om.LocalMoments(), 1000), x).get(),
        0.5 ** (np.arange(len(x))[::-1] / 1000),
    )
    assert s.ppf(SHARES) == pytest.approx(exact(x, SHARES, w), rel=0.005) and s.ppf(1) < 300


def test_revert():
    x = np.random.default_rng(0).gamma(2, 80, 3000)
    s = fed(om.LocalMoments(), x)
    for value in x[:1000]:
        s.revert(value)
    low, high = s.ppf_bounds(SHARES)
    assert rank_errors(x[1000:], s.ppf(SHARES)).max() < 0.3
    assert ((low <= exact(x[1000:], SHARES)) & (exact(x[1000:], SHARES) <= high)).all()
    with pytest.raises(om.InvalidObservation, match="never added"):
        s.revert(-1)


def test_tables_and_statistics():
    groups = fed(om.Grouped(om.LocalMoments()), np.arange(2000) % 2, np.arange(2000) // 20)
    frame = groups.to_frame(percentiles=[25, 99.9])
    assert frame["p25"].tolist() == [24, 24] and frame["p99.9"].tolist() == [99, 99]
    assert "p95_se" in groups.to_frame()
    for reading, expected in ("median", 95), ("p80", 98), ("p12.5", 92):
        assert (
            fed(om.Stat(om.Rolling(om.LocalMoments(), size=10), reading), range(101)).get()
            == expected
        )


@pytest.mark.parametrize("tail", ["both", "upper"])
def test_a_scorer_flags_about_one_call_in_a_thousand(served, tail):
    scorer, flagged = om.TailScorer(om.LocalMoments(), tail=tail), 0
    for value in np.random.default_rng(0).permutation(served.handle).tolist():
        flagged += scorer.score_one({}, value) >= 0.999
        scorer.learn_one({}, value)
    assert 0.5 < flagged / len(served) * 1000 < 2


def test_a_scorer_sees_a_wild_value_early():
    for x in np.zeros(100), np.random.default_rng(0).normal(size=100):
        scorer = om.TailScorer(fed(om.LocalMoments(), x))
        assert scorer.score_one({}, 5000) > 0.9999 and scorer.score_one({}, 0) < 0.5


def test_no_data_and_mistakes():
    s = om.LocalMoments()
    assert np.isnan(
        [s.median, s.cdf(1), s.trimmed_mean(0.1), *s.ppf_bounds(0.5), s.distance(stats.norm())]
    ).all()
    with pytest.raises(om.NotEnoughData):
        s.estimate()
    s.update(1)
    for mistake in (
        lambda: s.ppf(95),
        lambda: s.cdf("7"),
        lambda: s.trimmed_mean(0.5),
        lambda: s.distance(om.Gamma),
        lambda: s + om.LocalMoments(32),
        lambda: om.LocalMoments(percentiles=[0.5, 0.95]),
        lambda: om.LocalMoments(bins=2),
        lambda: om.Grouped(om.Gamma()).to_frame(percentiles=[50]),
    ):
        with pytest.raises(om.Error):
            mistake()


@pytest.mark.parametrize("spoil", [lambda x: np.insert(x, 2000, 9999), lambda x: np.sinh(3 * x)])
def test_wild_values_do_not_hide_dependence(spoil):
    def trial(rng, n, rho):
        return fed(om.LocalMoments(), spoil(ar(rng, n, rho))), "p50", 0

    assert intervals(trial, 5000, 0.9, 150)[0] >= 0.88


def test_values_that_crowd_against_a_limit():
    x = special.expit(np.random.default_rng(0).normal(0, 10, 20_000))
    s = fed(om.LocalMoments(), x[:10_000])
    ((low, high),) = pickle.loads(pickle.dumps(s.estimate_ppf(0.9))).conf_int().values()
    scorer = om.TailScorer(s)
    assert (
        low < exact(x, 0.9) <= high
        and sum(scorer.score_one({}, v) >= 0.999 for v in x[10_000:]) < 20
    )


def test_decayed_shards_and_ties_with_rounding_noise_do_not_depend_on_order(served):
    template, rows = om.Decayed(om.LocalMoments(), 3600), np.arange(len(served)) % 5
    shards = [fed(template, part.handle, t=part.arrived) for _, part in served.groupby(rows)]
    assert sum(shards).get().ppf(SHARES) == pytest.approx(
        fed(template, served.handle, t=served.arrived).get().ppf(SHARES)
    )
    steps = data.frame("school_hourly.csv").kwh.diff().dropna().to_numpy()
    first, second = (fed(om.LocalMoments(), x).cdf(steps) for x in (steps, np.sort(steps)))
    assert first == pytest.approx(second, abs=1e-9)
