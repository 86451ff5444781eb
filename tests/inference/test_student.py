"""The distributions behind intervals and tests, against mpmath and scipy."""

import math

import mpmath
import pytest
from scipy import stats

from online_mom._kernels import f_tail, t_reach, t_tails
from online_mom.inference.order_statistics import _fewest

FREEDOMS = [0.3, 1, 2.5, 9, 29.7, 31, 400, 1e5, 1e9, 1e14, math.inf]


@pytest.mark.parametrize("dof", FREEDOMS)
@pytest.mark.parametrize("level", [1e-6, 0.3, 0.5, 0.68, 0.95, 0.999, 1 - 2**-40])
def test_the_reach_of_an_interval(level, dof):
    expected = stats.t.isf((1 - level) / 2, dof)
    assert t_reach(level, dof) == pytest.approx(expected, rel=1e-8 if level < 0.01 else 1e-12)


@pytest.mark.parametrize("dof", FREEDOMS[:7])
@pytest.mark.parametrize("above", [1, 2, 7, 300])
@pytest.mark.parametrize("f", [1e-9, 0.4, 1, 3.3, 50, 1e4])
def test_the_tail_of_f(f, above, dof):
    with mpmath.workdps(50):
        x = dof / (dof + above * mpmath.mpf(f))
        expected = float(mpmath.betainc(dof / 2, above / 2, 0, x, regularized=True))
    assert f_tail(f, above, dof) == pytest.approx(expected, rel=1e-12, abs=1e-300)


@pytest.mark.parametrize("above", [1, 2, 7, 300])
@pytest.mark.parametrize("f", [0.01, 0.9, 1, 1.1, 3.3])
def test_f_tends_to_chi_squared(f, above):
    assert f_tail(f, above, math.inf) == pytest.approx(stats.chi2.sf(f * above, above), rel=1e-11)


@pytest.mark.parametrize("dof", FREEDOMS)
def test_the_ends_of_t(dof):
    assert (t_tails(0, dof), t_tails(-math.inf, dof)) == (1, 0)
    assert t_tails(-6, dof) == pytest.approx(2 * stats.t.sf(6, dof), rel=1e-11, abs=0)
    assert all(map(math.isnan, (t_tails(math.nan, dof), t_tails(1, 0), t_reach(0.9, math.nan))))


@pytest.mark.parametrize("n", [1, 7, 100, 12_345, 10**9])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.99])
def test_binomial_ranks(n, share):
    assert _fewest(0.025, n, share) == stats.binom.ppf(0.025, n, share)
