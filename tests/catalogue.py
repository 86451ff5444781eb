"""One of every public type, with events for those that simulated numbers would not suit."""

import numpy as np
import scipy.stats

import online_mom as om
from online_mom.callcenter import Calls, Patience
from online_mom.energy import Baseline, ChangePoint
from tests.callcenter.simulation import censored_waits
from tests.energy.simulation import meter


def line_conditions(x, y, slope, level):
    return [y - slope * x - level, (y - slope * x - level) * x]


def instrumented(size):
    b, shock, noise = np.random.default_rng(0).normal(size=(3, size))
    return {"a": 2 * b + shock, "b": b}, 3 * (2 * b + shock) + shock + noise


FAMILIES = [
    *(
        getattr(om, name)()
        for name in [
            "Exponential",
            "Gamma",
            "Normal",
            "Uniform",
            "LogNormal",
            "Beta",
            "InverseGaussian",
            "Weibull",
        ]
    ),
    *(
        getattr(om, name)()
        for name in [
            "Logistic",
            "Laplace",
            "Gumbel",
            "Bernoulli",
            "Poisson",
            "Geometric",
            "NegativeBinomial",
        ]
    ),
    om.Binomial(10),
]
LEAVES = {
    **{type(family).__name__: (family,) for family in FAMILIES},
    "Moments": (om.Moments(),),
    "Moments counted": (om.Moments(7, weights="counts"),),
    "LocalMoments": (om.LocalMoments(),),
    "LocalMoments coarse": (om.LocalMoments(bins=8),),
    "CrossMoments": (om.CrossMoments(3),),
    **{
        f"{cls.__name__} of logs": (cls(match="logs"),)
        for cls in (om.Gamma, om.LogNormal, om.Weibull, om.Beta)
    },
    "Gamma fixed": (om.Gamma(shape=2),),
    "Gamma view": (om.Gamma.of(om.Moments(6)),),
    "LinearRegression": (om.LinearRegression(),),
    "LinearRegression robust": (om.LinearRegression(robust=True, l2=0.5),),
    "IVRegression": (om.IVRegression(endog=["a"], instruments=["b"]), *instrumented(240)),
    "GMM": (om.GMM(line_conditions, params=["slope", "level"]),),
    "BestFit": (om.BestFit(), np.random.default_rng(0).gamma(2, 3, 240)),
    "from_scipy": (om.from_scipy(scipy.stats.chi, loc=0)(),),
    "Autoregression": (om.Autoregression(2),),
    "Gamma independent": (om.Gamma(independent=True),),
    "Calls": (Calls(),),
    "Patience": (Patience(), *censored_waits(240)),
    "Baseline": (Baseline(on="T"), *meter(240)),
    "ChangePoint": (ChangePoint(on="T"), *meter(240)),
}
SCOPES = {
    "size": lambda template: om.Rolling(template, size=70),
    "period": lambda template: om.Rolling(template, period=60),
    "decayed": lambda template: om.Decayed(template, half_life=40),
    "tumbling": lambda template: om.Tumbling(template, period=70),
    "keep": lambda template: om.Tumbling(template, period=50, keep=2, tz="Europe/Paris"),
    "grouped": om.Grouped,
}
