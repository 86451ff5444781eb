"""Noticing that a column which is said to be a register keeps falling."""

from dataclasses import dataclass
from typing import Any

import numpy as np

_FEWEST = 12  # falls
_SHARE = 0.3  # of the changes. A register that is reset at every fourth reading falls less often.
_ROUNDING = 0.99

NO_REGISTER = (
    "the readings keep falling, so they are not one meter's running total: "
    "leave out --counter, or tell several meters apart with --by"
)


@dataclass(slots=True)
class Falls:
    falls: int = 0
    changes: int = 0

    def add(self, before: Any, after: Any) -> None:
        """Of two readings, or of arrays. A 0 may be a glitch, and a slight fall a rounding."""
        changed = (before > 0) & (after > 0) & (after != before)
        self.changes += int(np.count_nonzero(changed))
        self.falls += int(np.count_nonzero(changed & (after < _ROUNDING * before)))

    @property
    def are_too_many(self) -> bool:
        return self.falls >= max(_FEWEST, _SHARE * self.changes)
