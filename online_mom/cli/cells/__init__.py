"""The cells of a file or a feed, however they are spelt, as chunks of numbers, keys and times."""

from .chunks import Chunk, Chunker, Tally
from .file_options import Options
from .keys import Keys
from .numbers import Numbers
from .problems import Ambiguous, ReadError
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
    "Tally",
    "TimeColumn",
    "Times",
]
