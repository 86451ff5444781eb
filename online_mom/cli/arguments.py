"""The small languages of the options: models and spans."""

import math
import re
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from zoneinfo import ZoneInfo

import click

import online_mom as om

FAMILIES = (
    "Bernoulli", "Beta", "Binomial", "Exponential", "Gamma", "Geometric", "Gumbel",
    "InverseGaussian", "Laplace", "LogNormal", "Logistic", "NegativeBinomial", "Normal", "Poisson",
    "Uniform", "Weibull",
)  # fmt: skip
MODELS = {name.lower(): name for name in FAMILIES} | {
    "moments": "Moments",
    "quantiles": "LocalMoments",
    "best": "BestFit",
    "linear": "LinearRegression",
    "changepoint": "ChangePoint",
}
_OF_LOGS = ("gamma", "lognormal", "weibull", "beta")


def _by_word(sizes: dict[float, str]) -> dict[str, float]:
    return {word: size for size, words in sizes.items() for word in words.split()}


_UNITS = _by_word(
    {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "min mins minute minutes",
        3600: "h hr hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }
)
_MONTHS_IN = _by_word({1: "mo month months", 3: "q quarter quarters", 12: "y yr year years"})
_CALENDAR_PERIODS: dict[float, str] = {1: "month", 3: "quarter", 12: "year"}


@dataclass(frozen=True)
class Model:
    """A name from `MODELS`, and perhaps a setting after a colon.

    >>> Model.parse("Binomial:10").template(["heads"]).trials
    10
    """

    name: str
    setting: str

    @classmethod
    def parse(cls, text: str) -> "Model":
        name, _, setting = text.lower().replace(" ", "").partition(":")
        name = re.sub("[-_]", "", name)
        if name not in MODELS:
            raise ValueError(f"there is no model {text!r}; there are {', '.join(MODELS)}")
        if name == "binomial" and not setting.isdecimal():
            raise ValueError("give the number of trials, as in binomial:10")
        if name == "quantiles" and not re.fullmatch(r"(p?\d+(\.\d+)?(,|$))*", setting):
            raise ValueError("give percentiles after the colon, as in quantiles:50,95,99.9")
        if (
            setting
            and name not in ("binomial", "changepoint", "quantiles")
            and (name not in _OF_LOGS or setting != "logs")
        ):
            raise ValueError(
                f"{name} takes {'only logs' if name in _OF_LOGS else 'nothing'} after a colon"
            )
        return cls(name, setting)

    def check_columns(self, x: tuple[str, ...], y: str | None) -> None:
        if (y is None) == (self.name in ("linear", "changepoint")):
            raise click.UsageError(f"{self.name} {'needs' if y is None else 'takes no'} --y")
        if len(x) > 1 and self.name != "linear":
            raise click.UsageError(f"{self.name} takes one --x; only linear takes several")
        if len({*x, y}) <= len(x):
            raise click.UsageError("a column stands twice among --x and --y")

    def template(self, x: tuple[str, ...]) -> Any:
        if self.name == "changepoint":
            from online_mom.energy import ChangePoint

            return ChangePoint(on=x[0], kind=self.setting.upper().replace("AUTO", "") or "auto")
        if self.name == "quantiles" and self.setting:
            return om.LocalMoments(percentiles=map(float, re.findall(r"[\d.]+", self.setting)))
        if self.setting == "logs":
            return getattr(om, MODELS[self.name])(match="logs")
        return getattr(om, MODELS[self.name])(*[int(self.setting)] if self.setting else [])


def span(text: str) -> timedelta:
    """A length of time with its unit.

    >>> span("1.5h").total_seconds()
    5400.0
    """
    match = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*([a-z]+)\s*", text.lower())
    seconds = float(match[1]) * _UNITS.get(match[2], math.nan) if match else math.nan
    if not 1e-3 <= seconds <= 3e9:
        raise ValueError(f"{text!r} is not a span such as 90s, 30min, 12h, 1d or 2w")
    return timedelta(seconds=seconds)


def interval(text: str) -> timedelta | str:
    """The `period` of a `Tumbling`: a span, or a month, quarter or year of the calendar.

    >>> interval("3mo"), interval("1w").days
    ('quarter', 7)
    """
    match = re.fullmatch(r"\s*([\d.]*)\s*([a-z]+)\s*", text.lower())
    if not match or match[2] not in _MONTHS_IN:
        return span(text)
    count = match[1] or "1"
    period = count.isdecimal() and _CALENDAR_PERIODS.get(int(count) * _MONTHS_IN[match[2]])
    if not period:
        raise ValueError(f"{text!r} is not one of the calendar's spans: 1mo, 3mo (or 1q) and 1y")
    return period


def zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (KeyError, ValueError, OSError):
        raise ValueError(f"there is no time zone {name!r}") from None


def count_or_span(text: str) -> int | timedelta:
    return int(text) if text.isdecimal() else span(text)


def seconds(text: str) -> float:
    """A span, or a bare number of seconds."""
    return span(text if text[-1:].isalpha() else f"{text}s").total_seconds()
