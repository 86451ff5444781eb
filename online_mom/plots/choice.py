"""Which picture suits an object."""

from typing import Any

from matplotlib.figure import Figure

from online_mom.accumulators.local_moments import LocalMoments
from online_mom.energy import ChangePoint
from online_mom.errors import Error, NotEnoughData
from online_mom.families.best_fit import BestFit
from online_mom.families.family import Family
from online_mom.inference.estimate import Estimate
from online_mom.plots.density import density
from online_mom.plots.histogram import histogram
from online_mom.plots.parameters import over_time, side_by_side
from online_mom.plots.scatter import energy_curve, line
from online_mom.regression.linear import LinearRegression
from online_mom.reports.fits import Fit, fits_of, key_titles


def figure_of(obj: Any, data: Any, x: str | None, y: str | None) -> Figure:
    subject = " on ".join(filter(None, [y, x]))
    if isinstance(obj, Estimate):
        return side_by_side([Fit((), obj.n, 0, obj, "ok")], obj.model, subject)
    levels, fits, model = key_titles(obj), fits_of(obj), type(obj._leaf).__name__
    if not any(fit.estimate for fit in fits):
        raise NotEnoughData(f"there is no fit to draw: {fits[0].status if fits else 'no data'}")
    if levels and data is not None:
        raise Error("data is drawn under one fit: pass a single group, or the total()")
    if "start" in levels:
        return over_time(fits, levels.index("start"), model, subject)
    if not levels:
        plain = obj._plain()
        if isinstance(plain, Family | BestFit):
            return density(plain, data, x)
        if isinstance(plain, LocalMoments):
            return histogram(plain, x)
        if isinstance(plain, ChangePoint):
            return energy_curve(plain, data, x, y)
        if isinstance(plain, LinearRegression) and len(plain.params) - plain.intercept == 1:
            return line(plain, data, x, y)
    return side_by_side(fits, model, subject)
