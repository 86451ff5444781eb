"""From one meter's readings, in any order, to its savings."""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import online_mom as om
from online_mom.energy import Baseline, savings
from online_mom.inference.estimate import Estimate

from .falls import NO_REGISTER, Falls

DAY = 86400


@dataclass(frozen=True)
class Study:
    """One field for each option of the same name."""

    baseline: tuple[date, date]
    reporting: tuple[date, date]
    counter: bool
    rollover: float | None
    tz: str | None
    holidays: tuple[date, ...]
    zeros: str | None
    extrapolate: bool

    def __post_init__(self) -> None:
        om.Rate(Baseline(tz=self.tz), rollover=self.rollover)  # which checks them

    def of_meter(
        self, seconds: np.ndarray, temperatures: np.ndarray, energy: np.ndarray
    ) -> tuple[Estimate, "Meter"]:
        meter = Meter(self, seconds, temperatures, energy)
        result = savings(meter.sides[0], meter.sides[1], self.extrapolate, self.zeros)
        first, last = meter.days[[0, -1]].tolist()
        if min(*self.baseline, *self.reporting) < first or last + timedelta(1) < max(
            *self.baseline, *self.reporting
        ):
            note = f"the readings run only from {first} to {last}, and the result is of those days"
            result = result._with(notes=(*result.notes, note))
        return result, meter

    def on_the_wall(self, seconds: np.ndarray) -> np.ndarray:
        times = np.rint(seconds).astype("M8[s]")
        if self.tz is None:
            return times
        return pc.local_timestamp(pa.array(times, pa.timestamp("s", self.tz))).to_numpy()


class Meter:
    def __init__(
        self, study: Study, seconds: np.ndarray, temperatures: np.ndarray, energy: np.ndarray
    ) -> None:
        order = np.argsort(seconds, kind="stable")
        seconds, temperatures, energy = seconds[order], temperatures[order], energy[order]
        steps = np.diff(seconds)
        if not steps.any():
            raise om.NotEnoughData("it has readings at only one time")
        self.step = step = float(np.median(steps[steps > 0]))
        if step > 1.5 * DAY:
            raise om.NotEnoughData(
                "its readings are not hourly or daily: for bills, use ChangePoint in Python"
            )
        kept = _without_repeats(seconds, energy, step)
        seconds, temperatures, energy = seconds[kept], temperatures[kept], energy[kept]
        if study.counter:
            _check_register(energy[np.isfinite(energy)])
            if study.zeros == "outages":  # a stuck register's catching up is no data either
                energy = np.where(np.diff(energy, prepend=np.nan) == 0, np.nan, energy)
            step = max(_steps_by_month(seconds)[1], default=step)
            seconds, temperatures, energy = _from_register(
                seconds, temperatures, energy, step, study.rollover
            )
            self.step = float(np.diff(seconds).min(initial=DAY))
        else:
            _check_plain(seconds, energy)
        self.times = study.on_the_wall(seconds)
        self.temperatures = temperatures
        self.energy = energy
        self.days = self.times.astype("M8[D]")
        self.sides = [self._side(study, *period) for period in (study.baseline, study.reporting)]

    def _side(self, study: Study, first: date, last: date) -> Baseline:
        model = Baseline(holidays=study.holidays)
        start = max(np.datetime64(first), self.days[0])
        end = min(np.datetime64(last), self.days[-1])
        rows = (start <= self.days) & (self.days <= end)
        model.update_many(
            {"temperature": self.temperatures[rows]}, self.energy[rows], t=self.times[rows]
        )
        # A row that the file lacks is missing too. An hour may be lost to a change of the clock.
        until = min((end + 1).astype("M8[s]"), self.times[-1] + round(self.step))
        absent = (
            int((until - max(start, self.times[0])).astype("m8[s]").astype(int) / self.step)
            - rows.sum()
        )
        if rows.any() and absent * self.step > 3600:
            lacking = np.full(absent, np.nan)
            model.update_many({"temperature": lacking}, lacking, t=self.times[:1].repeat(absent))
        return model

    def by_day(self, days: np.ndarray, without_zeros: bool) -> np.ndarray:
        """The actual and the predicted energy of each of these days, or NaN."""
        predicted = self.sides[0].predict_many({"temperature": self.temperatures}, t=self.times)
        places = (self.days - days[0]).astype(int)
        used = np.isfinite(predicted + self.energy) & (places >= 0) & (places < len(days))
        used &= self.energy != 0 if without_zeros else True
        counts, *sums = (
            np.bincount(places[used], own[used], len(days))
            for own in (used, self.energy, predicted)
        )
        return np.where(counts, sums, np.nan)


