import math
import os
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om
from tests import exact
from tests.feeding import WAYS, by_batch, by_event

GAPPY = [3, None, 1, 20, 6, 5]
NANOSECONDS = 1_700_000_000_000_000_001


def test_nothing_and_one_event():
    m = om.Moments()
    assert all(math.isnan(v) for v in (m.mean, m.var, m.skew, m.min, m.max, m.raw(2), m.sample_var))
    assert (m.n, m.weight, m.n_eff, m.power_sum(1)) == (0, 0, 0, 0)
    m.update(4, w=0.3)
    assert (m.mean, m.var, m.n_eff) == (4, 0, 1) and math.isnan(m.sample_var)


@pytest.mark.parametrize(
    "column",
    [
        GAPPY,
        iter(GAPPY),
        [np.int8(3), pd.NA, True, Decimal(20), Fraction(6), np.float32(5)],
        np.array(GAPPY, float),
        np.array(GAPPY, object),
        np.array(GAPPY, np.float16),
        np.array(GAPPY, ">f8"),
        np.array(GAPPY, np.longdouble),
        np.repeat(np.array(GAPPY, np.float32), 3)[::-3],
        np.ma.masked_invalid([3, np.inf, 1, 20, 6, 5]),
        np.ma.masked_equal([3, -1, 1, 20, 6, 5], -1),
        *(pd.Series(GAPPY, dtype=dtype) for dtype in (float, "Int64", "Float32", "uint8[pyarrow]")),
        pl.Series(GAPPY),
        pa.array(GAPPY),
        pa.chunked_array([pa.array(GAPPY).dictionary_encode()]),
        pa.chunked_array([GAPPY[:2], GAPPY[2:]]),
    ],
)
def test_every_kind_of_column(column):
    m = by_batch(om.Moments(), column)
    assert (m.n, m.n_missing, m.mean, m.var) == (5, 1, 7, 45.2)


@pytest.mark.parametrize("dtype", ["i8", "u8", "i2", "f4", "?"])
@pytest.mark.parametrize("step", [1, 3])
def test_long_columns_of_any_dtype(dtype, step):
    x = np.random.default_rng(0).poisson(2, 9000).astype(dtype)[::step]
    assert exact.digits(by_batch(om.Moments(), x).var, exact.moments(x)["var"]) >= 14


@pytest.mark.parametrize("make", [pl.Series, pa.array, lambda x: pd.Series(x, dtype="Int32")])
def test_very_long_columns_with_nulls(make):
    assert by_batch(om.Moments(), make(GAPPY * 500)).n_missing == 500
    m = by_batch(om.Moments(), make(GAPPY * 100_000))
    assert (m.n, m.n_missing) == (500_000, 100_000) and m.var == pytest.approx(45.2, rel=1e-14)
    with pytest.raises(om.InvalidObservation, match="position 600000"):
        om.Gamma().update_many(make([*GAPPY * 100_000, -1]))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (math.inf, "not finite"),
        ("7", "text"),
        (b"7", "text"),
        (1e80, "overflow"),
        (1j, "not a number"),
        (date(2020, 1, 1), "not a number"),
        (NANOSECONDS, "more digits"),
        (10**400, "more digits"),
    ],
)
def test_bad_values_change_nothing(bad, cause):
    m = by_batch(om.Moments(), [1, 2])
    before = om.dumps(m)
    with pytest.raises(om.InvalidObservation, match=cause):
        m.update(bad)
    for size in 3, 5000:
        with pytest.raises(om.InvalidObservation, match=f"position {size} .*{cause}"):
            m.update_many([1.0] * size + [bad] + [2.0] * size)
    assert om.dumps(m) == before


@pytest.mark.parametrize(
    "make", [np.array, pd.Series, pl.Series, pa.array, lambda x: pd.Series(x, dtype="Int64")]
)
def test_integers_that_doubles_would_confuse(make):
    with pytest.raises(om.InvalidObservation, match="more digits"):
        om.Moments().update_many(make([NANOSECONDS, NANOSECONDS + 1]))
    if make not in (np.array, pd.Series):
        with pytest.raises(om.InvalidObservation, match="more digits"):
            om.Moments().update_many(make([NANOSECONDS, None]))


@pytest.mark.parametrize("w", [-1, math.nan, math.inf, "2", 1e41])
def test_bad_weights(w):
    m = om.Moments()
    with pytest.raises(om.InvalidObservation, match="weight"):
        m.update(1, w)
    with pytest.raises(om.InvalidObservation, match="position 1"):
        m.update_many([1, 2], [1, w])
    assert m.n == 0


@pytest.mark.parametrize(
    "arguments", [([1, 2], [1]), (np.ones((2, 2)),), ("12",), (3.0,), ({"a": 1},)]
)
def test_bad_shapes(arguments):
    with pytest.raises(om.InvalidObservation):
        om.Moments().update_many(*arguments)


