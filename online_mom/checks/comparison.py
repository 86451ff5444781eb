"""Whether two streams tell a user the same, in everything that can be read from them."""

import inspect
import math
from collections.abc import Iterator, Mapping
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from online_mom.contract import Contract
from online_mom.errors import Error
from online_mom.inference.estimate import Estimate
from online_mom.scopes.base import Enclosing
from online_mom.scopes.tables import leaves

Readings = dict[tuple[Any, ...], Any]

# Readings that are methods, with the arguments to try. Properties are found by looking.
_POINTS = [(0.3,), (1.0,), (7.0,)]
_CALLS: dict[str, list[tuple[Any, ...]]] = {
    "estimate": [()],
    "ranking": [()],
    "estimate_ppf": [(0.9,)],
    "ppf": [(0.1,), (0.9,)],
    **dict.fromkeys(["__call__", "log_pdf", "cdf", "sf"], _POINTS),
}
_NOT_READINGS = ("distribution",)  # scipy's own object, made from `params`


def expect(condition: Any, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def expect_alike(a: Any, b: Any) -> None:
    first, second = readings_of(a), readings_of(b)
    for path in first | second:
        p, q = first.get(path, "absent"), second.get(path, "absent")
        expect(_close(p, q), f"{'.'.join(map(str, path))} is {p!r} one way and {q!r} the other")


def _close(p: Any, q: Any) -> bool:
    if not (isinstance(p, Real) and isinstance(q, Real)):
        return bool(p == q)
    return math.isclose(p, q, rel_tol=1e-8, abs_tol=1e-10) or (math.isnan(p) and math.isnan(q))


def readings_of(stream: Any) -> Readings:
    """Every count, statistic, parameter, error, limit and note, for each key of a scope."""
    parts = {(): stream}
    if isinstance(stream, Enclosing):
        keys, states = leaves(stream, stream._state)
        paths = zip(*keys, strict=True) if keys else [()]
        parts = {path: stream._leaf._around(own) for path, own in zip(paths, states, strict=True)}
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
    """A stream within another, such as a family's `moments`, gives only its properties."""
    cls = type(stream)
    names = [name for name in dir(cls) if not name.startswith("_") and name not in _NOT_READINGS]
    readers = {
        name: partial(getattr, stream, name)
        for name in names
        if inspect.isdatadescriptor(getattr(cls, name))
    }
    readers["values"] = stream._values
    if "variables" in readers:  # their order is the order of arrival
        readers["variables"] = lambda: set(stream.variables)
    for name in () if nested else _CALLS.keys() & dir(cls):
        readers |= {f"{name}{at}": partial(getattr(stream, name), *at) for at in _CALLS[name]}
    if "central" in names:
        readers["moments"] = stream._every_moment
    for name in () if nested else {"predict_one", "predict_interval"} & set(names):
        readers[name] = partial(getattr(stream, name), stream._typical_event())
    return {name: _outcome(reader) for name, reader in readers.items()}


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
