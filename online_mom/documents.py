"""A stream as bytes, and back into a template that the caller supplies."""

from typing import Any

from online_mom.contract import Contract, Part, check_descriptions
from online_mom.encoding import decode, encode
from online_mom.errors import Error, IncompatibleState, InvalidState


def dumps(obj: Contract) -> bytes:
    """The whole state of an accumulator, estimator or scope, as bytes that `loads` restores.

    >>> m = om.Moments()
    >>> m.update_many([3, 1, 20, 6, 5])
    >>> om.loads(om.dumps(m)).var
    45.2
    """
    if not isinstance(obj, Contract):
        raise Error(f"only accumulators, estimators and scopes are saved, not {type(obj).__name__}")
    with obj._state as state:
        return encode([obj._description(), state.dump()])


def parse(data: bytes | bytearray | memoryview) -> tuple[dict[str, Any], Any]:
    """The description and the state's data. A third part is the command line's own."""
    document = decode(data)
    parts = document if isinstance(document, tuple) else ()
    if not (len(parts) in (2, 3) and isinstance(parts[0], dict)):
        raise InvalidState("saved state is inconsistent: it is not a description and its data")
    return parts[0], parts[1]


def check_matches(like: Contract, description: dict[str, Any]) -> None:
    check_descriptions(decode(encode(like._description())), description)


def restore(like: Part, description: dict[str, Any], data: Any) -> Part:
    try:
        restored = like._reformed(description)
        check_matches(restored, description)
        restored._state.restore(data)
    except (InvalidState, IncompatibleState):
        raise
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
        raise InvalidState(f"saved state is inconsistent: {error}") from None
    return restored


def unpickle(cls: type[Part], settings: dict[str, Any], data: bytes) -> Part:
    """Pickles name this function, so it must stay where it is."""
    return restore(cls(**settings), *parse(data))
