import math
import pickle
from datetime import datetime, timedelta
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from statsmodels.stats.proportion import proportion_confint

import online_mom as om
from online_mom.callcenter import Calls
from online_mom.checks import expect_alike
from tests import data
from tests.callcenter.simulation import queue

COLUMNS = ["wait", "handle", "abandoned"]


def fed(*columns, template=None, **named):
    calls = Calls() if template is None else template.clone()
    calls.update_many(*columns, **named)
    return calls


def simulated(size):
    rng = np.random.default_rng(0)
    wait, handle = (rng.exponential(mean, size) * (rng.random(size) < 0.8) for mean in (40, 200))
    return wait, handle, rng.random(size) < 0.3


def test_the_bank():
    log = data.frame("bank_calls.csv").query("outcome != 'PHANTOM'")
    log = log.assign(abandoned=log.outcome == "HANG", arrived=pd.to_datetime(log.arrived))
    history = om.aggregate(log, om.Tumbling(Calls(), 1800), x=COLUMNS, by="queue", t="arrived")
    c, one = history["PS"].total(), history["PS"][datetime(1999, 2, 8, 10)]
    assert (c.offered, c.answered, c.abandoned) == (21_269, 18_349, 2_920)
    assert c.service_level == 11_079 / 21_269
    assert (c.aht, c.asa) == pytest.approx((184.94226, 35.919778), abs=1e-6)
    assert c.patience == pytest.approx(449.256, abs=5e-4)
    assert (one.offered, one.answered, one.abandoned, one.service_level) == (35, 32, 3, 17 / 35)


def test_weighted_covariances_are_those_of_each_calls_influence():
    wait, handle, lost = simulated(3000)
    w = np.random.default_rng(1).uniform(0.5, 2, 3000)
    ratios = [
        ((wait <= 20) & ~lost, w > 0),
        (lost, w > 0),
        (handle * ~lost, ~lost & (handle > 0)),
        (wait * ~lost, ~lost),
        (wait, lost & (wait > 0)),
    ]
    values = [w @ above / (w @ below) for above, below in ratios]
    moves = np.array([w * (a - v * b) / (w @ b) for v, (a, b) in zip(values, ratios, strict=True)])
    expected = moves @ moves.T
    gave_up = ratios[-1][1]
    expected[-1, -1] = max(expected[-1, -1], (values[-1] / (w @ gave_up)) ** 2 * (w**2 @ gave_up))
    e = fed(wait, handle, lost, w, template=Calls(independent=True)).estimate()
    assert [*e.params.values()] == pytest.approx(values, rel=1e-13)
    assert e.cov == pytest.approx(expected, rel=1e-3, abs=1e-15)


@pytest.mark.parametrize("in_time", [0, 7, 12])
def test_shares_have_wilsons_interval(in_time):
    e = fed([0] * in_time + [50] * (12 - in_time), [9] * 12, [0] * 12).estimate()
    expected = proportion_confint(in_time, 12, method="wilson")
    assert pickle.loads(pickle.dumps(e)).conf_int()["service_level"] == pytest.approx(expected)


def test_intervals_cover_in_a_queue():
    """Callers who follow each other wait alike, so textbook intervals are far too short."""
    wait, lost = queue(8, 1 / 29, 200, 400, 400_000)
    truth = {"service_level": np.mean((wait <= 20) & ~lost), "asa": wait[~lost].mean()}
    truth |= {"p_abandon": lost.mean(), "patience": 400}
    runs = [*zip(wait.reshape(100, -1), lost.reshape(100, -1), strict=True)]

    def coverage(name, template):
        limits = [fed(w, w, a, template=template).estimate().conf_int()[name] for w, a in runs]
        return np.mean([low < truth[name] < high for low, high in limits])

    assert min(coverage(name, Calls()) for name in truth) >= 0.88
    assert coverage("service_level", Calls(independent=True)) < 0.6


def test_what_no_call_bears_on_is_nan():
    assert Calls().offered == 0 and all(map(math.isnan, Calls().params.values()))
    lost, lone = fed([5, 0], [None, 30], [True, True]), fed([5], [30], [False])
    assert (lost.answered, lost.never_queued, lost.patience) == (0, 1, 5)
    assert math.isnan(lost.aht) and math.isnan(lost.estimate().std_errors["asa"])
    assert lone.aht == 30 and math.isnan(lone.estimate().std_errors["aht"])


def test_an_empty_interval_has_counts_of_0():
    frame = fed([1, 2], [3, 4], [0, 1], t=[0, 25], template=om.Tumbling(Calls(), 10)).to_frame()
    assert (frame.offered.tolist(), frame.abandoned.tolist()) == ([1, 0, 1], [0, 0, 1])


