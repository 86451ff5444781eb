"""What `watch` shows: a table that refreshes, or JSON lines."""

import json
import sys
import time
from typing import Any

import click

from online_mom.display import printable
from online_mom.reports.fits import fits_of
from online_mom.reports.for_people import table_lines
from online_mom.reports.for_programs import json_record

from ..job import Job
from ..terminal import warn

_BURST = 20  # complaints in a row; after those, one a second


class Display:
    """A line for each group on standard output, and all else on standard error."""

    def __init__(self) -> None:
        self._allowance, self._then = float(_BURST), time.monotonic()

    def say(self, message: str) -> None:
        warn(message)

    def complain(self, message: str) -> None:
        """As `say`, but a flood of bad messages must not fill a log."""
        now = time.monotonic()
        self._allowance, self._then = min(self._allowance + now - self._then, _BURST), now
        if self._allowance >= 1:
            self._allowance -= 1
            self.say(message)

    def refresh(self, state: Any, account: str) -> None:
        click.echo("".join(json.dumps(json_record(fit)) + "\n" for fit in fits_of(state)), nl=False)

    def close(self) -> None:
        """Leave the terminal as it was."""

    def finish(self, state: Any, account: str, changed: bool) -> None:
        if changed:
            self.refresh(state, account)
        self.say(account)


class Screen(Display):
    def __init__(self, job: Job) -> None:
        from rich.live import Live

        super().__init__()
        self._job = job
        self._live = Live(auto_refresh=False, transient=True, redirect_stderr=False)

    def say(self, message: str) -> None:
        if sys.stderr.isatty():  # above the table
            self._live.console.out(printable(message), highlight=False)
        else:
            warn(message)

    def _lines(self, state: Any, account: str) -> list[str]:
        job = self._job
        return [*table_lines(state, job.subject, job.by, job.time), "", account]

    def refresh(self, state: Any, account: str) -> None:
        from rich.text import Text

        lines, room = self._lines(state, account), max(self._live.console.height - 4, 3)
        if len(lines) > room + 3:
            lines[room:-2] = [f"and {len(lines) - room - 2:,} more lines"]
        self._live.start()
        self._live.update(Text.from_ansi("\n".join(lines)), refresh=True)

    def close(self) -> None:
        self._live.stop()

    def finish(self, state: Any, account: str, changed: bool) -> None:
        click.echo("\n".join(self._lines(state, account)))


def display_for(job: Job, as_json: bool) -> Display:
    return Screen(job) if sys.stdout.isatty() and not as_json else Display()
