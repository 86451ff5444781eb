"""What reading raises."""

import reprlib

from online_mom.errors import Error

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 60
shown = _SHORT.repr  # quoted, cut short, and with control characters escaped


class ReadError(Error):
    """A file, a row or a cell cannot be read.

    >>> from online_mom.cli.cells import Numbers
    >>> Numbers().one("abc")
    Traceback (most recent call last):
    online_mom.cli.cells.problems.ReadError: 'abc' is not a number
    """


class Ambiguous(ReadError):
    """There are two readings and nothing to choose by. Never skipped as a bad row.

    >>> from online_mom.cli.cells import Numbers
    >>> Numbers().one("1,234")
    Traceback (most recent call last):
    online_mom.cli.cells.problems.Ambiguous: '1,234' is ambiguous: give --decimal . or --decimal ,
    """
