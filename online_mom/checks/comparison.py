"""Whether two streams tell a user the same, in everything that can be read from them."""

import inspect
import math
from collections.abc import Iterator, Mapping
from functools import lru_cache, partial
from numbers import Real
from typing import Any

import numpy as np

from online_mom.contract import Contract
from online_mom.errors import Error
from online_mom.inference.estimate import Estimate

Readings = dict[tuple[Any, ...], Any]

_NOT_READINGS = ("distribution", "absent")  # scipy's own object, and a setting


def expect(condition: Any, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def expect_alike(stream: Any, *others: Any) -> None:
    first = readings_of(stream)
    for second in map(readings_of, others):
        for path in first | second:
            p, q = first.get(path, "absent"), second.get(path, "absent")
            # A search for a peak keeps half the digits.
            if not _close(p, q, 1e-6 if path[-1] == "mode" else 1e-8):
                name = ".".join(map(str, path))
                raise AssertionError(f"{name} is {p!r} one way and {q!r} the other")


def _close(p: Any, q: Any, tolerance: float) -> bool:
    if not (isinstance(p, Real) and isinstance(q, Real)):
        return bool(p == q)
    close = math.isclose(p, q, rel_tol=tolerance, abs_tol=tolerance / 100)
    return close or (math.isnan(p) and math.isnan(q))


def readings_of(stream: Any) -> Readings:
    """Every count, statistic, parameter, error, limit and note, for each key of a scope."""
    levels, states = stream._rows(stream._state)
    rows = zip(*(keys for _, keys in levels), states, strict=True)
    parts = {
        tuple(keys): own if isinstance(own, str) else stream._leaf._around(own)
        for *keys, own in rows
    }
    return dict(_flattened({"n": stream.n, "n_missing": stream.n_missing, **parts}, ()))


def _flattened(value: Any, path: tuple[Any, ...]) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(value, Contract):
        value = _read(value, nested=len(path) > 1)
    elif isinstance(value, Estimate):
        value = _of_estimate(value)
    elif isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for name, each in value.items():
            yield from _flattened(each, (*path, name))
    else:
        yield path, value


def _read(stream: Any, nested: bool) -> dict[Any, Any]:
    """A stream within another, such as a family's `moments`, gives no estimate."""
    cls: type = type(stream)
    readers = {name: partial(getattr, stream, name) for name in _properties(cls)}
    readers["values"] = stream._values
    readers |= {} if nested else {"estimate": stream._estimate}
    readers |= stream._probes()
    return {name: _outcome(reader) for name, reader in readers.items()}


@lru_cache(64)
def _properties(cls: type) -> list[str]:
    names = [name for name in dir(cls) if not name.startswith("_") and name not in _NOT_READINGS]
    return [name for name in names if inspect.isdatadescriptor(getattr(cls, name))]


def _outcome(reader: Any) -> Any:
    try:
        return reader()
    except Error as error:
        return type(error).__name__


def _of_estimate(estimate: Estimate) -> dict[str, Any]:
    """Errors are compared by their logarithms, so that small ones are not lost in the tolerance."""
    errors = estimate.std_errors
    names, sizes = list(errors), np.array(list(errors.values()))
    with np.errstate(all="ignore"):
        correlations = estimate.cov / np.outer(sizes, sizes)
        logs = np.log(sizes)
    return {
        "model": estimate.model,
        "params": estimate.params,
        "log std_errors": dict(zip(names, logs, strict=True)),
        "corr": {
            name: dict(zip(names, row, strict=True))
            for name, row in zip(names, correlations, strict=True)
        },
        "conf_int": estimate.conf_int(),
        "dof": estimate.dof,
        "statistics": estimate.statistics,
        "notes": estimate.notes,
    }
