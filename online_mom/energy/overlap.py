"""Whether a baseline has seen the seasons and the weather that it is to predict."""

import calendar
import math
from typing import Any

import numpy as np

from online_mom._kernels import timed_cells
from online_mom.energy.sides import TOLERATED, Side
from online_mom.errors import InfeasibleMoments
from online_mom.scopes.spans import SECOND, YEAR

MARGIN = 0.1  # of the baseline's range, by which a feature may pass it
NEAR = 21 * 86400 * SECOND  # within which a time of year counts as seen


def shortfalls(before: Side, after: Side) -> tuple[list[str], list[str]]:
    """What the baseline lacks: first what bars a result, and then what is only worth a note."""
    grave: list[str] = []
    slight: list[str] = []
    for name in before.features(after):
        if name not in before.sums.names:
            raise InfeasibleMoments(f"the baseline has no feature {name!r}")
        known, asked = before.summary(name), after.summary(name)
        low, high = known["min"], known["max"]
        if asked["min"] < low or asked["max"] > high:
            margin = MARGIN * (high - low)
            far = after.share_outside(name, low - margin, high + margin) > TOLERATED
            (grave if far else slight).append(
                f"reporting {name} runs from {asked['min']:g} to {asked['max']:g}, outside the "
                f"baseline's {low:g} to {high:g}"
            )
    cells = [timed_cells(side.blocks) for side in (before, after)]
    times = before.unseen_times(after)
    if None in cells:
        return times + grave, slight
    _check_paces(cells, before.totals(after))
    if _interleaved(
        *cells
    ):  # neither has a season to itself but by chance, which the errors allow for
        return times, grave + slight
    return times + grave + _unseen_months(*cells), slight


def _check_paces(cells: Any, totals: np.ndarray) -> None:
    """Readings that come more often are each smaller, which must not pass for savings."""
    old, new = (
        np.quantile(weights, 0.75)
        / max(width, np.median(np.diff(starts)) if len(starts) > 1 else 0)
        for starts, width, weights in cells
    )
    (_, predicted, used), pace = totals, new / old
    if (
        predicted > 0 < used
        and abs(math.log(pace)) > 0.5
        and abs(math.log(pace * used / predicted)) < abs(math.log(pace)) / 2
    ):
        raise InfeasibleMoments(
            f"the reporting readings come {pace:.2g} times as often as the baseline's, and each is "
            f"{used / predicted:.2g} times as large: sum both to the same interval"
        )


def _interleaved(*sides: Any) -> bool:
    firsts, lasts = zip(
        *((starts[0] + width, starts[-1]) for starts, width, _ in sides), strict=True
    )
    return min(lasts) > max(firsts)


def _unseen_months(before: Any, after: Any) -> list[str]:
    seen, asked = (starts + width // 2 for starts, width, _ in (before, after))
    apart = abs((asked[:, None] - seen + YEAR // 2) % YEAR - YEAR // 2).min(axis=1)
    spacing = np.median(np.diff(seen)) if len(seen) > 1 else 0  # a bill covers the time to the next
    unseen = apart > max(NEAR, 0.6 * spacing + after[1]) + before[1] // 2
    if after[2][unseen].sum() <= TOLERATED * after[2].sum():
        return []
    months = dict.fromkeys(asked[unseen].astype("M8[ns]").astype("M8[M]").astype(int) % 12)
    return [
        f"the baseline lacks the season of {', '.join(calendar.month_abbr[m + 1] for m in months)}"
    ]
