"""The family class that `derive` makes."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from online_mom.errors import Error
from online_mom.extras import require
from online_mom.families.custom import Custom, Made
from online_mom.persistence.pickling import Call, public

if TYPE_CHECKING:
    from online_mom.families.symbolic.derivation import Derivation
    from online_mom.families.symbolic.steps import Steps


class Derived(Custom):
    """The base of the classes that `derive` makes."""

    _derivation: ClassVar["Derivation"]
    _scipy: ClassVar[Any]  # None where only moments were given

    @classmethod
    def steps(cls) -> "Steps":
        """The four steps of the method for this family: text, with LaTeX in `.latex`."""
        from online_mom.families.symbolic.steps import Steps

        return Steps(cls._derivation)

    def from_moments(self, *moments: Any) -> Any:
        return self._derivation.solve(np.array(moments))

    def to_moments(self, *params: Any) -> Any:
        return self._derivation.moments(params, 2)

    def _implied(self, params: np.ndarray) -> list[Any]:
        return list(self._derivation.moments(params, 2 * self._fit_order)[1:])

    def _forward_slopes(self, params: np.ndarray) -> np.ndarray:
        return self._derivation.slopes(params)

    def _skew_and_kurtosis(self, *params: Any) -> Sequence[Any]:
        _, var, third, fourth = self._derivation.moments(params, 4)
        return third / var**1.5, fourth / var**2 - 3

    def to_scipy(self, *params: Any) -> Any:
        if self._scipy is None:
            raise Error("moments alone give no density: derive from a sympy.stats variable")
        if self.whole:
            return self._scipy, *params
        mean, var = self.to_moments(*params)
        return self._scipy, mean, var**0.5, *params, mean, var**0.5

    def _shape_quantiles(self, q: np.ndarray, *params: Any) -> np.ndarray:
        law = self._law(*params)
        return law.at("ppf", q) if self.whole else law.scipy.rough_quantiles(q, *law.shapes)

    def _fitted_range(self, params: Sequence[float]) -> Any:
        return self.support if self._scipy is None else super()._fitted_range(params)


def derive(moments: Any, params: Any = None, name: str = "Derived") -> type[Derived]:
    """A family class from SymPy raw moments `[E[x], E[x²], ...]`, or a `sympy.stats` variable.

    `params` are the symbols to estimate. Their assumptions, such as `positive=True`, say which
    solutions are admissible. Needs the extra `symbolic`.

    >>> import sympy
    >>> k, t = sympy.symbols("k t", positive=True)
    >>> g = om.derive([k * t, k * t**2 + (k * t) ** 2], [k, t])()
    >>> g.update_many([2, 3, 7])
    >>> g
    <Derived(): n=3, k=3.42857, t=1.16667>
    """
    require("symbolic", "derive")
    from online_mom.families.symbolic.expressions import checked

    if not (isinstance(name, str) and name.isidentifier()):
        raise Error(f"name must be fit for a class, not {name!r}")
    return _make(*checked(moments, params), name)


@lru_cache(256)
def _make(source: Any, params: tuple[Any, ...], name: str) -> Any:
    from online_mom.families.symbolic.derivation import Derivation
    from online_mom.families.symbolic.variables import Variable

    variable = Variable(source, params)
    with np.errstate(all="ignore"):
        derivation = Derivation(variable.raw, params)
    members = {
        "__module__": __name__,
        "__doc__": "A family derived from its moments: see `steps()`.",
        "_recipe": Call(public("derive"), source, params, name),
        "_definition": (
            tuple(map(str, variable.defining)),
            tuple(derivation.ranges.items()),
            variable.support,
        ),
        "_derivation": derivation,
        "_scipy": variable.scipy,
        "parameters": derivation.ranges,
        "_orders": derivation.orders,
        "support": variable.support,
        "whole": variable.whole,
        "_infeasible": "no admissible parameters have these moments",
    }
    return Made(name, (Derived,), members)
