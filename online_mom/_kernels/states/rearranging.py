"""`Sums` in another layout: with more variables, with fewer, or in another order."""

import cython
from cython import address, cast, cfunc, sizeof
from cython.cimports.libc.string import memcpy, memset

if not cython.compiled:
    from ..arithmetic.wide import Wide
    from ..blocks.storage import (
        blocked,
        cell_at,
        cell_bytes,
        cells_like,
        disown,
        pivots_in,
        terms_in,
    )
    from ..sums.layout import Layout
    from ..sums.row import FADED, FILLED, sums_of, variables_of
    from .sums import INDEPENDENT, Sums, new_sums


@cfunc
def rearranged(sums: Sums, layout: Layout, positions: list) -> Sums:
    """The same data in another layout. A variable at position -1 was always 0."""
    result = new_sums(layout, cython.NULL)
    old, new = sums.layout.shape, layout.shape
    source, target = sums_of(sums.row, old.width), sums_of(result.row, new.width)
    result.row[0], result.due = sums.row[0], sums.row.n
    result.source = INDEPENDENT if sums.source is INDEPENDENT else None
    rearrange_blocks(sums, result, positions)
    i: cython.int
    for i in range(new.width):
        if positions[i] >= 0:
            variables_of(result.row)[i] = variables_of(sums.row)[cast(cython.int, positions[i])]
        elif sums.row.n:
            variables_of(result.row)[i].flags = FILLED | FADED * sums.has_faded()
    appended = positions == [*range(old.width)] + [-1] * (new.width - old.width)
    if appended and old.order == new.order and old.size <= new.size:
        memcpy(target, source, old.size * sizeof(Wide))
        return result
    for i in range(new.size):
        monomial = sorted([positions[v] for v in layout.terms.monomials[i]], reverse=True)
        if -1 not in monomial:
            target[i] = source[cast(cython.int, sums.layout.terms.index[tuple(monomial)])]
    return result


@cfunc
def rearrange_blocks(sums: Sums, result: Sums, positions: list) -> cython.int:
    old_shape, shape = address(sums.layout.shape), address(result.layout.shape)
    old = sums.blocks_to_read()
    if not old:
        return 0
    try:
        blocks = result.blocks = cells_like(cython.NULL, shape, old.count)
        old.capacity = blocks.capacity
        blocks[0] = old[0]
        memset(cell_at(blocks, shape, -1), 0, (blocks.count + 1) * cell_bytes(shape))
        i: cython.int
        j: cython.int
        k: cython.int
        for i in range(shape.width):
            j = positions[i]
            pivots_in(blocks)[i] = pivots_in(old)[j] if j >= 0 else 0.0
        for i in range(-1, blocks.count):
            cell_at(blocks, shape, i)[0] = cell_at(old, old_shape, i)[0]
        index = sums.layout.block_terms.index
        for k in range(blocked(shape).size):
            monomial = sorted(
                [positions[v] for v in result.layout.block_terms.monomials[k]], reverse=True
            )
            j = index.get(tuple(monomial), -1)
            for i in range(-1, blocks.count if j >= 0 else -1):
                terms_in(cell_at(blocks, shape, i))[k] = terms_in(cell_at(old, old_shape, i))[j]
    finally:
        disown(old)
    return 0
