"""A `sympy.stats` variable's moments, support and density, the last as a scipy distribution."""

import math
from functools import partial
from itertools import pairwise
from typing import Any

import mpmath
import numpy as np
import sympy
from scipy import integrate, stats
from sympy.stats import density
from sympy.stats.rv import RandomSymbol

from online_mom.errors import Error
from online_mom.families.family import REAL
from online_mom.families.symbolic.expressions import function_of, raw_moments


class Variable:
    """Where `source` is a list of moments, it has no density, and any value may occur."""

    def __init__(self, source: Any, params: tuple[Any, ...]) -> None:
        self.raw, self.support, self.whole, self.scipy = source, REAL, False, None
        self.defining = source  # the moments by which a saved state knows its family
        if not isinstance(source, RandomSymbol):
            return
        self.raw = raw_moments(source, len(params))
        self.defining = self.raw[: 2 * len(params)]
        self.whole = not source.pspace.is_Continuous
        x = sympy.Dummy(real=True)
        if source.pspace.is_Finite:
            chances = dict(source.pspace.distribution.dict)
            if not all(sympy.S(value).is_Integer for value in chances):
                raise Error(f"the values of {source} must be whole numbers")
            cases = [(chance, sympy.Eq(x, value)) for value, chance in chances.items()]
            formula, values = sympy.Piecewise(*cases, (0, True)), sympy.FiniteSet(*chances)
        else:
            formula, values = density(source)(x), source.pspace.distribution.set
        ends = values.inf, values.sup
        low, high = (float(e) if e.is_number else far for e, far in zip(ends, REAL, strict=True))
        self.support = low, high
        # In mpmath, where powers and factorials do not overflow.
        self._formula = function_of([x, *params], [formula], "mpmath")
        self._ends = function_of(params, ends)
        self.scipy = self._in_scipy([f"p{i}" for i in range(len(params))])

    def _in_scipy(self, shapes: list[str]) -> Any:
        methods: dict[str, Any]
        if self.whole:
            base, methods = stats.rv_discrete, {"_pmf": self._density}
        else:  # of (x - mean) / std, so that integration finds the mass at any offset and scale
            base, shapes = stats.rv_continuous, ["centre", "spread", *shapes]
            methods = {
                "_pdf": self._standard_density,
                "_cdf": partial(self._tail, upper=False),
                "_sf": partial(self._tail, upper=True),
            }
        members: dict[str, Any] = {
            name: np.vectorize(method, [float]) for name, method in methods.items()
        }
        members["_get_support"] = staticmethod(self._ends if self.whole else self._standard_ends)
        members["rough_quantiles"] = staticmethod(self._rough_quantiles)
        members["_argcheck"] = lambda _, *values: np.isfinite(values[0])
        return type("derived", (base,), members)(name="derived", shapes=", ".join(shapes))

    def _density(self, x: float, *params: float) -> float:
        try:
            with mpmath.workdps(30):
                return float(self._formula(*(mpmath.mpf(float(v)) for v in (x, *params)))[0])
        except ZeroDivisionError:  # a pole at the edge of the support
            return math.inf

    def _standard_ends(self, mean: Any, std: Any, *params: Any) -> tuple[Any, ...]:
        return tuple((end - mean) / std for end in self._ends(*params))

    def _standard_density(self, z: float, mean: float, std: float, *params: float) -> float:
        low, high = self._ends(*params)
        x = mean + std * z
        return std * self._density(x, *params) if low <= x <= high else 0.0

    def _rough_quantiles(self, q: np.ndarray, *shapes: float) -> np.ndarray:
        """Standard ones, from the mass on a grid. A search for each would take seconds."""
        low, high = np.arcsinh(np.clip(self._standard_ends(*shapes), -1e3, 1e3))
        grid = np.linspace(low, high, 100)
        cells = pairwise(np.sinh(grid))
        mass = np.array([integrate.quad(self._standard_density, *z, shapes, 1)[0] for z in cells])
        below, above = np.append(0, mass.cumsum()), np.append(mass[::-1].cumsum()[::-1], 0)
        logits = np.log(np.maximum(below, 1e-300) / np.maximum(above, 1e-300))
        return np.sinh(np.interp(np.log(q / (1 - q)), logits, grid))

    def _tail(self, z: float, *shapes: float, upper: bool) -> float:
        """Integrates away from the mean, and to infinity if the end is too far to matter."""
        end = self._standard_ends(*shapes)[int(z > 0)]
        end = end if abs(end - z) < 50 else math.copysign(math.inf, end)
        mass = abs(integrate.quad(self._standard_density, z, end, shapes, 1, epsabs=0)[0])
        return mass if upper == (z > 0) else 1 - mass
