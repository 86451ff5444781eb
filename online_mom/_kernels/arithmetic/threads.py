"""Sharing out work that releases the GIL."""

import os
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any


def cores() -> int:
    """How many to use. Beyond eight, memory is the limit."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, 8)


def in_threads(work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    """Results in the order of the tasks, so that the number of threads changes nothing."""
    tasks = list(tasks)
    workers = min(len(tasks), cores())
    if workers < 2:
        return [work(task) for task in tasks]
    from concurrent.futures import ThreadPoolExecutor

    results: list[Any] = [None] * len(tasks)
    drain = partial(drain_tasks, work, enumerate(tasks), results)
    with ThreadPoolExecutor(workers - 1) as pool:  # this thread works too, and starts at once
        helpers = [pool.submit(drain) for _ in range(workers - 1)]
        drain()
    for helper in helpers:
        helper.result()
    return results


def drain_tasks(work: Callable[[Any], Any], pending: Iterable[Any], results: list[Any]) -> None:
    for i, task in pending:
        results[i] = work(task)
