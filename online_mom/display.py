"""Values as text for people, in which nothing is ever taken for markup or a command."""

import html
import re
from collections.abc import Iterable
from datetime import datetime
from typing import Any

# Control characters, line separators, marks that reverse the text, and halves of characters.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    r"""The text, with whatever a terminal would obey spelled out.

    >>> print(printable("\x1b[2Jcafé"))
    \x1b[2Jcafé
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def shown(value: Any) -> str:
    """Short text for a person, with no control characters in it."""
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if text.isprintable() else repr(text)


def html_table(caption: str, rows: Iterable[Iterable[Any]]) -> str:
    lines = ("".join(f"<td>{html.escape(shown(cell))}</td>" for cell in row) for row in rows)
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table><caption>{html.escape(caption)}</caption>{body}</table>"


def key_text(key: Any) -> str:
    """A key as a person would write it."""
    if isinstance(key, tuple):
        return ", ".join(map(key_text, key))
    if isinstance(key, datetime) and not (key.second or key.microsecond):
        return key.isoformat(" ", "minutes")
    if isinstance(key, float):
        return repr(key).removesuffix(".0")
    return "(empty)" if key is None else str(key)
