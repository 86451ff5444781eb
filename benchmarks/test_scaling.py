"""Ten times the work, against ten times the time of the small job. Near 1x is linear."""

from timeit import repeat

import numpy as np
import pandas as pd
import pytest

import online_mom as om

RNG = np.random.default_rng(0)


def events(n):
    x = RNG.random(100 * n)
    return lambda: om.Moments().update_many(x)


def keys(n):
    k, x = RNG.permutation(10 * n), RNG.random(10 * n)
    return lambda: om.Grouped(om.Gamma()).update_many(k, x)


def read_after_each(make, x, times):
    def job():
        window = make()
        for value, t in zip(x, times, strict=True):
            window.update(value, t=t)
            window.get()

    return job


def window(n):
    x = RNG.random(2 * n).tolist()
    return read_after_each(lambda: om.Rolling(om.Moments(), size=n // 2), x, x)


def shuffled_window(n):
    x, t = RNG.random(2 * n).tolist(), RNG.permutation(2 * n).tolist()
    return read_after_each(lambda: om.Rolling(om.Moments(), period=1.5 * n), x, t)


def shards(n):
    parts = [om.Grouped(om.Moments()) for _ in range(n // 10)]
    for i, part in enumerate(parts):
        part.update_many([i, i + 1], [1.0, 2.0])
    return lambda: om.merge(parts)


def jackknife_blocks(n):
    days = om.Grouped(om.Moments(2))
    days.update_many(np.arange(n) % (n // 20), RNG.random(n))
    return lambda: om.jackknife(days)


def intervals_of_a_group(n):
    def job():
        q = om.Grouped(om.Tumbling(om.Moments(), period=10))
        for t in range(n):
            q.update("sales", 1.0, t=t)
            q["sales"][t]

    return job


def decayed_window(n):
    x = RNG.random(n).tolist()
    window = om.Decayed(om.Rolling(om.Moments(), size=n // 2), half_life=n / 10)
    return read_after_each(window.clone, x, range(n))


def counts_of_groups(n):
    def job():
        q = om.Grouped(om.Moments())
        for key in range(n):
            q.update(key, 1.0)
            assert q.n

    return job


def categories(n):
    keys = pd.Series(pd.Categorical([f"meter {i}" for i in range(n)]))
    batches = [keys.iloc[start : start + 100] for start in range(0, n, 100)]

    def job():
        q = om.Grouped(om.Moments())
        for batch in batches:
            q.update_many(batch, np.ones(100))

    return job


def groups_in_a_window(n):
    window = om.Rolling(om.Grouped(om.Moments()), size=n)
    window.update_many(RNG.integers(0, n // 10, n + 1), RNG.random(n + 1))
    return lambda: window.clone(include_attributes=True).get()


JOBS = [events, keys, window, shuffled_window, shards, jackknife_blocks, intervals_of_a_group]
JOBS += [decayed_window, counts_of_groups, categories, groups_in_a_window]


@pytest.mark.parametrize("job", JOBS)
def test_ten_times(race, job):
    small = job(10_000)
    peers = {"a tenth, ten times": lambda: [small() for _ in range(10)]}
    race("Ten times the work", job(100_000), peers)


def test_a_million_groups(capsys, tmp_path):
    q, path = om.Grouped(om.Gamma()), tmp_path / "groups.mom"
    q.update_many(np.arange(3 * 10**6) % 10**6, RNG.gamma(2, 1, 3 * 10**6))
    jobs = {
        "to_frame": q.to_frame,
        "save": lambda: om.save(q, path),
        "load": lambda: om.load(path),
        "merge": lambda: q + q,
    }
    with capsys.disabled():
        for name, job in jobs.items():
            seconds = min(repeat(job, number=1, repeat=2))
            print(f"\na million groups, {name}: {seconds:.2f} s")
