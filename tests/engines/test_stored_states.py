"""Merging a column of saved states. The tests of Dask and Spark do it within those."""

from datetime import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import online_mom as om
from tests.engines.cases import CALLS, JOBS, assert_same

DAYS = CALLS.assign(day=CALLS.row // 500)
SAVED = om.dumps(om.Moments())


@pytest.mark.parametrize("job", ["keyed", "regression", "decay", "window", "calls", "best"])
def test_days_roll_up_to_the_whole(job):
    template, columns = JOBS[job]
    by = columns["by"]
    daily = om.estimates(DAYS, template, **columns | {"by": ["day", *np.atleast_1d(by).tolist()]})
    ours = om.aggregate(daily, template, state="state", by=by)
    assert_same(ours, om.aggregate(CALLS, template, **columns))


def test_errors_survive_in_any_order_of_rows():
    daily = om.estimates(DAYS, om.Moments(), x="handle", by="day", t="t").sample(frac=1)
    ours = om.aggregate(pl.from_pandas(daily).lazy(), om.Moments(), state="state").estimate()
    whole = om.aggregate(CALLS, om.Moments(), x="handle", t="t").estimate()
    assert whole.inflation["mean"] > 3 and ours.std_errors == pytest.approx(
        whole.std_errors, nan_ok=True
    )


def test_days_become_months():
    events = pd.DataFrame({"t": pd.date_range("2024-01-01", "2024-03-31"), "x": np.arange(91)})
    daily = om.estimates(events, om.Tumbling(om.Moments(), "day"), x="x", t="t")
    months = om.aggregate(daily, om.Tumbling(om.Moments(), "month"), state="state", t="start")
    months = om.loads(om.dumps(months))
    assert months.to_frame().n.tolist() == [31, 29, 31]
    assert months[datetime(2024, 2, 9)].mean == 45


def test_a_regressions_table_needs_its_features():
    template, columns = om.LinearRegression(), {"x": ["load"], "y": "handle"}
    daily = om.estimates(DAYS, template, **columns, by="day").assign(year=1)
    with pytest.raises(om.BadCall, match="features in x="):
        om.estimates(daily, template, state="state", by="year")
    table = om.estimates(daily, template, x=["load"], state="state", by="year")
    used = CALLS.dropna(subset="handle")
    assert table.load[0] == pytest.approx(np.polyfit(used.load, used.handle, 1)[0], rel=1e-10)


def test_a_null_is_no_state():
    m = om.aggregate({"x": [1, 3]}, om.Moments(), x="x")
    stored = pd.DataFrame({"state": [om.dumps(m), None, np.nan]})
    assert om.aggregate(stored, om.Moments(), state="state").n == 2


@pytest.mark.parametrize(
    ("template", "cell", "more", "cause"),
    [
        (om.Gamma(), SAVED, {}, "type differs"),
        (om.Moments(2), SAVED, {"by": "k"}, "order differs"),
        (om.Moments(), SAVED[:-1], {}, "in 'state' at position 0, saved state is truncated"),
        (om.Moments(), "text", {}, "'text' in 'state' at position 0 is not the bytes"),
        (om.Moments(), SAVED, {"x": "k"}, "drop x="),
        (om.Moments(), SAVED, {"w": "k"}, "drop x="),
        (om.Moments(), SAVED, {"t": "k"}, "t= an outer Tumbling"),
        (om.Tumbling(om.Moments(), 5), SAVED, {"t": "t"}, "has no time"),
        (om.Moments(), SAVED, {"state": None}, "values in x=, or that of stored states"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_mistakes_are_named(template, cell, more, cause):
    with pytest.raises(om.Error, match=cause):
        om.aggregate(
            {"state": [cell], "k": [1], "t": [None]}, template, **{"state": "state", **more}
        )


def test_features_that_the_table_would_leave_out_are_refused():
    events = {"k": [0] * 4, "a": [1, 2, 3, 5], "b": [1, 0, 2, 7], "y": [1, 2, 4, 3]}
    stored = om.estimates(events, om.LinearRegression(), x=["a", "b"], y="y", by="k")
    with pytest.raises(om.Error, match=r"the states have \['b'\]"):
        om.estimates(stored, om.LinearRegression(), state="state", x=["a", "B"], by="k")


def test_weeks_do_not_roll_up_to_months():
    t = np.arange("2026-01-05", "2026-03-02", dtype="M8[h]").astype("M8[us]")
    events = {"t": t, "x": np.arange(len(t))}
    weeks, days, months = (om.Tumbling(om.Moments(), each) for each in ("week", "day", "month"))
    stored = om.estimates(events, days, x="x", t="t")
    assert om.estimates(stored, months, state="state", t="start")["n"][0].as_py() == 27 * 24
    with pytest.raises(om.IncompatibleState, match="shorter intervals"):
        om.aggregate(om.estimates(events, weeks, x="x", t="t"), months, state="state", t="start")
