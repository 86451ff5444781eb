"""Simulated meters."""

import numpy as np

TRUTHS = {
    "2P": lambda t: 900 - 6 * t,
    "3PH": lambda t: 300 + 8 * np.maximum(55 - t, 0),
    "3PC": lambda t: 300 + 12 * np.maximum(t - 62, 0),
    "4P": lambda t: 300 + 9 * np.maximum(58 - t, 0) - 2 * np.maximum(t - 58, 0),
    "5P": lambda t: 300 + 8 * np.maximum(48 - t, 0) + 12 * np.maximum(t - 68, 0),
}


def meter(size, shape="5P", noise=15.0, seed=0):
    """A year's temperatures in °F as the feature "T", and the energy."""
    rng = np.random.default_rng(seed)
    t = 57 - 20 * np.cos(np.linspace(0, 2 * np.pi, size)) + rng.normal(0, 7, size)
    return {"T": t}, TRUTHS[shape](t) + rng.normal(0, noise, size)
