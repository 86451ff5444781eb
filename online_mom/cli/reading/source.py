"""Opening a file, and telling its format by its first bytes."""

import contextlib
import csv
import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import IO, Any

import pyarrow as pa

from .batch import Batch
from .delimited import read_delimited
from .json_lines import read_json_lines
from .options import Options
from .parquet import read_parquet
from .problems import ReadError
from .text import read_blocks
from .workbook import read_workbook

_OPENING = 1 << 20  # bytes by which the encoding is judged
_GZIP, _PARQUET, _WORKBOOKS = b"\x1f\x8b", b"PAR1\x15", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


class Source:
    """A path, or "-" for standard input."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = os.fspath(path)
        self.name = "standard input" if self._path == "-" else self._path
        self.done = 0  # bytes
        self.size = None  # of a pipe
        if self._path != "-":
            with self._explained():
                size = os.stat(path).st_size
            self.size = size if os.path.isfile(path) else None

    def batches(self, wanted: Sequence[str], options: Options) -> Iterator[Batch]:
        with self._explained(), contextlib.ExitStack() as stack:
            file: Any = sys.stdin.buffer
            if self._path != "-":
                file = stack.enter_context(open(self._path, "rb"))
            counter = _Counter(file)
            stream: io.BufferedReader = io.BufferedReader(counter, _OPENING)
            if zipped := stream.peek().startswith(_GZIP):
                stream = io.BufferedReader(_Counter(gzip.GzipFile(fileobj=stream)), _OPENING)
            opening = stream.peek()
            if opening.startswith((_PARQUET, *_WORKBOOKS)):
                if zipped or self.size is None:  # these formats are read from the end
                    file = stack.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(stream, file)
                batches = _read_binary(file, opening, wanted, options)
            else:
                batches = self._read_text(stream, wanted, options)
            for batch in batches:
                self.done = (
                    round(self.size * batch.share) if self.size and batch.share else counter.n
                )
                yield batch
            self.done = self.size or counter.n

    def _read_text(
        self, stream: io.BufferedReader, wanted: Sequence[str], options: Options
    ) -> Iterator[Batch]:
        blocks = read_blocks(stream, options.encoding)
        top = next(blocks, None)
        if top is None:
            raise ReadError("the file is empty")
        start = b"".join(top.data[:1000].split())
        if start.startswith(b'[{"'):
            raise ReadError("this is one JSON array: write one object a line, as jq -c '.[]' does")
        named_json = self._path.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson"))
        if named_json or start.startswith(b'{"'):
            return read_json_lines(chain([top], blocks), wanted)
        return read_delimited(chain([top], blocks), wanted, options.delimiter)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ReadError as error:
            raise type(error)(f"{self.name}: {error}") from None
        except UnicodeError as error:
            raise ReadError(f"{self.name}: {error}: give --encoding") from None
        except (OSError, EOFError, csv.Error, zlib.error, pa.ArrowException) as error:
            raise ReadError(f"{self.name}: {getattr(error, 'strerror', None) or error}") from None


def _read_binary(
    file: IO[bytes], opening: bytes, wanted: Sequence[str], options: Options
) -> Iterator[Batch]:
    file.seek(0)
    if opening.startswith(_PARQUET):
        return read_parquet(file, wanted)
    return read_workbook(file, wanted, options.sheet)


class _Counter(io.RawIOBase):
    """Counts the bytes read. Each read is a full one, so a slow pipe can be peeked at too."""

    def __init__(self, file: io.BufferedIOBase) -> None:
        self._file = file
        self.n = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(buffer)
        self.n += count
        return count
