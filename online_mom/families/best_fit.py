"""Several families on one stream, ranked by their likelihood."""

import copy
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from online_mom._kernels import NamedSums, closed_sums, other_number
from online_mom.accumulators.bases import OfRecords, largest_product
from online_mom.accumulators.inputs import as_batch, as_column
from online_mom.accumulators.moments import Moments
from online_mom.contract import counts_from
from online_mom.errors import InfeasibleMoments, NotEnoughData
from online_mom.families.base import Family
from online_mom.families.location import Normal
from online_mom.families.positive import Exponential, Gamma, InverseGaussian, LogNormal

VARIABLES = ("x", "log", "reciprocal", "zero", "negative", "tiny")
TERMS = [(0, 0, 0, 0)]  # every variable's square is kept anyway
TINY = 1 / largest_product(4) * 2  # smaller values have reciprocals that the sums cannot hold
ROWS_AT_ONCE = 1 << 16


class Averages(NamedTuple):
    """What the likelihoods need of positive data, with r = x / mean."""

    log_mean: float
    log: float  # the mean of log r
    log_var: float
    reciprocal: float  # the mean of 1 / r, less 1


def _averages(state: NamedSums, x: Moments) -> Averages:
    mean = x.mean
    c2, c3, c4 = (x.central(k) / mean / mean ** (k - 1) for k in (2, 3, 4))
    if c4 < 1e-14:
        # Far from 0 the logarithms have rounded the spread away, and its series has not.
        log_var = c2 - c3 + 11 / 12 * c4 - c2 * c2 / 4
        return Averages(math.log(mean), -c2 / 2 + c3 / 3 - c4 / 4, log_var, c2 - c3 + c4)
    return Averages(
        math.log(mean),
        state.moment(("log",), False) - math.log(mean),
        state.moment(("log", "log"), True),
        state.moment(("reciprocal",), False) * mean - 1,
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
    square = (data.log_var + (data.log + sigma**2 / 2) ** 2) / sigma**2
    return -(math.log(math.tau * sigma**2) + square) / 2 - data.log - data.log_mean


def _inverse_gaussian(data: Averages, mu: float, lam: float) -> float:
    exponent = lam / mu * data.reciprocal
    return (math.log(lam / math.tau) - 3 * (data.log + data.log_mean) - exponent) / 2


# Each family's mean log likelihood at its moment estimates, and the values that rule it out.
CANDIDATES: dict[type[Family], tuple[Any, tuple[str, ...]]] = {
    Exponential: (_exponential, ("negative",)),
    Gamma: (_gamma, ("negative", "zero")),
    LogNormal: (_lognormal, ("negative", "zero")),
    Normal: (_normal, ()),
    InverseGaussian: (_inverse_gaussian, ("negative", "zero", "tiny")),
}
OBSTACLES = {"negative": "negative", "zero": "zero", "tiny": f"below {TINY:g}"}


class BestFit(OfRecords):
    """Exponential, gamma, lognormal, normal and inverse Gaussian fits of one stream, ranked by AIC.

    A family that cannot have produced a zero, or a negative value, is left out, and `notes` says
    so. No value is ever moved or dropped, so all the AICs are of the same data.

    >>> fit = om.BestFit()
    >>> fit.update_many([3, 1, 20, 6, 5, 0])
    >>> [(type(family).__name__, round(aic, 2)) for family, aic in fit.ranking()]
    [('Exponential', 35.16), ('Normal', 43.8)]
    >>> fit.notes
    ('Gamma, LogNormal, InverseGaussian left out: 1 of 6 values are zero',)
    """

    __slots__ = ()
    _x_is_a_number = True

    if TYPE_CHECKING:  # the compiled methods are declared for dicts

        def update(self, x: Any, w: Any = 1.0) -> None: ...
        def revert(self, x: Any, w: Any = 1.0) -> None: ...

    def __init__(self, weights: str = "relative") -> None:
        self._use(closed_sums(VARIABLES, TERMS, counts_from(weights)))

    def _translate(self, x: Any, y: Any) -> tuple[None, dict[str, Any]]:
        x = other_number(x, "")
        return None, {
            "x": x,
            "log": math.log(x) if x > 0 else 0.0,
            "reciprocal": 1 / x if x >= TINY else 0.0,
            "zero": 1.0 if x == 0 else 0.0,
            "negative": 1.0 if x < 0 else 0.0,
            "tiny": 1.0 if 0 < x < TINY else 0.0,
        }

    def _batch(self, x: Any, y: Any, w: Any) -> Any:
        values = as_column(x)
        self._check(as_batch(values, None))
        values = values.astype(float, copy=False)
        positive, held = values > 0, values >= TINY
        columns = [
            values,
            np.log(values, out=np.zeros(len(values)), where=positive),
            np.reciprocal(values, out=np.zeros(len(values)), where=held),
            *(flags.astype(np.float32) for flags in (values == 0, values < 0, positive & ~held)),
        ]
        return as_batch(dict(zip(VARIABLES, columns, strict=True)), w)

    def update_many(self, x: Any, w: Any = None) -> None:
        """Take in a column of values: all of them or, if one is bad, none."""
        batch = as_batch(as_column(x), w)
        self._check(batch)
        total = self._state.blank()
        for start in range(0, batch.size, ROWS_AT_ONCE):  # or the logarithms would fill memory
            rows = batch[start : start + ROWS_AT_ONCE]
            total.add_batch(self._batch(rows.columns[0], None, rows.w))
        with self._state as state:
            state.absorb(total)

    @property
    def weights(self) -> str:
        """What a weight means: "relative" or "counts"."""
        return self._state.form["weights"]

    @property
    def moments(self) -> Moments:
        """A copy of the moments of the values."""
        with self._state as state:
            return Moments._on(state.single("x"))

    @property
    def zeros(self) -> float:
        """How many values were exactly 0 or, with weights, their total weight."""
        return self._state.moment(("zero",), False, False)

    def _contest(self) -> tuple[list[tuple[Family, float]], list[str]]:
        with self._state as live:
            state, x = live.copy(), self.moments
        if not x.weight or max(x.n, x.n_eff) < 2:
            raise NotEnoughData("comparing families needs at least 2 events")
        flags = {kind: Moments._on(state.single(kind)) for kind in OBSTACLES}
        found = {kind: flag.power_sum(1) for kind, flag in flags.items() if flag.mean > 0}
        data = None if found.keys() & {"negative", "zero"} else _averages(state, x)
        ranking, left_out = [], dict[str, list[str]]()
        for cls, (likelihood, obstacles) in CANDIDATES.items():
            family = cls.of(copy.copy(x))
            try:
                for kind in (kind for kind in obstacles if kind in found):
                    share = f"{found[kind]:,.10g} of {x.weight:,.10g}"
                    raise InfeasibleMoments(f"{share} values are {OBSTACLES[kind]}")
                params = family.params
            except InfeasibleMoments as reason:
                left_out.setdefault(str(reason), []).append(cls.__name__)
            else:
                ranking.append((family, 2 * (len(params) - x.n_eff * likelihood(data, **params))))
        notes = [f"{', '.join(names)} left out: {reason}" for reason, names in left_out.items()]
        return sorted(ranking, key=lambda entry: entry[1]), notes

    def ranking(self) -> list[tuple[Family, float]]:
        """Each family that applies, fitted to a copy of the state, with its AIC: best first."""
        ranking, notes = self._contest()
        if not ranking:
            raise InfeasibleMoments(f"no family fits. {'. '.join(notes)}")
        return ranking

    @property
    def best(self) -> Family:
        """The family with the lowest AIC."""
        return self.ranking()[0][0]

    @property
    def notes(self) -> tuple[str, ...]:
        """Which families are left out, and why."""
        return tuple(self._contest()[1])

    def _values(self) -> dict[str, float]:
        aics = {type(family): aic for family, aic in self.ranking()}
        return {cls.__name__: aics.get(cls, math.nan) for cls in CANDIDATES}

    def _readings(self) -> dict[str, Any]:
        best = self.best
        return {"best": type(best).__name__, **best.params}
