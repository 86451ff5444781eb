"""One of every public type, with events for those that simulated numbers would not suit."""

import online_mom as om
from online_mom.callcenter import Patience
from online_mom.energy import ChangePoint
from tests.callcenter.simulation import censored_waits
from tests.energy.simulation import meter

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
    "CrossMoments": (om.CrossMoments(3),),
    "Gamma fixed": (om.Gamma(shape=2),),
    "Gamma view": (om.Gamma.of(om.Moments(6)),),
    "LinearRegression": (om.LinearRegression(),),
    "LinearRegression robust": (om.LinearRegression(robust=True, l2=0.5),),
    "Patience": (Patience(), *censored_waits(240)),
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
