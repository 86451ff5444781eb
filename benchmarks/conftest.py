"""`race` times our way and each peer's in one run, and the ratios are printed at the end."""

import pytest
from pytest_benchmark.fixture import BenchmarkFixture

RESULTS = []


@pytest.fixture
def race(benchmark, request):
    def run(work, ours, peers, *, target=2.0, per=1):
        """`ours` and each of `peers`, a dict by name, take no arguments and do `per` events."""
        times = {}
        for name, job in {"online_mom": ours, **peers}.items():
            timer = BenchmarkFixture(request.node, **options(request, benchmark))
            timer.group, timer.name = work, f"{work}: {name}"
            timer(job)
            times[name] = timer.stats.stats.min / per
        benchmark._mode = "race"  # or it would warn that it was not used
        own = times.pop("online_mom")
        peer = min(times, key=times.get)
        RESULTS.append((work, own, peer, times[peer], target))

    return run


def options(request, benchmark):
    session = request.config._benchmarksession
    return dict(
        session.options,
        add_stats=benchmark._add_stats,
        logger=benchmark._logger,
        warner=benchmark._warner,
        disabled=False,
        min_rounds=3,
        max_time=0.25,
    )


def duration(seconds):
    for unit, size in ("s", 1), ("ms", 1e-3), ("µs", 1e-6):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def pytest_terminal_summary(terminalreporter):
    write = terminalreporter.write_line
    write("| Work | Ours | Fastest peer | Its time | Ratio | Target |")
    write("| --- | --- | --- | --- | --- | --- |")
    for work, own, peer, theirs, target in RESULTS:
        ratio = theirs / own
        shown = f"{ratio:,.0f}" if ratio >= 20 else f"{ratio:.1f}" if ratio >= 1 else f"{ratio:.2f}"
        goal = f"{target:g}x{'' if ratio >= target else ', missed'}" if target else "none"
        write(f"| {work} | {duration(own)} | {peer} | {duration(theirs)} | {shown}x | {goal} |")
