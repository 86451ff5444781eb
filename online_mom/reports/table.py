"""The one table of fits: a row for each innermost state of any accumulator, estimator or scope."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from online_mom.reports.fits import fit_of


@dataclass
class Columns:
    """Numbers that a row lacks are NaN, and text is None."""

    n: np.ndarray
    n_missing: np.ndarray
    params: dict[Any, np.ndarray]
    std_errors: dict[Any, np.ndarray]
    status: np.ndarray  # "ok", or why there is no fit
    figures: dict[str, np.ndarray] = field(default_factory=dict)  # the model's own, such as r2

    def after(self, keys: list[tuple[str, Any]]) -> dict[str, Any]:
        """Every column by its title, behind these. A title that is taken gains an underscore."""
        titles, columns = zip(
            *keys,
            ("n", self.n),
            ("n_missing", self.n_missing),
            *((str(name), column) for name, column in self.params.items()),
            *((f"{name}_se", column) for name, column in self.std_errors.items()),
            *self.figures.items(),
            strict=True,
        )
        return dict(zip(distinct(titles), columns, strict=True)) | {"status": self.status}


class Table(NamedTuple):
    keys: list[tuple[str, list[Any]]]  # "group" or "start", and the keys, for each keyed scope
    fits: Columns


def distinct(titles: Iterable[str]) -> list[str]:
    taken = {"status": None}
    for title in titles:
        while title in taken:
            title += "_"
        taken[title] = None
    return list(taken)[1:]


def table_of(obj: Any, leaf: Any = None) -> Table:
    """`leaf` reads the states, in place of the innermost template."""
    leaf = obj._leaf if leaf is None else leaf
    with obj._state as state:
        keys, states = obj._rows(state)
        remarks = {i: states[i] for i in np.flatnonzero([type(s) is str for s in states]).tolist()}
        for i in remarks:
            states[i] = leaf._state.blank()
        fits = leaf._tabulate(states)
    fits.status[list(remarks)] = list(remarks.values())
    return Table(keys, fits)


def row_by_row(leaf: Any, states: list[Any]) -> Columns:
    """The table of any estimator, from the estimate of each row."""
    n, n_missing = np.zeros((2, len(states)), int)
    fits = Columns(n, n_missing, {}, {}, np.empty(len(states), object))
    for row, state in enumerate(states):
        _, n[row], n_missing[row], estimate, fits.status[row] = fit_of((), leaf._around(state))
        if estimate:
            errors = {k: error for k, error in estimate.std_errors.items() if leaf._has_error(k)}
            parts: tuple[Any, ...] = estimate.params, errors, leaf._figures_of(estimate)
            for columns, values in zip(
                (fits.params, fits.std_errors, fits.figures), parts, strict=True
            ):
                for name, value in values.items():
                    if name not in columns:
                        columns[name] = np.full(
                            len(states), np.nan if isinstance(value, Real) else None
                        )
                    columns[name][row] = value
    return fits


def named_keys(
    levels: Iterable[tuple[str, list[Any]]], by: Sequence[str], time: str | None
) -> list[tuple[str, list[Any]]]:
    """The keys under the names of the columns that they came from, where those are known."""
    columns = []
    for title, keys in levels:
        if title == "start":
            columns.append((time or title, keys))
        elif len(by) > 1:
            columns += [(name, [key[i] for key in keys]) for i, name in enumerate(by)]
        else:
            columns.append((by[0] if by else "key", keys))
    return columns
