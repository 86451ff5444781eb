import math
from fractions import Fraction
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om


def exact_moment(events, weights, names, central):
    def mean(values):
        return sum(Fraction(w) * v for w, v in zip(weights, values, strict=True)) / sum(
            map(Fraction, weights)
        )

    columns = [[Fraction(event.get(name, 0)) for event in events] for name in names]
    origins = [mean(column) if central else 0 for column in columns]
    return float(
        mean(
            math.prod(v - o for v, o in zip(row, origins, strict=True))
            for row in zip(*columns, strict=True)
        )
    )


@pytest.mark.parametrize("weighted", [False, True])
def test_every_moment_on_offset_data(weighted):
    rng = np.random.default_rng(0)
    a = rng.gamma(2, 1, 150)
    frame = pd.DataFrame({"a": 1e9 + a, "b": 1e-6 * (a**2 + rng.random(150)), "c": -1e4 + a**3})
    w = rng.lognormal(0, 2, 150) if weighted else np.ones(150)
    events = frame.to_dict("records")
    one, many, first, second = (om.CrossMoments(4) for _ in range(4))
    for event, weight in zip(events, w, strict=True):
        one.update(event, weight)
    many.update_many(frame, w)
    first.update_many(frame[:20], w[:20])
    second.update_many(frame[20:][["c", "a", "b"]], w[20:])
    for degree in 2, 3, 4:
        for names in combinations_with_replacement("abc", degree):
            central, raw = (exact_moment(events, w, names, flag) for flag in (True, False))
            for c in one, many, first + second:
                assert c.central(*names) == pytest.approx(central, rel=1e-14, abs=0)
                assert c.raw(*names) == pytest.approx(raw, rel=1e-14, abs=0)


records = st.lists(
    st.dictionaries(st.sampled_from("abcde"), st.integers(-50, 50).map(lambda v: v / 7)), max_size=8
)


@given(records, records, records, st.sampled_from([2, 3, 4]))
def test_shards_with_different_variables(xs, ys, zs, order):
    a, b, c = (om.CrossMoments(order, absent=0) for _ in range(3))
    for shard, events in (a, xs), (b, ys), (c, zs):
        for event in events:
            shard.update(event)
    events = xs + ys + zs
    for merged in (a + b) + c, a + (c + b):
        assert merged.n == len(events) and {*merged.variables} == {k for e in events for k in e}
        for names in combinations_with_replacement(merged.variables[:3], order):
            truth = exact_moment(events, [1] * len(events), names, True)
            assert merged.central(*names) == pytest.approx(truth, rel=1e-14, abs=1e-24)
        for name in merged.variables:
            assert merged[name].min == min(event.get(name, 0) for event in events)


COLUMNS = {"T": [50, 60, None, 70], "E": [800.0, 700, 1, 300]}


@pytest.mark.parametrize(
    "frame",
    [
        COLUMNS,
        pd.DataFrame(COLUMNS),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        pa.record_batch(COLUMNS),
        pd.DataFrame(COLUMNS).to_dict("records"),
    ],
)
def test_every_kind_of_frame(frame):
    c = om.CrossMoments()
    c.update_many(frame)
    assert (c.n, c.n_missing, c.mean("E"), c.product_sum("E", "T")) == (3, 1, 600, 103_000)
    assert c.corr("E", "T") == pytest.approx(np.corrcoef([50, 60, 70], [8, 7, 3])[0, 1], rel=1e-15)


def test_a_constant_has_no_correlation():
    c = om.CrossMoments()
    c.update_many({"a": [0.7] * 99, "b": range(99)})
    assert c.cov("a", "b") == 0 and math.isnan(c.corr("a", "b"))


def test_bad_input_changes_nothing():
    c = om.CrossMoments(4)
    c.update({"a": 1})
    before = om.dumps(c)
    attempts = {
        "'x' in 'b' is text": lambda: c.update({"new": 1, "b": "x"}),
        "inf in 'b' at position 1": lambda: c.update_many({"new": [1, None], "b": [1, math.inf]}),
        "lengths differ": lambda: c.update_many({"a": [1, 2], "b": [1]}),
        "same name": lambda: c.update_many(pd.DataFrame([[1, 2]], columns=["a", "a"])),
        "limit of 32": lambda: c.update(dict.fromkeys(range(32), 1.0)),
        "33 variables": lambda: c.update_many(np.ones((2, 32))),
        "dict": lambda: c.update([1, 2]),
    }
    for cause, attempt in attempts.items():
        with pytest.raises(om.Error, match=cause):
            attempt()
    assert om.dumps(c) == before


def test_many_variables():
    x = np.random.default_rng(0).random((40, 300))
    c = om.CrossMoments()
    c.update_many(x[:39])
    c.update(dict(enumerate(x[39])))
    assert c.cov(3, 299) == pytest.approx(np.cov(x[:, 3], x[:, 299], ddof=0)[0, 1], rel=1e-12)
    with pytest.raises(KeyError, match="no variable"):
        c.mean("x")
    with pytest.raises(om.IncompatibleState, match="order 2"):
        c.raw(1, 2, 3)
