"""The table's rows, each with its whole `Estimate`, for views that show limits and notes."""

from typing import Any, NamedTuple

from online_mom.errors import NO_DATA, Error
from online_mom.inference.estimate import Estimate


class Fit(NamedTuple):
    keys: tuple[Any, ...]  # one for each Grouped or Tumbling around it
    n: int
    n_missing: int
    estimate: Estimate | None
    status: str  # "ok", or why there is no estimate


def fits_of(obj: Any) -> list[Fit]:
    """One for each group or interval, in order, or else just one."""
    with obj._state as state:
        levels, states = obj._rows(state)
        return [
            Fit(tuple(keys), 0, 0, None, own)
            if isinstance(own, str)
            else fit_of(tuple(keys), obj._leaf._around(own))
            for *keys, own in zip(*(column for _, column in levels), states, strict=True)
        ]


def fit_of(keys: tuple[Any, ...], stream: Any) -> Fit:
    try:
        estimate, status = (stream._estimate(), "ok") if stream.n else (None, NO_DATA)
    except Error as error:
        estimate, status = None, str(error)
    return Fit(keys, stream.n, stream.n_missing, estimate, status)


def key_titles(obj: Any) -> list[str]:
    """The word "group" or "start" for each `Grouped` or `Tumbling`, from the outermost in."""
    return [scope._key_title for scope in obj._nesting() if scope._key_title]


def flat_figures(estimate: Estimate) -> dict[str, Any]:
    """The model's own figures. One that is given by feature becomes one for each."""
    figures: dict[str, Any] = {}
    for name, value in estimate.statistics.items():
        several = isinstance(value, dict)
        figures |= (
            {f"{name}_{key}": each for key, each in value.items()} if several else {name: value}
        )
    return figures
