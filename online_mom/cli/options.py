"""The options that several commands share, and the checks on them."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import online_mom as om
from online_mom.display import printable

from .arguments import MODELS, Model, interval, seconds, zone
from .job import Job

if TYPE_CHECKING:
    from .cells import Options


@contextmanager
def from_options() -> Iterator[None]:
    """What the library refuses here is a wrong option, and exits as one."""
    try:
        yield
    except om.Error as error:
        raise click.UsageError(printable(error)) from None


def _together(*options: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def decorate(function: Any) -> Any:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _choice(flag: str, choices: str, help: str) -> Callable[[Any], Any]:
    return click.option(flag, type=click.Choice(choices.split()), help=help)


def _date_and_clock(context: click.Context, _: object, columns: tuple[str, ...]) -> str | None:
    if len(columns) > 2 or len(set(columns)) < len(columns):
        raise click.BadParameter("give one column, or two: the date and the time of day")
    date, context.params["clock"] = (*columns, None, None)[:2]
    return date


def time_option(help: str, required: bool = False) -> Callable[[Any], Any]:
    help += " Twice for a date and a time of day."
    return click.option(
        "--time",
        multiple=True,
        required=required,
        callback=_date_and_clock,
        metavar="COL",
        help=help,
    )


def _readings(flag: str, help: str) -> Callable[[Any], Any]:
    """One of the flags that exclude each other, and set `Job.readings`."""

    def note(context: click.Context, _: object, given: bool) -> None:
        if given and context.params.setdefault("readings", flag) != flag:
            raise click.UsageError("give --time-weighted or --counter, not both")

    return click.option(f"--{flag}", is_flag=True, expose_value=False, callback=note, help=help)


def _as_text(parse: Callable[[str], float]) -> Callable[[str], str]:
    """One spelling of each number, so that 1h resumes a checkpoint made with 60min."""
    return lambda text: repr(parse(text))


option = click.option
column_options = _together(
    option("--x", multiple=True, required=True, metavar="COL", help="The values, or a feature."),
    option("--y", metavar="COL", help="The target, for linear and changepoint."),
    option("--model", type=Model.parse, required=True, metavar="MODEL", help="See below."),
    option("--by", multiple=True, metavar="COL", help="Fit each key apart. Repeatable."),
    option("--where", multiple=True, metavar="TEST", help="Such as 'handle>0'. Repeatable."),
    time_option("When each event happened."),
    option("--w", metavar="COL", help="The weight of each event."),
    _readings("time-weighted", "Each reading holds until the next, and weighs its seconds."),
    _readings("counter", "The readings are a cumulative register: fit its rate an hour."),
    option("--max-gap", type=_as_text(seconds), metavar="SPAN", help="A longer gap is no data."),
    option("--rollover", type=_as_text(float), metavar="N", help="Where a counter starts again."),
    option("--independent", is_flag=True, help="Textbook errors, as if events were independent."),
)
interval_options = _together(
    option("--every", type=interval, metavar="SPAN", help="Fit each interval: 30min, 1d, 1mo, ..."),
    option("--tz", metavar="ZONE", help="The clock that intervals follow, such as Europe/Paris."),
)
convention_options = _together(
    option("--missing", multiple=True, metavar="CODE", help="Such as -9999. Repeatable."),
    option("--source-tz", type=zone, metavar="ZONE", help="The zone of times that show none."),
    _choice("--decimal", ". ,", "The decimal mark."),
    _choice("--date-order", "dmy mdy ymd", "How to read 03/04/26."),
    _choice("--duration", "mm:ss hh:mm", "How to read 03:25."),
    _choice("--time-unit", "s ms us ns excel yyyymmdd", "The unit of times that are numbers."),
    option("--delimiter", metavar="CHAR", help="What separates cells."),
    option("--encoding", metavar="NAME", help="The text's encoding."),
)
file_options = _together(
    option("--skip-bad", is_flag=True, help="Count bad rows and go on."),
    convention_options,
    option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)
output_options = _together(
    option("--json", "as_json", is_flag=True, help="Print JSON."),
    option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf."),
)
MODELS_HELP = (
    f"MODEL is one of: {', '.join(MODELS)}. Some take a setting, as in binomial:10 for 10 trials, "
)
MODELS_HELP += "quantiles:50,95 and gamma:logs."


def checked(job: Job) -> Job:
    from .cells import Comparison

    for test in job.where:
        Comparison.parse(test)
    if job.max_gap and not job.readings:
        raise click.UsageError("--max-gap needs --time-weighted or --counter")
    if job.rollover and job.readings != "counter":
        raise click.UsageError("--rollover needs --counter")
    if job.w and job.readings:
        raise click.UsageError(f"with --{job.readings} the weights are times: leave out --w")
    return job


def reading_options(given: dict[str, Any]) -> "Options":
    """Takes its entries out of `given`."""
    from .cells import Options

    names = [field.name for field in dataclasses.fields(Options) if field.name in given]
    return Options(**{name: given.pop(name) for name in names})
