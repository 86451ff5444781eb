"""The compiled half of `Moments`: the readings that are wanted after every event."""

import cython
from cython import address, cclass, cfunc, double, final
from cython.cimports.libc.math import NAN, sqrt

from online_mom.errors import IncompatibleState

if not cython.compiled:
    from ..arithmetic.wide import Wide, minus, over, plus, rounded, times
    from ..states.sums import Sums
    from ..sums.readings import bessel_of, variance_of
    from ..sums.row import sums_of
    from .streams import Univariate


@cclass
class Statistics(Univariate):
    @cfunc
    @final
    @cython.inline
    def up_to(self, k: cython.int) -> Sums:
        sums = self.own()
        if sums.layout.order < k:
            raise IncompatibleState(f"moment {k} is not kept at order {sums.layout.order}")
        return sums

    @property
    def mean(self) -> float:
        """The weighted mean."""
        return self.own().mean(0)

    @property
    def var(self) -> float:
        """The variance, divided by n."""
        return self.up_to(2).variance(0)

    @property
    def std(self) -> float:
        """The square root of `var`."""
        return sqrt(self.up_to(2).variance(0))

    @property
    def sample_var(self) -> float:
        """`var` times n_eff / (n_eff - 1)."""
        sums = self.up_to(2)
        return sums.variance(0) * bessel_of(
            sums.row, address(sums.layout.shape), sums.layout.counts
        )

    @property
    def skew(self) -> float:
        """The third central moment over `std` cubed."""
        return standardised(self.up_to(3), 3)

    @property
    def kurtosis(self) -> float:
        """The fourth central moment over `var` squared, less 3."""
        return standardised(self.up_to(4), 4) - 3


@cfunc
@cython.exceptval(-1.5, check=True)
def standardised(sums: Sums, k: cython.int) -> double:
    """Moment 3 or 4 in standard deviations, from two halves that need not wait for each other."""
    sums.vouch(0, k)
    own, var = sums_of(sums.row, 1), variance_of(sums.row, address(sums.layout.shape), 0)
    offset = over(own[1], own[0])
    upper = minus(own[k], times(offset, times(own[k - 1], Wide(k, 0.0))))
    lower = times(own[1], Wide(k - 1.0, 0.0))
    if k == 4:
        lower = minus(times(own[2], Wide(6.0, 0.0)), times(offset, lower))
    moment = rounded(over(plus(upper, times(times(offset, offset), lower)), own[0]))
    return moment / var / (var if k == 4 else sqrt(var)) if var > 0 else NAN
