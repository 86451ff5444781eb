"""The commands and their options. Whatever is slow to import is imported by the one that runs."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import click

import online_mom as om
from online_mom.display import printable
from online_mom.extras import MissingExtra, require

from .arguments import MODELS, Model, count_or_span, seconds, span
from .job import Job

if TYPE_CHECKING:
    from .reading import Options


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except (om.Error, MissingExtra) as error:
            raise click.ClickException(printable(error)) from None
        except BrokenPipeError:
            raise  # click ends quietly
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}" if error.filename else error
            raise click.ClickException(printable(reason)) from None


@contextmanager
def _from_options() -> Iterator[None]:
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
_columns = _together(
    option("--x", multiple=True, required=True, metavar="COL", help="The values, or a feature."),
    option("--y", metavar="COL", help="The target, for linear and changepoint."),
    option("--model", type=Model.parse, required=True, metavar="MODEL", help="See below."),
    option("--by", multiple=True, metavar="COL", help="Fit each key apart. Repeatable."),
    option("--where", multiple=True, metavar="TEST", help="Such as 'handle>0'. Repeatable."),
    option("--time", metavar="COL", help="When each event happened."),
    option("--independent", is_flag=True, help="Textbook errors, as if events were independent."),
)
_conventions = _together(
    _choice("--decimal", ". ,", "The decimal mark."),
    _choice("--date-order", "dmy mdy ymd", "How to read 03/04/26."),
    _choice("--duration", "mm:ss hh:mm", "How to read 03:25."),
    _choice("--time-unit", "s ms us ns excel yyyymmdd", "The unit of times that are numbers."),
    option("--delimiter", metavar="CHAR", help="What separates cells."),
    option("--encoding", metavar="NAME", help="The text's encoding."),
)
_outputs = _together(
    option("--json", "as_json", is_flag=True, help="Print JSON."),
    option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf."),
)
_MODELS = (
    f"MODEL is one of: {', '.join(MODELS)}. Some take a setting, as in binomial:10 for 10 trials, "
)
_MODELS += "quantiles:50,95 and gamma:logs."


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="online-mom")
def command() -> None:
    """Fit distributions and regressions to files and live feeds, by the method of moments."""


@command.command(epilog=_MODELS)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@_columns
@option("--every", type=span, metavar="SPAN", help="Fit each interval apart: 30min, 1d, ...")
@option("--tz", metavar="ZONE", help="The clock that intervals follow, such as Europe/Paris.")
@option("--save", metavar="STATE", help="Keep the state, for merge, show or Python.")
@_outputs
@option("--skip-bad", is_flag=True, help="Count bad rows and go on.")
@_conventions
@option("--sheet", metavar="NAME", help="The sheet of a workbook.")
def fit(
    files: tuple[str, ...],
    model: Model,
    independent: bool,
    every: timedelta | None,
    tz: str | None,
    save: str | None,
    as_json: bool,
    as_csv: bool,
    plot: str | None,
    **rest: Any,
) -> None:
    """Fit a model to CSV, JSON Lines, Parquet or xlsx files. - is standard input."""
    from .fitting import fit_files
    from .output import Output

    model.check_columns(rest["x"], rest["y"])
    if (every and not rest["time"]) or (tz and not every):
        raise click.UsageError("--every needs --time, and --tz needs both")
    options, output = _reading_options(rest), Output(as_json, as_csv, plot, save)
    with _from_options():
        job = _checked(Job(**rest))
        template = model.template(job.x).clone({"independent": independent})
        state = job.grouped(om.Tumbling(template, every, tz=tz) if every else template)
    fit_files(files, job, state, options, output)


@command.command()
@click.argument("states", nargs=-1, required=True, metavar="STATE...")
@option("--save", required=True, metavar="STATE", help="Where the merged state goes.")
def merge(states: tuple[str, ...], save: str) -> None:
    """Merge saved states into the state of all their events."""
    from .saved import merge_files

    click.echo(printable(f"{save}: {merge_files(states, save).n:,} events"), err=True)


@command.command()
@click.argument("state")
@_outputs
def show(state: str, as_json: bool, as_csv: bool, plot: str | None) -> None:
    """Print or draw a saved state, or a checkpoint."""
    from .output import Output
    from .saved import Saved

    output, saved = Output(as_json, as_csv, plot), Saved.read(state)
    output.report(saved.state, saved.job)


@command.command(epilog=_MODELS)
@_columns
@option("--window", type=count_or_span, metavar="N|SPAN", help="Only the last 1000, or 15min.")
@option("--half-life", type=count_or_span, metavar="N|SPAN", help="Let old events fade.")
@option("--id", metavar="COL", help="Count events with the same id once.")
@option("--checkpoint", metavar="STATE", help="Keep the state here, and resume from it.")
@option("--checkpoint-every", type=seconds, default="5s", metavar="SPAN", show_default=True)
@option("--refresh", type=seconds, default="1s", metavar="SPAN", show_default=True)
@option("--json", "as_json", is_flag=True, help="Print JSON lines on a terminal too.")
@option("--mqtt", metavar="HOST:PORT", help="Read from this broker. mqtts://HOST uses TLS.")
@option("--topic", "topics", multiple=True, help="Subscribe to this. See also --by topic.")
@option("--ca-file", metavar="FILE", help="Use TLS, and trust these certificates.")
@_conventions
def watch(
    model: Model,
    independent: bool,
    window: int | timedelta | None,
    half_life: int | timedelta | None,
    checkpoint: str | None,
    checkpoint_every: float,
    refresh: float,
    as_json: bool,
    mqtt: str | None,
    ca_file: str | None,
    **rest: Any,
) -> None:
    """Follow JSON Lines or CSV on standard input, or JSON from an MQTT broker."""
    from .live.feed import Feed
    from .live.pipe import Pipe
    from .live.screen import display_for
    from .live.watcher import Watcher

    model.check_columns(rest["x"], rest["y"])
    if window is not None and half_life is not None:
        raise click.UsageError("give --window or --half-life, not both")
    if rest["time"] and isinstance(half_life, int):
        raise click.UsageError("with --time, give --half-life as a span, such as 15min")
    if bool(mqtt) != bool(rest["topics"]) or (ca_file and not mqtt):
        raise click.UsageError("--mqtt and --topic go together, and --ca-file needs both")
    options = _reading_options(rest)
    with _from_options():
        job = _checked(Job(**rest))
        template = _moving(
            model.template(job.x).clone({"independent": independent}), window, half_life
        )
    feed: Feed
    if mqtt:
        require("mqtt", "--mqtt")
        from .live.broker import Broker
        from .live.mqtt import Subscription

        feed = Subscription(Broker.parse(mqtt, ca_file), job.topics, lasting=bool(checkpoint))
    else:
        feed = Pipe(options.encoding or "utf-8")
    watcher = Watcher(job, job.grouped(template), options, display_for(job, as_json), checkpoint)
    watcher.follow(feed, checkpoint_every, refresh)


def _checked(job: Job) -> Job:
    from .reading import Comparison

    for test in job.where:
        Comparison.parse(test)
    return job


def _moving(
    template: Any, window: int | timedelta | None, half_life: int | timedelta | None
) -> Any:
    if isinstance(window, timedelta):
        return om.Rolling(template, period=window)
    if window is not None:
        return om.Rolling(template, size=window)
    return template if half_life is None else om.Decayed(template, half_life)


def _reading_options(given: dict[str, Any]) -> "Options":
    """Takes its entries out of `given`."""
    from .reading import Options

    names = [field.name for field in dataclasses.fields(Options) if field.name in given]
    return Options(**{name: given.pop(name) for name in names})
