import numpy as np
import polars as pl
from river import stats

import online_mom as om
from benchmarks.loops import EVENTS, loop


def test_update(race):
    ours, peer = (loop("m.update(x)", m=m) for m in (om.Moments(4), stats.Kurtosis()))
    race("`Moments(4).update`", ours, {"river `Kurtosis`": peer}, per=EVENTS)


def test_update_and_read(race):
    ours = loop("m.update(x); m.var", m=om.Moments(2))
    peer = loop("m.update(x); m.get()", m=stats.Var())
    race("`update`, then `var`", ours, {"river `Var`": peer}, per=EVENTS)


def test_add(race):
    jobs = []
    for a, b in (om.Moments(2), om.Moments(2)), (stats.Var(), stats.Var()):
        a.update_many(np.arange(9.0))
        b.update_many(np.arange(50.0))
        jobs.append(loop("a + b", range(100), a=a, b=b))
    race("`a + b`, order 2", jobs[0], {"river `Var`": jobs[1]}, per=100)


def test_large_batch(race):
    x = np.random.default_rng(0).gamma(2.0, 90.0, 10**7)
    frame, c = pl.DataFrame({"x": x}), pl.col("x")
    two = {"mean": c.mean(), "var": c.var()}
    four = two | {"skew": c.skew(), "kurtosis": c.kurtosis()}
    order_2, order_4 = lambda: om.Moments(2).update_many(x), lambda: om.Moments(4).update_many(x)
    race("`update_many`, order 4, 1e7", order_4, {"polars": lambda: frame.select(**four)})
    race("`update_many`, order 2, 1e7", order_2, {"polars": lambda: frame.select(**two)})
    race("order 4, 1e7, against one read", order_4, {"`x @ x`": lambda: x @ x})


def test_small_batch(race):
    x, m = np.random.default_rng(0).random(100), om.Moments(4)
    race(
        "`update_many`, 100",
        lambda: m.update_many(x),
        {"numpy": lambda: (x.mean(), x.var())},
    )
