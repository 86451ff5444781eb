"""Any accumulator, estimator or scope as a list of fits, for tables and pictures."""

import math
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from online_mom._kernels import summaries
from online_mom.accumulators.moments import Moments
from online_mom.accumulators.summaries import Summary
from online_mom.errors import Error
from online_mom.inference.estimate import Estimate
from online_mom.scopes.base import Enclosing
from online_mom.scopes.tables import leaves


@dataclass(frozen=True)
class Fit:
    keys: tuple[Any, ...]  # one for each Grouped or Tumbling around it
    n: int
    n_missing: int
    estimate: Estimate | None
    status: str  # "ok", or why there is no estimate


def core(obj: Any) -> Any:
    """The accumulator or estimator within any scopes."""
    return obj._leaf if isinstance(obj, Enclosing) else obj


def keyed_levels(obj: Any) -> list[Any]:
    """The `Grouped` and `Tumbling` among the scopes, outermost first."""
    scopes = obj._nesting() if isinstance(obj, Enclosing) else ()
    return [scope for scope in scopes if hasattr(scope, "keys")]


def fits_of(obj: Any) -> list[Fit]:
    """One for each group or interval, in order, or else just one."""
    if not isinstance(obj, Enclosing):
        return [_fit((), obj)]
    leaf = core(obj)
    with obj._state as state:
        columns, states = leaves(obj, state)
        return [
            Fit(tuple(keys), 0, 0, None, own)
            if isinstance(own, str)
            else _fit(tuple(keys), leaf._around(own))
            for *keys, own in zip(*columns, states, strict=True)
        ]


def _fit(keys: tuple[Any, ...], stream: Any) -> Fit:
    try:
        estimate, status = (_estimate(stream), "ok") if stream.n else (None, "no data")
    except Error as error:
        estimate, status = None, str(error)
    return Fit(keys, stream.n, stream.n_missing, estimate, status)


def _estimate(stream: Any) -> Estimate:
    if hasattr(stream, "estimate"):
        return stream.estimate()
    if hasattr(stream, "ranking"):  # a BestFit, whose import would load every family
        ranking = stream.ranking()
        best = ranking[0][0].estimate()
        return Estimate(
            best.model,
            best.params,
            best.cov,
            best.n,
            dof=best.dof,
            ranges=best._ranges,
            notes=(*stream.notes, *best.notes),
            statistics={f"aic_{type(family).__name__}": aic for family, aic in ranking},
            limits=best._limits,
        )
    values, errors, dof = stream._values(), {}, math.inf
    if isinstance(stream, Moments):
        with np.errstate(all="ignore"):
            errors = stream._tabulate(Summary(summaries([stream._state], stream._state.layout)))[1]
        dof = stream.n_eff - 1
    variances = [errors[name][0] ** 2 if name in errors else math.nan for name in values]
    return Estimate(type(stream).__name__, values, np.diag(variances), stream.n, dof=dof)


def key_text(key: Any) -> str:
    """A key as a person would write it."""
    if isinstance(key, tuple):
        return ", ".join(map(key_text, key))
    if isinstance(key, datetime) and not (key.second or key.microsecond):
        return key.isoformat(" ", "minutes")
    if isinstance(key, float):
        return repr(key).removesuffix(".0")
    return "(empty)" if key is None else str(key)
