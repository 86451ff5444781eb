"""The moments of temperature and energy within each bin of temperature."""

from typing import NamedTuple, Self

import numpy as np

from online_mom._kernels import require

# Any inhabited place, in °C or °F. The usual codes for a failed sensor (-99, -127, 999.9, -9999)
# lie outside. With the finest resolution, this also bounds the number of bins.
COLDEST, HOTTEST = -90, 150
FINEST, COARSEST = 0.01, 20


class Bins(NamedTuple):
    """A column for each statistic, in rising order of temperature. `t` and `e` are means."""

    number: np.ndarray  # a bin starts at its number times the resolution
    n: np.ndarray
    weight: np.ndarray
    t: np.ndarray
    e: np.ndarray
    tt: np.ndarray
    te: np.ndarray
    ee: np.ndarray

    @classmethod
    def of(cls, table: np.ndarray, resolution: float) -> Self:
        """From those rows of the state's table that have weight."""
        table = table[table[:, 2] > 0]
        bins = cls(*table.T.take(table[:, 0].argsort(), axis=1))
        in_place = np.abs(bins.t - bins.number * resolution) <= 2 * resolution
        require((in_place & (np.abs(bins.t) <= HOTTEST + 1)).all(), "a bin is out of place")
        return bins

    @property
    def share(self) -> np.ndarray:
        return self.weight / self.weight.sum()

    def mean(self, values: np.ndarray) -> float:
        """The mean over events, from each bin's own. A constant comes back exactly."""
        return float(values[0] + self.share @ (values - values[0]))

    @property
    def energy_var(self) -> float:
        return self.mean((self.e - self.mean(self.e)) ** 2 + self.ee)
