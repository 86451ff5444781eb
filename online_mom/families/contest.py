"""The families of a `BestFit`, each at its best fit, and how far the winner is from the data."""

import math
from functools import cached_property
from typing import Any, NamedTuple

from online_mom._kernels import TINY, empirical_of
from online_mom.accumulators.local_moments import largest_gap
from online_mom.accumulators.moments import Moments
from online_mom.errors import InfeasibleMoments, NotEnoughData
from online_mom.families.family import Family
from online_mom.families.location import Normal
from online_mom.families.positive import Exponential, Gamma, InverseGaussian, LogNormal
from online_mom.inference.estimate import Estimate

# A winner is wrong if its distance passes TOLERATED + CHANCE / sqrt(n). For a true family that was
# fitted to the same data, under 1 sample in 100 passes the second term alone.
TOLERATED, CHANCE = 0.01, 1.2
SHAPE_SHARE = 0.45  # of the inflation of a mean's error, which a misfit of shape has at most
GROSS = 0.15  # a distance that dependence does not excuse
FADED_SHARE = 1e-6  # of the weight, below which a zero or a negative value is forgotten


class Averages(NamedTuple):
    """What the likelihoods need of positive data, with r = x / mean."""

    log_mean: float
    log: float  # the mean of log r
    log_var: float
    reciprocal: float  # the mean of 1 / r, less 1


def _averages(state: Any) -> Averages:
    x = Moments._on(state["positive"])
    mean = x.mean
    c2, c3, c4 = (x.central(k) / mean / mean ** (k - 1) for k in (2, 3, 4))
    if c4 < 1e-14:
        # Far from 0 the logarithms have rounded the spread away, and its series has not.
        log_var = c2 - c3 + 11 / 12 * c4 - c2 * c2 / 4
        return Averages(math.log(mean), -c2 / 2 + c3 / 3 - c4 / 4, log_var, c2 - c3 + c4)
    return Averages(
        math.log(mean),
        Moments._on(state["log"]).mean - math.log(mean),
        Moments._on(state["log"]).var,
        Moments._on(state["reciprocal"]).mean * mean - 1,
    )


def _exponential(_: Averages | None, rate: float) -> float:
    return math.log(rate) - 1


def _normal(_: Averages | None, mu: float, sigma: float) -> float:
    return -math.log(sigma) - math.log(math.tau * math.e) / 2


def _gamma(data: Averages, shape: float, scale: float) -> float:
    if shape < 1e3:
        constant = shape * math.log(shape) - shape - math.lgamma(shape)
    else:  # Stirling's series, where those terms cancel
        constant = math.log(shape / math.tau) / 2 - 1 / (12 * shape) + 1 / (360 * shape**3)
    return constant + (shape - 1) * data.log - data.log_mean


def _lognormal(data: Averages, mu: float, sigma: float) -> float:
    return -math.log(math.tau * math.e * data.log_var) / 2 - data.log - data.log_mean


def _inverse_gaussian(data: Averages, mu: float, lam: float) -> float:
    exponent = lam / mu * data.reciprocal
    return (math.log(lam / math.tau) - 3 * (data.log + data.log_mean) - exponent) / 2


# Each family's mean log likelihood at its best fit, the `match` that gives that fit, and the
# values that rule it out.
CANDIDATES: dict[type[Family], tuple[Any, dict[str, Any], tuple[str, ...]]] = {
    Exponential: (_exponential, {}, ("negative",)),
    Gamma: (_gamma, {"match": "logs"}, ("negative",)),
    LogNormal: (_lognormal, {"match": "logs"}, ("negative",)),
    Normal: (_normal, {}, ()),
    InverseGaussian: (_inverse_gaussian, {"match": "reciprocals"}, ("negative", "tiny")),
}
OBSTACLES = {"zero": "zero", "negative": "negative", "tiny": f"below {TINY:g}"}


