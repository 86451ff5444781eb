"""Whether a baseline has seen the seasons and the weather that it is to predict."""

import calendar
from typing import Any

from online_mom._kernels import timed_cells
from online_mom.energy.sides import Side
from online_mom.errors import InfeasibleMoments
from online_mom.scopes.spans import SECOND, YEAR

MARGIN = 0.1  # of the baseline's range, by which a feature may pass it
NEAR = 21 * 86400 * SECOND  # within which a time of year counts as seen
TOLERATED = 0.1  # the share of the reporting period that may lie further out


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
    if None in cells:
        return grave, slight
    if _interleaved(
        *cells
    ):  # neither has a season to itself but by chance, which the errors allow for
        return [], grave + slight
    return grave + _unseen_months(*cells), slight


def _interleaved(*sides: Any) -> bool:
    firsts, lasts = zip(
        *((starts[0] + width, starts[-1]) for starts, width, _ in sides), strict=True
    )
    return min(lasts) > max(firsts)


def _unseen_months(before: Any, after: Any) -> list[str]:
    seen, asked = (starts + width // 2 for starts, width, _ in (before, after))
    apart = abs((asked[:, None] - seen + YEAR // 2) % YEAR - YEAR // 2).min(axis=1)
    unseen = apart > NEAR + before[1] // 2
    if after[2][unseen].sum() <= TOLERATED * after[2].sum():
        return []
    months = dict.fromkeys(asked[unseen].astype("M8[ns]").astype("M8[M]").astype(int) % 12)
    return [
        f"the baseline lacks the season of {', '.join(calendar.month_abbr[m + 1] for m in months)}"
    ]
