"""The commands and their options. Whatever is slow to import is imported by the one that runs."""

from collections import Counter
from datetime import timedelta
from typing import Any

import click

import online_mom as om
from online_mom.display import printable
from online_mom.extras import MissingExtra

from .arguments import Model
from .calls_command import calls
from .job import Job
from .live.command import watch
from .options import (
    MODELS_HELP,
    checked,
    column_options,
    file_options,
    from_options,
    interval_options,
    option,
    output_options,
    reading_options,
)
from .savings_command import savings


class _Commands(click.Group):
    def resolve_command(self, context: click.Context, words: list[str]) -> Any:
        name, chosen, arguments = super().resolve_command(context, words)
        if chosen:
            _refuse_repeats(click.Context(chosen, context, name, resilient_parsing=True), arguments)
        return name, chosen, arguments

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


def _refuse_repeats(context: click.Context, arguments: list[str]) -> None:
    """Left to itself, click keeps the last value of an option and drops the others."""
    _, _, given = context.command.make_parser(context).parse_args([*arguments])
    for each, count in Counter(given).items():
        if count > 1 and isinstance(each, click.Option) and not (each.multiple or each.is_flag):
            raise click.UsageError(f"{each.opts[0]} takes one value, but is given {count}", context)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="online-mom")
def command() -> None:
    """Fit distributions and regressions to files and live feeds, by the method of moments."""


@command.command(epilog=MODELS_HELP)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@column_options
@interval_options
@option("--save", metavar="STATE", help="Keep the state, for merge, show or Python.")
@output_options
@file_options
def fit(
    files: tuple[str, ...],
    model: Model,
    independent: bool,
    every: timedelta | str | None,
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
    if rest.get("readings") and not rest["time"]:
        raise click.UsageError(f"--{rest['readings']} needs --time")
    options, output = reading_options(rest), Output(as_json, as_csv, plot, save)
    with from_options():
        job = checked(Job(**rest))
        template = model.template(job.x).clone({"independent": independent})
        tz = tz or options.source_tz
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
@output_options
def show(state: str, as_json: bool, as_csv: bool, plot: str | None) -> None:
    """Print or draw a saved state, or a checkpoint."""
    from .output import Output
    from .saved import Saved

    output, saved = Output(as_json, as_csv, plot), Saved.read(state)
    output.report(saved.state, saved.job)


command.add_command(watch)
command.add_command(calls)


command.add_command(savings)
