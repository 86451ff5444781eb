"""Each figure of a report on calls is a ratio of two totals. This works them out, with errors."""

import math
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from online_mom._kernels import NamedSums, Outcome, Sums, raw_sums, waves_of
from online_mom.callcenter.patience import FEW_HANG_UPS, tidy
from online_mom.errors import NO_DATA, NotEnoughData
from online_mom.inference.dependence import Dependence, widened_rows
from online_mom.inference.estimate import Estimate, Interval
from online_mom.inference.scores import score_interval

_NAMES = ("one", *Outcome(0).names)
_ONE, _LOST, _GAVE_UP, _LOST_WAIT, _IN_TIME, _HANDLED, _WAIT, _HANDLE = np.eye(len(_NAMES))
_TOTALS = {
    "offered": _ONE,
    "answered": _ONE - _LOST,
    "abandoned": _LOST,
    "never_queued": _LOST - _GAVE_UP,
    "gave_up": _GAVE_UP,
    "in_time": _IN_TIME,
    "handled": _HANDLED,
    "handle": _HANDLE,
    "answered_wait": _WAIT,
    "wait": _WAIT + _LOST_WAIT,
}
COUNTS = ("offered", "answered", "abandoned", "never_queued")
FIGURES = {
    "service_level": ("in_time", "offered"),
    "p_abandon": ("abandoned", "offered"),
    "aht": ("handle", "handled"),
    "asa": ("answered_wait", "answered"),
    "patience": ("wait", "gave_up"),
}
_SHARES = ("service_level", "p_abandon")
RANGES = {name: (0.0, 1.0 if name in _SHARES else math.inf) for name in FIGURES}
_SIDES = [*zip(*FIGURES.values(), strict=True)]
_HIGHEST = [high for _, high in RANGES.values()]
_IS_MEAN = np.array([name in ("aht", "asa") for name in FIGURES])

# Of the products of two variables, only these and the squares need sums of their own. In those of
# `_SAME`, the first is 1 wherever the second is not 0. The rest pair a lost call with an answer.
PRODUCTS = [*product(("in_time", "wait"), ("handled", "handle")), ("in_time", "wait")]
_SAME = [
    ("lost", "gave_up"),
    ("lost", "lost_wait"),
    ("gave_up", "lost_wait"),
    ("handled", "handle"),
]
_ROUNDING = 1e-14  # the share of a sum below which a difference is taken as 0


class Totals:
    """Reads a copy of the sums of an `Outcome`."""

    def __init__(self, state: NamedSums) -> None:
        self.state = state
        self.sums = _products([state.sums], vouched=True)[0, 0]

    def __getitem__(self, name: str) -> float:
        return float(_total(self.sums, name))

    def figure(self, name: str) -> float:
        above, below = FIGURES[name]
        ratio = self[above] / self[below] if self[below] else math.nan
        return min(ratio, RANGES[name][1])

    def handle_variance(self) -> float:
        """Of the times that `aht` averages."""
        squares = self.state.moment(("handle", "handle"), False, False)
        return max(squares / self["handled"] - self.figure("aht") ** 2, 0.0)

    def size(self, name: str) -> float:
        """A total, on the scale where each call that the weights are worth counts once."""
        return self[name] / self["offered"] * self.state.sums.n_eff if self[name] else 0.0


def _total(sums: np.ndarray, name: str) -> Any:
    """From the sums of the variables, which are along the last axis."""
    terms = _TOTALS[name] * sums
    total = terms.sum(axis=-1)
    return np.where(total > _ROUNDING * terms.max(axis=-1), total, 0.0)


