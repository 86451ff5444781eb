"""Users' text, made harmless to print."""

import re

import click

# Control characters, line separators, marks that reverse the text, and halves of characters.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(value: object) -> str:
    r"""The text, with whatever a terminal would obey spelled out.

    >>> print(printable("\x1b[2Jcafé"))
    \x1b[2Jcafé
    """
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def warn(message: object) -> None:
    click.echo(printable(message), err=True)