@pytest.mark.parametrize("weighted", [False, True])
def test_a_table_is_each_intervals_estimate(weighted):
    wait, lost = queue(8, 1 / 29, 200, 400, 5001)
    named = {"t": np.arange(5001)} | ({"w": 1 + np.arange(5001) % 3} if weighted else {})
    history = fed(wait, wait + 1, lost, template=om.Tumbling(Calls(), 1000), **named)
    for (_, row), start in zip(history.to_frame().iterrows(), range(0, 6000, 1000), strict=True):
        rows = slice(start, start + 1000)
        own = {name: column[rows] for name, column in named.items()}
        e = fed(wait[rows], wait[rows] + 1, lost[rows], **own).estimate()
        expected = e.params | e.statistics | {f"{k}_se": v for k, v in e.std_errors.items()}
        assert dict(row[[*expected]]) == pytest.approx(expected, rel=1e-5, nan_ok=True)


@pytest.mark.parametrize(
    "template",
    [
        Calls(within=timedelta(seconds=20)),
        om.Rolling(Calls(), size=9),
        om.Decayed(Calls(), half_life=1e18),
        om.Grouped(Calls()),
        om.Grouped(om.Grouped(om.Tumbling(Calls(), 60))),
    ],
    ids=repr,
)
def test_only_an_abandoned_call_may_lack_its_handle_time(template):
    calls = [(5, None, True), (20, 90, False), (5, None, False), (None, 9, True), (5, 9, None)]
    calls = [("a",) * template._n_keys + call for call in calls]
    one_by_one = template.clone()
    for call in calls:
        one_by_one.update(*call, 2, t=0)
    for stream in one_by_one, fed(*zip(*calls, strict=True), w=2, t=[0] * 5, template=template):
        c = stream._plain()
        assert (stream.n, stream.n_missing, c.offered, c.service_level, c.aht) == (2, 3, 4, 0.5, 90)


@pytest.mark.parametrize(
    ("call", "cause"),
    [((-1, 5, 0), "waits start"), ((1, -5, 0), "handle times start"), ((1, 5, 2), "neither true")],
)
@pytest.mark.parametrize("keys", [(), ("a",)])
def test_bad_calls_are_refused(call, cause, keys):
    c = om.Grouped(Calls()) if keys else Calls()
    with pytest.raises(om.InvalidObservation, match=cause):
        c.update(*keys, *call)
    with pytest.raises(om.InvalidObservation, match=f"position 1 .*{cause}"):
        c.update_many(*zip((*keys, 1, 1, 1), (*keys, *call), strict=True))
    with pytest.raises(om.InvalidObservation, match="index"):
        c.update_many(*[keys] * len(keys), [1], pd.Series([1], [7]), pd.Series([1], [8]))
    assert c.n == c.n_missing == 0


def test_wrong_calls_and_merges():
    with pytest.raises(om.Error, match="third value is missing"):
        om.Rolling(Calls(), size=3).update(1, 2)
    with pytest.raises(om.Error, match="takes the columns"):
        om.aggregate({"wait": [1]}, Calls(), x="wait")
    with pytest.raises(om.IncompatibleState, match="within differs"):
        Calls(20) + Calls(30)


def test_on_dask():
    dd = pytest.importorskip("dask.dataframe")
    log = pd.DataFrame(dict(zip(COLUMNS, simulated(500), strict=True))).assign(t=range(500), q="a")
    frame, expected = dd.from_pandas(log, npartitions=3), fed(*simulated(500), t=log.t)
    expect_alike(om.aggregate(frame, Calls(), x="wait", y=COLUMNS[1:], t="t"), expected)
    rows = om.estimates(frame, Calls(), x=COLUMNS, by="q").compute()
    assert (rows.abandoned.item(), rows.offered.item()) == (log.abandoned.sum(), 500)


CALL = st.tuples(st.integers(0, 40), st.integers(0, 500), st.booleans(), st.integers(1, 9))


@seed(0)
@settings(max_examples=60, deadline=None)
@given(st.lists(st.lists(CALL, max_size=8), min_size=3, max_size=3))
def test_merges_in_any_order_are_exact(shards):
    a, b, c = (fed(*np.reshape(shard, (-1, 4)).T) for shard in shards)
    calls = [call for shard in shards for call in shard]

    def ratio(above, below):
        above, below = (sum(w * f(*call) for *call, w in calls) for f in (above, below))
        return float(Fraction(above, below)) if below else math.nan

    expected = {
        "service_level": ratio(lambda q, h, lost: q <= 20 and not lost, lambda *_: 1),
        "p_abandon": ratio(lambda q, h, lost: lost, lambda *_: 1),
        "aht": ratio(lambda q, h, lost: h * (not lost), lambda q, h, lost: h > 0 and not lost),
        "asa": ratio(lambda q, h, lost: q * (not lost), lambda q, h, lost: not lost),
        "patience": ratio(lambda q, h, lost: q, lambda q, h, lost: lost and q > 0),
    }
    for total in (a + b) + c, a + (b + c), c + Calls() + b + a:
        assert total.params == pytest.approx(expected, rel=1e-14, nan_ok=True)
        assert total.abandoned == sum(w for *_, lost, w in calls if lost)
