"""Energy avoided: what a baseline model predicts for other days, less what they used."""

import math
from typing import Any

import numpy as np

from online_mom._kernels import SUMMARY, NamedSums
from online_mom.contract import merge
from online_mom.energy.bins import Bins
from online_mom.energy.change_point import ChangePoint
from online_mom.errors import Error, InfeasibleMoments, NotEnoughData
from online_mom.inference.estimate import Estimate
from online_mom.inference.jackknife import all_but_one, jackknife_cov
from online_mom.persistence.descriptions import check_descriptions
from online_mom.regression.linear import LinearRegression
from online_mom.scopes.keyed import Collection

MODELS = ChangePoint, LinearRegression


def savings(baseline: Collection, reporting: Collection) -> Estimate:
    """The energy `avoided` in the reporting events, and its `fraction` of the predicted energy.

    Each side is a `Tumbling` or `Grouped` of the same `ChangePoint` or `LinearRegression`: before
    and after a retrofit, or under two control regimes. The errors come from leaving out one block
    at a time, so they hold when days are alike within a block and the blocks are independent.

    >>> rng = np.random.default_rng(0)
    >>> weeks, years = np.arange(364) // 7, []
    >>> for factor in 1.0, 0.9:  # a simulated retrofit that saves a tenth
    ...     t = rng.uniform(30, 90, 364)
    ...     energy = factor * (400 + 12 * np.maximum(t - 65, 0)) + rng.normal(0, 20, 364)
    ...     years.append(om.Grouped(ChangePoint()))
    ...     years[-1].update_many(weeks, {"temp_f": t}, energy)
    >>> e = savings(*years)
    >>> e.shape, round(e.params["fraction"], 2), round(e.std_errors["fraction"], 3)
    ('3PC', 0.1, 0.003)
    """
    before, after = _blocks("baseline", baseline), _blocks("reporting", reporting)
    model, period = merge(before.values()), merge(after.values())
    check_descriptions(*(part._description() | {"kind": None} for part in (model, period)))
    sums = _sums(period).sums
    size = sums.weight if period.weights == "counts" else period.n

    def saved(totals: np.ndarray) -> np.ndarray:
        """Both parameters, at the size of the whole reporting period, for rows of `_totals`."""
        weight, predicted, used = totals.T
        gap = predicted - used
        return np.array([size * gap / weight, gap / np.where(predicted, predicted, math.nan)]).T

    whole = _totals(model, period)
    refits = []
    for key, others in zip(before, all_but_one(list(before.values())), strict=True):
        try:
            refits.append(_totals(others, period))
        except Error as error:
            raise type(error)(f"without baseline block {key!r}: {error}") from None
    parts = np.array([_totals(model, block) for block in after.values()])
    covs = jackknife_cov(saved(np.array(refits))), jackknife_cov(saved(whole - parts))
    avoided, fraction = saved(whole)
    notes = _beyond(model, period)
    if (fewest := min(len(before), len(after))) < 10:
        notes.append(f"one side has only {fewest} blocks, so the errors are themselves rough")
    figures: dict[str, Any] = {"r2": model.r2}
    name = type(model).__name__
    if isinstance(model, ChangePoint):
        figures = {"shape": model.shape, **figures, "cv_rmse": model.cv_rmse}
        name += f" {model.shape}"
    predicted, used = (size * whole[1:] / whole[0]).tolist()
    return Estimate(
        f"Savings against {name}",
        {"avoided": avoided, "fraction": fraction},
        sum(covs),
        period.n,
        dof=_welch([cov[0, 0] for cov in covs], [len(before) - 1, len(after) - 1]),
        notes=notes,
        statistics={"predicted": predicted, "used": used, **figures},
    )


def _blocks(side: str, scope: Any) -> dict[Any, Any]:
    if not (isinstance(scope, Collection) and isinstance(scope._leaf, MODELS)):
        raise Error(
            f"{side} must be a Tumbling or Grouped of ChangePoint or LinearRegression, whose "
            f"blocks give the errors, not {scope!r:.80}"
        )
    plain = {key: block._plain() for key, block in scope.items()}
    blocks = {key: block for key, block in plain.items() if _sums(block).sums.weight}
    if len(blocks) < 2:
        raise NotEnoughData(f"{side} needs 2 blocks with data, and has {len(blocks)}")
    return blocks


def _sums(model: Any) -> NamedSums:
    return model._state.snapshot().cross_sums() if isinstance(model, ChangePoint) else model._state


def _totals(model: Any, events: Any) -> np.ndarray:
    """The events' weight, and the weighted sums of their predicted and their actual energy."""
    if isinstance(model, ChangePoint):  # straight within a bin, so its mean stands for its events
        bins = Bins.of(events._state.table(), events.resolution)
        return np.array([np.ones_like(bins.t), model._fitted()(bins.t), bins.e]) @ bins.weight
    if lost := [name for name, value in model.params.items() if math.isnan(value)]:
        raise InfeasibleMoments(f"the baseline does not identify the coefficients of {lost}")
    moments = events.moments
    means = {name: moments.mean(name) for name in moments.variables}
    used = means.pop(events.target)
    return moments.weight * np.array([1.0, model.predict_one(means), used])


def _beyond(model: Any, period: Any) -> list[str]:
    """Notes on where the baseline model is used outside the range that it has seen."""
    known, asked = _sums(model), _sums(period)
    features = ["temperature"] if isinstance(model, ChangePoint) else model._regressors(asked.names)
    notes = []
    for name in features:
        if name not in known.names:
            raise InfeasibleMoments(f"the baseline has no feature {name!r}")
        (low, high), (least, most) = _range(known, name), _range(asked, name)
        if least < low or most > high:
            notes.append(
                f"reporting {name} runs from {least:g} to {most:g}, outside the baseline's "
                f"{low:g} to {high:g}: the model is extrapolated there"
            )
    return notes


def _range(sums: NamedSums, name: Any) -> tuple[float, float]:
    if name not in sums.names:
        return 0.0, 0.0
    summary = dict(zip(SUMMARY, sums.single(name).summary(), strict=False))
    return summary["min"], summary["max"]


def _welch(variances: list[float], dofs: list[int]) -> float:
    """The degrees of freedom of a sum of independent variances."""
    total = sum(variances)
    if not total > 0:
        return min(dofs)
    return float(1 / sum((v / total) ** 2 / dof for v, dof in zip(variances, dofs, strict=True)))
