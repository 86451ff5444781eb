"""Users' columns of times as nanoseconds."""

from typing import Any

import numpy as np

from online_mom._kernels import Batch, times_of_datetime64, times_of_objects, times_of_seconds
from online_mom.accumulators.inputs import as_column, check_length, decoded, dtype_of
from online_mom.errors import InvalidObservation
from online_mom.indexes import has


def time_column(times: Any) -> tuple[np.ndarray, np.ndarray | None, int]:
    """Nanoseconds (NEVER where missing), the fractions rounded away, and the kind of time."""
    times = decoded(times)
    dtype = dtype_of(times)
    aware = any(getattr(dtype, name, None) for name in ("tz", "time_zone"))
    if isinstance(times, np.ma.MaskedArray):
        return times_of_objects(times)
    if aware and hasattr(dtype, "base"):  # pandas would make an object of each
        times = np.asarray(times, dtype.base)
    elif has(times, "has_nulls"):  # polars, whose __array__ is slow
        times = times.to_numpy()
    if hasattr(times, "__array__"):
        array = np.require(times, requirements=["A", "E"])  # an aligned, plain array
        if array.ndim != 1:
            raise InvalidObservation(f"expected a column of times, not {times!r:.60}")
        if array.dtype.kind == "M":
            return times_of_datetime64(array, aware)
        if array.dtype.kind in "iuf":
            return times_of_seconds(as_column(array.astype(float, copy=False)))
    elif isinstance(times, str | bytes) or not hasattr(times, "__iter__"):
        raise InvalidObservation(f"expected a column of times, not {times!r:.60}")
    return times_of_objects(times)


def timed(batch: Batch, t: Any) -> tuple[Batch, int]:
    """The batch with these times, and their kind."""
    times, fractions, kind = time_column(t)
    check_length(batch.size, times, "times")
    return batch.time(times, fractions), kind
