"""Energy avoided: what a baseline model predicts for other days, less what they used."""

import math
from typing import Any

import numpy as np

from online_mom.contract import Contract
from online_mom.energy.change_point import ChangePoint
from online_mom.energy.coverage import coverage_of
from online_mom.energy.overlap import shortfalls
from online_mom.energy.sides import SIDES, Doubt, ScheduleSide, Side, side_of
from online_mom.errors import Error, NoFit, NotEnoughData
from online_mom.inference.estimate import Estimate
from online_mom.inference.jackknife import all_but_one, jackknife_cov
from online_mom.persistence.descriptions import check_descriptions
from online_mom.scopes.keyed import Grouped, Tumbling

MOST_CV_RMSE, MOST_NMBE = 0.25, 0.005  # ASHRAE Guideline 14's, for a year of reporting


def savings(
    baseline: Any, reporting: Any, extrapolate: bool = False, zeros: str | None = None
) -> Estimate:
    """The energy `avoided` in the reporting events, and its `fraction` of the predicted energy.

    The sides are the same `Baseline`, `ChangePoint` or `LinearRegression`, alone or in `Tumbling`.
    Two `Grouped` are a portfolio, whose result is the total, with each meter's in `by_key`.

    It refuses seasons or temperatures that the baseline lacks, unless `extrapolate`. It refuses
    readings of 0 where far more is expected, until `zeros` says "outages" or "real".

    >>> rng, years = np.random.default_rng(0), []
    >>> for factor in 1.0, 0.9:  # a simulated retrofit that saves a tenth
    ...     t = rng.uniform(30, 90, 364)
    ...     energy = factor * (400 + 12 * np.maximum(t - 65, 0)) + rng.normal(0, 20, 364)
    ...     years.append(ChangePoint())
    ...     years[-1].learn_many({"temp_f": t}, energy)
    >>> e = savings(*years)
    >>> e.shape, round(e.params["fraction"], 2), round(e.std_errors["fraction"], 3)
    ('3PC', 0.1, 0.004)
    """
    if zeros not in (None, "outages", "real"):
        raise Error(f"zeros must be 'outages' or 'real', not {zeros!r}")
    for name, side in ("baseline", baseline), ("reporting", reporting):
        if not (isinstance(side, Contract) and isinstance(side._leaf, tuple(SIDES))):
            raise Error(
                f"{name} must be a Baseline, ChangePoint or LinearRegression, not {side!r:.80}"
            )
    if isinstance(baseline, Grouped) and isinstance(reporting, Grouped):
        results: dict[Any, Any] = {}
        for key in dict.fromkeys([*baseline, *reporting]):
            try:
                if key not in baseline or key not in reporting:
                    raise NotEnoughData(
                        f"it has no {'reporting period' if key in baseline else 'baseline'}"
                    )
                results[key] = savings(baseline[key], reporting[key], extrapolate, zeros)
            except Error as error:
                results[key] = error
        return portfolio(results)
    if baseline._n_keys or reporting._n_keys:
        raise Error("for a portfolio, both sides must be a Grouped, with a key for each meter")
    return _of_one_meter(baseline, reporting, extrapolate, zeros)


def _of_one_meter(baseline: Any, reporting: Any, extrapolate: bool, zeros: str | None) -> Estimate:
    before, after = side_of(baseline._plain()), side_of(reporting._plain())
    check_descriptions(
        *(side.model._description() | {"kind": None, "holidays": None} for side in (before, after))
    )
    for name, side in ("baseline", before), ("reporting", after):
        if not side.blocks.weight:
            raise NotEnoughData(f"the {name} period has no data")
    if zeros != "real":
        before, after = _without_outages(before, after, zeros)
    grave, slight = shortfalls(before, after)
    if grave and not extrapolate:
        raise NotEnoughData(
            f"{'; '.join(grave)}. Lengthen the baseline, or allow it to extrapolate"
        )
    notes = [f"{lack}: the model is extrapolated there" for lack in grave + slight]
    covered = coverage_of(baseline, before), coverage_of(reporting, after)
    if covered[1] < 1:
        notes.append(
            f"{1 - covered[1]:.1%} of the reporting readings are missing, and are taken to be "
            "like the others"
        )
    weight, predicted, used = before.totals(after).tolist()
    size, predicted, used = weight / covered[1], predicted / covered[1], used / covered[1]
    doubts = _doubts(before, after, used / predicted if predicted else 1.0)
    if (
        isinstance(baseline, Tumbling)
        and isinstance(reporting, Tumbling)
        and not before.n_dropped + after.n_dropped
    ):
        doubts = [*map(max, doubts, _by_intervals(baseline, reporting, before, after))]
    model, name = before.model, type(before.model).__name__
    figures = {"r2": model.r2, **_accuracy(model, before)}
    if isinstance(model, ChangePoint):
        figures, name = {"shape": model.shape} | figures, f"{name} {model.shape}"
    figures |= {"baseline_coverage": covered[0], "reporting_coverage": covered[1]}
    if not figures["meets_guideline_14"]:
        notes.append(
            f"the model is outside ASHRAE Guideline 14's limits: "
            f"CV(RMSE) {MOST_CV_RMSE:.0%} and NMBE {MOST_NMBE:.1%}"
        )
    variances = [Doubt(size * size * own.var, own.dof) for own in doubts]
    return _result(
        f"Savings against {name}", predicted, used, variances, after.model.n, notes, figures
    )


