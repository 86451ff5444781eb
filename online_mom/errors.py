"""Everything that the library raises about data and states."""

NO_DATA = "no data"  # the reason that an empty state gives


class Error(ValueError):
    """The base of every error here.

    >>> issubclass(om.Error, ValueError)
    True
    """


class UnknownKey(Error, KeyError):
    """There is no such group, interval, variable or reading.

    >>> om.Grouped(om.Moments())["sales"]
    Traceback (most recent call last):
    online_mom.errors.UnknownKey: ...
    """

    __str__ = Error.__str__  # a KeyError would put the message in quotes


class BadCall(Error, TypeError):
    """A call has too many arguments, too few, or one of the wrong kind.

    >>> om.Grouped(om.Moments()).update(120)
    Traceback (most recent call last):
    online_mom.errors.BadCall: ...
    """


class InvalidObservation(Error):
    """An event cannot be used. The state is as it was.

    >>> om.Moments().update_many([1.0, float("inf")])
    Traceback (most recent call last):
    online_mom.errors.InvalidObservation: inf at position 1 is not finite
    """


class NoFit(Error):
    """There is no answer on these data. It is the base of the three errors that say why.

    >>> try:
    ...     om.Gamma().params
    ... except om.NoFit as reason:
    ...     print(reason)
    no data
    """


class PrecisionLost(InvalidObservation, NoFit):
    """The sums do not hold the digits that an answer needs.

    >>> m = om.Moments()
    >>> m.update_many([1, 2, 4, 1e12])
    >>> m.revert(1e12)
    Traceback (most recent call last):
    online_mom.errors.PrecisionLost: ...
    """


class IncompatibleState(Error):
    """Two states cannot be merged, or a state does not suit its reader.

    >>> om.Moments(2) + om.Moments(4)
    Traceback (most recent call last):
    online_mom.errors.IncompatibleState: order differs: 2 and 4
    """


class InvalidState(Error):
    """Saved state is damaged, foreign or too new.

    >>> om.loads(b"a,b,c")
    Traceback (most recent call last):
    online_mom.errors.InvalidState: ...
    """


class NotEnoughData(NoFit):
    """The fit needs more events.

    >>> om.Gamma().params
    Traceback (most recent call last):
    online_mom.errors.NotEnoughData: ...
    """


class InfeasibleMoments(NoFit):
    """No member of the model has the moments that were observed.

    >>> g = om.Gamma()
    >>> g.update_many([3, 3, 3])
    >>> g.params
    Traceback (most recent call last):
    online_mom.errors.InfeasibleMoments: ...
    """
