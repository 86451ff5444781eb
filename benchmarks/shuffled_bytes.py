"""Bytes that tasks hand on, and the driver's memory, as keys and shards grow.

Run as `python -m benchmarks.shuffled_bytes`. It prints the table of docs/distributed.md.
"""

import tracemalloc

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.callbacks import Callback

import online_mom as om
from tests.engines.clusters import dask_client

EVENTS = 50  # for each key in each shard: enough for its state to have blocks


def handed_on(job):
    """The sizes of the states that tasks return, as the local scheduler sees them."""
    sizes = []

    def note(key, result, *_):
        if isinstance(result, bytes):
            sizes.append(len(result))

    with Callback(posttask=note):
        job()
    return sizes


def peak(job):
    tracemalloc.start()
    job()
    _, size = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return size


def generated(keys, shards):
    """The worst case: every key is in every shard."""

    def shard(i):
        x = np.random.default_rng(i).gamma(2, 90, keys * EVENTS)
        return pd.DataFrame({"key": np.tile(np.arange(keys), EVENTS), "x": x})

    return dd.from_map(shard, range(shards), meta={"key": "int64", "x": "float64"})


def whole(frame):
    return om.aggregate(frame, om.Moments(), x="x", by="key")


def spread(frame):
    return om.estimates(frame, om.Moments(), x="x", by="key").n.sum().compute()


if __name__ == "__main__":
    cases = [(10_000, 8), (10_000, 64), (100_000, 8)]
    sizes = {case: handed_on(lambda case=case: whole(generated(*case))) for case in cases}
    print("| Keys | Partitions | All states | To the driver ", end="")
    print("| Driver, `aggregate` | Driver, `estimates` |")
    print("| --- " * 6 + "|")
    with dask_client():
        whole(generated(1, 2)), spread(generated(1, 2))  # imports are not counted
        for case in cases:
            frame = generated(*case)
            peaks = [peak(lambda job=job, frame=frame: job(frame)) for job in (whole, spread)]
            cells = [f"{size / 1e6:,.2f}" for size in (sum(sizes[case]), sizes[case][-1], *peaks)]
            print(f"| {case[0]:,} | {case[1]} | {' | '.join(cells)} |", flush=True)
