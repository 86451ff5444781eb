"""Reading the meters of `savings`, and showing their results."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

import online_mom as om
from online_mom.energy.avoided import portfolio
from online_mom.energy.bins import COLDEST, HOTTEST
from online_mom.energy.weather import IMPLAUSIBLE
from online_mom.reports.fits import Fit
from online_mom.reports.for_people import keyed_lines
from online_mom.reports.for_programs import json_record, parts_of
from online_mom.reports.table import distinct
from online_mom.scopes.key_columns import key_column

from .cells import Options
from .job import Job
from .meters import Study
from .output import Output
from .reading import Reader
from .sentinels import Sentinels

_FIGURES = [
    "predicted",
    "used",
    "cv_rmse",
    "meets_guideline_14",
    "baseline_coverage",
    "reporting_coverage",
]


def report_savings(
    paths: Sequence[str], job: Job, study: Study, options: Options, output: Output
) -> None:
    reader, results = Reader(paths, options=options, **job.wanted), dict[Any, Any]()
    ends = sorted([*study.baseline, *study.reporting])
    days = np.arange(np.datetime64(ends[0]), np.datetime64(ends[-1]) + 1)
    totals = np.full((2, len(days)), np.nan)
    missing: dict[Any, int] = {}
    for key, columns in _meters(reader, job, study, options):
        try:
            results[key], meter = study.of_meter(*columns)
        except om.Error as error:
            reason = str(error).replace(
                "zeros='outages' or zeros='real'", "--zeros outages or --zeros real"
            )
            results[key] = type(error)(
                reason.replace("allow it to extrapolate", "give --extrapolate")
            )
            continue
        missing[key] = meter.sides[1].n_missing
        if output.plot:
            own = meter.by_day(days, study.zeros == "outages")
            totals = np.where(np.isnan(totals), own, totals + np.nan_to_num(own))
    result = portfolio(results) if job.by else results[None]
    if isinstance(result, om.Error):
        raise result
    first, last = (int((day - ends[0]).days) for day in study.reporting)

    def draw() -> Any:
        from online_mom.plots.retrofit import retrofit

        return retrofit(result, days, totals, slice(first, last + 1), str(job.y))

    output.save_picture(draw)
    fits = [
        Fit((key,), 0, 0, None, str(own))
        if isinstance(own, om.Error)
        else Fit((key,), own.n, missing[key], own, "ok")
        for key, own in results.items()
        if job.by
    ] + [Fit((), result.n, sum(missing.values()), result, "total" if job.by else "ok")]
    tally = reader.tally
    account = f"{tally.read:,} rows: {tally.filtered:,} filtered, {tally.bad:,} bad"
    output.print_one_of(
        lambda: map(json_record, fits),
        lambda: _rows(job.by, fits),
        lambda: keyed_lines(f"{result.model}: {job.subject}", job.by, fits),
        [account, *(f"Skipped {example}" for example in tally.examples)],
    )


def _rows(by: Sequence[str], fits: list[Fit]) -> Iterator[list[Any]]:
    names = [
        f"{name}{end}" for name in ("avoided", "fraction") for end in ("", "_se", "_low", "_high")
    ]
    yield [*distinct([*by, "n", *names, *_FIGURES]), "status"]
    for keys, n, _, estimate, status in fits:
        cells: list[Any] = [None] * (len(names) + len(_FIGURES))
        if estimate:
            errors, limits = estimate.std_errors, estimate.conf_int()
            cells = [
                each
                for name, value in estimate.params.items()
                for each in (value, errors[name], *limits[name])
            ]
            cells += map(estimate.statistics.get, _FIGURES)
        yield [*(parts_of(keys) or [None] * len(by)), n, *cells, status]


def _meters(
    reader: Reader, job: Job, study: Study, options: Options
) -> Iterator[tuple[Any, np.ndarray]]:
    """Each key, with its seconds, temperatures and energy. They must be sorted, so all are held."""
    parts: dict[Any, list[np.ndarray]] = {}
    sentinels = Sentinels(str(job.y))
    for chunk in reader:
        times, temperatures = chunk.times[str(job.time)], chunk.numbers[job.x[0]]
        if study.tz and times.kind == "naive":
            raise om.Error("these times have no zone, so they are local already: leave out --tz")
        if not study.tz and times.kind == "aware":
            raise om.Error("these times have a zone: give the building's own clock with --tz")
        refused = np.flatnonzero((temperatures < COLDEST) | (temperatures > HOTTEST)).tolist()
        for row in refused:
            reader.reject(
                chunk, row, om.InvalidObservation(f"{temperatures[row]:g} {IMPLAUSIBLE}"), job.x[0]
            )
        sentinels.add(chunk, refused)
        table = np.array([times.seconds, temperatures, chunk.numbers[str(job.y)]])
        table[1, refused] = np.nan
        by = tuple(chunk.keys[name] for name in job.by)
        codes, keys = (
            key_column(by if len(by) > 1 else by[0])
            if job.by
            else (np.zeros(len(chunk), int), [None])
        )
        order = np.flatnonzero(np.isfinite(times.seconds))
        order = order[np.argsort(codes[order], kind="stable")]
        for rows in (
            np.split(order, np.flatnonzero(np.diff(codes[order])) + 1) if len(order) else ()
        ):
            parts.setdefault(keys[codes[rows[0]]], []).append(table[:, rows])
    if "none" not in options.missing and not study.counter:
        sentinels.check()
    if not parts:
        raise om.NotEnoughData("no row has a time")
    for key in sorted(parts, key=str):
        yield key, np.hstack(parts.pop(key))
