"""Simulated callers, and a queue that serves them one by one."""

import heapq

import numpy as np


def censored_waits(size, mean=300.0, seed=0):
    """Waits and whether each caller hung up, when an agent would have come after about 80 s."""
    rng = np.random.default_rng(seed)
    patience, offered = rng.exponential(mean, size), rng.exponential(80, size)
    return np.minimum(patience, offered), patience < offered


def queue(agents, rate, handle, patience, size, seed=0):
    """The wait of each caller and whether they hung up, first come, first served."""
    rng = np.random.default_rng(seed)
    arrivals = rng.exponential(1 / rate, size).cumsum()
    calls = np.column_stack([arrivals, rng.exponential([handle, patience], (size, 2))])
    free_at, waits, abandoned = [0.0] * agents, [], []
    for now, length, limit in calls.tolist():
        offered = max(free_at[0] - now, 0.0)
        if offered <= limit:
            heapq.heapreplace(free_at, now + offered + length)
        waits.append(min(offered, limit))
        abandoned.append(offered > limit)
    return np.array(waits), np.array(abandoned)
