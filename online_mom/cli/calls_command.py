"""`calls`: from a log of calls to its report or to a plan."""

from datetime import timedelta
from typing import Any

import click

import online_mom as om

from .arguments import seconds
from .options import (
    checked,
    file_options,
    from_options,
    interval_options,
    option,
    output_options,
    reading_options,
    time_option,
)

HALF_HOUR = timedelta(minutes=30)


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@time_option("When each call arrived.", required=True)
@option("--wait", required=True, metavar="COL", help="The time in the queue.")
@option("--handle", required=True, metavar="COL", help="The time with an agent.")
@option(
    "--abandoned",
    required=True,
    metavar="TEST",
    help="Such as 'outcome==HANG', or a column of 1 and 0.",
)
@option("--by", multiple=True, metavar="COL", help="Take each key apart. Repeatable.")
@option("--where", multiple=True, metavar="TEST", help="Such as 'queue==sales'. Repeatable.")
@option("--within", type=seconds, default="20", metavar="SPAN", help="What is in time: 20s.")
@interval_options
@option("--plan", is_flag=True, help="Print the agents for each weekday and interval.")
@option("--target", default=0.8, metavar="SHARE", help="Of calls to answer in time: 0.8.")
@option("--shrinkage", type=float, metavar="SHARE", help="Of agents who are away: 0.")
@option("--max-occupancy", type=float, metavar="SHARE", help="Of agents' time on calls: 0.9.")
@option("--independent", is_flag=True, help="Textbook errors, as if calls were independent.")
@output_options
@file_options
def calls(
    files: tuple[str, ...],
    wait: str,
    handle: str,
    abandoned: str,
    within: float,
    every: timedelta | str | None,
    tz: str | None,
    plan: bool,
    target: float,
    shrinkage: float | None,
    max_occupancy: float | None,
    independent: bool,
    as_json: bool,
    as_csv: bool,
    plot: str | None,
    **rest: Any,
) -> None:
    """Report on a log of calls, or plan agents from it. Durations are seconds, or as 0:03:25."""
    from online_mom.callcenter import Calls
    from online_mom.callcenter.roster import Goals, check_period

    from .call_log import CallsJob, CallsOutput
    from .fitting import fit_files

    given = {"shrinkage": shrinkage, "max_occupancy": max_occupancy}
    given = {name: value for name, value in given.items() if value is not None}
    if given and not plan:
        raise click.UsageError("--shrinkage and --max-occupancy need --plan")
    if tz and not (every or plan or plot):
        raise click.UsageError("--tz needs --every, --plan or --plot")
    if len({wait, handle, abandoned}) < 3:
        raise click.UsageError("a column stands twice among --wait, --handle and --abandoned")
    options = reading_options(rest)
    with from_options():
        goals = Goals(target, **given)  # type: ignore[arg-type]
        job = checked(CallsJob(x=(wait, handle, abandoned), **rest))
        template: Any = Calls(within, independent=independent)
        if every or plan or plot:
            template = om.Tumbling(template, every or HALF_HOUR, tz=tz or options.source_tz)
        if plan:
            check_period(template)
    output = CallsOutput(as_json, as_csv, plot, goals=goals, plan=plan, by_interval=bool(every))
    fit_files(files, job, job.grouped(template), options, output)
