"""Where results go. All of it is checked before the work begins."""

import io
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import online_mom as om
from online_mom.display import printable
from online_mom.extras import require
from online_mom.reports.fits import fits_of
from online_mom.reports.for_people import table_lines
from online_mom.reports.for_programs import json_record, write_csv

from .job import Job
from .saved import check_folder, check_target
from .terminal import warn

_PICTURES = (".png", ".svg", ".pdf", ".jpg", ".jpeg")


@dataclass(frozen=True)
class Output:
    as_json: bool
    as_csv: bool
    plot: str | None
    save: str | None = None

    def __post_init__(self) -> None:
        if self.as_json and self.as_csv:
            raise click.UsageError("give --json or --csv, not both")
        if self.save:
            check_target(self.save)
        if self.plot:
            require("plot", "--plot")
            check_folder(self.plot)
            if self.save and Path(self.save).resolve() == Path(self.plot).resolve():
                raise click.UsageError("--save and --plot name the same file")
            if Path(self.plot).suffix.lower() not in _PICTURES:
                raise click.UsageError(f"--plot needs a name ending in {', '.join(_PICTURES)}")

    def report(self, state: Any, job: Job, remarks: Sequence[str] = (), data: Any = None) -> None:
        """`remarks` go below a table, and stay out of what a program reads. `data` is drawn."""
        try:  # first, as printing into `head` ends the run
            self._draw(state, job, data)
        finally:
            self._print(state, job, remarks)

    def _prepare_stdout(self) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            encoding = "utf-8" if self.as_csv else None  # a table follows the terminal
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")

    def _print(self, state: Any, job: Job, remarks: Sequence[str]) -> None:
        self._prepare_stdout()
        if self.as_json:
            records = (json.dumps(json_record(fit)) for fit in fits_of(state))
            click.echo("[" + ",\n ".join(records) + "]")
        elif self.as_csv:
            write_csv(state, job.by, job.time, sys.stdout)
            sys.stdout.flush()
        else:
            footer = ["", *map(printable, remarks)] if remarks else []
            click.echo("\n".join([*table_lines(state, job.subject, job.by, job.time), *footer]))
            return
        for remark in remarks:
            warn(remark)

    def _draw(self, state: Any, job: Job, data: Any) -> None:
        if self.plot:
            import matplotlib

            matplotlib.use("agg")  # no window
            figure = om.plot(state, data, x=", ".join(job.x) or None, y=job.y)
            figure.savefig(self.plot, dpi=130)
