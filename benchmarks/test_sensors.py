"""`TimeWeighted` and `Rate`, beside a plain update and the same thing written in polars."""

import numpy as np
import polars as pl
import pytest

import online_mom as om
from benchmarks.loops import EVENTS, loop
from tests.dependent import fed


def readings(size):
    rng = np.random.default_rng(0)
    t = np.datetime64("2020-01-01", "ns") + rng.integers(10**8, 10**10, size).cumsum()
    return pl.DataFrame({"t": t, "x": 5e4 + rng.gamma(2, 0.01, size).cumsum()})


@pytest.mark.parametrize("cls", [om.TimeWeighted, om.Rate])
def test_an_update(race, cls):
    frame = readings(EVENTS)
    events = list(
        zip(frame["x"], frame["t"].dt.epoch("s").cast(float) + np.arange(EVENTS), strict=True)
    )

    def anew(model):
        job = loop("m.update(x, t=t)", events, "x, t", m=model)
        return lambda: (model.__init__(*model._settings().values()), job())

    peers = {"`Moments.update`, with `t=`": anew(om.Moments())}
    race(f"`{cls.__name__}.update`", anew(cls(om.Moments())), peers, per=EVENTS)


@pytest.mark.parametrize("cls", [om.TimeWeighted, om.Rate])
@pytest.mark.parametrize("size", [10**4, 10**7])
def test_a_batch(race, cls, size):
    frame = readings(size)
    w, x = pl.col("w"), pl.col("x")
    length = pl.col("t").diff().shift(-1).dt.total_nanoseconds() / 1e9
    stretches = frame.lazy().with_columns(w=length)
    if cls is om.Rate:
        stretches = stretches.with_columns(x=x.diff().shift(-1) / w).filter(x >= 0)
    mean = (w * x).sum() / w.sum()
    query = stretches.select(
        mean.alias("mean"), ((w * (x - mean) ** 2).sum() / w.sum()).alias("var")
    )
    race(
        f"`{cls.__name__}`, mean and variance of {size:,} readings",
        lambda: fed(cls(om.Moments(2)), frame["x"], t=frame["t"]).get().var,
        {"polars": query.collect},
    )
