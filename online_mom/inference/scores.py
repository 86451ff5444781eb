"""The score interval of a mean: every mean that is near enough by its own standard error."""

import math

from online_mom.inference.estimate import Interval, t_quantile


def score_interval(
    mean: float, n: float, dof: float, level: float, linear: float = 1.0, quadratic: float = -1.0
) -> Interval:
    """An event's variance is `linear * m + quadratic * m**2`. By default this is Wilson's.

    Unlike a multiple of the error, it has a width at a share of 0 or 1.
    """
    reach = t_quantile(level, dof) ** 2 / n
    a, b = 1 - reach * quadratic, mean + reach * linear / 2
    far = b + math.sqrt(max(b * b - a * mean * mean, 0))
    # The roots of a m² - 2 b m + mean². Rounding must not shut the estimate out.
    return min(mean * mean / far, mean), max(far / a if a > 0 else math.inf, mean)
