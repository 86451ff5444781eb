"""A stream as bytes, and back. Loading runs no code but the library's own constructors."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from online_mom._kernels import Stream
from online_mom.errors import BadCall, Error, IncompatibleState, InvalidState
from online_mom.persistence.descriptions import check_descriptions, template_of, with_defaults
from online_mom.persistence.envelope import as_saved, decode, encode
from online_mom.persistence.upgrades import upgraded


class Document(NamedTuple):
    description: dict[str, Any]
    data: Any
    annex: Any = None  # the command line's own bookkeeping


def dumps(obj: Any) -> bytes:
    """The whole state of an accumulator, estimator or scope, as bytes that `loads` restores.

    >>> m = om.Moments()
    >>> m.update_many([3, 1, 20, 6, 5])
    >>> om.loads(om.dumps(m)).var
    45.2
    """
    if not isinstance(obj, Stream):
        raise Error(f"only accumulators, estimators and scopes are saved, not {type(obj).__name__}")
    return dumps_with(obj)


def dumps_with(obj: Any, *annex: Any) -> bytes:
    with obj._state as state:
        return encode([obj._description(), state.dump(), *annex])


def loads(data: bytes | bytearray | memoryview, like: Any = None) -> Any:
    """The object that `dumps` saved, bit for bit.

    One defined by user code needs `like`, a template with the same settings, which is not changed.

    >>> g = om.Gamma()
    >>> g.update_many([2, 3, 7])
    >>> om.loads(om.dumps(g)).params == g.params
    True
    """
    if not isinstance(data, bytes | bytearray | memoryview):
        raise BadCall(f"loads takes the bytes that dumps gave, not {data!r:.60}")
    return restored(parse(data), like)


def parse(data: bytes | bytearray | memoryview) -> Document:
    """The document, in the present format."""
    version, parts = decode(data)
    if not (isinstance(parts, tuple) and len(parts) in (2, 3) and isinstance(parts[0], dict)):
        raise InvalidState("saved state is inconsistent: it is not a description and its data")
    with _consistency():
        return Document(*upgraded(version, parts))


def restored(document: Document, like: Any = None) -> Any:
    description = document.description
    with _consistency():
        like = template_of(description) if like is None else like
        stream = like._reformed(description)
        check_descriptions(as_saved(stream._description()), with_defaults(description, stream))
        stream._state.restore(document.data)
    return stream


@contextmanager
def _consistency() -> Iterator[None]:
    """Damaged data can fail in any way, and all of those are `InvalidState`."""
    try:
        yield
    except (InvalidState, IncompatibleState):
        raise
    except (
        ValueError,
        TypeError,
        LookupError,
        ArithmeticError,
        AttributeError,
        RecursionError,
    ) as error:
        raise InvalidState(f"saved state is inconsistent: {error}") from None
