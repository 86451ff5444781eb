"""The bytes of saved state: a magic number, a version, MessagePack and a checksum."""

import zlib
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from zoneinfo import ZoneInfo

import msgpack
import numpy as np

from online_mom.errors import Error, InvalidState

MAGIC = b"\x89MOM"
VERSION = 2

_INTEGER, _DATE, _DATETIME, _TIME, _SPAN, _DECIMAL = range(1, 7)


def _extension(value: Any) -> Any:
    """What MessagePack has no type for travels as ASCII text under an extension code."""
    if isinstance(value, np.number | np.bool_ | np.str_):
        return value.item()
    if isinstance(value, int):
        code, text = _INTEGER, f"{value:x}"
    elif isinstance(value, datetime):
        code, text = _DATETIME, f"{value.isoformat()} {getattr(value.tzinfo, 'key', None) or ''}"
    elif isinstance(value, date | time):
        code, text = _DATE if isinstance(value, date) else _TIME, value.isoformat()
    elif isinstance(value, timedelta):
        code, text = _SPAN, str(value // timedelta(microseconds=1))
    elif isinstance(value, Decimal):
        code, text = _DECIMAL, str(value)
    else:
        raise Error(f"a {type(value).__name__} cannot be saved: use text, numbers, dates or tuples")
    return msgpack.ExtType(code, text.strip().encode("ascii"))


def _datetime(text: str) -> datetime:
    stamp, _, zone = text.partition(" ")
    moment = datetime.fromisoformat(stamp)
    return moment.replace(tzinfo=ZoneInfo(zone)) if zone else moment


_READERS: dict[int, Any] = {
    _INTEGER: lambda text: int(text, 16),
    _DATE: date.fromisoformat,
    _DATETIME: _datetime,
    _TIME: time.fromisoformat,
    _SPAN: lambda text: timedelta(microseconds=int(text)),
    _DECIMAL: Decimal,
}


def _packed(value: Any) -> bytes:
    return msgpack.packb(value, default=_extension, unicode_errors="surrogatepass")


def _unpacked(body: Any) -> Any:
    return msgpack.unpackb(
        body,
        use_list=False,
        unicode_errors="surrogatepass",
        ext_hook=lambda code, text: _READERS[code](text.decode("ascii")),
    )


def as_saved(value: Any) -> Any:
    """The value as it would come back from a file."""
    return _unpacked(_packed(value))


def encode(document: Any) -> bytes:
    body = _packed(document)
    head = MAGIC + bytes([VERSION])
    return b"".join([head, body, zlib.crc32(body, zlib.crc32(head)).to_bytes(4, "little")])


def decode(data: bytes | bytearray | memoryview) -> tuple[int, Any]:
    """The version of the format, and the document with every array as a tuple."""
    view = memoryview(data)
    if not MAGIC.startswith(view[:4]):
        raise InvalidState("this is not saved state of online_mom: it starts with other bytes")
    if len(view) < 10:
        raise InvalidState(f"saved state is truncated: it has only {len(view)} bytes")
    if zlib.crc32(view[:-4]) != int.from_bytes(view[-4:], "little") and view[4] <= VERSION:
        raise InvalidState("saved state is truncated or corrupted: its checksum does not match")
    if not 1 <= view[4] <= VERSION:
        raise InvalidState(
            f"saved state has format version {view[4]}, and this release reads up to {VERSION}: "
            "if it comes from a newer release, upgrade online-mom"
        )
    body = view[5:-4]
    try:
        # Skipping allocates nothing, and shows that every declared size is really there.
        scout = msgpack.Unpacker(max_buffer_size=len(body))
        scout.feed(body)
        scout.skip()
        return view[4], _unpacked(body)
    except msgpack.OutOfData:
        raise InvalidState("saved state declares a size larger than its data") from None
    except msgpack.StackError:
        raise InvalidState("saved state is nested too deeply") from None
    except (ValueError, KeyError, ArithmeticError, OSError, TypeError) as error:
        raise InvalidState(f"saved state is malformed: {error!r}") from None
