"""What `watch` shows: a table that refreshes, or JSON lines."""

import json
import sys
import time
from datetime import datetime
from typing import Any

import click

from online_mom.display import key_text, printable, shown
from online_mom.reports.fits import Fit, fits_of
from online_mom.reports.for_people import brief_lines, span_text, table_lines
from online_mom.reports.for_programs import json_record, parts_of

from ..job import Job
from ..terminal import warn
from .alarms import Alarm
from .tracker import View

_BURST = 20  # complaints in a row; after those, one a second


class Display:
    """A line for each group and each alarm on standard output, and all else on standard error."""

    shows_clock = False  # whether it is worth refreshing for the ages alone

    def __init__(self, job: Job) -> None:
        self._job = job
        self._allowance, self._then = float(_BURST), time.monotonic()
        self._intervals: dict[tuple[Any, ...], str] = {}  # as they were last printed
        self.failure: OSError | None = None  # whoever read the output has gone

    def say(self, message: str) -> None:
        warn(message)

    def complain(self, message: str) -> None:
        """As `say`, but a flood of bad messages must not fill a log."""
        now = time.monotonic()
        self._allowance, self._then = min(self._allowance + now - self._then, _BURST), now
        if self._allowance >= 1:
            self._allowance -= 1
            self.say(message)

    def alarm(self, alarm: Alarm, when: datetime | float | None) -> None:
        key = alarm.event.key
        record = {
            "alarm": "drift" if alarm.change else "unusual",
            "key": key if len(key) > 1 else next(iter(key), None),
            "time": when.isoformat() if isinstance(when, datetime) else when,
            "value": alarm.value,
            "score": alarm.score,
            "change": alarm.change,
        }
        self._print([json.dumps(record)])

    def refresh(self, view: View, account: str) -> None:
        lines, before, self._intervals = [], self._intervals, {}
        for fit in fits_of(view.state):
            record = json_record(fit)
            if len(fit.keys) > bool(self._job.by):  # an interval, which is printed if it is news
                self._intervals[fit.keys] = json.dumps(record)
                if self._intervals[fit.keys] == before.get(fit.keys):
                    continue
            lines.append(json.dumps(record | {"age": self._age(view, fit)}))
        self._print(lines)

    def _age(self, view: View, fit: Fit) -> float | None:
        age = view.ages.get(tuple(parts_of(fit.keys)[: len(self._job.by)]))
        return age and round(age, 3)

    def _print(self, lines: list[str]) -> None:
        try:
            click.echo("".join(f"{line}\n" for line in lines), nl=False)
        except OSError as error:
            self.failure = error

    def close(self) -> None:
        """Leave the terminal as it was."""

    def finish(self, view: View, account: str, changed: bool) -> None:
        if changed:
            self.refresh(view, account)
        if self.failure:
            raise self.failure
        self.say(account)


class Screen(Display):
    shows_clock = True

    def __init__(self, job: Job) -> None:
        from rich.live import Live

        super().__init__(job)
        self._live = Live(auto_refresh=False, transient=True, redirect_stderr=False)

    def say(self, message: str) -> None:
        if sys.stderr.isatty():
            self._above_table(message)
        else:
            warn(message)

    def _above_table(self, message: str) -> None:
        try:
            self._live.console.out(printable(message), highlight=False)
        except OSError as error:
            self.failure = error

    def alarm(self, alarm: Alarm, when: datetime | float | None) -> None:
        if not self._job.time:
            when = datetime.fromtimestamp(round(alarm.event.time))
        what = f"drift, {alarm.change}" if alarm.change else f"unusual, score {alarm.score:.6f}"
        subject = self._job.y or self._job.x[0]
        parts = key_text(when), key_text(alarm.event.key), f"{subject} {shown(alarm.value)}: {what}"
        self._above_table("  ".join(filter(None, parts)))

    def _lines(self, view: View, account: str) -> list[str]:
        """In full if that fits the terminal, and else with one line for each key."""

        def age(fit: Fit) -> str:
            seconds = self._age(view, fit)
            return "" if seconds is None else span_text(seconds)

        job, size = self._job, self._live.console.size
        table = view.state, job.subject, job.by, job.time
        if len(view.ages) < size.height:
            lines = table_lines(*table, age)
            if len(lines) + 2 < size.height:
                return [*lines, "", account]
        return [*brief_lines(*table, age, size.width), account]

    def refresh(self, view: View, account: str) -> None:
        from rich.text import Text

        lines, room = self._lines(view, account), max(self._live.console.height - 1, 5)
        if len(lines) > room:
            lines[room - 2 : -1] = [f"and {len(lines) - room + 1:,} more keys"]
        text = Text.from_ansi("\n".join(lines))
        try:
            self._live.start()
            self._live.update(text, refresh=True)
        except OSError as error:
            self.failure = error

    def close(self) -> None:
        if not self.failure:
            self._live.stop()

    def finish(self, view: View, account: str, changed: bool) -> None:
        click.echo("\n".join(self._lines(view, account)))


def display_for(job: Job, as_json: bool) -> Display:
    return Screen(job) if sys.stdout.isatty() and not as_json else Display(job)
