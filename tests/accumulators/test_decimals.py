"""Columns of decimals become the nearest doubles, as Python's own `float` gives them."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om
from online_mom.accumulators.inputs import as_column

LIBRARIES = {
    "Arrow": lambda array: pa.chunked_array([array[:1], array[1:]]),
    "polars": pl.Series,
    "pandas": lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
}


@pytest.mark.parametrize("library", LIBRARIES)
@given(st.data(), st.integers(0, 38), st.sampled_from([10**9, 2**52, 2**64, 10**38 - 1]))
def test_the_nearest_double(library, data, scale, size):
    wholes = data.draw(st.lists(st.none() | st.integers(-size, size), min_size=1))
    decimals = [whole if whole is None else Decimal(f"{whole}e-{scale}") for whole in wholes]
    column = LIBRARIES[library](pa.array(decimals, pa.decimal128(38, scale)))
    expected = [np.nan if own is None else float(own) for own in decimals]
    np.testing.assert_array_equal(as_column(column), expected)


@pytest.mark.parametrize("kind", [pa.decimal32(9, 2), pa.decimal64(18, 2), pa.decimal256(60, 2)])
def test_other_widths(kind):
    m = om.Moments()
    m.update_many(pa.array([Decimal("0.10"), None, Decimal("-0.35")], kind))
    assert (m.min, m.max, m.n_missing) == (-0.35, 0.1, 1)
