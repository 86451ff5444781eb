"""Columns of pandas, polars and Arrow that are easily misread."""

from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import online_mom as om
from online_mom.callcenter import Patience

X = pd.DataFrame({"T": [30, 40, 50, 60, 70]})
PLAIN = 2000 - 20 * X["T"]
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
