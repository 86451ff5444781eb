"""What `derive` is given, checked and turned into raw moments and numerical functions."""

from collections.abc import Callable, Sequence
from typing import Any

import sympy
from sympy.core.function import AppliedUndef
from sympy.stats import E, density
from sympy.stats.rv import RandomSymbol, is_random

from online_mom.errors import Error
from online_mom.families.custom import MAX_MATCHED


def checked(moments: Any, params: Any) -> tuple[Any, tuple[Any, ...]]:
    """The arguments as SymPy objects. Text is refused, as SymPy would evaluate it."""
    if isinstance(moments, RandomSymbol):
        source, parts = moments, moments.pspace.distribution.args
    else:
        source = parts = tuple(moments) if isinstance(moments, list | tuple) else ()
        if not 1 <= len(parts) <= 2 * MAX_MATCHED:
            raise Error(f"give a list of 1 to {2 * MAX_MATCHED} moments, or a sympy.stats variable")
    for part in parts:
        if not isinstance(part, sympy.Expr) or is_random(part) or part.atoms(AppliedUndef):
            raise Error(f"expected a SymPy expression in the parameters, not {part!r:.60}")
    symbols = list(dict.fromkeys(s for part in parts for s in sorted(part.free_symbols, key=str)))
    given = symbols if params is None else params
    if not isinstance(given, list | tuple) or not all(isinstance(p, sympy.Symbol) for p in given):
        raise Error(f"params must be a list of SymPy symbols, not {params!r:.60}")
    if set(given) != set(symbols) or len({p.name for p in given}) != len(given) or not given:
        raise Error(f"params must name each symbol of the moments once: {symbols}, not {given}")
    for symbol in given:
        if symbol.is_integer:
            raise Error(f"{symbol} is a whole number, which moments cannot solve for: fix it")
    return source, tuple(given)


def function_of(
    symbols: Sequence[Any], expressions: Any, module: str = "scipy"
) -> Callable[..., Any]:
    """`lambdify` writes Python source, so no name of the user's may reach it."""
    blanks = {symbol: sympy.Dummy() for symbol in symbols}
    body = [sympy.S(expression).xreplace(blanks) for expression in expressions]
    return sympy.lambdify(list(blanks.values()), body, module)


def _expectation(variable: Any, k: int) -> Any:
    try:
        return E(variable**k)
    except NotImplementedError:  # SymPy gives up on the lognormal, which is easy in y = log x
        if variable.pspace.distribution.set != sympy.Interval(0, sympy.oo):
            return sympy.nan
        y = sympy.Dummy(real=True)
        integrand = sympy.expand(sympy.exp((k + 1) * y) * density(variable)(sympy.exp(y)))
        return sympy.integrate(integrand, (y, -sympy.oo, sympy.oo))


def raw_moments(variable: Any, count: int) -> tuple[Any, ...]:
    """As many as have a closed form, up to those that the model's errors and notes need."""
    raw = []
    for k in range(1, max(4, count + 1) + 1):
        moment = sympy.simplify(_expectation(variable, k))
        if isinstance(moment, sympy.Piecewise):  # the first case is where the integral converges
            moment = moment.args[0].expr
        if moment.has(sympy.Integral, sympy.Sum, sympy.oo, sympy.nan, sympy.zoo):
            break
        raw.append(moment)
    if len(raw) < count:
        raise Error(
            f"SymPy finds no closed form for moment {len(raw) + 1} of {variable}: "
            "give the moments as expressions, or use from_scipy"
        )
    return tuple(raw)
