"""A derivation written out as the four steps of the method."""

from typing import Any

import numpy as np
import sympy

from online_mom.display import shown
from online_mom.families.custom import central_from_raw
from online_mom.families.symbolic.derivation import Derivation

_LOWERED = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class Steps:
    """Prints as text, and shows as LaTeX in a notebook.

    `solutions` lists each closed-form root as a dict of expressions in `mu_1`, `mu_2`, and so on.
    """

    def __init__(self, derivation: Derivation) -> None:
        order = derivation.orders[-1]
        raw, hats = (sympy.symbols(f"{name}_1:{order + 1}") for name in ("mu", "muhat"))
        in_raw = dict(zip(derivation.symbols, central_from_raw(raw), strict=True))
        with np.errstate(all="ignore"):
            roots = derivation.admissible_roots()
        self.solutions = [
            {p: value.xreplace(in_raw) for p, value in zip(derivation.params, root, strict=True)}
            for root in roots
        ]
        inverse = [pair for root in self.solutions for pair in root.items()]
        estimated = dict(zip(raw, hats, strict=True))
        i, n = sympy.symbols("i n")
        x = sympy.IndexedBase("x")[i]
        means = [sympy.Sum(x**k, (i, 1, n)) / n for k in range(1, order + 1)]
        how = "" if len(self.solutions) == 1 else ", and take the admissible root"
        self._steps: list[tuple[str, list[Any]]] = [
            (
                "Write the moments in terms of the parameters",
                [*zip(raw, derivation.raw, strict=False)],
            ),
            (
                f"Invert{how}" if inverse else "Invert numerically: no closed form was found",
                inverse,
            ),
            ("Estimate the moments", [*zip(hats, means, strict=True)]),
            (
                f"Substitute{how}" if inverse else "Substitute the estimates, and solve",
                [(p, value.xreplace(estimated)) for p, value in inverse]
                or [*zip(derivation.raw, hats, strict=False)],
            ),
        ]
        self._greek = {
            symbol: sympy.Symbol(letter + str(k).translate(_LOWERED))
            for letter, symbols in (("μ", raw), ("μ̂", hats))
            for k, symbol in enumerate(symbols, 1)
        }

    def __repr__(self) -> str:
        lines = []
        for number, (title, pairs) in enumerate(self._steps, 1):
            lines.append(f"{number}. {title}")
            sides = ([shown(side.xreplace(self._greek)) for side in pair] for pair in pairs)
            lines += [f"   {left} = {right}" for left, right in sides]
        return "\n".join(lines)

    @property
    def latex(self) -> str:
        """The steps as an `aligned` block."""
        lines = []
        for number, (title, pairs) in enumerate(self._steps, 1):
            lines.append(rf"&\text{{{number}. {title}}}")
            lines += [rf"&\quad {sympy.latex(a)} = {sympy.latex(b)}" for a, b in pairs]
        return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"

    def _repr_latex_(self) -> str:
        return f"$${self.latex}$$"