def _without_repeats(seconds: np.ndarray, energy: np.ndarray, step: float) -> Any:
    """Exports that overlap repeat rows. Only the night when clocks go back repeats a time."""
    again = np.flatnonzero(np.diff(seconds) == 0) + 1
    same = (energy[again] == energy[again - 1]) | np.isnan(energy[again] + energy[again - 1])
    if (~same).sum() > (2 + (seconds[-1] - seconds[0]) / (365 * DAY)) * (3600 // step):
        when = np.datetime64(int(seconds[again[~same][0]]), "s")
        raise om.Error(
            f"there are different readings for {when} and other times: give --by for each meter"
        )
    return np.delete(np.arange(len(seconds)), again[same])


def _steps_by_month(seconds: np.ndarray) -> tuple[list[float], list[float]]:
    """When each stretch of 30 days begins, and the usual time between its readings."""
    months = np.split(seconds, np.flatnonzero(np.diff(seconds // (30 * DAY))) + 1)
    months = [own for own in months if len(own) > 12]
    return [own[0] for own in months], [float(np.median(np.diff(own))) for own in months]


def _check_register(readings: np.ndarray) -> None:
    falls = Falls()
    falls.add(readings[:-1], readings[1:])
    if falls.are_too_many:
        raise om.InfeasibleMoments(NO_REGISTER)


def _check_plain(seconds: np.ndarray, energy: np.ndarray) -> None:
    """Raise unless each reading is the energy of an interval of the same length."""
    rises = np.diff(energy[np.isfinite(energy)])
    if (rises > 0).sum() > 30 + 50 * (rises < 0).sum():
        raise om.InfeasibleMoments(
            "the energy hardly ever falls: if it is a register, give --counter"
        )
    starts, steps = _steps_by_month(seconds)
    for start, step, earlier in zip(starts[1:], steps[1:], steps, strict=False):
        if (
            max(step, earlier) > 1.9 * min(step, earlier)
            and max(steps.count(step), steps.count(earlier)) > 1
        ):
            raise om.InfeasibleMoments(
                f"near {np.datetime64(int(start // DAY), 'D')} its readings go from every "
                f"{earlier / 60:g} minutes to every {step / 60:g}: sum them to the same interval"
            )


def _from_register(
    seconds: np.ndarray,
    temperatures: np.ndarray,
    register: np.ndarray,
    step: float,
    rollover: float | None,
) -> tuple[np.ndarray, ...]:
    """The energy and the temperature of each hour or, for sparser readings, of each day."""
    period = 3600 if step <= 3600 else step if step < 0.9 * DAY else DAY
    origin = round(seconds[0]) // 3600 * 3600
    intervals = om.Tumbling(om.Moments(1, independent=True), period, origin=origin)
    rates = om.Rate(intervals, per=period, rollover=rollover)
    rates.update_many(register, t=seconds)
    table = rates.to_frame("pyarrow")
    starts, known = table["key"].to_numpy(), np.isfinite(temperatures)
    places = np.rint((seconds[known] - starts[0]) / period - 0.45).astype(int).clip(0, len(starts))
    counts, sums = (
        np.bincount(places, own, len(starts) + 1)[:-1] for own in (None, temperatures[known])
    )
    return starts + period / 2, sums / np.where(counts, counts, np.nan), table["mean"].to_numpy()
