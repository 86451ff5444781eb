"""Columns of pandas, polars and Arrow that are easily misread."""

from datetime import timedelta
from fractions import Fraction
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om
from online_mom.accumulators.inputs import as_column
from online_mom.callcenter import Patience
from tests.dependent import fed

X = pd.DataFrame({"T": [30, 40, 50, 60, 70]})
PLAIN = 2000 - 20 * X["T"]
DICTIONARY = pd.ArrowDtype(pa.dictionary(pa.int32(), pa.int64()))
SORTED = PLAIN.sort_values()


@pytest.mark.parametrize(
    "call",
    [
        lambda y: om.LinearRegression().learn_many(X, y),
        lambda y: om.LinearRegression().learn_many({"T": X["T"], "U": y}, PLAIN),
        lambda y: om.LinearRegression().predict_many({"T": X["T"], "U": y}),
        lambda y: om.CrossMoments().update_many({"T": X["T"], "E": y}),
        lambda y: om.Moments().update_many(X["T"], w=y),
        lambda y: om.Decayed(om.Moments(), 5).update_many(X["T"], t=y),
        lambda y: om.Rolling(om.Moments(), size=5).trace(X["T"], "mean", w=y),
        lambda y: om.Grouped(om.Gamma()).update_many(y, X["T"]),
        lambda y: om.Grouped(om.Gamma()).update_many((X["T"], y), X["T"]),
        lambda y: Patience().update_many(y, X["T"] > 40),
    ],
)
def test_indexes_must_agree(call):
    call(PLAIN)
    call(SORTED.to_numpy())
    with pytest.raises(om.InvalidObservation, match="index"):
        call(SORTED)


def test_chunked_half_precision_keys():
    keys = pa.chunked_array([np.array([1.0, 2.5] * 300, np.float16)] * 2)
    grouped = om.Grouped(om.Moments())
    grouped.update_many(keys, [1, 3] * 600)
    assert {key: m.mean for key, m in grouped.items()} == {1.0: 1, 2.5: 3}


WAITS = [timedelta(minutes=2), None, timedelta(milliseconds=500)]


@pytest.mark.parametrize(
    "column",
    [
        WAITS,
        np.array(WAITS, "m8[ms]"),
        pd.Series(WAITS),
        pd.Series(WAITS, dtype="duration[us][pyarrow]"),
        pl.Series(WAITS),
        pa.array(WAITS),
        pa.chunked_array([WAITS]),
    ],
)
def test_durations_are_seconds(column):
    batch, single, cross = om.Moments(), om.Moments(), om.CrossMoments()
    batch.update_many(column)
    cross.update_many({"wait": column})
    for value in column:
        single.update(value)
    for m in batch, single, cross["wait"]:
        assert (m.mean, m.n, m.n_missing) == (60.25, 2, 1)


@pytest.mark.parametrize(
    ("frame", "series"),
    [(pd.DataFrame, pd.Series), (pl.DataFrame, pl.Series), (pa.table, pa.ChunkedArray)],
)
def test_predictions_are_the_callers_kind_of_series(frame, series):
    for model in om.LinearRegression(), om.Rolling(om.LinearRegression(), size=9):
        model.learn_many(X, PLAIN)
        predicted = model.predict_many(frame({"T": [10, 20]}))
        assert isinstance(predicted, series) and list(np.asarray(predicted)) == [1800, 1600]


def test_a_key_that_is_no_valid_text():
    grouped = om.Grouped(om.Moments())
    grouped.update("caf\udce9", 1)
    assert list(om.loads(om.dumps(grouped))) == ["caf\udce9"]
    assert list(grouped.to_frame()["key"]) == [r"caf\udce9"]


@given(
    values=st.lists(st.none() | st.integers(-(2**20), 2**20), max_size=150),
    dtype=st.sampled_from([pl.Float64, pl.Float32, pl.Int64, pl.Int32, pl.UInt32]),
    cuts=st.lists(st.integers(0, 150), min_size=3, max_size=3).map(sorted),
)
def test_nulls_keep_their_places_in_slices_and_chunks(values, dtype, cuts):
    values = [value and abs(value) for value in values] if dtype == pl.UInt32 else values
    whole, (a, b, c) = pl.Series(values, dtype=dtype), cuts
    column = pl.concat([whole[a:b], whole[:0], whole.drop_nulls(), whole[c:]], rechunk=False)
    expected = values[a:b] + [value for value in values if value is not None] + values[c:]
    np.testing.assert_array_equal(as_column(column), np.array(expected, float))


@pytest.mark.parametrize(
    "make",
    [
        pl.Series,
        pa.array,
        pd.Categorical,
        lambda own: pa.array(own).dictionary_encode(),
        lambda own: pd.Series(pd.Categorical(own)),
        lambda own: pd.Series(pa.array(own).dictionary_encode(), dtype=DICTIONARY),
        lambda own: pd.Series([np.nan, *own[1:]], dtype=object).astype(
            pd.SparseDtype("int64", np.nan)
        ),
        *(partial(pd.Series, dtype=name) for name in ("Int64", "UInt64", "int64[pyarrow]")),
    ],
)
def test_long_integers_among_nulls_are_not_rounded(make):
    assert fed(om.Moments(1), make([None, 2**60, 2**60])).mean == 2**60
    with pytest.raises(om.InvalidObservation, match="position 2 has more digits"):
        om.Moments(1).update_many(make([None, 1, 2**53 + 1]))


@given(st.lists(st.integers(-(2**53), 2**53), min_size=64, max_size=64))
def test_every_integer_that_a_double_holds_is_read_exactly(values):
    m = fed(om.Moments(1), np.array(values))
    assert (m.min, m.max) == (min(values), max(values))
    assert m.mean == pytest.approx(float(Fraction(sum(values), 64)), rel=1e-15, abs=1e-9)


def test_a_long_series_with_nulls_is_read_in_order():
    x = np.random.default_rng(0).normal(size=600_000).cumsum() % 7
    x[::1000] = np.nan
    whole = fed(om.Autoregression(2), x)
    sliced = fed(om.Autoregression(2), pl.Series(x, nan_to_null=True))
    assert (sliced.n, sliced.n_missing) == (whole.n, whole.n_missing)
    assert sliced.params == pytest.approx(whole.params, rel=1e-12)


@pytest.mark.parametrize("odd", [0.5, 2**53 + 1])
def test_a_wide_frame_keeps_each_columns_own_type(odd):
    frame = pd.DataFrame({name: [1.0, 2.0 + i] for i, name in enumerate("abcde")} | {7: [odd] * 2})
    if isinstance(odd, int):
        with pytest.raises(om.InvalidObservation, match="more digits"):
            om.CrossMoments().update_many(frame)
    else:
        cross = fed(om.CrossMoments(), frame)
        assert {name: cross.mean(name) for name in cross.variables} == frame.mean().to_dict()


@pytest.mark.parametrize("bad", [np.nan, -1, np.inf])
def test_a_bad_weight_far_into_a_column_is_named(bad):
    w = np.ones(5000)
    w[3333] = bad
    with pytest.raises(om.InvalidObservation, match="position 3333 is not a weight"):
        om.Moments().update_many(np.ones(5000), w)
