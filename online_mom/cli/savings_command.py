"""`savings`: from a meter's raw readings to the energy that was avoided."""

from datetime import date
from typing import Any

import click

from .job import Job
from .options import (
    checked,
    file_options,
    from_options,
    option,
    output_options,
    reading_options,
    time_option,
)


def days(text: str) -> tuple[date, date]:
    """The first day and the last.

    >>> days("2024-03-01..2025-02-28")[1]
    datetime.date(2025, 2, 28)
    """
    try:
        first, last = map(date.fromisoformat, text.split(".."))
    except ValueError:
        raise ValueError(f"{text!r} is not two dates such as 2024-03-01..2025-02-28") from None
    if last < first:
        raise ValueError(f"{text!r} ends before it begins")
    return first, last


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@time_option("When each reading was taken.", required=True)
@option("--temp", required=True, metavar="COL", help="The outdoor temperature.")
@option("--energy", required=True, metavar="COL", help="The energy of each hour or day.")
@option("--baseline", required=True, type=days, metavar="FROM..TO", help="The days before.")
@option("--reporting", required=True, type=days, metavar="FROM..TO", help="The days after.")
@option("--by", multiple=True, metavar="COL", help="Which meter. Repeatable.")
@option("--where", multiple=True, metavar="TEST", help="Such as 'site==north'. Repeatable.")
@option("--counter", is_flag=True, help="The energy is a cumulative register.")
@option("--rollover", type=float, metavar="N", help="Where a counter starts again.")
@option("--tz", metavar="ZONE", help="The building's clock, for times that have a zone.")
@option(
    "--holiday",
    "holidays",
    multiple=True,
    type=date.fromisoformat,
    metavar="DATE",
    help="Repeatable.",
)
@option("--zeros", type=click.Choice(["outages", "real"]), help="What readings of 0 are.")
@option("--extrapolate", is_flag=True, help="Allow seasons and weather that the baseline lacks.")
@output_options
@file_options
def savings(
    files: tuple[str, ...],
    temp: str,
    energy: str,
    as_json: bool,
    as_csv: bool,
    plot: str | None,
    **rest: Any,
) -> None:
    """The energy saved against a model of the baseline days, for one meter or many."""
    from .meters import Study
    from .output import Output
    from .savings_report import report_savings

    (first, last), (start, end) = rest["baseline"], rest["reporting"]
    if first <= end and start <= last:
        raise click.UsageError("--baseline and --reporting overlap")
    if rest["rollover"] is not None and not rest["counter"]:
        raise click.UsageError("--rollover needs --counter")
    if temp == energy:
        raise click.UsageError("--temp and --energy are the same column")
    options, output = reading_options(rest), Output(as_json, as_csv, plot)
    with from_options():
        job = checked(
            Job(
                (temp,),
                energy,
                **{name: rest.pop(name) for name in ("by", "time", "clock", "where")},
            )
        )
        rest["tz"] = rest["tz"] or options.source_tz
        study = Study(**rest)
    report_savings(files, job, study, options, output)
