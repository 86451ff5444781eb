"""Which products of its variables a row keeps, and where."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Any

import cython
import numpy as np
from cython import cast, cclass, cfunc, declare, final, pointer, sizeof

if not cython.compiled:
    from ..arithmetic.wide import Wide
    from .row import Axis, Link, Row, Shape, Term, Variable


MAX_ORDER = 16
MAX_VARIABLES = {2: 1024, 3: 64, 4: 32}
MAX_TERMS = 100_000
MAX_BLOCKED = 40  # variables whose products are kept by block. Beyond, only their squares are.


@cfunc
def start_of(table: Any) -> cython.p_int:
    view: cython.int[::1] = table.reshape(-1)
    return cython.address(view[0]) if len(view) else cython.NULL


@final
@cclass
class Terms:
    """Tables for a set of monomials, each a falling tuple of variable numbers.

    In sorted order a monomial follows all its divisors, and those of the first few variables come
    first: a row can use the start of the tables, and grow by appending.
    """

    monomials = declare(list, visibility="readonly")
    index: dict
    tables: tuple
    pairs: cython.p_int  # the term of variables i and j is at i * capacity + j
    capacity: cython.int

    def __init__(self, monomials: Iterable[tuple[int, ...]], capacity: int) -> None:
        self.monomials = sorted(monomials)
        self.index = index = {monomial: i for i, monomial in enumerate(self.monomials)}
        self.capacity = capacity
        terms = [[0, 0, 0, 0]]
        links: list[list[Any]] = [[] for _ in range(capacity)]
        pairs = np.zeros((capacity, capacity), np.intc)
        for i, monomial in enumerate(self.monomials[1:], 1):
            parent, factor = index[monomial[: len(monomial) - 1]], monomial[len(monomial) - 1]
            terms.append([parent, factor, len(monomial), 0])
            following = self.monomials[i + 1] if i + 1 < len(index) else ()
            childless = following[: len(monomial)] != monomial
            if parent and childless and factor == terms[parent][3] == i - parent - 1:
                terms[parent][3] += 1
            for v in set(monomial):
                at = monomial.index(v)
                links[v].append((i, index[monomial[:at] + monomial[at + 1 :]], monomial.count(v)))
            if len(monomial) == 2:
                pairs[monomial] = pairs[monomial[::-1]] = i
        axes, end = [], 0
        for v, own in enumerate(links):
            top = max([link[2] for link in own])
            axes.append((index[v,], index[v, v], top, end, end + len(own)))
            end += len(own)
        flat = [link for own in links for link in own]
        self.tables = tuple([np.array(table, np.intc) for table in (terms, axes, flat, pairs)])
        self.pairs = start_of(self.tables[3])


@final
@cclass
class Layout:
    """The shape of a row, and what its weights mean."""

    shape: Shape
    terms = declare(Terms, visibility="readonly")
    block_shape: Shape
    block_terms = declare(Terms, visibility="readonly")
    sources: Any
    order = declare(cython.int, visibility="readonly")
    counts = declare(cython.bint, visibility="readonly")

    def __init__(self, terms: Terms, blocked: Terms, width: int, order: int, counts: bool) -> None:
        self.terms, self.block_terms, self.order, self.counts = terms, blocked, order, counts
        self.shape = shape_of(terms, width, order)
        self.block_shape = shape_of(blocked, width, order)
        self.sources = places_among(terms, blocked)
        self.shape.blocked = cython.address(self.block_shape)
        self.shape.sources = start_of(self.sources)


@cfunc
def shape_of(terms: Terms, width: cython.int, order: cython.int) -> Shape:
    size: cython.int = terms.index.get((width,), len(terms.monomials))
    return Shape(
        width,
        size,
        max(order, 2),
        sizeof(Row) + width * sizeof(Variable) + size * sizeof(Wide),
        cast(pointer[Term], start_of(terms.tables[0])),
        cast(pointer[Axis], start_of(terms.tables[1])),
        cast(pointer[Link], start_of(terms.tables[2])),
        cython.NULL,
        cython.NULL,
    )


@lru_cache(maxsize=32)
def places_among(terms: Terms, some: Terms) -> Any:
    return np.array([terms.index[monomial] for monomial in some.monomials], np.intc)


@lru_cache(maxsize=8)
def own_powers(capacity: int) -> Terms:
    return Terms({(v,) * k for v in range(capacity) for k in range(3)}, capacity)


@lru_cache(maxsize=32)
def all_terms(capacity: int, order: int) -> Terms:
    falling = range(capacity - 1, -1, -1)
    return Terms(
        [m for degree in range(order + 1) for m in combinations_with_replacement(falling, degree)],
        capacity,
    )


@lru_cache(maxsize=256)
def full_layout(width: int, order: int, counts: bool) -> Layout:
    """Every monomial up to `order`. Squares are always kept: they say when to move a pivot."""
    capacity = 1 << max(width - 1, 0).bit_length()
    # An error needs moments of twice the statistic's order, so higher ones need no blocks.
    blocked = (
        all_terms(capacity, max(order // 2, 2)) if width <= MAX_BLOCKED else own_powers(capacity)
    )
    return Layout(all_terms(capacity, max(order, 2)), blocked, width, order, counts)


def chosen_layout(width: int, monomials: Any, counts: bool, blocked: Any = None) -> Layout:
    """The given monomials, of which those in `blocked` are also kept by block: by default, all."""
    terms = with_divisors(width, monomials)
    order = max(2, max(map(len, terms.monomials)))
    some = terms if blocked is None else with_divisors(width, blocked)
    return Layout(terms, some, width, order, counts)


def with_divisors(width: int, monomials: Iterable[Iterable[int]]) -> Terms:
    """The monomials, with the divisors and squares that moving a pivot needs."""
    kept: set[tuple[int, ...]] = {()}
    pending = [tuple(sorted(m, reverse=True)) for m in monomials] + [(v, v) for v in range(width)]
    while pending:
        monomial = pending.pop()
        if monomial not in kept:
            if len(monomial) > MAX_ORDER or len(kept) >= MAX_TERMS:
                raise ValueError(f"at most {MAX_TERMS:,} terms of degree {MAX_ORDER} can be kept")
            if not all([v in range(width) for v in monomial]):
                raise ValueError(f"term {monomial} has a variable that is not one of {width}")
            kept.add(monomial)
            pending += [monomial[:i] + monomial[i + 1 :] for i in range(len(monomial))]
    return Terms(kept, width)