class Report:
    """The figures of some states and their textbook covariances, with a row for each state."""

    @np.errstate(all="ignore")
    def __init__(self, states: list[NamedSums]) -> None:
        self.states = states
        sums = _products([state.sums for state in states], vouched=True)[:, 0]
        self.counts = {name: _total(sums, name) for name in COUNTS}
        above, below = (np.array([_total(sums, name) for name in own]).T for own in _SIDES)
        self.values = np.minimum(np.where(below > 0, above / below, math.nan), _HIGHEST)
        self.sizes = below / sums[:, :1] * [[state.sums.n_eff] for state in states]
        # By the delta method, a ratio errs by the sum of (above - ratio * below) over all `below`.
        upper, lower = (np.array([_TOTALS[name] for name in own]) for own in _SIDES)
        loadings = np.nan_to_num((upper - self.values[..., None] * lower) / below[..., None])
        raw = _products([state.squared for state in states], vouched=False)
        variances, bulk = (
            ((f(loadings) @ f(raw)) * f(loadings)).sum(axis=2) for f in (np.array, abs)
        )
        loadings *= (variances > _ROUNDING * bulk)[..., None]  # a constant has no error at all
        self.own = loadings @ raw @ loadings.transpose(0, 2, 1)
        # A mean of times loses a degree of freedom, so that of one time has no error to show.
        self.known = self.sizes > 1.5 * _IS_MEAN
        scale = np.sqrt(np.where(self.known, self.sizes / (self.sizes - _IS_MEAN), 1))
        self.cov = self.own * scale[:, :, None] * scale[:, None]
        # As in `Patience`, its error is never below that of the exponential model.
        implied = (self.values[:, -1] / below[:, -1]) ** 2 * (raw[:, 0] @ _GAVE_UP)
        self.cov[:, -1, -1] = np.fmax(self.cov[:, -1, -1], implied)
        rows, columns = _places(states[0].sums.layout.block_terms)
        self.by_term = sums[:, :1, None] * loadings[..., rows] * (columns == 0) * (rows > 0)

    def _waves(self) -> Any:
        return waves_of([state.sums for state in self.states], False)

    def std_errors(self) -> np.ndarray:
        """By figure and state."""
        own, textbook = (each.diagonal(axis1=1, axis2=2).T for each in (self.own, self.cov))
        variances = widened_rows(
            self._waves(), self.by_term.transpose(1, 2, 0)[:, 1:], own, textbook
        )
        return np.sqrt(np.where(self.known.T, variances, math.nan))

    def estimate(self) -> Estimate:
        """Of the only state."""
        (state,), (sizes,) = self.states, self.sizes
        if not state.sums.weight:
            raise NotEnoughData(NO_DATA)
        estimate = Estimate(
            "Calls",
            dict(zip(FIGURES, self.values[0], strict=True)),
            self.cov[0],
            state.sums.n,
            dof=max(sizes[0] - 1, 1),
            ranges=RANGES,
            notes=[FEW_HANG_UPS] * bool(0 < sizes[-1] < 29.5),
            statistics={name: tidy(own.item()) for name, own in self.counts.items()},
            dependence=Dependence.of(self._waves(), self.by_term[0], self.own[0]),
        )
        return _for_few_calls(estimate, sizes, self.known[0])


def _products(states: list[Sums], vouched: bool) -> np.ndarray:
    """By state, the sum of each product of two of `_NAMES`."""
    rows, columns = _places(states[0].layout.terms)
    raw = np.zeros((len(states), len(_NAMES), len(_NAMES)))
    raw[:, rows, columns] = raw[:, columns, rows] = raw_sums(states, vouched)
    for i, j in (map(_NAMES.index, pair) for pair in _SAME):
        raw[:, i, j] = raw[:, j, i] = raw[:, 0, j]
    return raw


def _for_few_calls(estimate: Estimate, sizes: np.ndarray, known: np.ndarray) -> Estimate:
    """Give each figure the freedom of the calls behind it, and the shares Wilson's intervals."""
    factors = np.array([*estimate.inflation.values()]) ** 2
    dofs = np.minimum([*estimate._dofs.values()], np.where(_IS_MEAN, sizes - 1, math.inf))
    shares = {
        name: (
            estimate.params[name],
            sizes[i] / factors[i],
            dofs[i] if factors[i] > 1 else math.inf,
        )
        for i, name in enumerate(_SHARES)
    }
    return estimate._with(
        _cov=np.where(np.outer(known, known), estimate.cov, math.nan),
        _widening=(factors, np.maximum(dofs, 1)),
        _limits=partial(wilson_limits, shares),
    )


def wilson_limits(shares: dict[str, Any], level: float) -> dict[str, Interval]:
    """Of each share, from its value, its number of events and its degrees of freedom."""
    limits = {name: score_interval(p, n, dof, level) for name, (p, n, dof) in shares.items()}
    return {name: (float(low), min(float(high), 1.0)) for name, (low, high) in limits.items()}


@lru_cache(64)
def _places(terms: Any) -> Any:
    """The two factors of each term, as positions in `_NAMES`."""
    return np.array([(*(v + 1 for v in term), 0, 0)[:2] for term in terms.monomials]).T
