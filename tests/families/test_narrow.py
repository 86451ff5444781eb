"""Fits that are narrow and far from 0, against their formulas in 60 digits."""

import pickle

import mpmath
import numpy as np
import pytest
from pytest import approx

import online_mom as om

OFFSETS = [30, 450, 550, 1e4, 1e6, 1e9]


@pytest.fixture(autouse=True)
def digits():
    with mpmath.workdps(60):
        yield


def about(family, offset):
    family.update_many([offset - 1, offset + 1])
    return family


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("step", [-4, 0, 1.5])
def test_gamma_density(offset, step):
    g, x = about(om.Gamma(), offset), offset + step
    shape, scale = map(mpmath.mpf, g.params.values())
    exact = mpmath.exp((shape - 1) * mpmath.log(x / scale) - x / scale - mpmath.loggamma(shape))
    frozen = pickle.loads(pickle.dumps(g.distribution))
    assert [g(x), g([x])[0], frozen.pdf(x)] == approx([float(exact / scale)] * 3, rel=2e-6)
    assert g(0) == 0


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("q", [1e-6, 0.5, 0.999])
def test_gamma_tails(offset, q):
    g = about(om.Gamma(), offset)
    x, (shape, scale) = g.ppf(q), map(mpmath.mpf, g.params.values())
    constant = mpmath.loggamma(shape) + shape * mpmath.log(scale)
    below = mpmath.quad(
        lambda t: mpmath.exp((shape - 1) * mpmath.log(t) - t / scale - constant),
        [x - 12, x - 4, x],
        method="gauss-legendre",
    )
    assert [q, g.cdf(x), 1 - g.sf(x)] == approx([float(below)] * 3, rel=2e-6)


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("q", [1e-6, 0.1, 0.5, 0.9, 0.999])
def test_inverse_gaussian_quantiles(offset, q):
    g = about(om.InverseGaussian(), offset)
    mu, lam = map(mpmath.mpf, g.params.values())
    for x in g.ppf(q), g.ppf([q])[0], g.distribution.isf(1 - q):
        root = mpmath.sqrt(lam / x)
        mirror = mpmath.exp(2 * lam / mu) * mpmath.ncdf(-root * (x / mu + 1))
        assert float(mpmath.ncdf(root * (x / mu - 1)) + mirror) == approx(q, rel=2e-6)


@pytest.mark.parametrize(
    ("reading", "noise"), [(57, 1), (55, 0.01), (57, 1e6), (570, 1), (61, 1e-3), (30, 1e-3)]
)
def test_moments_of_a_posterior(reading, noise):
    m = om.Moments()
    m.update(reading)
    posterior = om.location_posterior(m, noise, (50, 60))
    side = 1 if reading > 55 else -1  # reflected into the lower tail, which keeps its digits
    a, b = sorted(side * mpmath.mpf(end - reading) / noise for end in (50, 60))
    mass = mpmath.ncdf(b) - mpmath.ncdf(a)
    mean = (mpmath.npdf(a) - mpmath.npdf(b)) / mass
    var = 1 + (a * mpmath.npdf(a) - b * mpmath.npdf(b)) / mass - mean**2
    assert posterior.mean() == approx(float(reading + side * noise * mean), rel=1e-13)
    assert posterior.var() == approx(float(noise**2 * var), rel=1e-9, abs=0)


def test_a_percentile_whose_error_has_no_digits_is_refused():
    g = om.Gamma()
    g.update_many(np.random.default_rng(0).normal(1e9, 1, 100))
    with pytest.raises(om.PrecisionLost, match="subtract an origin"):
        g.estimate_ppf(0.9)
