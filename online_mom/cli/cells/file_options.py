"""What the user can say about a file."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, kw_only=True)
class Options:
    """One field for each flag of the same name. None leaves the matter to the file.

    >>> Options(decimal=",").decimal
    ','
    """

    missing: tuple[str, ...] = ()
    source_tz: str | None = None
    decimal: Literal[".", ","] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    duration: Literal["mm:ss", "hh:mm"] | None = None
    time_unit: Literal["s", "ms", "us", "ns", "excel", "yyyymmdd"] | None = None
    delimiter: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    skip_bad: bool = False
