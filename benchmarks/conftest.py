"""`race` times our way and each peer's in one run, and the ratios are printed at the end."""

import math
from collections import defaultdict
from itertools import product

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

TURNS = 3  # each side takes turns, so that a busy spell of the machine does not fall on one alone
RESULTS = defaultdict(list)  # races of the same name make one row, which shows their range


@pytest.fixture
def race(benchmark, request):
    def run(work, ours, peers, *, per=1):
        """`ours` and each of `peers`, a dict by name, take no arguments and do `per` events."""
        jobs = {"online_mom": ours, **peers}
        times = dict.fromkeys(jobs, math.inf)
        for turn, (name, job) in product(range(TURNS), jobs.items()):
            timer = BenchmarkFixture(request.node, **options(request, benchmark))
            timer.group, timer.name = work, f"{request.node.name}: {name}, turn {turn}"
            timer(job)
            times[name] = min(times[name], timer.stats.stats.min / per)
        benchmark._mode = "race"  # or it would warn that it was not used
        own = times.pop("online_mom")
        peer = min(times, key=times.get)
        RESULTS[work].append((own, peer, times[peer]))

    return run


def options(request, benchmark):
    session = request.config._benchmarksession
    return dict(
        session.options,
        add_stats=benchmark._add_stats,
        logger=benchmark._logger,
        warner=benchmark._warner,
        disabled=False,
        min_rounds=1,
        max_time=0.1,
    )


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def factor(ratio):
    return f"{ratio:,.0f}x" if ratio >= 20 else f"{ratio:.1f}x" if ratio >= 1 else f"{ratio:.2f}x"


def span(values, shown):
    values = sorted(values)
    return " to ".join(dict.fromkeys([shown(values[0]), shown(values[-1])]))


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write("| Work | Ours | Fastest peer | Its time | Ratio |")
    write("| --- | --- | --- | --- | --- |")
    for work, races in RESULTS.items():
        ours, peers, theirs = zip(*races, strict=True)
        ratios = (peer / own for own, peer in zip(ours, theirs, strict=True))
        cells = span(ours, duration), ", ".join(dict.fromkeys(peers)), span(theirs, duration)
        write(f"| {work} | {' | '.join(cells)} | {span(ratios, factor)} |")
