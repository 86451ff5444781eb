"""The generalised method of moments, for conditions that are polynomial in the data."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from decimal import Decimal, localcontext
from typing import Any

import numpy as np

from online_mom._kernels import closed_sums
from online_mom.accumulators.cross import CrossMoments
from online_mom.accumulators.feeding import OfRecords
from online_mom.errors import Error, InfeasibleMoments, NotEnoughData
from online_mom.inference.estimate import UNBOUNDED, Estimate, freedom
from online_mom.regression.conditions import Conditions, Sample, Undefined
from online_mom.regression.hypotheses import j_test, spare_directions
from online_mom.regression.line import distinct_names
from online_mom.regression.polynomials import PRECISE
from online_mom.regression.search import Search, decimal_inverse_root, identity, response
from online_mom.settings import counts_from, flag

REWEIGHINGS = {"one-step": 0, "two-step": 1, "iterated": 200}


class GMM(OfRecords):
    """The parameters at which a function's conditions have mean 0, or come nearest to it.

    The function's arguments are the `params` and, by any other name, the data. `start` and
    `bounds` are dicts by parameter. The search starts from 1 unless told otherwise.

    >>> g = om.GMM(lambda E, T, a, b: [E - a*T - b, (E - a*T - b) * T], params=["a", "b"])
    >>> g.update({"T": 50, "E": 800})
    >>> g.update_many({"T": [60, 70], "E": [700, 300]})
    >>> g.params
    {'a': -25.0, 'b': 2100.0}
    """

    conditions: Callable[..., Any]
    weighting: str
    weights: str
    start: dict[str, float] | None
    bounds: dict[str, Any] | None
    _names: tuple[str, ...]
    _box: tuple[Any, ...]
    _traced: Conditions

    def __init__(
        self,
        conditions: Callable[..., Any],
        params: Iterable[str],
        weighting: str = "two-step",
        start: Mapping[str, float] | Sequence[float] | None = None,
        bounds: Mapping[str, Any] | Sequence[Any] | None = None,
        weights: str = "relative",
        independent: bool = False,
    ) -> None:
        if weighting not in REWEIGHINGS:
            raise Error(f"weighting must be one of {list(REWEIGHINGS)}, not {weighting!r}")
        self.conditions, self.weighting, self.weights = conditions, weighting, weights
        self._names = names = distinct_names("parameters", params)
        self.start = _by_name("start", start, names, float)
        self.bounds = _by_name("bounds", bounds, names, _interval)
        limits = [self._ranges().get(name, UNBOUNDED) for name in names]
        first = [
            _first_value(name, (self.start or {}).get(name), *limit)
            for name, limit in zip(names, limits, strict=True)
        ]
        self._box = (tuple(first), *zip(*limits, strict=True))
        # A second, irregular point, so that conditions which agree at the start are told apart.
        room = [min(high - x, 1) for x, (_, high) in zip(first, limits, strict=True)]
        probe = [x + room[i] / (i + math.pi) for i, x in enumerate(first)]
        self._traced = Conditions(conditions, names, first, probe)
        if not 0 < len(names) <= self._traced.count:
            raise Error(
                "there must be a parameter, and at least as many conditions: "
                f"not {len(names)} and {self._traced.count}"
            )
        data, terms, blocked = self._traced.data, self._traced.terms(), self._traced.monomials
        self._use(closed_sums(data, terms, counts_from(weights), flag(independent), blocked))

    def _settings(self) -> dict[str, Any]:
        # `params` is the one argument whose attribute means something else: the fitted values.
        kept = ("weighting", "start", "bounds", "weights", "independent")
        given = {"conditions": self.conditions, "params": self._names}
        return given | {name: getattr(self, name) for name in kept}

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"conditions": self._traced.fingerprint, "custom": True}

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return self._names, {"j_stat": float, "j_pvalue": float}

    def _ranges(self) -> dict[Any, tuple[float, float]]:
        return dict(self.bounds or {})

    @property
    def moments(self) -> CrossMoments:
        """The accumulator that this reads. It keeps only the products that the conditions need."""
        return CrossMoments._on(self._state)

    @property
    def params(self) -> dict[str, float]:
        """The fitted values, by name."""
        with localcontext(PRECISE):
            search, _, _ = self._solve(self._snapshot())
        return dict(zip(self._names, search.theta.tolist(), strict=True))

    def _solve(self, state: Any) -> tuple[Search, np.ndarray, np.ndarray]:
        """The finished search, the root of its weight, and the free parameters' response."""
        count, size = self._traced.count, state.worth()
        if not state.sums.weight or size < count:
            raise NotEnoughData(
                f"{count} conditions need as many events, and there are {int(size)}"
            )
        search = Search(Sample(self._traced, state), *map(np.array, self._box))
        root = search.begin()
        if count > search.free.sum():  # or the conditions are met, whatever their weights
            root = self._weigh(search)
        search.keep_signs()
        return search, root, search.gain(root)

    def _weigh(self, search: Search) -> np.ndarray:
        root = identity(self._traced.count)
        search.minimise(root)
        for _ in range(REWEIGHINGS[self.weighting]):
            before, root = search.theta, _efficient(search)
            search.minimise(root)
            if (abs(search.theta - before) < 1e-9 * search.sizes(before)).all():
                return root
        if self.weighting == "iterated":
            search.fail("for a weight did not converge")
        return root

    def estimate(self) -> Estimate:
        """The parameters with their sandwich errors and, given spare conditions, the J test."""
        state = self._snapshot().cross_sums()
        with localcontext(PRECISE):
            search, root, gain = self._solve(state)
            freedom(state.sums.sample_size, self._traced.count)
            theta, free = search.theta, search.free
            cov = np.full((len(theta), len(theta)), math.nan)
            cov[np.ix_(free, free)] = gain @ search.sample.cov(theta) @ gain.T
            surplus, means = self._traced.count - len(theta), search.sample.means(theta)
            if surplus and self.weighting == "one-step":
                # J is chi-squared only at the efficient fit, which is one linear step away.
                root, slopes = _efficient(search), search.slopes(theta)[:, free]
                means = means + slopes @ response(root, slopes) @ means
            statistic = float(sum((root @ means) ** 2))
            dependence, spare = search.sample.dependence(theta, gain), None
            if dependence and surplus:
                directions = spare_directions((root @ search.slopes(theta)[:, free]).astype(float))
                whitened = np.vectorize(Decimal, [object])(directions) @ root
                spare = search.sample.dependence(theta, whitened)
        notes = [
            f"{name!r} is on its bound: it has no error, and the other figures take it as known"
            for name, moves in zip(self._names, free, strict=True)
            if not moves
        ]
        return Estimate(
            f"GMM, {self.weighting}",
            dict(zip(self._names, theta, strict=True)),
            cov,
            state.sums.n,
            ranges=self._ranges(),
            notes=notes,
            statistics=j_test(statistic, surplus and self._traced.count - int(free.sum()), spare),
            dependence=dependence and dependence.along(np.eye(len(theta))[:, free]),
        )


