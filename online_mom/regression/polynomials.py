"""Stand-ins for data that record the arithmetic done to them."""

from decimal import Context, Decimal
from numbers import Real
from typing import Any, NoReturn

from online_mom._kernels import MAX_ORDER
from online_mom.errors import Error

MAX_DEGREE = MAX_ORDER // 2  # a covariance multiplies two conditions
MAX_MONOMIALS = 400
# Far beyond the sums' 32 digits, so that normal equations lose none. NaN is tested for afterwards.
PRECISE = Context(prec=120, traps=[])

Monomial = tuple[int, ...]  # variable numbers, falling


def product(a: Monomial, b: Monomial) -> Monomial:
    return tuple(sorted(a + b, reverse=True))


def check_size(monomials: int, degree: float) -> None:
    if degree > MAX_DEGREE:
        raise Error(
            f"a condition has degree {degree:g} in the data, over the limit of {MAX_DEGREE}"
        )
    if monomials > MAX_MONOMIALS:
        raise Error(f"the conditions have over {MAX_MONOMIALS} distinct products of the data")


def as_polynomial(value: Any) -> "Polynomial":
    if isinstance(value, Polynomial):
        return value
    if not isinstance(value, Real | Decimal):
        raise TypeError(f"{value!r:.60} is not a real number")
    return Polynomial({(): Decimal(value if isinstance(value, int | Decimal) else float(value))})


def _elementwise(operation: Any) -> Any:
    """Leaves an array operand to numpy, which comes back with each element."""

    def operator(self: "Polynomial", other: Any) -> Any:
        if getattr(other, "ndim", 0):
            return NotImplemented
        return operation(self, as_polynomial(other[()] if hasattr(other, "ndim") else other))

    return operator


class Polynomial:
    """Anything that would leave the polynomials raises TypeError. Use it under `PRECISE`.

    A term stays even where its coefficient is 0, so the terms do not depend on the parameters.
    """

    __slots__ = ("terms",)

    def __init__(self, terms: dict[Monomial, Decimal]) -> None:
        check_size(len(terms), max(map(len, terms)))
        self.terms = terms

    @_elementwise
    def __add__(self, other: "Polynomial") -> "Polynomial":
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            terms[monomial] = terms.get(monomial, 0) + coefficient
        return Polynomial(terms)

    @_elementwise
    def __mul__(self, other: "Polynomial") -> "Polynomial":
        terms: dict[Monomial, Decimal] = {}
        for a, left in self.terms.items():
            for b, right in other.terms.items():
                monomial = product(a, b)
                terms[monomial] = terms.get(monomial, 0) + left * right
        return Polynomial(terms)

    __radd__, __rmul__ = __add__, __mul__

    def __pos__(self) -> "Polynomial":
        return self

    def __neg__(self) -> "Polynomial":
        return Polynomial({monomial: -value for monomial, value in self.terms.items()})

    def __sub__(self, other: Any) -> "Polynomial":
        return -(-self + other)

    def __rsub__(self, other: Any) -> "Polynomial":
        return -self + other

    @_elementwise
    def __truediv__(self, other: "Polynomial") -> "Polynomial":
        if any(other.terms):
            raise TypeError("it divides by the data")
        return self * (1 / other.terms[()])

    def __rtruediv__(self, other: Any) -> NoReturn:
        raise TypeError("it divides by the data")

    def __pow__(self, power: Any) -> "Polynomial":
        if not (isinstance(power, int | Real) and float(power) >= 0 and float(power).is_integer()):
            raise TypeError("it takes a power of the data that is not a whole number from 0 up")
        check_size(0, float(power))
        result = as_polynomial(1)
        for _ in range(round(float(power))):
            result *= self
        return result

    def __bool__(self) -> NoReturn:
        raise TypeError("it branches on the data")

    def __eq__(self, other: object) -> NoReturn:
        raise TypeError("it compares the data")
