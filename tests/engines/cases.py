"""Simulated calls, and what a distributed result must share with a local one."""

import numpy as np
import pandas as pd
import pytest

import online_mom as om
from online_mom.callcenter import Calls


def simulated_calls(size=6000):
    """Nine in ten go to one queue. Means drift, so shards differ. Some keys and values are null."""
    rng = np.random.default_rng(0)
    queue = np.where(rng.random(size) < 0.9, "main", rng.choice(["", "ü", "nan", None], size))
    handle = rng.gamma(2, 90, size) + np.linspace(0, 500, size)
    handle[::97] = np.nan
    return pd.DataFrame(
        {
            "row": np.arange(size),
            "queue": pd.array(queue, "string"),
            "agent": pd.array(rng.choice([2**60, 2**60 + 1, None], size), "Int64"),
            "handle": handle,
            "load": rng.normal(50, 5, size) + np.nan_to_num(handle) / 100,
            "w": rng.uniform(0.5, 2, size),
            "t": np.linspace(0, 600, size),
            "wait": rng.exponential(20, size),
            "abandoned": rng.random(size) < 0.1,
        }
    )


CALLS = simulated_calls()
JOBS = {
    "plain": (om.Moments(), {"x": "handle"}),
    "keyed": (om.Gamma(), {"x": "handle", "by": ["queue", "agent"], "w": "w", "t": "t"}),
    "regression": (om.LinearRegression(), {"x": ["load"], "y": "handle", "by": "queue", "t": "t"}),
    "tumbling": (om.Tumbling(om.Moments(), period=100), {"x": "handle", "t": "t"}),
    "window": (om.Rolling(om.Moments(), period=400), {"x": "handle", "t": "t", "by": "queue"}),
    "decay": (om.Decayed(om.Moments(), half_life=200), {"x": "handle", "t": "t", "by": "queue"}),
    "calls": (Calls(), {"x": ["wait", "handle", "abandoned"], "by": "queue", "t": "t"}),
    "local": (om.LocalMoments(), {"x": "handle", "by": "queue", "t": "t"}),
    "best": (om.BestFit(), {"x": "handle", "by": "queue", "t": "t"}),
}
COUNTED = [
    om.Rolling(om.Moments(), size=10),
    om.Decayed(om.Moments(), half_life=10),
    om.Grouped(om.Rolling(om.Moments(), size=10)),
]


def close(value):
    return pytest.approx(value, rel=1e-12, abs=0, nan_ok=True)


def assert_same(ours, local):
    assert type(ours) is type(local)
    assert (ours.n, ours.n_missing) == (local.n, local.n_missing)
    if hasattr(local, "keys"):
        assert ours.keys() == local.keys()
        for key in local:
            assert_same(ours[key], local[key])
    else:
        assert ours._values() == close(local._values())


def assert_intervals(rows, period):
    """`rows` are the dicts of a frame of the handle times' moments, by queue and interval."""
    keys = [CALLS.queue.fillna("none"), CALLS.t // period * period]
    expected = CALLS.groupby(keys).handle.agg(["count", "mean"])
    found = {("none" if row["queue"] is None else row["queue"], row["start"]): row for row in rows}
    assert len(rows) == len(expected)
    for key, (n, mean) in expected.iterrows():
        assert (found[key]["n"], found[key]["mean"]) == (n, close(mean))


def assert_rows(rows, by, local):
    """`rows` are the dicts of a frame of estimates."""
    expected = dict(zip(local, local.to_frame().to_dict("records"), strict=True))
    assert len(rows) == len(expected)
    for row in rows:
        key = tuple(row[name] for name in by) if isinstance(by, list) else row[by]
        own = {k: v for k, v in expected.pop(key).items() if not k.startswith("key")}
        for name in {"status", "model"} & own.keys():
            assert row[name] == own.pop(name)
        row = {name: np.nan if value is None else value for name, value in row.items()}
        own = {name: np.nan if value is None else value for name, value in own.items()}
        errors = {name: own.pop(name) for name in list(own) if name.endswith("_se")}
        assert {name: row[name] for name in own} == close(own)
        assert {name: row[name] for name in errors} == pytest.approx(errors, nan_ok=True)
        assert_same(om.loads(row["state"], like=local.template), local[key])
