"""`fit`: files through a state, with a progress bar and an account of the rows."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from online_mom.errors import NotEnoughData
from online_mom.reports.fits import key_titles

from .cells import Chunk, Options, Tally
from .job import Job
from .output import Output
from .reading import Reader
from .repeated_hour import RepeatedHour
from .reservoir import Reservoir
from .saved import Saved
from .sentinels import Sentinels
from .series_checks import SeriesChecks
from .sorting import in_order


def fit_files(paths: Sequence[str], job: Job, state: Any, options: Options, output: Output) -> None:
    drawn = [*job.x, *filter(None, [job.y])]
    unweighted = not (job.w or job.readings)  # or the rows would not look like what was fitted
    sample = Reservoir(len(drawn)) if output.plot and unweighted and not key_titles(state) else None
    sentinels = [Sentinels(name) for name in job.wanted["numbers"] if "none" not in options.missing]
    incomplete = 0
    with _progress_bar() as progress:
        reader = Reader(paths, options=options, progress=progress, **job.wanted)
        for chunk in _chunks(reader, job):
            refused = job.feed(state, chunk, reader)
            for column in sentinels:
                column.add(chunk, refused)
            if job.readings:
                incomplete += _count_incomplete(chunk, refused)
            if sample:
                sample.add([np.delete(chunk.numbers[name], refused) for name in drawn])
    for column in sentinels:
        column.check()
    tally = reader.tally
    account = _account(tally, state, incomplete if job.readings else None)
    if output.save:
        Saved(state, job).write(output.save)
    elif not state.n:  # an empty shard is worth saving, but is no answer
        reasons = [f"there is nothing to fit in {account}", *tally.examples]
        if job.readings == "counter" and 0 < incomplete < tally.kept:
            reasons.append("a rise needs two readings in a row: leave blank ones out with --where")
        raise NotEnoughData("; ".join(reasons))
    remarks = [account, *(f"Skipped {example}" for example in tally.examples)]
    data = sample and (tuple(sample.columns) if job.y else sample.columns[0])
    output.report(state, job, remarks, data)


def _chunks(reader: Reader, job: Job) -> Iterator[Chunk]:
    """Readings make sense only one after another, so they are put in order of time."""
    if not (job.readings and job.time):
        yield from reader
        return
    night = RepeatedHour(job.y or job.x[0], job.time)
    series = SeriesChecks(job, job.time)
    for chunk in in_order(reader, job.time):
        if job.readings == "counter":
            night.add(chunk)
        series.add(chunk)
        yield chunk
    if job.readings == "counter":
        series.check_register()
        night.check()
    series.check()


def _count_incomplete(chunk: Chunk, refused: Sequence[int]) -> int:
    columns = [*chunk.numbers.values(), *(times.seconds for times in chunk.times.values())]
    return int(np.delete(np.isnan(columns).any(axis=0), refused).sum())


def _account(tally: Tally, state: Any, incomplete: int | None) -> str:
    """A state of readings counts stretches of time, not rows, so `incomplete` is counted apart."""
    if incomplete is None:
        used, missing = state.n, state.n_missing
        weightless = tally.kept - used - missing
        rest = f", {weightless:,} of weight 0" if weightless else ""
    else:
        used, missing = tally.kept - incomplete, incomplete
        rest = f"; n counts the {state.n:,} stretches of time between readings"
    return (
        f"{tally.read:,} rows: {used:,} used, {tally.filtered:,} filtered, "
        f"{missing:,} missing, {tally.bad:,} bad{rest}"
    )


@contextmanager
def _progress_bar() -> Iterator[Callable[[int, int | None], object] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn

    columns = BarColumn(), DownloadColumn(), TimeRemainingColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
