"""Files as people save them, read as chunks of numbers, keys and times."""

from .chunks import Chunk, Chunker, Tally
from .file_options import Options
from .keys import Keys
from .names import match_column
from .numbers import Numbers
from .problems import Ambiguous, ReadError
from .reader import Reader
from .times import TimeColumn, Times
from .where import Comparison, Filter

__all__ = [
    "Ambiguous",
    "Chunk",
    "Chunker",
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
    "match_column",
]
