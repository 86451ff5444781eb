"""Where results go. All of it is checked before the work begins."""

import io
import json
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

import online_mom as om
from online_mom.display import printable
from online_mom.extras import require
from online_mom.reports.fits import fits_of
from online_mom.reports.for_people import table_lines
from online_mom.reports.for_programs import json_record, table_rows, write_rows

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
        x, y = job.labels
        try:  # first, as printing into `head` ends the run
            self.save_picture(lambda: om.plot(state, data, x=x, y=y))
        finally:
            self._print(state, job, remarks)

    def save_picture(self, draw: Callable[[], Any]) -> None:
        if self.plot:
            import matplotlib

            matplotlib.use("agg")  # no window
            draw().savefig(self.plot, dpi=130)

    def _print(self, state: Any, job: Job, remarks: Sequence[str]) -> None:
        self.print_one_of(
            lambda: map(json_record, fits_of(state)),
            lambda: table_rows(state, job.by, job.time),
            lambda: table_lines(state, job.subject, job.by, job.time),
            remarks,
        )

    def print_one_of(
        self,
        records: Callable[[], Iterable[Any]],
        rows: Callable[[], Iterable[Iterable[Any]]],
        lines: Callable[[], list[str]],
        remarks: Sequence[str],
    ) -> None:
        """The records as JSON, the rows as CSV with their titles first, or the lines of a table."""
        if isinstance(sys.stdout, io.TextIOWrapper):
            encoding = "utf-8" if self.as_csv else None  # a table follows the terminal
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        if self.as_json:
            click.echo("[" + ",\n ".join(map(json.dumps, records())) + "]")
        elif self.as_csv:
            write_rows(rows(), sys.stdout)
            sys.stdout.flush()
        else:
            click.echo("\n".join([*lines(), *([""] if remarks else []), *map(printable, remarks)]))
            return
        for remark in remarks:
            warn(remark)
