"""Sums from SQL, and the digits that they keep. docs/distributed.md has the table."""

import math
import statistics

import duckdb
import numpy as np
import pytest

import online_mom as om


def from_sql(values, kind):
    with duckdb.connect(config={"threads": 1}) as db:
        db.register("events", {"value": values})
        query = f"SELECT count(x), sum(x), sum(x * x) FROM (SELECT value::{kind} x FROM events)"
        return om.Moments.from_power_sums(db.sql(query).fetchall()[0])


def readings(offset):
    return offset + np.random.default_rng(0).normal(size=10_000).round(3)


@pytest.mark.parametrize("offset", [0, 1e3, 1e5])
def test_plain_sums_lose_two_digits_for_each_power_of_ten(offset):
    values = readings(offset)
    exact = statistics.pvariance(values.tolist())
    error = abs(from_sql(values, "DOUBLE").var / exact - 1)
    rule = 2**-53 * math.sqrt(len(values)) * (1 + offset**2)  # roundings add up as a random walk
    assert rule / 200 < max(error, 2**-53) < rule * 10


def test_no_digits_are_refused():
    with pytest.raises(om.PrecisionLost):
        _ = from_sql(readings(1e7), "DOUBLE").var


@pytest.mark.parametrize("offset", [0, 1e3, 1e5, 1e7])
def test_decimal_sums_and_our_own_keep_their_digits(offset):
    values, ours = readings(offset), om.Moments(2)
    ours.update_many(values)
    assert ours.var == pytest.approx(statistics.pvariance(values.tolist()), rel=1e-15, abs=0)
    exact = statistics.pvariance((readings(0) * 1000).round().astype(int).tolist()) / 1e6
    assert from_sql(values, "DECIMAL(19, 3)").var == pytest.approx(exact, rel=1e-15, abs=0)


@pytest.mark.parametrize("offset", [0, 1e3, 1e5, 1e7])
def test_sums_about_a_pivot_keep_their_digits(offset):
    values = readings(offset)
    with duckdb.connect(config={"threads": 1}) as db:
        db.register("events", {"x": values})
        [(pivot,)] = db.sql("SELECT avg(x) FROM events").fetchall()
        query = "SELECT count(d), sum(d), sum(d * d) FROM (SELECT x - ? AS d FROM events)"
        m = om.Moments.from_power_sums(db.execute(query, [pivot]).fetchone(), pivot=pivot)
    assert m.var == pytest.approx(statistics.pvariance(values.tolist()), rel=1e-14, abs=0)


def test_sums_of_no_rows():
    assert from_sql(np.array([np.nan]), "DOUBLE").n == 0
