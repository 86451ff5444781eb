"""Moment equations in SymPy, and their inverse: in closed form if there is one."""

import math
from collections.abc import Sequence
from typing import Any

import mpmath
import numpy as np
import sympy

from online_mom.errors import Error
from online_mom.families.custom import MAX_MATCHED, central_from_raw
from online_mom.families.family import POSITIVE, REAL
from online_mom.families.roots import Equations, informative, trial_points
from online_mom.families.symbolic.expressions import function_of
from online_mom.inference.estimate import Interval

DIGITS = 80  # for the rows whose formulas cancel in doubles


def _range(symbol: Any) -> Interval:
    if symbol.is_nonnegative:
        return POSITIVE
    return (-math.inf, 0.0) if symbol.is_nonpositive else REAL


def _stacked(values: Sequence[Any], like: Any) -> np.ndarray:
    return np.array(np.broadcast_arrays(like, *values)[1:])


class Derivation:
    """Works in the mean and central moments, since raw ones lose their digits far from 0."""

    def __init__(self, raw: Sequence[Any], params: Sequence[Any]) -> None:
        self.raw, self.params = raw, params
        self.ranges = {symbol.name: _range(symbol) for symbol in params}
        central = [sympy.factor(sympy.expand(moment)) for moment in central_from_raw(raw)]
        self._central = function_of(params, central)
        self._exact_central = function_of(params, central, "mpmath")
        self._slopes = function_of(params, [m.diff(p) for m in central for p in params])
        self.orders = self._orders()
        self._positive = bool(central[0].is_positive)
        self.symbols = [
            sympy.Dummy(f"m{k}", **{"real" if k % 2 else "positive": True})
            for k in range(1, self.orders[-1] + 1)
        ]
        self.roots = self._closed_roots(central)
        self._roots = [function_of(self.symbols, root) for root in self.roots]
        self._exact_roots = [function_of(self.symbols, root, "mpmath") for root in self.roots]
        self._equations = Equations(
            lambda p: self._features(self.moments(p, self.orders[-1])), list(self.ranges.values())
        )

    def moments(self, params: Any, order: int) -> np.ndarray:
        """The mean and central moments, with NaN for those that were not given."""
        values = np.asarray(params)
        known = self._central(*values)[:order]
        if values.size == len(values) and np.isfinite(_stacked(known, values[0])).all():
            with mpmath.workdps(DIGITS):  # a single fit can afford it
                exact = self._exact_central(*map(mpmath.mpf, values.flat))
            known = [complex(moment).real for moment in exact[:order]]
        return _stacked(known + [math.nan] * (order - len(known)), params[0])

    def _all_slopes(self, params: np.ndarray) -> np.ndarray:
        return _stacked(self._slopes(*params), params[0]).reshape(len(self.raw), len(params), -1)

    def slopes(self, params: np.ndarray) -> np.ndarray:
        """Derivatives by matched moment, parameter and row."""
        return self._all_slopes(params)[np.subtract(self.orders, 1)]

    def _orders(self) -> tuple[int, ...]:
        """The lowest moments that determine the parameters."""
        slopes = self._all_slopes(trial_points(list(self.ranges.values())))[:MAX_MATCHED]
        slopes = slopes / np.abs(slopes).max(axis=1, keepdims=True)
        choices = [informative(point) for point in slopes.transpose(2, 0, 1)]
        complete = [rows for rows in choices if len(rows) == len(self.params)]
        if not complete:
            raise Error(f"these moments do not determine {list(self.ranges)}: give more of them")
        return tuple(k + 1 for k in min(complete))

    def _closed_roots(self, central: list[Any]) -> list[list[Any]]:
        equations = [central[k - 1] - self.symbols[k - 1] for k in self.orders]
        functions = {type(f) for equation in equations for f in equation.atoms(sympy.Function)}
        # SymPy's solver has no time limit, and on larger or stranger systems may never return.
        if functions - {sympy.exp, sympy.log} or len(equations) > 3 or _size(equations) > 40:
            return []
        try:
            solutions = sympy.solve(equations, self.params, dict=True)
        except NotImplementedError:
            return []
        roots = [[s.get(symbol, symbol) for symbol in self.params] for s in solutions]
        usable = all(v.free_symbols <= set(self.symbols) for root in roots for v in root)
        return roots if usable and sum(map(_size, roots)) < 400 else []

    def _features(self, moments: np.ndarray) -> np.ndarray:
        """The matched moments, each of about unit size whatever the scale of the data."""
        mean = moments[0] / np.sqrt(moments[1]) if 2 in self.orders else moments[0]
        features = [np.log(mean) if self._positive else np.arcsinh(mean), *np.log(moments[1:2])]
        features += [np.arcsinh(m / moments[1] ** (k / 2)) for k, m in enumerate(moments[2:], 3)]
        return np.array(features)[np.subtract(self.orders, 1)]

    def solve(self, moments: np.ndarray) -> np.ndarray:
        """A row for each parameter, and NaN in the columns that have no admissible root."""
        if not self.roots:
            targets = self._features(moments).T.tolist()
            params = np.array([self._equations.root(tuple(target)) for target in targets]).T
            return np.where(
                self._agree(self.moments(params, len(moments)), moments, 1e-6), params, np.nan
            )
        best = np.full((len(self.params), moments.shape[1]), np.nan)
        for i in range(len(self.roots)):
            root = self._root(i, moments)
            better = self._merit(root) > self._merit(best)
            best[:, better] = root[:, better]
        return best

    def admissible_roots(self) -> list[list[Any]]:
        """The closed forms that are the choice for some trial values of the parameters."""
        trials = trial_points(list(self.ranges.values()))
        trials *= np.linspace(1, 1.3, len(trials))[:, None]  # equal values would tie two roots
        moments = self.moments(trials, self.orders[-1])
        chosen = self.solve(moments) if self.roots else None
        return [
            root
            for i, root in enumerate(self.roots)
            if (self._root(i, moments) == chosen).all(axis=0).any()
        ]

    def _root(self, i: int, moments: np.ndarray) -> np.ndarray:
        """One closed form, where it is real and gives the moments back."""
        root = _stacked(self._roots[i](*moments.astype(complex)), moments[0]).real
        doubtful = ~self._agree(self.moments(root, len(moments)), moments, 1e-12)
        root[:, doubtful] = np.nan
        for column in np.flatnonzero(doubtful & np.isfinite(moments).all(axis=0)):
            root[:, column] = self._exact_root(i, moments[:, column])
        return root

    def _exact_root(self, i: int, moments: np.ndarray) -> Any:
        try:
            with mpmath.workdps(DIGITS):
                root = [mpmath.re(v) for v in self._exact_roots[i](*map(mpmath.mpf, moments))]
                implied = [complex(m).real for m in self._exact_central(*root)]
        except (ArithmeticError, ValueError):
            return math.nan
        return [float(v) for v in root] if self._agree(implied, moments, 1e-12) else math.nan

    def _agree(self, implied: Any, moments: np.ndarray, tolerance: float) -> Any:
        spread = np.sqrt(moments[1]) if len(moments) > 1 else 0
        close = [
            np.abs(implied[k - 1] - moments[k - 1]) <= tolerance * (abs(moments[k - 1]) + spread**k)
            for k in self.orders
        ]
        return np.all(close, axis=0)

    def _merit(self, root: np.ndarray) -> np.ndarray:
        """-1 if inadmissible. Positive values win (a scale), and then rising ones (two bounds)."""
        lows, highs = np.array(list(self.ranges.values())).T[..., None]
        admissible = ((lows < root) & (root < highs)).all(axis=0)
        merit = len(root) * (root > 0).sum(axis=0) + (np.diff(root, axis=0) > 0).sum(axis=0)
        return np.where(admissible, merit, -1)


def _size(expressions: Sequence[Any]) -> int:
    return sum(map(sympy.count_ops, expressions))
