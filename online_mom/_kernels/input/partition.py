"""Sorting a batch by code, so that each group's rows lie together and keep their order."""

from functools import partial
from typing import Any

import cython
import numpy as np
from cython import cast, longlong, nogil, p_longlong
from cython.cimports.online_mom._kernels.foreign import prefetch

if not cython.compiled:
    from ..arithmetic.threads import in_threads, shares_of
    from .events import Batch


def count_codes(all_codes: Any, groups: int, span: slice) -> Any:
    codes: cython.const[cython.int][::1] = all_codes[span]
    counts: longlong[::1] = np.zeros(groups, np.int64)
    limit: cython.ulonglong = groups
    i: cython.Py_ssize_t
    with nogil:
        for i in range(codes.shape[0]):
            if cast(cython.ulonglong, codes[i]) < limit:
                counts[codes[i]] += 1
    return np.asarray(counts)


def scatter(all_codes: Any, pairs: list[Any], task: tuple[slice, Any]) -> None:
    """Copy a span of each source to its target, each row to its code's next free place."""
    span, places = task
    codes: cython.const[cython.int][::1] = all_codes[span]
    limit: cython.uint = len(places)
    cursors: cython.uint[::1] = places.astype(np.uint32)
    sources = [np.ascontiguousarray(whole[span]) for whole, _ in pairs]
    ends: cython.size_t[:, ::1] = np.array(
        [(own.ctypes.data, out.ctypes.data) for own, (_, out) in zip(sources, pairs, strict=True)],
        np.uintp,
    ).reshape(-1, 2)
    last: cython.uint = len(all_codes) - 1
    found = cython.declare(cython.uint[512])
    start: cython.Py_ssize_t
    count: cython.int
    i: cython.int
    with nogil:
        for start in range(0, codes.shape[0], 512):
            count = min(codes.shape[0] - start, 512)
            for i in range(count):  # apart from the copying, whose stores would hold this up
                code: cython.uint = min(cast(cython.uint, codes[start + i]), limit - 1)
                found[i] = min(cursors[code], last)
                cursors[code] += 1
            for k in range(ends.shape[0]):
                source, target = cast(p_longlong, ends[k, 0]) + start, cast(p_longlong, ends[k, 1])
                for i in range(count):
                    target[found[i]] = source[i]
                    prefetch(target + found[i] + 8)  # its code's next line


def is_sorted(codes: cython.const[cython.int][::1]) -> bool:
    i: cython.Py_ssize_t = 1
    while i < codes.shape[0] and codes[i - 1] <= codes[i]:
        i += 1
    return i >= codes.shape[0]


def partition(
    batch: Batch, codes: Any, groups: int, levels: int, fractions: bool
) -> tuple[Batch, Any]:
    """The sorted batch, and the edges of each code's rows.

    It keeps its innermost `levels` of keys, and the `fractions` of its times if they are needed.
    """
    codes = np.ascontiguousarray(codes, np.int32)
    spans = shares_of(batch.size, max(1 << 18, 16 * groups))
    counts = np.array(in_threads(partial(count_codes, codes, groups), spans))
    edges = np.concatenate([[0], counts.sum(axis=0).cumsum()])
    if edges[groups] != batch.size:
        raise TypeError("a code has no label")
    if is_sorted(codes):
        return batch, edges
    pairs: list[Any] = []
    columns = [moved(column, np.float64, pairs) for column in batch.columns]
    result = Batch(batch.size, batch.names, columns, moved(batch.w, np.float64, pairs))
    result.place = batch.place
    result.time(
        moved(batch.t, np.int64, pairs), moved(batch.rest if fractions else None, np.float64, pairs)
    )
    result.keys = [(moved(own, np.int64, pairs), labels) for own, labels in batch.keys[:levels]]
    places = edges[:groups] + counts.cumsum(axis=0) - counts
    in_threads(partial(scatter, codes, pairs), zip(spans, places, strict=True))
    return result, edges


def moved(column: Any, dtype: Any, pairs: list[Any]) -> Any:
    """A place for the sorted column, noted in `pairs` for `scatter` to fill."""
    if column is None:
        return None
    target = np.empty(len(column), dtype)
    pairs.append((np.asarray(column, dtype), target))
    return target
