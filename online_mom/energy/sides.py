"""One side of a comparison, as `savings` reads each kind of model."""

import calendar
import copy
import math
from typing import Any, NamedTuple, Self

import numpy as np

from online_mom._kernels import DAY_KINDS, SEASONS, SUMMARY, ZEROS, NamedSums, Sums, bin_number
from online_mom.energy.baseline import Baseline
from online_mom.energy.bins import Bins
from online_mom.energy.change_point import ChangePoint
from online_mom.errors import Error, InfeasibleMoments
from online_mom.inference.dependence import Dependence, series_dependence
from online_mom.inference.estimate import Estimate
from online_mom.regression.linear import LinearRegression

SLOW_WAVES = 8  # which in a year are those of over three months
TOLERATED = 0.1  # the share of the reporting period that may be unlike the baseline
FAR = 3  # times the noise, above which a zero is not what the model expects


class Doubt(NamedTuple):
    """The variance of a mean, and its degrees of freedom."""

    var: float
    dof: float

    @classmethod
    def of(cls, estimate: Estimate, gradient: dict[Any, float]) -> Self:
        mean = estimate.derived(
            lambda params: sum(params[name] * slope for name, slope in gradient.items())
        )
        if mean._textbook is None or mean._dependence is None:
            return cls(mean.std_errors["value"] ** 2, mean.dof)
        return cls.widened(
            mean._textbook[0][0, 0], mean._textbook[1], Dependence(*mean._dependence)
        )

    @classmethod
    def widened(cls, textbook: float, dof: float, dependence: Dependence) -> Self:
        """Days of energy are always dependent, so the slow waves are believed with no test."""
        (factor,), _ = dependence.widen(np.array([textbook]), dof)
        powers = dependence.powers[0, :SLOW_WAVES]
        if dependence.size < 30 or dependence.noise is not None:
            return cls(factor * textbook, dof)
        return cls(max(textbook, powers.mean()), min(dof, len(powers)))


class Side:
    """Methods that take `events` apply this side's model to another side's events, or its own."""

    def __init__(self, model: Any) -> None:
        self.model, self.n_dropped = model, 0

    @property
    def sums(self) -> NamedSums:
        return self.model._state.cross_sums()

    @property
    def blocks(self) -> Sums:
        return self.sums.sums

    def summary(self, name: Any) -> dict[str, float]:
        if name not in self.sums.names:
            return dict.fromkeys(["min", "max", "mean", "var"], 0.0)
        return dict(zip([*SUMMARY, "var"], self.sums.single(name).summary(), strict=False))

    def features(self, events: Self) -> list[Any]:
        return ["temperature"]

    def share_outside(self, name: Any, low: float, high: float) -> float:
        """Of the weight, whose feature lies beyond these."""
        t, weight = self.temperatures()
        return float(weight[(t < low) | (t > high)].sum() / weight.sum())

    def unseen_times(self, events: Self) -> list[str]:
        """The days of the week and the hours that the events have and this side lacks."""
        return []

    def temperatures(self) -> tuple[np.ndarray, np.ndarray]:
        raise NotImplementedError

    def totals(self, events: Self) -> np.ndarray:
        """The events' weight, and the weighted sums of their predicted and their actual energy."""
        raise NotImplementedError

    def doubt(self, events: Self) -> Doubt:
        """Of the mean prediction."""
        raise NotImplementedError

    def without_zeros(self, by: "Side | None" = None) -> Self:
        """Without the exact zeros where `by` expects far more, or else without any."""
        raise NotImplementedError

    def odd_zeros(self, by: Self) -> str:
        """What is known of the exact zeros where `by` expects far more, or nothing."""
        count = self.without_zeros(by).n_dropped
        return f"{count:,} reading{'s' * (count > 1)} of exactly 0" * bool(count)


