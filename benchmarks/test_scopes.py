from datetime import datetime, timedelta
from functools import partial

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from river import stats, utils
from statsmodels.regression.rolling import RollingOLS

import online_mom as om
from benchmarks.loops import EVENTS, VALUES, loop

RNG = np.random.default_rng(0)


def test_rolling_by_count(race):
    ours, peer = om.Rolling(om.Moments(2), size=1000), utils.Rolling(stats.Var, window_size=1000)
    for work, own, theirs in (
        ("`Rolling(size=1000).update`", "", ""),
        ("the same, then `get().var`", "; w.get().var", "; w.get()"),
    ):
        peers = {"river `Rolling(Var)`": loop("w.update(x)" + theirs, w=peer)}
        race(work, loop("w.update(x)" + own, w=ours), peers, per=EVENTS)


def test_rolling_by_time(race):
    period = timedelta(seconds=1000)
    events = [(x, datetime(2024, 1, 1) + timedelta(seconds=i)) for i, x in enumerate(VALUES)]

    def job(make):
        def run():
            window = make()
            for x, t in events:
                window.update(x, t=t)

        return run

    ours = job(lambda: om.Rolling(om.Moments(2), period=period))
    peer = job(lambda: utils.TimeRolling(stats.Var, period=period))
    race("`Rolling(period=).update`", ours, {"river `TimeRolling`": peer}, per=EVENTS)


def test_decayed(race):
    ours, peer = (
        loop("d.update(x)", d=d)
        for d in (om.Decayed(om.Moments(2), half_life=500), stats.EWVar(0.001))
    )
    race("`Decayed.update`", ours, {"river `EWVar`": peer}, per=EVENTS)


def test_traces(race):
    x = RNG.gamma(2.0, 90.0, 2_000_000)
    p, s = pd.Series(x), pl.Series(x)
    cases = {
        "rolling var": (
            om.Rolling(om.Moments(2), size=1000),
            p.rolling(1000).var,
            lambda: s.rolling_var(1000),
        ),
        "rolling kurtosis": (
            om.Rolling(om.Moments(4), size=1000),
            p.rolling(1000).kurt,
            lambda: s.rolling_kurtosis(1000),
        ),
        "decayed var": (
            om.Decayed(om.Moments(2), half_life=500),
            p.ewm(halflife=500).var,
            lambda: s.ewm_var(half_life=500),
        ),
    }
    for work, (scope, pandas, polars) in cases.items():
        ours = partial(lambda scope, name: scope.clone().trace(x, name), scope, work.split()[1])
        race(f"`trace` of {work}, 2e6", ours, {"pandas": pandas, "polars": polars})


def test_grouped_by_event(race):
    keys = [f"queue {k}" for k in RNG.integers(1000, size=EVENTS)]
    peer = {key: stats.Var() for key in keys}
    known = {key: key for key in peer}
    events = list(zip(map(known.get, keys), VALUES, strict=True))
    ours = loop("q.update(key, x)", events, "key, x", q=om.Grouped(om.Moments(4)))
    peers = {"dict of river `Var`": loop("q[key].update(x)", events, "key, x", q=peer)}
    race("`Grouped.update`, 1,000 keys", ours, peers, per=EVENTS)


KEYS = {
    "random 40-bit ids": lambda count: RNG.integers(2**40, size=count),
    "multiples of 7,919": lambda count: 7919 * np.arange(count),
    "texts of 10 to 36 bytes": lambda count: [
        f"site-{RNG.bytes(16).hex()}"[:length] for length in RNG.integers(10, 37, count)
    ],
}


@pytest.mark.parametrize("groups", [100, 100_000])
@pytest.mark.parametrize("kind", KEYS)
def test_grouped_batch(race, groups, kind):
    # Through Arrow's plain layout, so that each row has a text of its own, as it has from a file.
    keys = pl.Series(pa.array(KEYS[kind](groups)).take(RNG.integers(groups, size=10**7)))
    frame = pl.DataFrame({"k": keys, "x": RNG.gamma(2.0, 90.0, 10**7)})
    x, database = pl.col("x"), duckdb.connect()
    database.from_arrow(frame.to_arrow()).create("events")
    query = "select k, avg(x), var_pop(x), skewness(x), kurtosis_pop(x) from events group by k"
    peers = {
        "DuckDB": lambda: database.execute(query).fetchnumpy(),
        "polars": lambda: frame.group_by("k").agg(
            a=x.mean(), b=x.var(), c=x.skew(), d=x.kurtosis()
        ),
    }
    ours = lambda: om.Grouped(om.Moments(4)).update_many(frame["k"], frame["x"])  # noqa: E731
    race(f"`Grouped.update_many`, 1e7, {groups:,} {kind}", ours, peers)


def test_rolling_regression(race):
    x, y = RNG.normal(size=(100_000, 3)), RNG.normal(size=100_000)
    design = np.column_stack([np.ones(len(y)), x])
    ours = lambda: om.Rolling(om.LinearRegression(), size=1000).trace(x, y, 0)  # noqa: E731
    peer = lambda: RollingOLS(y, design, window=1000).fit(params_only=True)  # noqa: E731
    race("rolling regression, 1e5 × 3", ours, {"statsmodels `RollingOLS`": peer})
