"""Errors that survive dependence within a block: refit with one block left out at a time."""

import copy
import math
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate
from operator import iadd
from typing import Any

import numpy as np

from online_mom._kernels import Stream
from online_mom.errors import Error, NotEnoughData
from online_mom.inference.estimate import Estimate


def all_but_one(blocks: Sequence[Any]) -> Iterator[Any]:
    """The merge of all blocks but the first, all but the second, and so on, in linear time."""
    step = math.isqrt(len(blocks))  # tails are kept one stretch at a time, to save memory
    stretches = [blocks[i : i + step] for i in range(0, len(blocks), step)]
    before = blocks[0].clone()
    for stretch, beyond in zip(
        stretches, _tails(list(map(_merged, stretches)), before), strict=True
    ):
        for block, after in zip(stretch, _tails(stretch, beyond), strict=True):
            yield before + after
            before = before + block


def _tails(parts: Sequence[Any], beyond: Any) -> list[Any]:
    """For each part, the merge of those after it and of `beyond`."""
    tails = accumulate(reversed(parts[1:]), lambda tail, part: part + tail, initial=beyond)
    return list(tails)[::-1]


def _merged(parts: Sequence[Any]) -> Any:
    return reduce(iadd, parts[1:], copy.copy(parts[0]))


def jackknife_cov(replicates: Any) -> np.ndarray:
    """The covariance of an estimate, from one row of its values for each block left out."""
    values = np.asarray(replicates, dtype=float)
    deviations = values - values.mean(axis=0)
    return deviations.T @ deviations * (len(values) - 1) / len(values)


def jackknife(blocks: Any) -> Estimate:
    """The estimate of a `Tumbling`'s or `Grouped`'s total, leaving out one block at a time.

    Events may depend on each other within a block, as long as the blocks are independent.

    >>> days = om.Grouped(om.Moments(order=1))
    >>> days.update_many(["mon", "mon", "tue", "tue", "wed", "wed"], [1, 1, 2, 2, 6, 6])
    >>> e = om.jackknife(days)
    >>> e.params, round(e.std_errors["mean"], 4)
    ({'mean': 3.0}, 1.5275)
    """
    if not issubclass(type(blocks), Stream):
        raise Error(f"jackknife needs a Tumbling or a Grouped, not {type(blocks).__name__}")
    filled = [(key, block) for key, block in blocks._blocks() if block.n]
    if len(filled) < 2:
        raise NotEnoughData(f"the jackknife needs 2 blocks with data, and has {len(filled)}")
    parts = [block for _, block in filled]
    total = _merged(parts)
    params = total._values()
    replicates = []
    others = all_but_one(parts)
    for key, _ in filled:
        try:
            values = next(others)._values()
        except Error as error:
            raise type(error)(f"without block {key!r}: {error}") from None
        replicates.append([values.get(name, math.nan) for name in params])
    cov = jackknife_cov(replicates)
    for i, name in enumerate(params):  # leaving out a block seldom moves these by a whole step
        if name in total._stepwise:
            cov[i, i] = np.fmax(cov[i, i], total._estimate().std_errors[name] ** 2)
    notes = [f"only {len(parts)} blocks, so the errors are themselves rough"] * (len(parts) < 10)
    return Estimate(
        f"{type(total).__name__}, jackknife",
        params,
        cov,
        total.n,
        dof=len(parts) - 1,
        ranges=total._ranges(),
        notes=notes,
        statistics={"blocks": len(parts)},
    )