def _efficient(search: Search) -> np.ndarray:
    try:
        return decimal_inverse_root(search.sample.cov(search.theta), 1e-26)
    except Undefined:
        raise InfeasibleMoments(
            "the conditions' covariance is singular: one of them repeats the others, or holds "
            "exactly in every event"
        ) from None


def _by_name(
    setting: str, values: Any, names: Sequence[str], convert: Callable[[Any], Any]
) -> dict[str, Any] | None:
    if values is None:
        return None
    try:
        given = values if isinstance(values, Mapping) else dict(zip(names, values, strict=True))
        result = {name: convert(value) for name, value in given.items()}
    except (TypeError, ValueError) as error:
        raise Error(f"{setting}={values!r:.100} does not suit {list(names)}: {error}") from None
    if unknown := [name for name in result if name not in names]:
        raise Error(f"{setting} names {unknown[0]!r}, which is not among {list(names)}")
    return result


def _interval(pair: Any) -> tuple[float, float]:
    low, high = pair
    low, high = -math.inf if low is None else float(low), math.inf if high is None else float(high)
    if not low < high:
        raise ValueError("a low bound must be under its high one")
    return low, high


def _first_value(name: str, given: float | None, low: float, high: float) -> float:
    if given is not None:
        if not (low <= given <= high and math.isfinite(given)):
            raise Error(f"the start of {name!r}, {given}, is not within ({low}, {high})")
        return given
    if low < 1 < high:
        return 1.0
    if math.isfinite(high - low):
        return (low + high) / 2
    return 2 * low if low >= 1 else high - max(abs(high), 1)