class Contest:
    """Of the events that a `BestFit` had when this was made."""

    def __init__(self, fit: Any) -> None:
        self.state = state = fit._snapshot()
        self.whole = x = Moments._on(state["x"])
        if not x.weight or state.worth() < 2:
            raise NotEnoughData("comparing families needs at least 2 events")
        flags = {kind: Moments._on(state["small"].single(v)) for v, kind in enumerate(OBSTACLES)}
        least = FADED_SHARE * x.weight if state["x"].has_faded() else 0
        self.found = {
            kind: flag.power_sum(1)
            for kind, flag in flags.items()
            if flag.weight > least and flag.mean * flag.weight > least
        }
        self.zero_share = self.found.get("zero", 0.0) / x.weight
        self.signed = "negative" in self.found
        self.sums = state["x" if self.signed else "positive"]
        self.ranking: list[tuple[Family, float]] = []
        self.left_out: dict[str, list[str]] = {}
        for cls in CANDIDATES:
            try:
                self.ranking.append(self._entered(cls, fit.weights, fit.independent))
            except InfeasibleMoments as reason:
                self.left_out.setdefault(str(reason), []).append(cls.__name__)
        self.ranking.sort(key=lambda entry: entry[1])

    def _count(self, kind: str) -> str:
        digits = 4 if self.whole.weight % 1 and self.whole.weight < 1000 else 10
        return f"{self.found[kind]:,.{digits}g} of {self.whole.weight:,.{digits}g} values"

    @cached_property
    def _averages(self) -> Averages | None:
        return None if self.signed else _averages(self.state)

    def _entered(self, cls: Any, weights: str, independent: bool) -> tuple[Family, float]:
        likelihood, settings, obstacles = CANDIDATES[cls]
        for kind in (kind for kind in obstacles if kind in self.found):
            raise InfeasibleMoments(f"{self._count(kind)} are {OBSTACLES[kind]}")
        family = cls(weights=weights, independent=independent, **settings)
        if settings:
            family._state["x"].absorb(self.sums)
            for name in family._scheme.parts:
                family._state[name].absorb(self.state[name])
        else:
            family._state.absorb(self.sums)
        try:
            params = family.params
        except NotEnoughData:
            raise InfeasibleMoments("too few values are above 0") from None
        return family, 2 * (len(params) - self.sums.n_eff * likelihood(self._averages, **params))

    def ranked(self) -> list[tuple[Family, float]]:
        if not self.ranking:
            raise InfeasibleMoments(f"no family fits. {'. '.join(self.notes())}")
        return self.ranking

    @cached_property
    def estimate(self) -> Estimate:
        return self.ranked()[0][0].estimate()

    @cached_property
    def _data(self) -> Any:
        return empirical_of(self.state["bins"])

    def distance(self, rounded: bool = False) -> float:
        if self._data.weight < 0.9 * self.whole.weight:  # state saved in format 1 has no bins
            return math.nan
        return largest_gap(
            self._data, self.ranked()[0][0], -math.inf if self.signed else 0.0, rounded
        )

    def _misfit(self) -> list[str]:
        """Values that were rounded, such as whole seconds, are not held against the family."""
        if not self.ranking:
            return []
        unexplained = self.distance(rounded=True)
        excess = (unexplained - TOLERATED) * math.sqrt(self.sums.n_eff) / CHANCE
        if not excess > 1:
            return []
        name, distance = self.estimate.model, self.distance()
        best = f"the best, {name}, has a cdf up to {distance:.2g} from the data's"
        if unexplained > GROSS or excess > SHAPE_SHARE * max(self.estimate.inflation.values()):
            return [f"no family fits: {best}. LocalMoments gives the data's own percentiles"]
        return [f"{best}, and the events are too dependent to tell whether that is chance"]

    def notes(self) -> tuple[str, ...]:
        notes = self._misfit()
        if self.zero_share and self.ranking and not self.signed:
            notes.append(
                f"{self._count('zero')} ({self.zero_share * 100:.3g}%) are zero: "
                "the families are fitted to the others"
            )
        return *notes, *(
            f"{', '.join(names)} left out: {reason}" for reason, names in self.left_out.items()
        )
