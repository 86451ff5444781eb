"""Simulated data on which one-pass formulas lose their digits: (values, weights) by name."""

import numpy as np


def cases(size=20_000):
    rng = np.random.default_rng(1)
    skewed = rng.gamma(2.0, 1.0, size)
    ones = np.ones(size - 1)
    return {
        "offset 1e9": (1e9 + skewed, None),
        "first value 1e6 times the rest": (np.append(1e6, skewed[1:]), None),
        "drifting": (np.linspace(0, 1e3, size) ** 2 + skewed, None),
        "first weight 1e-20": (np.append(1e4, skewed[1:]), np.append(1e-20, ones)),
        "last weight 1e17": (skewed, np.append(ones, 1e17)),
        "random weights, offset 1e9": (1e9 + skewed, rng.lognormal(0, 3, size)),
        "float32": ((1e3 + skewed).astype(np.float32), None),
        "scale 1e-30": (1e-30 * skewed, None),
        "scale 1e30": (1e30 * skewed, None),
        "few distinct values": (0.1 * rng.poisson(0.3, size), None),
    }
