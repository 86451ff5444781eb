"""A scope as a table: one row for each innermost state."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from online_mom._kernels import Groups, Keyed, Scoped, State, summaries
from online_mom.accumulators.summaries import Summary
from online_mom.errors import Error

_CHUNK = 1 << 16


@dataclass
class Table:
    keys: dict[str, list[Any]]  # a column for each level of nesting
    n: np.ndarray
    n_missing: np.ndarray
    params: dict[Any, np.ndarray]
    std_errors: dict[Any, np.ndarray]
    status: np.ndarray


def leaves(scope: Any, state: Any) -> tuple[list[list[Any]], list[State | str]]:
    """A column of keys for each keyed level, and the states, or remarks, at the core."""
    columns: list[list[Any]] = []
    kind, states = state.kind, [state]
    for level in scope._nesting():
        keyed = isinstance(level._state, Keyed)
        keys: list[Any] = []
        inner: list[Any] = []
        counts = []
        for own in states:
            if isinstance(own, Scoped):
                own_keys, held = (
                    level._rows(own, kind, 1 / len(states)) if keyed else ([], [own.snapshot()])
                )
            else:
                own_keys, held = [None], [own]
            keys += own_keys
            inner += held
            counts.append(len(held))
        columns = [
            [key for key, count in zip(column, counts, strict=True) for _ in range(count)]
            for column in columns
        ]
        columns += [keys] * keyed
        states = inner
    return columns, states


def tabulate(scope: Any, state: Any) -> Table:
    columns, states = leaves(scope, state)
    leaf = scope._leaf
    remarks = {i: states[i] for i in np.flatnonzero([type(s) is str for s in states]).tolist()}
    for i in remarks:
        states[i] = leaf._state.blank()
    fit = _all_at_once if hasattr(leaf, "_tabulate") else _one_by_one
    levels = [level for level in scope._nesting() if isinstance(level._state, Keyed)]
    names = ["key"] + [
        "group" if isinstance(level._state, Groups) else "start" for level in levels[1:]
    ]
    keys: dict[str, list[Any]] = {}
    for name, column in zip(names, columns, strict=True):
        keys[_unused(name, keys)] = column
    table = Table(keys, *fit(leaf, states))
    table.status[list(remarks)] = list(remarks.values())
    return table


def _all_at_once(leaf: Any, states: list[Any]) -> tuple[Any, ...]:
    parts = []
    for start in range(0, len(states) or 1, _CHUNK):
        summary = Summary(summaries(states[start : start + _CHUNK], leaf._state.layout))
        with np.errstate(all="ignore"):
            parts.append(
                (summary.n.astype(int), summary.n_missing.astype(int), *leaf._tabulate(summary))
            )
    n, n_missing, params, errors, status = zip(*parts, strict=True)
    return (
        np.concatenate(n),
        np.concatenate(n_missing),
        _joined(params),
        _joined(errors),
        np.concatenate(status),
    )


def _joined(parts: Sequence[dict[Any, np.ndarray]]) -> dict[Any, np.ndarray]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _one_by_one(leaf: Any, states: list[Any]) -> tuple[Any, ...]:
    n, n_missing = np.zeros((2, len(states)), int)
    params: dict[Any, np.ndarray] = {}
    errors: dict[Any, np.ndarray] = {}
    status = np.full(len(states), "ok", object)
    for i, state in enumerate(states):
        n[i], n_missing[i], _ = state.tally()
        values, std_errors, status[i] = _fit(leaf._around(state)) if n[i] else ({}, {}, "no data")
        for columns, row in (params, values), (errors, std_errors):
            for name, value in row.items():
                if name not in columns:
                    columns[name] = np.full(len(states), np.nan)
                columns[name][i] = value
    return n, n_missing, params, errors, status


def _fit(stream: Any) -> tuple[dict[Any, float], dict[Any, float], str]:
    try:
        if not hasattr(stream, "estimate"):
            return stream._values(), {}, "ok"
        estimate = stream.estimate()
        return estimate.params, estimate.std_errors, "ok"
    except Error as error:
        return {}, {}, str(error)


def _unused(name: str, taken: Any) -> str:
    while name in taken or name == "status":
        name += "_"
    return name


def as_frame(table: Table, backend: Any, names: Sequence[str] | None) -> Any:
    import narwhals

    library: Any = narwhals.Implementation.from_backend(
        "pyarrow" if backend == "arrow" else backend
    )
    if library is narwhals.Implementation.UNKNOWN:
        raise Error(f"backend must be 'pandas', 'polars' or 'pyarrow', not {backend!r}")
    keys = {
        name: part
        for level, column in table.keys.items()
        for name, part in _split(level, column).items()
    }
    if names is not None:
        if not len(table.n):  # there are no tuples to say how many columns they make
            keys = {name: [] for name in names}
        if isinstance(names, str) or not len(names) == len({*names}) == len(keys):
            raise Error(f"expected a distinct name for each of {list(keys)}, not {names!r}")
        keys = {
            _unused(name, ()): column for name, column in zip(names, keys.values(), strict=True)
        }
    columns: dict[str, Any] = {
        name: _storable(column, library.is_pandas_like()) for name, column in keys.items()
    }
    numbers = [("n", table.n), ("n_missing", table.n_missing)]
    numbers += [(str(name), column) for name, column in table.params.items()]
    numbers += [(f"{name}_se", column) for name, column in table.std_errors.items()]
    for name, column in numbers:
        columns[_unused(name, columns)] = column
    columns["status"] = table.status.tolist()
    return narwhals.from_dict(columns, backend=library).to_native()


def _split(name: str, column: list[Any]) -> dict[str, list[Any]]:
    """Tuples of one length make a column each."""
    if not column or not isinstance(column[0], tuple):
        return {name: column}
    lengths = {len(key) if isinstance(key, tuple) else 0 for key in column if key is not None}
    if len(lengths) > 1 or 0 in lengths:
        return {name: column}
    return {f"{name}_{i}": [key and key[i] for key in column] for i in range(lengths.pop())}


def _storable(column: list[Any], pandas: bool) -> Any:
    """Keys in a form that the frame will not round or refuse."""
    types = set(map(type, column))
    present = types - {type(None)}
    if types == {int} and min(column) >= -(2**63) and max(column) < 2**63:
        return np.array(column, np.int64)
    if present == {datetime}:  # a repeated hour has a fixed offset, but a column has one zone
        zones = {key.tzinfo for key in column if key}
        if len(zones) > 1 and None not in zones:
            zone = next((zone for zone in zones if isinstance(zone, ZoneInfo)), UTC)
            return [key and key.astimezone(zone) for key in column]
        present = present if len(zones) == 1 else {datetime, object}
    if pandas:
        return (
            np.fromiter(column, object, len(column)) if int in types or tuple in types else column
        )
    huge = int in types and any(type(key) is int and abs(key) >= 2**63 for key in column)
    if len(present) > 1 or tuple in types or huge:
        return [None if key is None else repr(key) for key in column]
    return column
