"""Running sums of the products of several variables."""

import copy
import math
from collections.abc import Callable, Collection, Hashable, Iterable
from functools import partial
from itertools import combinations_with_replacement
from typing import Any, Self

import numpy as np

from online_mom._kernels import LATE_IS_REFUSED, NamedSums, waves_of
from online_mom.accumulators.absent import (
    absent_of,
    check_few_lacking,
    notes_on_absence,
    settled_names,
)
from online_mom.accumulators.feeding import OfRecords, product_sums, with_described_form
from online_mom.accumulators.moments import Moments
from online_mom.errors import NO_DATA, NotEnoughData
from online_mom.inference.dependence import Dependence
from online_mom.inference.estimate import Estimate


class CrossMoments(OfRecords):
    """Every moment up to `order` (2 to 4) of the variables that the events name.

    An event is skipped if a value is missing, or if it lacks a variable. Only an indicator, which
    has always been 0 or 1, counts as 0 where it is absent. With `absent=0`, every variable does.

    >>> c = om.CrossMoments()
    >>> c.update({"T": 50, "E": 800})
    >>> c.update_many({"T": [60, 70], "E": [700, 300]})
    >>> c.mean("T"), c.product_sum("E", "T"), round(c.corr("E", "T"), 4)
    (60.0, 103000.0, -0.9449)
    """

    __slots__ = ()

    def __init__(
        self,
        order: int = 2,
        weights: str = "relative",
        absent: int | None = None,
        independent: bool = False,
    ) -> None:
        self._use(product_sums(order, weights, absent, LATE_IS_REFUSED, independent))

    @classmethod
    def _on(cls, state: NamedSums) -> Self:
        cross = cls.__new__(cls)
        cross._use(state)
        return cross

    def _reformed(self, description: dict[str, Any]) -> Self:
        return with_described_form(self, description, LATE_IS_REFUSED)

    def _description(self) -> dict[str, Any]:
        return super()._description() | {"absent": self.absent}

    def _values(self) -> dict[str, float]:
        return {
            title: self.mean(*names) if len(names) == 1 else self._central_if_kept(names)
            for title, names in _statistics(self.variables).items()
        }

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        names, monomials = self.variables, self._state.sums.layout.terms.monomials
        kept = [monomial for monomial in monomials[1:] if monomial[0] < len(names)]
        products = [tuple(sorted((names[v] for v in monomial), key=str)) for monomial in kept]
        readers = {product: partial(self.central, *product) for product in products}
        return readers | {"variables": lambda: set(names)}  # whose order is that of arrival

    def _reading_names(self) -> Collection[Any] | None:
        names = settled_names(self._state, None)
        return None if names is None else _statistics(names)

    def _has_error(self, name: Any) -> bool:
        return self.order == 4 or name.startswith("mean")

    def _has_statistic(self, name: Any) -> bool:
        return super()._has_statistic(name) and name not in self

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return _statistics(features), {}

    def estimate(self) -> Estimate:
        """The means and the covariances. The errors of the latter need `order=4`.

        >>> c = om.CrossMoments()
        >>> c.update_many({"T": [50, 60, 70], "E": [800, 700, 300]})
        >>> round(c.estimate().std_errors["mean(T)"], 4)
        5.7735
        """
        cross = copy.copy(self)
        check_few_lacking(cross._state)
        if not cross.weight:
            raise NotEnoughData(NO_DATA)
        products = [p for p in _statistics(cross.variables).values() if 2 * len(p) <= cross.order]
        means = np.array([cross.central(*product) for product in products])
        pairs = [[cross._central_if_kept(a + b) for a in products] for b in products]
        dof = cross.n_eff - 1
        cov = (np.reshape(pairs, (len(means),) * 2) - np.outer(means, means)) / (
            dof if dof > 0 else math.nan
        )
        return Estimate(
            type(self).__name__,
            cross._values(),
            cov,
            cross.n,
            dof=dof,
            notes=notes_on_absence(cross._state),
            dependence=cross._dependence(products, cov),
        )

    def _dependence(self, products: list[tuple[Any, ...]], cov: np.ndarray) -> Dependence | None:
        state = self._state
        places = {term: i for i, term in enumerate(state.sums.layout.block_terms.monomials)}
        terms = [places.get((*sorted(map(state.position, p), reverse=True),), 0) for p in products]
        loadings = np.arange(max(terms, default=0) + 1) == np.array(terms)[:, None]
        return Dependence.of(waves_of([state.sums], True), loadings, cov)

    def _central_if_kept(self, names: tuple[Any, ...]) -> float:
        return self.central(*names) if self._state.keeps(names) else math.nan

    def _readings(self) -> dict[str, Any]:
        return {"variables": self.variables}

    @property
    def order(self) -> int:
        """The highest degree of product that is kept."""
        return self._state.sums.layout.order

    @property
    def weights(self) -> str:
        """What a weight means: "relative" or "counts"."""
        return self._state.sums.form["weights"]

    @property
    def absent(self) -> int | None:
        """0 if a variable that an event lacks always counts as 0, and otherwise None."""
        return absent_of(self._state)

    @property
    def variables(self) -> tuple[Hashable, ...]:
        """The names met so far."""
        return self._state.names

    @property
    def weight(self) -> float:
        """The sum of the weights."""
        return self._state.sums.weight

    @property
    def n_eff(self) -> float:
        """The effective number of events: (Σw)²/Σw², or Σw for counts."""
        return self._state.sums.n_eff

    def __contains__(self, name: Hashable) -> bool:
        return name in self._state.names

    def __getitem__(self, name: Hashable) -> Moments:
        """A copy of one variable's own moments."""
        with self._state as state:
            return (
                Moments._on(state.single(name))
                if self.n
                else Moments(self.order, self.weights, self.independent)
            )

    __iter__ = None  # or Python would try c[0], c[1], ... for ever

    def raw(self, *names: Hashable) -> float:
        """The mean of the product of these variables."""
        return self._state.moment(names, False)

    def central(self, *names: Hashable) -> float:
        """The mean of the product of these variables, each less its mean."""
        return self._state.moment(names, True)

    def product_sum(self, *names: Hashable) -> float:
        """The weighted sum of the product of these variables."""
        return self._state.moment(names, False, False)

    def mean(self, name: Hashable) -> float:
        """The mean of one variable."""
        return self._state.moment((name,), False)

    def cov(self, a: Hashable, b: Hashable) -> float:
        """The covariance, divided by n."""
        return self._state.moment((a, b), True)

    def corr(self, a: Hashable, b: Hashable) -> float:
        """Pearson's correlation: NaN if either variable is constant."""
        with self._state:
            var_a, var_b = self.cov(a, a), self.cov(b, b)
            if not (var_a > 0 and var_b > 0):
                return math.nan
            return max(-1.0, min(1.0, self.cov(a, b) / math.sqrt(var_a) / math.sqrt(var_b)))


def _statistics(variables: Iterable[Hashable]) -> dict[str, tuple[Any, ...]]:
    """The title of each mean and covariance, and its variables."""
    names = sorted(variables, key=str)
    pairs = combinations_with_replacement(names, 2)
    return {f"mean({a})": (a,) for a in names} | {f"cov({a}, {b})": (a, b) for a, b in pairs}
