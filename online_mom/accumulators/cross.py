"""Running sums of the products of several variables."""

import math
from collections.abc import Hashable
from itertools import combinations_with_replacement
from typing import Any, Self

from online_mom._kernels import NamedSums
from online_mom.accumulators.bases import OfRecords, product_sums
from online_mom.accumulators.moments import Moments


class CrossMoments(OfRecords):
    """Every moment up to `order` (2 to 4) of the variables that the events name.

    A variable that an event leaves out counts as 0. One whose value is missing skips the event.

    >>> c = om.CrossMoments()
    >>> c.update({"T": 50, "E": 800})
    >>> c.update_many({"T": [60, 70], "E": [700, 300]})
    >>> c.mean("T"), c.product_sum("E", "T"), round(c.corr("E", "T"), 4)
    (60.0, 103000.0, -0.9449)
    """

    __slots__ = ()

    def __init__(self, order: int = 2, weights: str = "relative") -> None:
        self._use(product_sums(order, weights))

    @classmethod
    def _on(cls, state: NamedSums) -> Self:
        cross = cls.__new__(cls)
        cross._use(state)
        return cross

    def _values(self) -> dict[str, float]:
        names = sorted(self.variables, key=str)
        means = {f"mean({a})": self.mean(a) for a in names}
        return means | {
            f"cov({a}, {b})": self.cov(a, b) for a, b in combinations_with_replacement(names, 2)
        }

    def _every_moment(self) -> dict[Any, float]:
        names, monomials = self.variables, self._state.sums.layout.terms.monomials
        products = [
            sorted((names[v] for v in m), key=str) for m in monomials[1:] if m[0] < len(names)
        ]
        return {tuple(product): self.central(*product) for product in products}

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
            return Moments._on(state.single(name)) if self.n else Moments(self.order, self.weights)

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
