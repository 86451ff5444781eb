"""Every family at ordinary parameter values, beside the same distribution as scipy spells it."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

import online_mom as om


class Case(NamedTuple):
    family: Any
    params: dict
    truth: Any
    settings: tuple = ()

    def new(self, **settings):
        return self.family(*self.settings, **settings)

    def fed(self, values, **settings):
        family = self.new(**settings)
        family.update_many(values)
        return family

    def draw(self, size, seed=0):
        return self.truth.rvs(size, random_state=np.random.default_rng(seed))

    def __str__(self):
        return self.family.__name__


CASES = [
    Case(om.Exponential, {"rate": 0.5}, stats.expon(scale=2)),
    Case(om.Gamma, {"shape": 2, "scale": 3}, stats.gamma(2, scale=3)),
    Case(om.Normal, {"mu": 5, "sigma": 2}, stats.norm(5, 2)),
    Case(om.Uniform, {"low": 2, "high": 7}, stats.uniform(2, 5)),
    Case(om.LogNormal, {"mu": 1, "sigma": 0.5}, stats.lognorm(0.5, scale=math.e)),
    Case(om.Beta, {"a": 2, "b": 5}, stats.beta(2, 5)),
    Case(om.InverseGaussian, {"mu": 2, "lam": 6}, stats.invgauss(2 / 6, scale=6)),
    Case(om.Weibull, {"shape": 1.5, "scale": 2}, stats.weibull_min(1.5, scale=2)),
    Case(om.Logistic, {"loc": 1, "scale": 2}, stats.logistic(1, 2)),
    Case(om.Laplace, {"loc": 1, "scale": 2}, stats.laplace(1, 2)),
    Case(om.Gumbel, {"loc": 1, "scale": 2}, stats.gumbel_r(1, 2)),
    Case(om.Bernoulli, {"p": 0.3}, stats.bernoulli(0.3)),
    Case(om.Poisson, {"rate": 4}, stats.poisson(4)),
    Case(om.Binomial, {"p": 0.3}, stats.binom(10, 0.3), (10,)),
    Case(om.Geometric, {"p": 0.25}, stats.geom(0.25)),
    Case(om.NegativeBinomial, {"r": 3, "p": 0.4}, stats.nbinom(3, 0.4)),
]


def coverage(new, samples, truth, estimate=lambda family: family.estimate()):
    """The share of fitted samples whose 95% interval holds each true value, and how many fit."""
    hits = []
    for sample in samples:
        family = new()
        family.update_many(sample)
        try:
            limits = estimate(family).conf_int()
        except om.InfeasibleMoments:
            continue
        hits.append([limits[name][0] <= value <= limits[name][1] for name, value in truth.items()])
    return dict(zip(truth, np.mean(hits, axis=0), strict=True)), len(hits)
