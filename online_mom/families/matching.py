"""A family that can match other moments than those of x."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from online_mom._kernels import Field, State, composite_state, largest_value, summaries, waves_of
from online_mom.accumulators.feeding import power_sums
from online_mom.accumulators.moments import Moments
from online_mom.accumulators.summaries import Summary
from online_mom.errors import Error, IncompatibleState
from online_mom.families.family import Family
from online_mom.families.schemes import Parts, Scheme
from online_mom.inference.delta import complex_slopes

# Data whose variance is this small a share of their mean squared match their powers. Their
# logarithms have rounded the spread away, and the two fits are all but the same.
NARROW = 1e-6


class Joint(Summary):
    """The summary of x, with that of each part of the state."""

    __slots__ = ("parts",)
    parts: dict[str, Summary]


def part_states(parts: Parts, weights: str, independent: bool) -> dict[str, Any]:
    """For `composite_state`. A product is no matched moment, so it needs no blocks."""
    return {
        name: (transform, power_sums(order, weights, independent or name == "product"))
        for name, (transform, order) in parts.items()
    }


class Matching(Family):
    match = "powers"
    _scheme: Any = None  # or the `Scheme` that `match` names

    def _choose(self, match: str, **schemes: Scheme) -> None:
        """Call this before `Family.__init__`."""
        if match not in ["powers", *schemes]:
            raise Error(f"match must be 'powers' or {next(iter(schemes))!r}, not {match!r}")
        self.match, self._scheme = match, schemes.get(match)

    @classmethod
    def of(cls, moments: Moments, *args: Any, **settings: Any) -> Self:
        if settings.get("match", "powers") != "powers":
            raise IncompatibleState(
                f"a Moments keeps only powers of x, so a view cannot match {settings['match']}"
            )
        return super().of(moments, *args, **settings)

    of.__func__.__doc__ = Family.of.__doc__  # type: ignore[attr-defined]

    @property
    def moments(self) -> Moments:
        """The accumulator that this reads. It is a copy if other sums go with it."""
        return Moments._on(self._sums.copy() if self._scheme else self._sums)

    def _new_state(self, order: int, weights: str, independent: bool) -> State:
        x = power_sums(order, weights, independent)
        if not self._scheme:
            return x
        return composite_state(x=(None, x), **part_states(self._scheme.parts, weights, independent))

    def _use(self, state: State) -> None:
        if not self._scheme:
            return super()._use(state)
        problem = f"is outside the support: with match={self.match!r}, {type(self).__name__} "
        problem += f"takes {self._scheme.demand}"
        low, high = self._scheme.support
        self._attach(state, Field(largest_value(4), (low, high, False), problem))

    @property
    def _quick_order(self) -> int:
        return 0 if self._scheme else super()._quick_order

    @property
    def _reads_x_alone(self) -> bool:  # type: ignore[override]
        return not self._scheme

    def _summarised(self, states: list[Any]) -> Summary:
        if not self._scheme:
            return super()._summarised(states)
        joint, like = Joint(summaries(states, self._state)), self._state
        joint.parts = {"x": Summary(summaries(states, like))} | {
            name: Summary(summaries([state[name] for state in states], like[name]))  # type: ignore[index]
            for name in self._scheme.parts
        }
        return joint

    def _waves(self, states: list[Any]) -> Any:
        """Those of x and of its square, then those of the scheme's two terms."""
        if not self._scheme:
            return super()._waves(states)
        found = {
            name: waves_of([state[name] for state in states], True)
            for name in {"x", *dict(self._scheme.matched)}
        }
        if None in found.values():
            return None
        terms = [("x", 0), ("x", 1), ("x", 2), *self._scheme.matched]
        return *found["x"][:2], np.stack([found[name][2][:, k] for name, k in terms], 1)

    def _terms(self, parts: Any) -> list[Any]:
        return [parts[name].mean if k == 1 else parts[name].var for name, k in self._scheme.matched]

    def _solve_terms(self, *terms: Any) -> Sequence[Any]:
        for name, value in self._fixed.items():
            other = getattr(self._scheme, f"given_{name}")(value, *terms)
            return (value, other) if name == next(iter(self.parameters)) else (other, value)
        return self._scheme.solve(*terms)

    def _is_narrow(self, x: Summary) -> Any:
        room = np.minimum(x.mean - self.support[0], self.support[1] - x.mean)
        return (x.var <= NARROW * room * room) & (not self._fixed)

    def _fit_carefully(self) -> list[float]:
        state: Any = self._state
        if self._scheme and state.worth() >= 2:  # arrays of one row would take five times as long
            parts = {
                name: Summary(np.array(state[name].summary()))
                for name in {"x", *dict(self._scheme.matched)}
            }
            if not self._is_narrow(parts["x"]):
                with np.errstate(all="ignore"):
                    params = [*map(float, self._solve_terms(*self._terms(parts)))]
                if all(
                    low < value < high
                    for value, (low, high) in zip(params, self.parameters.values(), strict=True)
                ):
                    return params
        return super()._fit_carefully()

    def _solved(self, summary: Any) -> Sequence[Any]:
        plain = super()._solved(summary)
        if not self._scheme:
            return plain
        narrow, own = self._is_narrow(summary), self._solve_terms(*self._terms(summary.parts))
        return [np.where(narrow, *pair) for pair in zip(plain, own, strict=True)]

    def _covariances(self, rows: Any, params: np.ndarray) -> list[np.ndarray]:
        if not self._scheme:
            return super()._covariances(rows, params)
        slopes = complex_slopes(self._solve_terms, self._terms(rows.parts))
        tables = [np.concatenate([np.zeros_like(slopes), slopes], 1)] + [
            np.einsum(
                "iar,abr,jbr->ijr", slopes, np.array([[first, shared], [shared, second]]), slopes
            )
            / rows.n_eff
            for first, shared, second in (
                self._scheme.observed(rows.parts),
                self._scheme.implied(*params),
            )
        ]
        if not (narrow := self._is_narrow(rows)).any():
            return tables
        plain = super()._covariances(rows, params)
        plain[0] = np.concatenate([plain[0], np.zeros_like(slopes)], 1)
        return [np.where(narrow, *pair) for pair in zip(plain, tables, strict=True)]

    def _dof(self, summary: Summary) -> float:
        return max(summary.n_eff - 1, 1.0) if self._scheme else super()._dof(summary)
