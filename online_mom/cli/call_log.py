"""Which columns of a log feed `Calls`, and what `calls` prints and draws of the result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import click

import online_mom as om
from online_mom.callcenter.roster import Goals, Shift, shifts
from online_mom.display import key_text
from online_mom.reports.fits import Fit, fits_of
from online_mom.reports.for_people import aligned
from online_mom.reports.for_programs import for_json, parts_of

from .cells import Comparison
from .job import Job
from .output import Output

Plans = dict[Any, list[Shift]]  # by key, which is () without --by
_SHOWN = {"calls": ".1f", "aht": ".0f", "service_level": ".3f", "occupancy": ".2f"}
_REPORTED = {"service_level": ".2f", "aht": ".0f", "asa": ".0f"}
_COUNTED = ("offered", "answered", "abandoned")


@dataclass(frozen=True)
class CallsJob(Job):
    """`x` is the wait, the handle time, and the test or the column that tells a hang-up."""

    def __post_init__(self) -> None:
        for test in self._tests:
            try:
                Comparison.parse(test)
            except om.Error as error:
                raise om.Error(
                    f"--abandoned {test!r} is not one comparison such as 'outcome==HANG'"
                ) from error

    @property
    def _tests(self) -> list[str]:
        return [self.x[2]] if re.search("[=<>]", self.x[2]) else []

    @property
    def wanted(self) -> dict[str, Any]:
        return super().wanted | {"numbers": self.x[: 3 - len(self._tests)], "tests": self._tests}

    @property
    def subject(self) -> str:
        return ""

    def _culprit(self, error: Exception) -> str | None:
        roles = zip(("'wait'", "'handle'", "'abandoned'"), self.x, strict=True)
        return next((column for role, column in roles if role in str(error)), self.time)


@dataclass(frozen=True)
class CallsOutput(Output):
    goals: Goals = field(default_factory=Goals)
    plan: bool = False
    by_interval: bool = False

    def report(self, state: Any, job: Job, remarks: Sequence[str] = (), data: Any = None) -> None:
        remarks = [*remarks, *_doubts(state, job)]
        parts = {(*parts_of((key,)),): own for key, own in state.items()} if job.by else {(): state}
        parts = {key: own for key, own in parts.items() if own.n}
        plans = self._plans(parts, remarks) if self.plan else {}
        try:  # first, as printing into `head` ends the run
            self.save_picture(lambda: self._figure(parts, plans))
        finally:
            if self.plan:
                rows = [[*key, *shift] for key, own in plans.items() for shift in own]
                self._print_rows([*job.by, *Shift._fields], rows, remarks)
            elif self.by_interval and not (self.as_json or self.as_csv):
                titles = [*_COUNTED, *(t for name in _REPORTED for t in (name, "95% limits"))]
                rows = [*map(_reported, fits_of(state))]
                self._print_rows([*job.by, str(job.time), *titles], rows, remarks)
            elif self.plot and not self.by_interval:  # the intervals were only for the picture
                self._print(_without_intervals(state, job), job, remarks)
            else:
                self._print(state, job, remarks)

    def _plans(self, parts: dict[Any, Any], remarks: list[str]) -> Plans:
        """A queue that cannot be planned does not stop the others."""
        plans, reasons = {}, []
        for key, history in parts.items():
            try:
                plans[key] = shifts(history, self.goals)
            except om.NotEnoughData as error:
                reasons.append(f"no plan for {' '.join(map(key_text, key)) or 'this log'}: {error}")
        if not plans:
            raise om.NotEnoughData(reasons[0])
        remarks += reasons
        return plans

    def _figure(self, parts: dict[Any, Any], plans: Plans) -> Any:
        from online_mom.plots.service import of_history, of_plans

        target = self.goals.target
        return of_plans(plans, target) if self.plan else of_history(parts, target)

    def _print_rows(self, titles: list[str], rows: list[list[Any]], remarks: list[str]) -> None:
        self.print_one_of(
            lambda: (for_json(dict(zip(titles, row, strict=True))) for row in rows),
            lambda: [titles, *rows],
            lambda: _table(titles, rows),
            remarks,
        )


def _doubts(state: Any, job: Job) -> list[str]:
    """Blanks are seldom spread evenly: they mark one kind of call, which would then be left out."""
    calls, (wait, _, abandoned) = state._plain(), job.x
    untimed = round(calls.answered - calls._totals()["handled"])
    if not calls.abandoned and untimed + calls.n_missing > 0.02 * calls.n:
        raise om.Error(
            f"no call meets --abandoned {abandoned!r} and has a wait, but "
            f"{untimed + calls.n_missing:,} have no handle time or lack a value: check the test "
            "and the waits, or leave those rows out with --where"
        )
    if calls.n_missing > 0.05 * (calls.n + calls.n_missing):
        raise om.Error(
            f"{calls.n_missing:,} calls lack a wait, a handle time or an outcome, and the figures "
            "would be wrong without them. If a blank means not abandoned, give a test such as "
            f"--abandoned 'COLUMN==Y'. If a blank wait means no wait, write 0 there. To leave "
            f"them out, give --where '{wait}>=0' or the like"
        )
    remark = (
        f"{untimed:,} answered calls have a handle time of 0, and are left out of aht. If they "
        "were lost, give a test such as --abandoned 'outcome!=AGENT'"
    )
    return [remark] if untimed else []


def _without_intervals(state: Any, job: Job) -> Any:
    if not job.by:
        return state.total()
    groups = om.Grouped(state._leaf)
    for key, intervals in state.items():
        groups._state.pool(key, intervals.total()._state, False)
    return groups


def _reported(fit: Fit) -> list[Any]:
    if not fit.estimate:
        return [*parts_of(fit.keys), *[0] * len(_COUNTED), *[""] * 2 * len(_REPORTED)]
    row = [*parts_of(fit.keys), *(fit.estimate.statistics[name] for name in _COUNTED)]
    limits = fit.estimate.conf_int()
    for name, form in _REPORTED.items():
        value, (low, high) = fit.estimate.params[name], limits[name]
        row.append(f"{value:{form}}" if value == value else "")
        row.append(f"{low:{form}} to {high:{form}}" if high < 1e7 else "")
    return row


def _table(titles: list[str], rows: list[list[Any]]) -> list[str]:
    def text(title: str, value: Any) -> str:
        if isinstance(value, float) and title in _SHOWN:
            return f"{value:{_SHOWN[title]}}"
        return value if isinstance(value, str) else key_text(value)

    keys = {*range(next(i for i, cell in enumerate(rows[0]) if isinstance(cell, int | float)))}
    head, *body = aligned([(titles, ""), *(([*map(text, titles, row)], "") for row in rows)], keys)
    return [click.style(head, dim=True), *body]
