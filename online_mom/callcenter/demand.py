"""Service over days whose arrival rate differs."""

from collections.abc import Callable

import numpy as np
from scipy import special

from online_mom.callcenter.erlang import Service

# The tanh-sinh rule on (0, 1). Its nodes crowd at the ends, where service changes fastest.
_STEPS = np.linspace(-3, 3, 73)
_NODES = special.expit(np.pi * np.sinh(_STEPS))
_WEIGHTS = np.cosh(_STEPS) * _NODES * _NODES[::-1]
_WEIGHTS /= _WEIGHTS.sum()


def over_days(
    queue: Callable[[int, float], Service], spread: float, agents: int, load: float
) -> Service:
    """The mean over callers, when each day's load is gamma with a squared CV of `spread`."""
    shape, scale = 1 / spread + 1, load * spread  # the 1: busy days hold more of the callers
    calm = special.gammainc(shape, agents / scale)
    rushed = special.gammaincc(shape, agents / scale)
    loads = scale * np.concatenate(
        [special.gammaincinv(shape, calm * _NODES), special.gammainccinv(shape, rushed * _NODES)]
    )
    weights = np.concatenate([calm * _WEIGHTS, rushed * _WEIGHTS])
    kept = weights > 1e-30
    days = [queue(agents, own) for own in loads[kept].tolist()]
    return Service(*np.average(days, axis=0, weights=weights[kept]).tolist())
