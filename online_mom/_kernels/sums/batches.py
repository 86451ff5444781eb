"""Adding a range of a batch's rows to a row of sums, a chunk at a time."""

import cython
from cython import address, cast, cfunc, double, exceptval, nogil, pointer, sizeof

if not cython.compiled:
    from ..arithmetic.memory import allocate
    from ..blocks.chunk_placing import Site, open_chunk, place_chunk
    from ..input.columns import (
        CHUNK,
        Column,
        Support,
        any_outside,
        is_direct,
        load,
        load_into,
        outside,
    )
    from .powers import add_powers
    from .products import Bench, sum_terms
    from .row import Row, Shape, merge_rows, variables_of


@cfunc
@nogil
@exceptval(check=False)
def add_present(
    row: pointer[Row], shape: pointer[Shape], x: pointer[double], count: cython.int, bench: Bench
) -> cython.bint:
    """`add_powers` of the unweighted values that are not missing."""
    present = bench.strips + bench.chunk
    kept: cython.int = 0
    i: cython.int
    for i in range(count):
        present[kept] = x[i]
        kept += x[i] == x[i]
    if not add_powers(row, shape, present, cython.NULL, kept, bench.row):
        return False
    row.n_missing += count - kept
    return True


@cfunc
@nogil
@exceptval(check=False)
def add_plainly(
    row: pointer[Row],
    shape: pointer[Shape],
    column: Column,
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    count: cython.int,
    support: Support,
    bench: Bench,
) -> cython.bint:
    """Add a chunk of one variable by `add_powers`, or return False where that cannot serve."""
    x = load(column, start, count, bench.strips)
    if support.whole and any_outside(x, count, support):
        return False
    if weights:
        w = load(weights[0], start, count, bench.strips + bench.chunk)
        if any_outside(w, count, Support(1e-300, 1e140, False)):
            return False
        return add_powers(row, shape, x, w, count, bench.row)
    if not row.n_missing and add_powers(row, shape, x, cython.NULL, count, bench.row):
        return True
    return count <= bench.chunk and add_present(row, shape, x, count, bench)


@cfunc
@nogil
@exceptval(check=False)
def add_products(
    row: pointer[Row],
    shape: pointer[Shape],
    columns: pointer[Column],
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    count: cython.int,
    support: Support,
    bench: Bench,
) -> cython.bint:
    """Add any chunk, or return False if a value is outside the support."""
    w = bench.strips + 2 * bench.chunk * shape.width
    v: cython.int
    for v in range(shape.width):
        strip = bench.strips + 2 * bench.chunk * v
        load_into(columns[v], start, count, strip)
        if any_outside(strip, count, support):
            return False
    if weights:
        load_into(weights[0], start, count, w)
    else:
        for v in range(count):
            w[v] = 1.0
    sum_terms(bench, shape, count)
    merge_rows(row, bench.row, shape)
    return True


@cfunc
@nogil
@exceptval(-1)
def add_range(
    row: pointer[Row],
    shape: pointer[Shape],
    columns: pointer[Column],
    weights: pointer[Column],
    start: cython.Py_ssize_t,
    stop: cython.Py_ssize_t,
    support: Support,
    bench: Bench,
    site: Site,
) -> cython.bint:
    """Add rows start to stop. False, and the row is spoilt, if a value is outside the support."""
    if weights and start < stop:
        site.latest = load(weights[0], stop - 1, 1, bench.strips)[0]
    plain: cython.bint = shape.width == 1 and shape.size <= 5
    long_chunks: cython.bint = plain and not weights and is_direct(columns[0])  # need no scratch
    while start < stop:
        count: cython.int = min(stop - start, 8 * CHUNK if long_chunks and row.n else bench.chunk)
        before: cython.longlong = row.n
        work = (
            open_chunk(address(site), row, shape, weights, start, count, bench) if site.slot else 0
        )
        if not (
            plain and add_plainly(row, shape, columns[0], weights, start, count, support, bench)
        ):
            if count > bench.chunk:
                long_chunks = False
                continue
            if not add_products(row, shape, columns, weights, start, count, support, bench):
                return False
        if work:
            place_chunk(
                work, address(site), row, shape, columns, weights, start, count, before, bench
            )
        start += count
    extent = variables_of(row)
    return not (plain and row.n and (outside(extent.low, support) or outside(extent.high, support)))


@cfunc
def new_bench(shape: pointer[Shape], size: cython.Py_ssize_t) -> Bench:
    """Scratch memory for `add_range`, to be freed through its `row`."""
    strips = 2 * (shape.width + shape.order + 1)
    chunk: cython.int = CHUNK
    while chunk > 64 and (chunk * strips > 1 << 16 or chunk >= 2 * size):
        chunk //= 2
    memory = cast(cython.p_char, allocate(shape.bytes + 64 + strips * chunk * sizeof(double)))
    aligned = memory + shape.bytes + (64 - cast(cython.size_t, memory + shape.bytes) % 64)
    return Bench(cast(pointer[Row], memory), cast(pointer[double], aligned), chunk)