class CurveSide(Side):
    @property
    def sums(self) -> NamedSums:
        return self.model._state.snapshot().cross_sums()

    @property
    def blocks(self) -> Sums:
        return self.model._state.pooled(-math.inf, math.inf)

    @property
    def bins(self) -> Bins:
        return Bins.of(self.model._state.table(), self.model.resolution)

    def temperatures(self) -> tuple[np.ndarray, np.ndarray]:
        return self.bins.t, self.bins.weight

    def totals(self, events: Self) -> np.ndarray:
        bins = events.bins  # the curve is straight within one, so its mean stands for its events
        return np.array([np.ones_like(bins.t), self.model._fitted()(bins.t), bins.e]) @ bins.weight

    def doubt(self, events: Self) -> Doubt:
        curve, estimate, bins = self.model._fitted(), self.model.estimate(), events.bins
        if np.isnan(estimate.cov).any():  # a knot could be anywhere
            return Doubt(curve.noise_var / curve.dof * len(curve.params), curve.dof)
        gradient = bins.share @ [curve.gradient(t) for t in bins.t.tolist()]
        return Doubt.of(estimate, dict(zip(curve.params, gradient, strict=True)))

    def without_zeros(self, by: Side | None = None) -> Self:
        keys = [key for key in self.model._state.members if key is not None and key > ZEROS // 2]
        if keys and by:
            curve = by.model._fitted()
            least = FAR * math.sqrt(curve.noise_var)
            keys = [
                key for key in keys if curve((bin_number(key) + 0.5) * by.model.resolution) > least
            ]
        side = type(self)(copy.copy(self.model) if keys else self.model)
        side.n_dropped = sum(side.model._state.pop(key).tally()["n"] for key in keys)
        return side


class LineSide(Side):
    def features(self, events: Self) -> list[Any]:
        return self.model._regressors(events.sums.names)

    def share_outside(self, name: Any, low: float, high: float) -> float:
        """The sums know only the moments and the extremes, so this takes the feature as normal."""
        own = self.summary(name)
        spread = math.sqrt(2 * own["var"]) or 1e-300
        gaps = [own["mean"] - low] * (own["min"] < low) + [high - own["mean"]] * (own["max"] > high)
        return sum(math.erfc(gap / spread) / 2 for gap in gaps)

    def _means(self, events: Self) -> dict[Any, float]:
        if lost := [name for name, value in self.model.params.items() if math.isnan(value)]:
            raise InfeasibleMoments(f"the baseline does not identify the coefficients of {lost}")
        moments = events.model.moments
        return {name: moments.mean(name) for name in moments.variables}

    def totals(self, events: Self) -> np.ndarray:
        means = self._means(events)
        used = means.pop(events.model.target)
        return events.blocks.weight * np.array([1.0, self.model.predict_one(means), used])

    def doubt(self, events: Self) -> Doubt:
        means, estimate = {"intercept": 1.0} | self._means(events), self.model.estimate()
        return Doubt.of(estimate, {name: means.get(name, 0.0) for name in estimate.params})

    def without_zeros(self, by: Side | None = None) -> Self:
        if by and self.odd_zeros(self):
            raise Error("a LinearRegression cannot take zeros out again: feed them as None")
        return self

    def odd_zeros(self, by: Self) -> str:
        energy = self.summary(self.model.target)
        return "readings of exactly 0" * (
            energy["min"] == 0 and energy["mean"] > 1.5 * math.sqrt(energy["var"])
        )


class ScheduleSide(Side):
    def unseen_times(self, events: Self) -> list[str]:
        (hours, slots, *_), (new_hours, new_slots, weight, *_) = self._slots(), events._slots()
        lacking, days = [], new_slots % DAY_KINDS
        unseen = ~np.isin(days, [*slots % DAY_KINDS, DAY_KINDS - 1])
        if weight[unseen].sum() > TOLERATED * weight.sum():
            lacking += [calendar.day_abbr[day] for day in np.unique(days[unseen])]
        unseen = ~np.isin(new_hours, hours) & (len(events.model._hour_groups()) > 1)
        if weight[unseen].sum() > TOLERATED * weight.sum():
            lacking += [f"{hour}:00" for hour in np.unique(new_hours[unseen])]
        return [f"the baseline has no readings for {', '.join(lacking)}"] * bool(lacking)

    def _slots(self) -> tuple[np.ndarray, ...]:
        """The hour, the slot, the weight, the temperature and the energy of each that is filled."""
        hours, sheets = (
            np.array(each) for each in zip(*self.model._state.sheets.items(), strict=True)
        )
        sheet, slots = np.nonzero(sheets[..., 1])
        return hours[sheet] % 24, slots, *sheets[sheet, slots, 1:4].T

    def temperatures(self) -> tuple[np.ndarray, np.ndarray]:
        _, _, weight, t, _ = self._slots()
        return t, weight

    def totals(self, events: Self) -> np.ndarray:
        hours, slots, weight, t, energy = events._slots()
        return np.array([np.ones_like(t), self.model._at(t, hours, slots), energy]) @ weight

    def doubt(self, events: Self) -> Doubt:
        """Each week's adjustment carries the baseline's noise into the gaps of that season."""
        if events is self:
            fits = self.model._all_fits()
            slots, weight, gaps = (
                np.concatenate([getattr(fit, name) for fit in fits])
                for name in ("slots", "weight", "unadjusted")
            )
        else:
            hours, slots, weight, t, energy = events._slots()
            gaps = self.model._at(t, hours, slots) - energy
        weights, sums = (
            np.bincount(slots, term, SEASONS * DAY_KINDS) for term in (weight, weight * gaps)
        )
        days = np.flatnonzero(weights)
        # The days are put in order from their start, which follows the longest gap.
        days = np.roll(days, -np.diff(days, prepend=days[-1] - len(weights)).argmax())
        dependence: Dependence = series_dependence(sums[days] / weights[days], weights[days])
        if self.model.independent:
            return Doubt(dependence.own[0, 0], max(len(days) - 1, 1))
        return Doubt.widened(dependence.own[0, 0], max(len(days) - 1, 1), dependence)

    def without_zeros(self, by: Side | None = None) -> Self:
        sheets = self.model._state.sheets
        side = type(self)(copy.copy(self.model) if max(sheets, default=0) >= 24 else self.model)
        for hour in (hour for hour in sheets if hour >= 24):
            zeros, others = sheets[hour], sheets.get(hour - 24, 0 * sheets[hour])
            slots = np.flatnonzero(zeros[:, 0])
            if by:  # nor are zeros odd at an hour and on a day where they are the rule
                counts = [
                    own[:, 0].reshape(SEASONS, DAY_KINDS).sum(axis=0) for own in (zeros, others)
                ]
                fit = by.model._fit_at(hour - 24)
                noise = np.array([fit.noise(kind)[0] for kind in range(DAY_KINDS)])[
                    slots % DAY_KINDS
                ]
                slots = slots[
                    (counts[0] < 3 * counts[1])[slots % DAY_KINDS]
                    & (fit(zeros[slots, 2], slots) > 1.5 * noise)
                ]
            side.n_dropped += int(zeros[slots, 0].sum())
            side.model._state.drop(hour, slots)
        return side


SIDES = {ChangePoint: CurveSide, LinearRegression: LineSide, Baseline: ScheduleSide}


def side_of(model: Any) -> Any:
    return next(side(model) for cls, side in SIDES.items() if isinstance(model, cls))