@pytest.mark.parametrize("feed", WAYS)
def test_weights(feed):
    x, w = [3, 1, 20, 1e9], np.array([1, 3, 2, 0])
    repeated = exact.moments([3, 1, 1, 1, 20, 20])
    counted = feed(om.Moments(weights="counts"), x, w)
    assert (counted.n, counted.n_eff, counted.max) == (3, 6, 20)
    assert counted.sample_var == pytest.approx(repeated["sample_var"], rel=1e-15)
    for scale in 1, 1e-60, 1e30:
        relative = feed(om.Moments(), x, w * scale)
        assert relative.n_eff == pytest.approx(36 / 14, rel=1e-15)
        assert relative.sample_var == pytest.approx(repeated["var"] * 36 / 22, rel=1e-14)


@pytest.mark.parametrize(
    "settings", [{"order": 0}, {"order": 17}, {"order": 2.5}, {"weights": "x"}]
)
def test_settings_are_checked(settings):
    with pytest.raises(om.Error, match=next(iter(settings))):
        om.Moments(**settings)


def test_orders_that_are_not_kept():
    for order, name in (1, "var"), (2, "skew"), (3, "kurtosis"):
        with pytest.raises(om.IncompatibleState, match="order"):
            getattr(by_batch(om.Moments(order), [1, 2]), name)
    with pytest.raises(om.IncompatibleState, match="weights"):
        om.Moments() + om.Moments(weights="counts")


values = st.floats(-1e6, 1e6).map(lambda x: round(x, 6))
shards = st.builds(
    lambda x, offset: [v + offset for v in x],
    st.lists(values, max_size=40),
    st.sampled_from([0, 1e9]),
)


@given(shards, shards, shards)
def test_merge_laws(xs, ys, zs):
    a, b, c = (by_batch(om.Moments(), x) for x in (xs, ys, zs))
    saved = [om.dumps(m) for m in (a, b, c)]
    assert om.dumps(a + a.clone()) == saved[0]
    for merged in (a + b) + c, a + (b + c), c + b + a, om.merge([b, c, a]):
        assert merged.n == len(xs + ys + zs)
        if merged.n:
            truth = exact.moments(xs + ys + zs)
            assert merged.mean == pytest.approx(truth["mean"], rel=1e-14, abs=1e-20)
            assert merged.central(4) == pytest.approx(float(truth["central"][4]), rel=1e-14, abs=0)
            assert merged.max == max(xs + ys + zs)
        merged.update(1)
    assert [om.dumps(m) for m in (a, b, c)] == saved


def test_merging_with_itself_and_alone():
    m = by_batch(om.Moments(), [1, 3])
    assert sum([m]) is not m and om.merge([m]) is not m
    m += m
    assert (m.n, m.var) == (4, 1)


def test_threads_lose_no_events():
    m, c, q = om.Moments(), om.CrossMoments(), om.Grouped(om.Moments())

    def work(i):
        for _ in range(20):
            m.update_many(np.full(3000, i))
            c.update_many({i: np.ones(300)})
            q.update_many(np.arange(3000) % 7, np.full(3000, i))
            for _ in range(50):
                m.update(Decimal(i))
                c.update({i: Decimal(1)})
                q.update(i, i)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(4)))
    finally:
        sys.setswitchinterval(interval)
    for each in m, q.total():
        assert (each.n, each.mean) == (4 * 20 * 3050, 1.5) and each.var == pytest.approx(
            1.25, rel=1e-14
        )
    assert [c.product_sum(i) for i in range(4)] == pytest.approx([7000] * 4, rel=1e-15)


def test_a_batch_takes_little_memory():
    x = np.random.default_rng(0).random((2_000_000, 3))
    tracemalloc.start()
    om.Moments().update_many(x[:, 0], x[:, 1])
    om.CrossMoments().update_many(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4e6


def run(code, **environment):
    result = subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, capture_output=True, text=True
    )
    return result.stdout + result.stderr


def test_heavy_modules_load_on_first_use():
    code = "import sys, online_mom as om; om.Moments().update(1); print({*sys.modules} & {%s})"
    assert run(code % "'scipy', 'river', 'pandas', 'pyarrow', 'sympy', 'narwhals'") == "set()\n"


def test_every_instruction_set_and_thread_count_gives_the_same_bits():
    code = """if True:
        import os, numpy as np
        if os.getenv("ONE_CORE") and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        import online_mom as om
        x = np.random.default_rng(0).integers(1, 10**9, 3_000_000) / 7
        m, c = om.Moments(), om.CrossMoments(3)
        m.update_many(x); m.update(0.1, 0.3); c.update_many(x.reshape(-1, 3)[:300_000])
        print(om.dumps(m), om.dumps(c))"""
    results = [run(code, ONLINE_MOM_TARGETS=target) for target in ("baseline", "avx2")]
    built = [result for result in results if "not built" not in result]
    assert {*built, run(code, ONE_CORE="1")} == {run(code)} and "MOM" in run(code)


