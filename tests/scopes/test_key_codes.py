"""Long columns of keys and of times, which are coded in threads, against plain Python."""

from collections import Counter

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om
from online_mom._kernels import codes_of_integers
from online_mom.checks.comparison import expect_alike
from online_mom.scopes.key_columns import key_column

TEXTS = {"string": pa.array, "view": pl.Series}


def decoded(codes, labels):
    assert len(set(labels)) == len(labels)
    return [labels[code] for code in codes.tolist()]


@pytest.mark.parametrize("layout", TEXTS)
@given(st.lists(st.none() | st.tuples(st.integers(0, 60), st.text("a\0é", max_size=2))))
def test_texts_that_differ_in_one_byte(layout, parts):
    keys = [part and "a" * part[0] + part[1] + "a" * (part[0] % 7) for part in [(3, ""), *parts]]
    assert decoded(*key_column(TEXTS[layout](keys))) == keys


@pytest.mark.parametrize("layout", [*TEXTS, "integer"])
@pytest.mark.parametrize("count", [90, 40_000])
def test_keys_that_turn_up_late_in_a_long_column(layout, count):
    rng = np.random.default_rng(0)
    ids = rng.integers(2**40, size=count)[rng.integers(np.linspace(1, count, 140_000).astype(int))]
    keys = ids.tolist() if layout == "integer" else [f"meter {k}" * (k % 4) for k in ids.tolist()]
    groups = om.Grouped(om.Moments(1))
    groups.update_many(TEXTS.get(layout, np.array)(keys), np.ones(len(keys)))
    assert {key: own.n for key, own in groups.items()} == Counter(keys)


@pytest.mark.parametrize("count", [5, 3000, 30_000])
def test_texts_that_share_their_bytes(count):
    """The chunks have the same views, which stand for other texts."""
    rows, chunks = np.random.default_rng(0).integers(count + 2, size=50_000), []
    for wing in "east", "west":
        names = [f"room {k}" + f" in the {wing} wing" * (k % 2) for k in range(count)]
        chunks.append(pl.Series(["", None, *names]).gather(rows))
    keys = pl.concat(chunks * 2, rechunk=False)
    assert decoded(*key_column(keys)) == keys.to_list()


@given(
    st.lists(st.integers(-300, 300)),
    st.sampled_from([1, 7, 10**9, 3 * 10**15]),
    st.sampled_from([0, -3 * 10**18, 17 * 10**17]),
    st.sampled_from([1, 50]),
)
def test_times_beside_an_edge(places, step, origin, sparseness):
    times = [
        origin + place // 3 * step * (sparseness if step < 10**15 else 1) + place % 3 - 1
        for place in places
    ]
    found = codes_of_integers(np.array(times, np.int64), step, origin % step)
    assert decoded(*found) == [t - (t - origin) % step for t in times]


@pytest.mark.parametrize("unit", ["D", "10s", "ms", "us", "ns"])
def test_every_unit_of_time(unit):
    days = np.array(["1969-12-31", "NaT", "2031-05-05"], f"M8[{unit}]")
    by_day = om.Tumbling(om.Moments(), period="day")
    by_day.update_many([1, 2, 3], t=days)
    assert [str(day)[:10] for day in by_day] == ["1969-12-31", "2031-05-05"]
    with pytest.raises(om.InvalidObservation, match="position 1 is not a time"):
        by_day.update_many([1, 2], t=np.array(["2000-01-01", "2200-01-01"], f"M8[{unit}]"))


@pytest.mark.parametrize("shape", ["even", "bursts", "few"])
def test_shuffled_times_give_the_errors_of_single_events(shape):
    rng = np.random.default_rng(1)
    t = {
        "even": rng.uniform(0, 1e6, 3000),
        "bursts": rng.integers(5, size=3000) * 1e6 + rng.uniform(0, 50, 3000),
        "few": rng.integers(40, size=3000) * 60.0,
    }[shape]
    x, w = np.sin(t / 3e5) + rng.normal(size=3000), rng.integers(3, size=3000)
    x[::17] = np.nan
    batched, single = om.Moments(), om.Moments()
    batched.update_many(x, w, t)
    for event in zip(x, w, t, strict=True):
        single.update(*event)
    expect_alike(batched, single)
