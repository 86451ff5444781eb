"""States from sums of pieces, which numpy adds up here in the engine's place."""

import numpy as np
import pytest
from scipy.signal import lfilter

import online_mom as om
from online_mom.engines.piece_plans import Cut, Plan
from online_mom.engines.piece_sums import Pieces, states_of
from tests import exact


def summed(x, cut):
    """The states of one key, and the plan for it if its sums will not do."""
    parts = x.reshape(-1, 1 << cut.row_shift)
    count, size = parts.shape
    sums = [np.cumsum((parts - cut.pivot) ** k, axis=1)[:, -1] for k in range(5)]  # one by one
    numbers = np.column_stack([sums[0], 0 * sums[0], sums[0], parts.min(1), parts.max(1), *sums])
    ids = np.arange(count)[:, None] * size + [0, size - 1]
    pieces = Pieces(*np.zeros((2, count), int), numbers[::-1], ids[::-1], None)
    states, again = states_of(pieces, om.Moments()._state, Plan({}, cut, count))
    return [om.Moments._on(state) for _, state in states], again.own.get(0)


@pytest.mark.parametrize("distance", [0, 1, 3, 30, 1e9])
@pytest.mark.parametrize("row_shift", [6, 12, 17])
def test_a_bad_plan_is_mended_and_costs_no_digits(distance, row_shift):
    """Simulated values of two kinds, whose roundings all go one way."""
    x = 1e9 + np.random.default_rng(0).choice([0.1, 0.7], 1 << 17, p=[0.3, 0.7])
    states, better = summed(x, Cut(1e9 + 0.5 - 0.27 * distance, row_shift, 0))
    assert (better is None) == (row_shift < 17 and distance <= (3 if row_shift == 6 else 1))
    (m,) = summed(x, better)[0] if better else states
    values, counts = np.unique(x, return_counts=True)
    expected = exact.moments(values, counts)
    assert all(exact.digits(getattr(m, k), expected[k]) >= 12 for k in ("var", "skew", "kurtosis"))


@pytest.mark.parametrize("rho", [0, 0.9])
def test_intervals_cover_on_simulated_feeds(rho):
    feeds = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(400, 41 * 64)))
    intervals = [summed(x, Cut(0.0, 6, 0))[0][0].estimate().conf_int()["mean"] for x in feeds]
    assert 0.92 < np.mean([low < 0 < high for low, high in intervals]) < 0.985
