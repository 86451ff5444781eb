"""Files as people save them, read as chunks of numbers, keys and times."""

from .errors import Ambiguous, ReadError
from .json_lines import json_object
from .keys import Keys
from .names import match_column
from .numbers import Numbers
from .options import Options
from .reader import Chunk, Reader, Tally
from .times import TimeColumn, Times
from .where import Comparison, Filter

__all__ = [
    "Ambiguous",
    "Chunk",
    "Comparison",
    "Filter",
    "Keys",
    "Numbers",
    "Options",
    "ReadError",
    "Reader",
    "Tally",
    "TimeColumn",
    "Times",
    "json_object",
    "match_column",
]
