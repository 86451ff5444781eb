"""Finding a column by the name that the user typed."""

from collections.abc import Sequence

from ..cells.keys import folded
from ..cells.problems import Ambiguous, ReadError, shown

_LISTED = 100


def match_column(name: str, names: Sequence[str]) -> int:
    """The position of `name`: as spelled, or else in any case and spacing, or as #1, #2, ...

    >>> match_column("temp_f", ["Date", " Temp F "])
    1
    """
    found = positions(name, names)
    if not found:
        listed = [shown(other) for other in names if other.strip()]
        more = f" and {len(listed) - _LISTED} more" if len(listed) > _LISTED else ""
        raise ReadError(f"no column {shown(name)}; there are {', '.join(listed[:_LISTED])}{more}")
    if len(found) > 1:
        places = " and ".join(f"{at + 1} ({shown(names[at])})" for at in found)
        choices = " or ".join(f"'#{at + 1}'" for at in found)
        raise Ambiguous(f"{shown(name)} matches columns {places}: give its position, {choices}")
    return found[0]


def positions(name: str, names: Sequence[str]) -> list[int]:
    exact = [at for at, other in enumerate(names) if other.strip() == name.strip()]
    wanted = folded(name)
    alike = exact or [at for at, other in enumerate(names) if folded(other) == wanted]
    return alike or [at for at in range(len(names)) if name == f"#{at + 1}"]
