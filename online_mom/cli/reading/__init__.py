"""Files as people save them, and live feeds, read as chunks of numbers, keys and times."""

from .chunks import Chunk, Chunker, Tally
from .deliveries import TOPIC, Delivery, FeedReader
from .file_options import Options
from .keys import Keys
from .names import match_column
from .numbers import Numbers
from .problems import Ambiguous, ReadError
from .reader import Reader
from .times import TimeColumn, Times
from .where import Comparison, Filter

__all__ = [
    "TOPIC",
    "Ambiguous",
    "Chunk",
    "Chunker",
    "Comparison",
    "Delivery",
    "FeedReader",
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