def _result(
    title: str,
    predicted: float,
    used: float,
    doubts: list[Doubt],
    n: int,
    notes: list[str],
    figures: dict[str, Any],
) -> Estimate:
    """The doubts are of independent parts: the first of `predicted`, and the second of `used`."""
    scale = predicted or math.nan
    slopes = np.array([[1, -1], [used / scale / scale, -1 / scale]])
    return Estimate(
        title,
        {"avoided": predicted - used, "fraction": 1 - used / scale},
        slopes * [own.var for own in doubts] @ slopes.T,
        n,
        dof=_together(doubts).dof,
        notes=notes,
        statistics={"predicted": predicted, "used": used, **figures},
    )._with(_doubts=tuple(map(tuple, doubts)))


def portfolio(results: dict[Any, Estimate | Error]) -> Estimate:
    """The total of the meters that have a result. One that lacks data is named and left out."""
    found = {key: own for key, own in results.items() if isinstance(own, Estimate)}
    left_out = {key: str(own) for key, own in results.items() if key not in found}
    for key, own in results.items():
        if isinstance(own, Error) and not (found and isinstance(own, NoFit)):
            raise type(own)(f"meter {key!r}: {own}")
    if not found:
        raise NotEnoughData("there are no meters")
    parts: list[Any] = [*found.values()]
    doubts = [_together([Doubt(*own._doubts[i]) for own in parts]) for i in (0, 1)]
    notes = [f"meter {key!r} is left out: {reason}" for key, reason in [*left_out.items()][:20]]
    notes += [f"{len(left_out) - 20:,} more are left out: see left_out"] * (len(left_out) > 20)
    figures = {
        "meters": len(found),
        "meeting_guideline_14": sum(own.meets_guideline_14 for own in parts),
    }
    for name in "baseline_coverage", "reporting_coverage":
        figures[name] = sum(own.statistics[name] for own in parts) / len(parts)
    predicted, used, n = (
        sum(getattr(own, name) for own in parts) for name in ("predicted", "used", "n")
    )
    return _result("Savings of a portfolio", predicted, used, doubts, n, notes, figures)._with(
        by_key=found, left_out=left_out
    )


def _without_outages(before: Side, after: Side, zeros: str | None) -> tuple[Side, Side]:
    usual = before.without_zeros()
    usual = usual if usual.n_dropped < before.model.n - 5 else before
    for name, side in ("baseline", before), ("reporting", after):
        if zeros is None and (odd := side.odd_zeros(usual)):
            raise Error(
                f"the {name} period has {odd} where far more is expected: say whether they are "
                "outages, to be left out, or real, with zeros='outages' or zeros='real'"
            )
    sides = (before.without_zeros(usual), after.without_zeros(usual)) if zeros else (before, after)
    if sides[1].n_dropped == after.model.n:
        raise NotEnoughData("the reporting period has nothing but outages")
    return sides


def _accuracy(model: Any, side: Side) -> dict[str, Any]:
    if hasattr(model, "cv_rmse"):
        cv_rmse = model.cv_rmse
    else:
        cv_rmse = math.sqrt(model.noise_var) / (side.summary(model.target)["mean"] or math.nan)
    _, predicted, used = side.totals(side)
    nmbe = float(1 - predicted / (used or math.nan))
    return {
        "cv_rmse": cv_rmse,
        "nmbe": nmbe,
        "meets_guideline_14": bool(0 <= cv_rmse <= MOST_CV_RMSE and abs(nmbe) <= MOST_NMBE),
    }


def _doubts(before: Side, after: Side, ratio: float) -> list[Doubt]:
    """Of the mean prediction, and of the mean energy used in such weather."""
    own, usual = before.doubt(after), before.doubt(before)
    # A short period cannot show its own slow noise, so it has at least the baseline's.
    least = Doubt(
        usual.var * before.blocks.n_eff / after.blocks.n_eff * min(ratio, 1) ** 2, usual.dof
    )
    if isinstance(before, ScheduleSide):  # whose doubt is of both sides' noise together
        short = after.blocks.n_eff < 0.7 * before.blocks.n_eff
        whole = max(own, Doubt(2 * least.var * short, usual.dof))
        return [Doubt(whole.var / 2, whole.dof / 2)] * 2
    try:
        return [own, max(after.doubt(after), least)]
    except NoFit:
        return [own, least]


def _by_intervals(
    baseline: Tumbling, reporting: Tumbling, before: Side, after: Side
) -> list[Doubt]:
    """As `_doubts`, by leaving out one interval at a time. This sees a shape that is in doubt."""
    old, new = ([block for _, block in side._blocks() if block.n] for side in (baseline, reporting))
    if min(len(old), len(new)) < 2 or max(len(old), len(new)) > 120:
        return [Doubt(0.0, 1.0)] * 2
    try:
        refits = np.array([side_of(others).totals(after) for others in all_but_one(old)])
    except NoFit:
        return [Doubt(0.0, 1.0)] * 2
    rests = before.totals(after) - np.array([before.totals(side_of(block)) for block in new])
    gaps = [(totals[:, 1:2] - totals[:, 2:]) / totals[:, :1] for totals in (refits, rests)]
    return [Doubt(jackknife_cov(own)[0, 0], len(own) - 1) for own in gaps]


def _together(doubts: list[Doubt]) -> Doubt:
    """Of a sum of independent parts, with Welch's degrees of freedom."""
    total = sum(own.var for own in doubts)
    if not total > 0:
        return Doubt(total, min(own.dof for own in doubts))
    return Doubt(total, float(1 / sum((own.var / total) ** 2 / own.dof for own in doubts)))
