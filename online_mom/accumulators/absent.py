"""What a reader must be told of events that lacked a variable."""

from typing import Any

from online_mom._kernels import ABSENT_IS_ZERO, NamedSums
from online_mom.errors import NotEnoughData


def absent_of(state: NamedSums) -> int | None:
    return 0 if state.absence_rule() == ABSENT_IS_ZERO else None


def check_few_lacking(state: NamedSums) -> None:
    if state.mostly_lacking():
        raise NotEnoughData(
            f"most events were skipped, {state.n_lacking:,} in all, as they lacked a variable: "
            "if an absent one means 0, as in sparse counts, pass absent=0"
        )


def notes_on_absence(state: NamedSums) -> list[str]:
    names = [] if absent_of(state) == 0 else sorted(map(repr, state.filled_in()))
    late = f"{', '.join(names)} turned up late, and counted as 0 in the events before"
    return [late] if names else []


def settled_names(state: NamedSums, target: Any) -> tuple[Any, ...] | None:
    """The variables, or None if more are to be expected: before any data, or among indicators."""
    measured = {target, *state.measured_beyond(())}
    return (
        state.names
        if state.sums.n and measured.issuperset(state.names) and absent_of(state) is None
        else None
    )