def test_an_unbuilt_checkout_says_how_to_build():
    assert "pip install -e ." in run("import online_mom", ONLINE_MOM_TARGETS=" ")


class TestFromPowerSums:
    def test_exact_sums(self):
        x = [10**9 + v for v in (1, 2, 4, 7, 12)]
        m = om.Moments.from_power_sums([5, sum(x), sum(v * v for v in x)])
        assert m.var == pytest.approx(exact.moments(x)["var"], rel=1e-12) and math.isnan(m.min)

    def test_merges_with_events(self):
        m = om.Moments.from_power_sums([2, 4.0, 10.0, 28.0, 82.0]) + by_event(
            om.Moments(), [20, 6, 5]
        )
        assert (m.n, m.mean, m.var) == (5, 7, 45.2)
        assert m.kurtosis == pytest.approx(exact.moments([3, 1, 20, 6, 5])["kurtosis"], rel=1e-13)

    def test_no_rows_one_row_and_a_constant(self):
        assert om.Moments.from_power_sums([0, None, None]).n == 0
        assert om.Moments.from_power_sums([1, 0.7, 0.7 * 0.7]).var == 0
        assert om.Moments.from_power_sums([3, 6, 12]).var == 0
        assert om.Moments.from_power_sums([4, 10]).mean == 2.5

    @staticmethod
    def sums_about(x, pivot):
        return [len(x), *(float(((x - pivot) ** k).sum()) for k in range(1, 5))]

    def test_a_pivot_keeps_the_digits_and_extremes_merge(self):
        x = 1e9 + np.random.default_rng(0).gamma(2, size=1000)
        parts = [
            om.Moments.from_power_sums(self.sums_about(p, p[0]), pivot=p[0], min=min(p), max=max(p))
            for p in np.split(x, 4)
        ]
        m, expected = om.loads(om.dumps(om.merge(parts))), exact.moments(x)
        assert (m.min, m.max) == (x.min(), x.max())
        for name in "mean", "var", "skew", "kurtosis":
            assert exact.digits(getattr(m, name), expected[name]) >= 13

    def test_a_pivot_that_no_double_holds(self):
        m = om.Moments.from_power_sums([2, 4, 10], pivot=2**60 + 1)
        assert m.power_sum(1) == float(2**61 + 6)
        other = om.Moments.from_power_sums([2, 4, 10], pivot=2**60 + 3)
        assert (m + other).var == 2  # of 2, 4, 4 and 6

    def test_one_extreme_and_equal_extremes(self):
        m = om.Moments.from_power_sums([5, 35, 471], min=1)
        assert (m.min, m.var) == (1, 45.2) and math.isnan(m.max)
        sums = self.sums_about(np.full(7, 0.1), 0)
        m = om.Moments.from_power_sums(sums, min=0.1, max=0.1)
        assert (m.mean, m.var) == (0.1, 0)
        assert om.Moments.from_power_sums([0, None], pivot=None, min=None).n == 0

    def test_extremes_do_not_hide_lost_digits(self):
        x = 1e4 + np.random.default_rng(0).normal(size=100)
        with pytest.raises(om.PrecisionLost, match="pivot near the mean"):
            om.Moments.from_power_sums(self.sums_about(x, 0), min=x.min(), max=x.max())

    @pytest.mark.parametrize(
        ("extras", "cause"),
        [
            ({"min": 8}, "min cannot be"),
            ({"pivot": 100, "max": 20}, "max cannot be"),
            ({"min": 9, "max": 2}, "above max"),
            ({"min": 6, "max": 8}, "have a variance"),
            ({"pivot": math.nan}, "as the pivot is not a finite"),
            ({"max": "20"}, "as max is not a finite"),
            ({"pivot": 1e200}, "rescale"),
        ],
    )
    def test_impossible_pivots_and_extremes(self, extras, cause):
        with pytest.raises(om.InvalidObservation, match=cause):
            om.Moments.from_power_sums([5, 35, 471], **extras)

    def test_rounded_sums_far_from_zero_are_refused(self):
        x = 1e9 + np.array([0.1, 0.2, 0.4])
        m = om.Moments.from_power_sums([3, x.sum(), (x * x).sum()])
        with pytest.raises(om.PrecisionLost):
            _ = m.var

    @pytest.mark.parametrize(
        "sums", [[], [3], [-1, 2], [2.5, 1], [2, 10, 1], [2, math.nan], [2, "1"], [0, 5]]
    )
    def test_impossible_sums(self, sums):
        with pytest.raises(om.InvalidObservation):
            om.Moments.from_power_sums(sums)
