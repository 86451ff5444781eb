"""The options that several commands share, and the checks on them."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

import online_mom as om
from online_mom.display import printable

from .arguments import MODELS, Model
from .job import Job

if TYPE_CHECKING:
    from .reading import Options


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


option = click.option
column_options = _together(
    option("--x", multiple=True, required=True, metavar="COL", help="The values, or a feature."),
    option("--y", metavar="COL", help="The target, for linear and changepoint."),
    option("--model", type=Model.parse, required=True, metavar="MODEL", help="See below."),
    option("--by", multiple=True, metavar="COL", help="Fit each key apart. Repeatable."),
    option("--where", multiple=True, metavar="TEST", help="Such as 'handle>0'. Repeatable."),
    option("--time", metavar="COL", help="When each event happened."),
    option("--independent", is_flag=True, help="Textbook errors, as if events were independent."),
)
convention_options = _together(
    _choice("--decimal", ". ,", "The decimal mark."),
    _choice("--date-order", "dmy mdy ymd", "How to read 03/04/26."),
    _choice("--duration", "mm:ss hh:mm", "How to read 03:25."),
    _choice("--time-unit", "s ms us ns excel yyyymmdd", "The unit of times that are numbers."),
    option("--delimiter", metavar="CHAR", help="What separates cells."),
    option("--encoding", metavar="NAME", help="The text's encoding."),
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
    from .reading import Comparison

    for test in job.where:
        Comparison.parse(test)
    return job


def reading_options(given: dict[str, Any]) -> "Options":
    """Takes its entries out of `given`."""
    from .reading import Options

    names = [field.name for field in dataclasses.fields(Options) if field.name in given]
    return Options(**{name: given.pop(name) for name in names})
