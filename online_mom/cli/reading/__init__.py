"""Files as people save them: their formats, encodings, headers and rows."""

from .reader import Reader

__all__ = ["Reader"]
