"""What every format hands to the reader."""

from dataclasses import dataclass, field

import numpy as np

from .rule import Column, Faults


@dataclass
class Batch:
    """Some rows of a file, their cells not yet read."""

    columns: dict[str, Column]  # by the name that the user typed
    lines: np.ndarray  # where each row starts
    broken: Faults = field(default_factory=dict)  # rows with no cells to offer, by line
    suspect: Faults = field(default_factory=dict)  # rows that are bad unless filtered out, by row
    # Columns with merged cells filled in. A key or a time holds for each row; a number counts once.
    spread: dict[str, Column] = field(default_factory=dict)
    unit: str = "line"  # what `lines` counts
    delimiter: str | None = None
    share: float | None = None  # of the file so far, where bytes read do not tell
