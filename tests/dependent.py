"""Simulated feeds whose events are not independent, and the trials that the tests and the
manual share.
"""

import numpy as np
from scipy import signal, special

import online_mom as om


def ar(rng, n, rho):
    """A stationary AR(1) feed of variance 1."""
    shocks = rng.normal(size=n)
    shocks[1:] *= np.sqrt(1 - rho * rho)
    return signal.lfilter([1], [1, -rho], shocks)


def fed(model, *columns, **named):
    model = model.clone()
    model.update_many(*columns, **named)
    return model


# Each trial gives a fitted model, the name of a parameter, and its true value.


def mean(rng, n, rho, **settings):
    return fed(om.Moments(**settings), ar(rng, n, rho)), "mean", 0


def gamma_shape(rng, n, rho, **settings):
    x = special.gammaincinv(2, special.ndtr(ar(rng, n, rho)))
    return fed(om.Gamma(**settings), x), "shape", 2


def slope(rng, n, rho, **settings):
    x = ar(rng, n, rho)
    return fed(om.LinearRegression(**settings), {"x": x}, 1 + 2 * x + ar(rng, n, rho)), "x", 2


def iv_coefficient(rng, n, rho, instruments=1, **settings):
    z = {f"z{i}": ar(rng, n, rho) for i in range(instruments)}
    shock = ar(rng, n, rho)
    x = sum(z.values()) + 0.5 * shock + 0.5 * ar(rng, n, rho)
    model = om.IVRegression(["x"], z, **settings)
    return fed(model, {"x": x, **z}, 1 + 2 * x + shock), "x", 2


def _days(rng):
    return rng.normal(size=(28, 1)) / 2 + rng.normal(size=(28, 100))


def days_whole(rng, n, rho, **settings):
    return fed(om.Moments(**settings), _days(rng).ravel()), "mean", 0


def days_merged(rng, n, rho, **settings):
    return sum(fed(om.Moments(**settings), day) for day in _days(rng)), "mean", 0


def interleaved(rng, n, rho, timed=True, **settings):
    x, t = ar(rng, n, rho), 1.7e9 + rng.uniform(0, 1e6) + rng.uniform(1, 100) * np.arange(n)
    shards = [fed(om.Moments(**settings), x[i::8], t=t[i::8] if timed else None) for i in range(8)]
    return sum(shards), "mean", 0


def window(rng, n, rho, **settings):
    x = ar(rng, rng.integers(2 * n, 3 * n), rho)
    return fed(om.Rolling(om.Moments(**settings), size=n), x).get(), "mean", 0


def decay(rng, n, rho, timed=False, **settings):
    """The half-life leaves about n effective events."""
    x = ar(rng, rng.integers(5 * n, 6 * n), rho)
    scope = om.Decayed(om.Moments(**settings), half_life=n * np.log(2) / 2)
    return fed(scope, x, t=np.arange(len(x)) if timed else None).get(), "mean", 0


def intervals(trial, n, rho, runs, seed=0, **settings):
    """The share of 95% intervals that hold the truth, and their mean width."""
    rng, held, width = np.random.default_rng(seed), 0, 0
    for _ in range(runs):
        model, name, truth = trial(rng, n, rho, **settings)
        low, high = model.estimate().conf_int()[name]
        held, width = held + (low <= truth <= high), width + high - low
    return held / runs, width / runs


# Each of these gives the p value of a hypothesis that is true.


def f_test(rng, n, rho, restrictions, **settings):
    x = {i: ar(rng, n, rho) for i in range(restrictions)}
    return fed(om.LinearRegression(**settings), x, ar(rng, n, rho)).estimate().f_pvalue


def j_test(rng, n, rho, restrictions, **settings):
    return iv_coefficient(rng, n, rho, restrictions + 1, **settings)[0].estimate().j_pvalue


def rejections(test, n, rho, restrictions, runs, seed=0, **settings):
    rng = np.random.default_rng(seed)
    return np.mean([test(rng, n, rho, restrictions, **settings) < 0.05 for _ in range(runs)])
