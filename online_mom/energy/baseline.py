"""Energy by time of week, season and temperature, as a river regressor."""

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from datetime import date, datetime, tzinfo
from functools import partial
from typing import Any

import numpy as np

from online_mom._kernels import KINDS, NEEDS_TIME, SUMMARY, Schedule, pool_sheets, schedule_state
from online_mom.accumulators.inputs import check_length
from online_mom.accumulators.moments import Moments
from online_mom.accumulators.time_columns import time_column
from online_mom.energy.hours import HourFit
from online_mom.energy.weather import OfWeather, weather_sums
from online_mom.errors import NO_DATA, Error, InvalidObservation, NoFit, NotEnoughData
from online_mom.indexes import check_indexes
from online_mom.inference.estimate import Estimate, Interval, t_quantile
from online_mom.regression.predictions import series_like
from online_mom.scopes.calendars import calendar_of, zone_name

_FIGURES = ("r2", "cv_rmse", "nmbe")


class Baseline(OfWeather):
    """A building's hourly or daily energy, from the time of week, the season and the temperature.

    Every event and every prediction needs its time `t`. Naive times are local. Others are read on
    the clock of `tz`, or of UTC. `holidays` are dates, which make a kind of day of their own.

    >>> days = np.arange("2025-01-01", "2026-01-01", dtype="datetime64[D]")  # simulated
    >>> temp = np.random.default_rng(0).uniform(30, 60, 365)
    >>> b = Baseline(on="temp_f")
    >>> b.learn_many({"temp_f": temp}, 900 - 5 * temp + 300 * np.is_busday(days), t=days)
    >>> [round(b.predict_one({"temp_f": 40}, t=day), -1) for day in days[2:4]]  # Friday, Saturday
    [1000.0, 700.0]
    """

    _state: Schedule
    _timing = NEEDS_TIME
    tz: str | None
    holidays: tuple[date, ...]
    weights: str
    # By group of hours: the editions of their sheets, and the fit to those.
    _fits: dict[tuple[int, ...], tuple[list[Any], HourFit | None]]

    def __init__(
        self,
        on: Hashable = None,
        tz: str | tzinfo | None = None,
        holidays: Iterable[Any] = (),
        weights: str = "relative",
        independent: bool = False,
    ) -> None:
        self.tz, self.holidays = zone_name(tz), _dates(holidays)
        self.weights, self._fits = weights, {}
        offset = calendar_of("day", self.tz, None).offset if self.tz else None
        days = frozenset((day - date(1970, 1, 1)).days for day in self.holidays)
        self._watch(on, schedule_state(weather_sums(weights, independent), offset, days))

    @property
    def _zoned(self) -> bool:  # type: ignore[override]
        return self.tz is not None

    def _times(self, t: Any) -> np.ndarray:
        if t is None:
            raise InvalidObservation("a Baseline goes by the time of each event: give t=")
        times, _, kind = time_column(t)
        if self.tz and KINDS[kind] == "naive":
            raise InvalidObservation(
                "naive times are local already: leave out tz, or give aware times"
            )
        return times

    def update(self, x: Any, y: Any, w: Any = 1.0, t: Any = None) -> None:
        """Take in one event, with weight `w`, which happened at `t`."""
        if t is None or self.tz:
            self._times(None if t is None else [t])
        self._feed(x, y, w, t)

    learn_one = update

    def update_many(self, x: Any, y: Any, w: Any = None, t: Any = None) -> None:
        """Take in a frame with the temperature, and columns of energy and times: all or none."""
        if t is None or self.tz:
            self._times(t)
        self._take_columns(x, y, w, t)

    def _hour_groups(self) -> list[tuple[int, ...]]:
        """The hours that have a fit each. Daily readings have one, however their hour drifts."""
        sheets = self._state.sheets
        hours = sorted({hour % 24 for hour in sheets})
        if 1 < len(hours) <= 3:
            filled = [
                sum(sheets[each][:, 0] for each in (hour, hour + 24) if each in sheets) > 0
                for hour in hours
            ]
            if np.sum(filled) < 1.5 * np.any(filled, axis=0).sum():
                return [tuple(hours)]
        return [(hour,) for hour in hours]

    def _sheet(self, hours: tuple[int, ...]) -> np.ndarray:
        first, *others = (
            own for hour, own in sorted(self._state.sheets.items()) if hour % 24 in hours
        )
        sheet = first.copy()
        for other in others:
            pool_sheets(sheet, other)
        return sheet

    def _fit(self, hours: tuple[int, ...]) -> HourFit | None:
        editions = [self._state.editions.get(hour + zero) for hour in hours for zero in (0, 24)]
        last = self._fits.get(hours)
        if last is None or last[0] != editions:
            sheet = self._sheet(hours)
            last = self._fits[hours] = (
                editions,
                HourFit(sheet) if sheet[:, 1].max() > 1e-250 else None,
            )
        return last[1]

    def _fit_at(self, hour: int) -> HourFit:
        """An hour that has no events takes the fit of the nearest that has."""
        for hours in sorted(
            self._hour_groups(), key=lambda own: abs((own[0] - hour + 12) % 24 - 12)
        ):
            if fit := self._fit(hours):
                return fit
        raise NotEnoughData(NO_DATA)

    def _at(self, temperatures: np.ndarray, hours: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """Not yet raised to 0, which would bias a sum of them."""
        values = np.full(len(slots), math.nan)
        for hour in np.unique(hours[hours >= 0]).tolist():
            rows = np.flatnonzero(hours == hour)
            values[rows] = self._fit_at(hour)(temperatures[rows], slots[rows])
        return values

    @property
    def _floor(self) -> float:
        """Energy is never below 0, unless the building has exported some."""
        least = self._state.cross_sums().single(None).summary()[SUMMARY.index("min")]
        return -math.inf if least < 0 else 0.0

    def _predicted(self, temperatures: np.ndarray, t: Any) -> np.ndarray:
        times = self._times(t)
        check_length(len(temperatures), times, "times")
        with self._state as state:
            try:
                return np.maximum(self._at(temperatures, *state.places(times)), self._floor)
            except NoFit:
                return np.zeros(len(times))

    def predict_one(self, x: Mapping[Any, Any], t: Any = None) -> float:
        """The energy at an event's temperature and time. Until there are any events it is 0."""
        return float(self._predicted(np.array([self._feature(x)]), None if t is None else [t])[0])

    def predict_many(self, X: Any, t: Any = None) -> Any:
        """`predict_one` of each row and time: a series for a frame, and otherwise an array."""
        check_indexes(X, t)
        return series_like(X, self._predicted(self._temperatures(X), t))

    def _predictive(self, x: Mapping[Any, Any], t: Any = None) -> tuple[float, float, float]:
        with self._state as state:
            hours, slots = state.places(self._times(None if t is None else [t]))
            if hours[0] < 0:
                return math.nan, math.nan, 1.0
            scale, dof = self._fit_at(hours[0]).noise(slots[0])
            if dof < 4:
                raise NotEnoughData("an interval needs about a week of events at this hour")
            return float(self._at(np.array([self._feature(x)]), hours, slots)[0]), scale, dof

    def predict_interval(
        self, x: Mapping[Any, Any], level: float = 0.95, t: Any = None
    ) -> Interval:
        """The (low, high) of a new event's energy, by the noise of its hour on like days."""
        centre, scale, dof = self._predictive(x, t)
        reach = t_quantile(level, dof) * scale
        return max(centre - reach, self._floor), max(centre, self._floor) + reach

    def _all_fits(self) -> list[HourFit]:
        with self._state:
            fits = [fit for hours in self._hour_groups() if (fit := self._fit(hours))]
        if not fits:
            raise NotEnoughData(NO_DATA)
        return fits

    def _statistics(self) -> dict[str, float]:
        try:
            fits = self._all_fits()
        except NoFit:
            return dict.fromkeys(_FIGURES, math.nan)
        weight, energy = sum(fit.weight.sum() for fit in fits), self._energy
        noise, bias = (
            sum(fit.weight @ getattr(fit, name) for fit in fits) / weight
            for name in ("squares", "errors")
        )
        mean = energy.mean or math.nan
        return {
            "r2": float(1 - noise / (energy.var or math.nan)),
            "cv_rmse": math.sqrt(noise) / mean,
            "nmbe": float(bias / mean),
        }

    @property
    def _energy(self) -> Moments:
        return Moments._on(self._state.cross_sums().single(None))

    @property
    def r2(self) -> float:
        """The share of the energy's variance that is explained, in weeks that are left out."""
        return self._statistics()["r2"]

    @property
    def cv_rmse(self) -> float:
        """The root mean square error in weeks that are left out, as a fraction of the mean."""
        return self._statistics()["cv_rmse"]

    @property
    def nmbe(self) -> float:
        """The mean error in weeks that are left out, as a fraction of the mean."""
        return self._statistics()["nmbe"]

    @property
    def params(self) -> dict[str, float]:
        """The mean energy. The model's hundreds of coefficients mean nothing one by one."""
        return self.estimate().params

    def estimate(self) -> Estimate:
        """The mean energy with its error, and `r2`, `cv_rmse` and `nmbe`."""
        whole = self._energy.estimate()
        return whole._with(
            model="Baseline", _params={"mean": whole.params["mean"]}, _statistics=self._statistics()
        )

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        return ["mean"], dict.fromkeys(_FIGURES, float)

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        return {
            name: partial(getattr(self, name), {self.on: 50.0}, t=1e6)
            for name in ("predict_one", "predict_interval")
        }


def _dates(holidays: Any) -> tuple[date, ...]:
    def plain(day: Any) -> date:
        if isinstance(day, str | np.datetime64):
            day = np.datetime64(day).astype("M8[D]").item()
        if not isinstance(day, date) or day != day:
            raise TypeError
        return day.date() if isinstance(day, datetime) else day

    try:
        return tuple(sorted({*map(plain, holidays)}))
    except (TypeError, ValueError):
        raise Error(f"holidays must be a list of dates, not {holidays!r:.80}") from None
