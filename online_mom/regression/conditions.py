"""A user's moment conditions: which sums they need, and their value on those sums."""

import contextlib
import hashlib
import inspect
from collections.abc import Callable, Iterable, Sequence
from decimal import Decimal, localcontext
from itertools import chain, combinations_with_replacement
from typing import Any

import numpy as np

from online_mom._kernels import NamedSums, Sums, waves_of
from online_mom.errors import Error
from online_mom.inference.dependence import Dependence
from online_mom.regression.polynomials import (
    PRECISE,
    Monomial,
    Polynomial,
    as_polynomial,
    check_size,
    product,
)


class Undefined(ArithmeticError):
    """The conditions, or a matrix made from them, have no finite value at these parameters."""


class Conditions:
    """A function of named data and parameters, traced at `start` and at `probe`."""

    def __init__(
        self, function: Callable[..., Any], params: Sequence[str], start: Any, probe: Any
    ) -> None:
        self.function, self.params = function, params
        self.data = _data_names(function, params)
        with localcontext(PRECISE):
            pivots = [1.0] * len(self.data)  # any but 0 brings out each product's divisors
            try:
                traces = [self.expand(start, pivots)]
            except Undefined:
                raise Error(
                    f"the conditions are not finite at {dict(zip(params, start, strict=True))}: "
                    "give other values in start="
                ) from None
            with contextlib.suppress(Undefined):
                traces.append(self.expand(probe, pivots))
        self.count = len(traces[0])
        self.monomials = sorted({m for trace in traces for terms in trace for m in terms})
        check_size(len(self.monomials), 0)
        # Rounded, because machines differ in the last digits of exp, log and the like.
        text = [[(m, f"{float(c):.8e}") for m, c in sorted(t.items())] for t in chain(*traces)]
        self.fingerprint = hashlib.sha256(repr(text).encode()).hexdigest()[:16]

    def terms(self) -> set[Monomial]:
        """The products of the data that the conditions and their covariance need."""
        return {product(*pair) for pair in combinations_with_replacement(self.monomials, 2)}

    def expand(self, theta: Any, pivots: Iterable[float]) -> list[dict[Monomial, Decimal]]:
        """Each condition's coefficients on products of the data's deviations from the pivots."""
        arguments: dict[str, Any] = dict(zip(self.params, np.array(theta), strict=True))
        for v, (name, pivot) in enumerate(zip(self.data, pivots, strict=True)):
            arguments[name] = Polynomial({(): Decimal(pivot), (v,): Decimal(1)})
        try:
            with np.errstate(all="ignore"):
                result = self.function(**arguments)
                listed = result if isinstance(result, Iterable) else [result]
                expanded = [as_polynomial(condition).terms for condition in listed]
        except (TypeError, AttributeError) as error:
            name = self.data[0]
            raise Error(
                f"each condition must be a polynomial in the data, {list(self.data)}, and one is "
                f"not ({error}). Feed the transformed column instead: in place of log({name}), "
                f"take an argument log_{name}, and update({{'log_{name}': math.log({name}), ...}})"
            ) from error
        except Error:
            raise
        except (ArithmeticError, ValueError):  # how `math` says that it is out of its domain
            raise Undefined from None
        if not all(value.is_finite() for terms in expanded for value in terms.values()):
            raise Undefined
        return expanded


def _data_names(function: Callable[..., Any], params: Sequence[str]) -> tuple[str, ...]:
    """The arguments that are not parameters and have no default."""
    if not callable(function):
        raise Error(f"the conditions must be a function, not {function!r:.60}")
    named = {
        name: argument.default is argument.empty
        for name, argument in inspect.signature(function).parameters.items()
        if argument.kind in (argument.POSITIONAL_OR_KEYWORD, argument.KEYWORD_ONLY)
    }
    for name in params:
        if name not in named:
            raise Error(f"parameter {name!r} is not among the function's arguments, {list(named)}")
    data = sorted(name for name, required in named.items() if required and name not in params)
    if not data:
        raise Error("the function needs an argument that is data, beside its parameters")
    return tuple(data)


class Sample:
    """The conditions on one state, as arrays of decimals. Use it under `PRECISE`."""

    def __init__(self, conditions: Conditions, state: NamedSums) -> None:
        self.conditions, self.sums = conditions, state.sums
        monomials = conditions.monomials
        self.places = {monomial: i for i, monomial in enumerate(monomials)}
        self.pivots, sums = _decimals(state.sums)
        self.squared_pivots, squared = _decimals(state.squared)
        self.moments = np.array([sums[m] / sums[()] for m in monomials])
        self.pairs = np.array([[squared[product(a, b)] for a in monomials] for b in monomials])
        self.pairs /= sums[()] ** 2

    def _coefficients(self, theta: np.ndarray, pivots: list[float]) -> np.ndarray:
        expanded = self.conditions.expand(theta, pivots)
        known = all(terms.keys() <= self.places.keys() for terms in expanded)
        if not known or len(expanded) != self.conditions.count:
            raise Error("the conditions must be the same products of the data at any parameters")
        matrix = np.full((len(expanded), len(self.places)), Decimal(0))
        for row, terms in zip(matrix, expanded, strict=True):
            row[[self.places[monomial] for monomial in terms]] = list(terms.values())
        return matrix

    def means(self, theta: np.ndarray) -> np.ndarray:
        """The mean of each condition."""
        return self._coefficients(theta, self.pivots) @ self.moments

    def cov(self, theta: np.ndarray, centred: bool = False) -> np.ndarray:
        """The covariance of those means: about 0 or, if `centred`, about themselves."""
        matrix = self._coefficients(theta, self.squared_pivots)
        if centred:
            matrix[:, 0] -= self.means(theta)
        return matrix @ self.pairs @ matrix.T

    def dependence(self, theta: np.ndarray, combinations: np.ndarray) -> Dependence | None:
        """Of these combinations of the conditions' means."""
        if self.sums.is_independent() or not len(combinations):
            return None
        blocked = self.sums.layout.block_terms.monomials
        loadings = np.zeros((len(combinations), len(blocked)))
        columns = [blocked.index(monomial) for monomial in self.places]
        loadings[:, columns] = combinations @ self._coefficients(theta, self.pivots)
        own = combinations @ self.cov(theta, centred=True) @ combinations.T
        return Dependence.of(waves_of([self.sums], False), loadings, own.astype(float))


def _decimals(sums: Sums) -> tuple[list[float], dict[Monomial, Decimal]]:
    pivots, values = sums.wide()
    monomials = sums.layout.terms.monomials
    for v in range(len(pivots)):
        sums.vouch(v, max(monomial.count(v) for monomial in monomials))
    totals = (Decimal(high) + Decimal(low) for high, low in values.tolist())
    return pivots.tolist(), dict(zip(monomials, totals, strict=True))
