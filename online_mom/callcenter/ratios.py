"""Each figure of a report on calls is a ratio of two totals. This works them out, with errors."""

import math
from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from online_mom._kernels import NamedSums, Outcome, waves_of
from online_mom.callcenter.patience import FEW_HANG_UPS, tidy
from online_mom.errors import NO_DATA, NotEnoughData
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate, Interval, t_quantile

_NAMES = ("one", *Outcome(0).names)
_ONE, _LOST, _GAVE_UP, _LOST_WAIT, _IN_TIME, _HANDLED, _WAIT, _HANDLE = np.eye(len(_NAMES))
_TOTALS = {
    "offered": _ONE,
    "answered": _ONE - _LOST,
    "abandoned": _LOST,
    "never_queued": _LOST - _GAVE_UP,
    "queued": _ONE - _LOST + _GAVE_UP,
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
        own = [state.moment((name,), False, False) for name in state.names]
        self.sums = np.array([state.sums.weight, *own])

    def __getitem__(self, name: str) -> float:
        terms = _TOTALS[name] * self.sums
        total = float(terms.sum())
        return total if total > _ROUNDING * terms.max() else 0.0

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

    def _products(self) -> np.ndarray:
        """The sum of each product of two variables, under the weights that errors need."""
        squared = self.state.squared
        pivots, sums = squared.wide()
        rows, columns = _places(squared.layout.terms)
        about, shift = np.zeros((len(_NAMES),) * 2), np.eye(len(_NAMES))
        about[rows, columns] = about[columns, rows] = sums.sum(axis=1)
        shift[1:, 0] = pivots
        kept = (shift @ about @ shift.T)[rows, columns]
        raw = np.zeros_like(about)
        raw[rows, columns] = raw[columns, rows] = kept
        for i, j in (map(_NAMES.index, pair) for pair in _SAME):
            raw[i, j] = raw[j, i] = raw[0, j]
        return raw

    def estimate(self) -> Estimate:
        if not (weight := self["offered"]):
            raise NotEnoughData(NO_DATA)
        params = {name: self.figure(name) for name in FIGURES}
        # By the delta method, a ratio errs by the sum of (above - ratio * below) over all `below`.
        loadings = np.nan_to_num(
            [
                (_TOTALS[above] - params[name] * _TOTALS[below]) / (self[below] or math.inf)
                for name, (above, below) in FIGURES.items()
            ]
        )
        raw = self._products()
        own = loadings @ raw @ loadings.T
        spread = own.diagonal() > _ROUNDING * (abs(loadings) @ abs(raw) * abs(loadings)).sum(axis=1)
        loadings, own = loadings * spread[:, None], own * np.outer(spread, spread)
        sizes = np.array([self.size(below) for _, below in FIGURES.values()])
        known = sizes > [0, 0, 1.5, 1.5, 0]  # the mean of one time has no error to show
        # The means of times lose a degree of freedom each.
        scale = np.sqrt([1, 1, *np.where(known, sizes / np.maximum(sizes - 1, 0.5), 1)[2:4], 1])
        cov = own * np.outer(scale, scale)
        if known[-1]:  # as in `Patience`, never below the exponential model's error
            implied = (params["patience"] / self["gave_up"]) ** 2 * (_GAVE_UP @ raw[0])
            cov[-1, -1] = max(cov[-1, -1], implied)
        rows, columns = _places(self.state.sums.layout.block_terms)
        by_term = weight * loadings[:, rows] * (columns == 0) * (rows > 0)
        estimate = Estimate(
            "Calls",
            params,
            cov,
            self.state.sums.n,
            dof=max(sizes[0] - 1, 1),
            ranges=RANGES,
            notes=[FEW_HANG_UPS] * bool(0 < sizes[-1] < 29.5),
            statistics={name: tidy(self[name]) for name in COUNTS},
            dependence=Dependence.of(waves_of([self.state.sums], False), by_term, own),
        )
        return _for_few_calls(estimate, sizes, known)


def _for_few_calls(estimate: Estimate, sizes: np.ndarray, known: np.ndarray) -> Estimate:
    """Give each figure the freedom of the calls behind it, and the shares Wilson's intervals."""
    factors = np.array([*estimate.inflation.values()]) ** 2
    dofs = np.minimum([*estimate._dofs.values()], [math.inf, math.inf, *(sizes[2:4] - 1), math.inf])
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
    """Unlike a multiple of the error, these have a width at a share of 0 or 1."""
    limits = {}
    for name, (p, size, dof) in shares.items():
        k = t_quantile(level, dof) ** 2 / size
        middle, reach = (p + k / 2) / (1 + k), math.sqrt(k * p * (1 - p) + k * k / 4) / (1 + k)
        limits[name] = float(np.clip(middle - reach, 0, p)), float(np.clip(middle + reach, p, 1))
    return limits


@lru_cache(64)
def _places(terms: Any) -> Any:
    """The two factors of each term, as positions in `_NAMES`."""
    return np.array([(*(v + 1 for v in term), 0, 0)[:2] for term in terms.monomials]).T
