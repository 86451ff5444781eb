"""Sharing out work that releases the GIL."""

import os
from _thread import allocate_lock, start_new_thread
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any


def cores() -> int:
    """How many to use. Beyond eight, memory is the limit."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(count or 1, 8)


def shares_of(size: int, least: int) -> list[slice]:
    """Equal shares of some rows, one for each core if each then has at least `least`."""
    if size < 2 * least:
        return [slice(0, size)]
    parts = min(cores(), size // least)
    return [slice(size * i // parts, size * (i + 1) // parts) for i in range(parts)]


def in_threads(work: Callable[[Any], Any], tasks: Iterable[Any]) -> list[Any]:
    """Results in the order of the tasks, so that the number of threads changes nothing."""
    tasks = list(tasks)
    workers = min(len(tasks), cores()) if len(tasks) > 1 else 1
    if workers < 2:
        return [work(task) for task in tasks]
    results: list[Any] = [None] * len(tasks)
    failures: list[BaseException] = []
    drain = partial(drain_tasks, work, enumerate(tasks), results, failures)
    # A `threading.Thread` starts in several steps of Python, and Ctrl-C between them breaks it.
    busy = [allocate_lock() for _ in range(workers)]
    for lock in busy:
        lock.acquire()
    for lock in busy[1:]:
        start_new_thread(drain, (lock,))
    drain(busy[0])  # this thread works too
    for lock in busy:
        lock.acquire()
    if failures:
        raise failures[0]
    return results


def drain_tasks(
    work: Callable[[Any], Any],
    pending: Iterable[Any],
    results: list[Any],
    failures: list[Any],
    busy: Any,
) -> None:
    try:
        for i, task in pending:
            if not failures:
                results[i] = work(task)
    except BaseException as error:
        failures.append(error)
    finally:
        busy.release()
