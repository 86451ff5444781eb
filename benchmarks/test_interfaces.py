"""Every feature through every interface, at three sizes, on input that nothing was tuned to."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from river import covariance, linear_model, optim, preprocessing, stats

import online_mom as om
from benchmarks.loops import EVENTS, VALUES, loop

each_size = pytest.mark.parametrize("n", [10, 10_000, 10_000_000])
X, K, T = pl.col("x"), pl.col("k"), pl.col("t")


def values(n):
    return np.random.default_rng(1).lognormal(4, 1, n)


def with_nulls(x):
    return pl.Series(np.where(np.arange(len(x)) % 9 == 4, np.nan, x), nan_to_null=True)


COLUMNS = {
    "float32": lambda x: x.astype(np.float32),
    "int64": lambda x: x.astype(np.int64),
    "int32": lambda x: x.astype(np.int32),
    "strided": lambda x: np.repeat(x, 2)[::2],
    "list": np.ndarray.tolist,
    "pandas": pd.Series,
    "polars": pl.Series,
    "Arrow": pa.array,
    "polars with nulls": with_nulls,
}


@each_size
@pytest.mark.parametrize("kind", COLUMNS)
def test_columns(race, kind, n):
    x, m = COLUMNS[kind](values(n)), om.Moments(2)

    def ours():
        m.update_many(x)
        return m.mean, m.var

    def polars():
        series = x if isinstance(x, pl.Series) else pl.Series(x)
        return series.mean(), series.var()

    peers = {"polars": polars}
    if isinstance(x, np.ndarray | pd.Series):
        peers[type(x).__module__.partition(".")[0]] = lambda: (x.mean(), x.var())
    if isinstance(x, pa.Array):
        peers["pyarrow"] = lambda: (pc.mean(x), pc.variance(x))
    shown = kind if "polars" in kind else "seven other kinds of column"
    race(f"mean and var, {shown}, {n:,}", ours, peers)


@each_size
def test_weights(race, n):
    x, w = values(n), values(n)[::-1].copy()

    def numpy():
        deviations = x - x @ w / (total := w.sum())
        return (deviations * deviations) @ w / total

    m = om.Moments(2)
    race(f"weighted var, {n:,}", lambda: (m.update_many(x, w), m.var), {"numpy": numpy})


@each_size
def test_covariances(race, n):
    frame = pd.DataFrame(values(3 * n).reshape(n, 3), columns=list("abc"))

    def ours():
        c = om.CrossMoments()
        c.update_many(frame)
        return c.cov("a", "b")

    peers = {"pandas": frame.cov, "numpy": lambda: np.cov(frame.to_numpy().T)}
    race(f"covariances of 3 columns, {n:,}", ours, peers)


@pytest.mark.parametrize("n", [200, 10_000, 200_000])
def test_a_hundred_features(race, n):
    x, y = values(100 * n).reshape(n, 100), values(n)
    design = np.column_stack([np.ones(n), x])

    def ours():
        r = om.LinearRegression()
        r.learn_many(x, y)
        return r.params

    peers = {"numpy `lstsq`": lambda: np.linalg.lstsq(design, y)}
    race(f"regression, 100 features, {n:,}", ours, peers)


def events(n, order):
    rng = np.random.default_rng(2)
    t = np.datetime64("2025-01-01", "us") + np.sort(rng.integers(30 * 86_400_000_000, size=n))
    keys = pl.Series([f"building-{i}/meter" for i in range(50)]).gather(rng.integers(50, size=n))
    return pl.DataFrame(
        {"k": keys, "x": values(n), "t": t if order == "sorted" else rng.permutation(t)}
    )


@each_size
@pytest.mark.parametrize("library", ["pandas", "polars", "Arrow"])
def test_aggregate(race, library, n):
    polars = events(n, "sorted")
    frame = {"pandas": polars.to_pandas, "polars": polars.clone, "Arrow": polars.to_arrow}[
        library
    ]()
    peer = {
        "pandas": lambda: frame.groupby("k").x.agg(["mean", "var"]),
        "polars": lambda: frame.group_by("k").agg(m=X.mean(), v=X.var()),
        "Arrow": lambda: frame.group_by("k").aggregate([("x", "mean"), ("x", "variance")]),
    }[library]
    template = om.Moments(2)
    ours = lambda: om.aggregate(frame, template, x="x", by="k")  # noqa: E731
    race(f"`aggregate` by text, {n:,}", ours, {library: peer})


@each_size
@pytest.mark.parametrize("order", ["sorted", "shuffled"])
def test_intervals(race, order, n):
    frame, start = events(n, order), T.dt.truncate("6h")
    flat = om.Tumbling(om.Moments(2), period=6 * 3600)
    for work, by, keys in ("`Tumbling`", None, [start]), ("`Grouped(Tumbling)`", "k", [K, start]):
        race(
            f"{work}, sorted or shuffled, {n:,}",
            lambda by=by: om.aggregate(frame, flat, x="x", by=by, t="t"),
            {"polars": lambda keys=keys: frame.group_by(keys).agg(m=X.mean(), v=X.var())},
        )


@each_size
def test_traces(race, n):
    frame = events(n, "sorted")
    x, t, gappy = frame["x"], frame["t"], with_nulls(values(n))
    cases = {
        "by time": (
            om.Rolling(om.Moments(2), period=3600),
            x,
            t,
            lambda: x.rolling_var_by(t, "1h"),
        ),
        "with nulls": (
            om.Rolling(om.Moments(2), size=50),
            gappy,
            None,
            lambda: gappy.rolling_var(50, min_samples=1),
        ),
    }
    for scope, column, times, peer in cases.values():
        ours = lambda s=scope, c=column, t=times: s.clone().trace(c, "var", t=t)  # noqa: E731
        race(f"`trace` of var, by time or with nulls, {n:,}", ours, {"polars": peer})


@pytest.mark.parametrize("kind", [int, np.float64, np.float32])
def test_events_of_other_types(race, kind):
    typed = list(map(kind, VALUES))
    ours, peer = (loop("m.update(x)", typed, m=m) for m in (om.Moments(4), stats.Kurtosis()))
    race("`update` with int, float64 or float32", ours, {"river `Kurtosis`": peer}, per=EVENTS)


def test_weighted_events(race):
    ours, peer = (loop("m.update(x, 0.3)", m=m) for m in (om.Moments(2), stats.Var()))
    race("weighted `update`", ours, {"river `Var`": peer}, per=EVENTS)


def test_covariance_by_event(race):
    events = [{"a": a, "b": b} for a, b in zip(VALUES, reversed(VALUES), strict=True)]
    models = om.CrossMoments(), covariance.EmpiricalCovariance()
    ours, peer = (loop("c.update(x)", events, c=c) for c in models)
    race(
        "`CrossMoments.update`, 2 variables",
        ours,
        {"river `EmpiricalCovariance`": peer},
        per=EVENTS,
    )


@pytest.mark.parametrize("library", ["Arrow", "polars"])
def test_decimals(race, library):
    doubles = pa.array(values(10_000_000).round(2))
    make = {"Arrow": pa.array, "polars": pl.Series}[library]
    decimals, doubles = make(doubles.cast(pa.decimal128(18, 2))), make(doubles)
    race(
        "10,000,000 decimals, of Arrow or polars",
        lambda: om.Moments().update_many(decimals),
        {"the same as doubles": lambda: om.Moments().update_many(doubles)},
    )


@pytest.mark.parametrize("width", [30, 100])
def test_predict_and_learn(race, width):
    rows = [dict(enumerate(row)) for row in values(1000 * width).reshape(-1, width).tolist()]
    models = om.LinearRegression(), linear_model.LinearRegression(optim.SGD(1e-9))
    ours, peer = (loop("m.predict_one(x); m.learn_one(x, 1.0)", rows, m=m) for m in models)
    race(f"`predict_one` and `learn_one`, {width} features", ours, {"river": peer}, per=len(rows))


@pytest.mark.parametrize("width", [10, 100])
def test_pipeline(race, width):
    rows = [dict(enumerate(row)) for row in values(300 * width).reshape(300, width).tolist()]
    for work, step in ("`learn_one`", ""), ("`predict_one` and `learn_one`", "m.predict_one(x); "):
        ours, peer = (
            loop(step + "m.learn_one(x, 1.0)", rows, m=preprocessing.StandardScaler() | model)
            for model in (om.LinearRegression(), linear_model.LinearRegression())
        )
        race(f"pipeline {work}, {width} features", ours, {"river": peer}, per=len(rows))
