"""Bringing a document of an older format up to the present one, a version at a time.

A new setting or field whose default suits old data needs no step here: the reader supplies it.
"""

from typing import Any

from online_mom.persistence import format_1
from online_mom.persistence.envelope import VERSION

_STEPS = {1: format_1.to_format_2}  # from each version to the next


def upgraded(version: int, parts: tuple[Any, ...]) -> tuple[Any, ...]:
    for older in range(version, VERSION):
        parts = _STEPS[older](*parts)
    return parts
