"""Simulated callers, and a queue that serves them one by one."""

import heapq
from functools import cache

import numpy as np
from scipy import stats

from online_mom.callcenter import staffing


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


def from_few_days(days, repeats, cv=0.15, calls=250):
    """The mean service level promised from so many days' counts, and that of the days to come.

    Those days' rates are known here, so each is judged by Erlang C, and weighs by its calls.
    """
    rng, rates = np.random.default_rng(days), stats.gamma(cv**-2, scale=calls * cv**2)
    future = rates.ppf((np.arange(200) + 0.5) / 200)

    @cache
    def delivered(agents):
        levels = [staffing(rate, 180, per=1800, agents=agents).service_level for rate in future]
        return np.average(levels, weights=future)

    histories = rng.poisson(rates.rvs((repeats, days), rng))
    plans = [staffing(counts, 180, per=1800) for counts in histories]
    return np.mean([(s.service_level, delivered(s.agents)) for s in plans], axis=0)


def replayed(arrivals, handle, patience, agents):
    """The wait of each call in order, or infinity for a hang-up. `agents` is by half-hour.

    An agent whose shift ends finishes the call in hand.
    """
    busy, waits, now = [], [], 0.0
    for arrived, length, limit in zip(arrivals, handle, patience, strict=True):
        now = max(now, arrived)
        while now <= arrived + limit:
            while busy and busy[0] <= now:
                heapq.heappop(busy)
            slot = int(now // 1800)
            if len(busy) < agents[slot % len(agents)]:
                break
            now = min([*busy[:1], (slot + 1) * 1800])
        answered = now <= arrived + limit
        if answered:
            heapq.heappush(busy, now + length)
        waits.append(now - arrived if answered else np.inf)
    return np.array(waits)


def simulated_weeks(weeks, peak, cv=0.1, seed=0):
    """The arrival times of weekdays from 08:00 to 18:00, in seconds from Monday 5 January 1970."""
    rng, slots = np.random.default_rng(seed), np.arange(16, 36)
    days = np.array([7 * week + day for week in range(weeks) for day in range(5)])
    rates = np.outer(rng.gamma(cv**-2, cv**2, len(days)), peak * shape_of_day(slots))
    starts = ((4 + days[:, None]) * 86400 + slots * 1800).ravel().repeat(rng.poisson(rates).ravel())
    return np.sort(starts + rng.uniform(0, 1800, len(starts)))


def shape_of_day(slots):
    return 0.3 + 0.7 * np.sin(np.pi * (slots - 15.5) / 20) ** 2
