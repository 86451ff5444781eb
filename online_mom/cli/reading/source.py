"""Opening a file, and telling its format by its first bytes."""

import bz2
import contextlib
import csv
import gzip
import io
import lzma
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from ..cells.batch import Batch
from ..cells.file_options import Options
from ..cells.problems import ReadError
from .columnar import ARROW_FILE, ARROW_STREAM, PARQUET, read_columnar
from .delimited import read_delimited
from .encoding import OPENING
from .json_lines import read_json_lines
from .text import read_blocks

_WORKBOOKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {  # by a pattern for the first bytes
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd|\x50\x2a\x4d\x18": lambda file: pa.CompressedInputStream(file, "zstd"),
    rb"\x04\x22\x4d\x18": lambda file: pa.CompressedInputStream(file, "lz4"),
}


def files_in(path: str | os.PathLike[str]) -> list[str | os.PathLike[str]]:
    """The path, or all files under it but those that writers keep for themselves, as _SUCCESS."""
    if path == "-" or not os.path.isdir(path):
        return [path]
    if Path(path, "_delta_log").exists():
        raise ReadError(f"{path}: a Delta table keeps deleted rows in its files: export it first")
    entries = sorted(Path(path).iterdir())
    return [f for each in entries if not each.name.startswith(("_", ".")) for f in files_in(each)]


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
            stream: io.BufferedReader = io.BufferedReader(counter, OPENING)
            zipped = next((magic for magic in _UNPACKERS if re.match(magic, stream.peek())), None)
            if zipped:
                stream = io.BufferedReader(_Counter(_UNPACKERS[zipped](stream)), OPENING)
            opening = stream.peek()
            if opening.startswith(ARROW_STREAM):
                batches = read_columnar(stream, opening, self._path, wanted)
            elif opening.startswith((PARQUET, ARROW_FILE, *_WORKBOOKS)):
                if zipped or self.size is None:  # these formats are read from the end
                    file = stack.enter_context(tempfile.TemporaryFile())
                    shutil.copyfileobj(stream, file)
                file.seek(0)
                if opening.startswith(_WORKBOOKS):
                    from .workbook import read_workbook

                    batches = read_workbook(file, wanted, options.sheet)
                else:
                    batches = read_columnar(file, opening, self._path, wanted)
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
        named_json = re.search(r"\.(jsonl?|ndjson)(\.(gz|bz2|xz|zst|lz4))?$", self._path.lower())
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
            reason = getattr(error, "reason", error)
            raise ReadError(
                f"{self.name}: {reason}: the text is cut short, or needs another --encoding"
            ) from None
        except (
            OSError,
            EOFError,
            csv.Error,
            zlib.error,
            lzma.LZMAError,
            pa.ArrowException,
        ) as error:
            raise ReadError(f"{self.name}: {getattr(error, 'strerror', None) or error}") from None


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
