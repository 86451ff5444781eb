"""Parquet and Arrow IPC, with the columns that the names of their folders hold."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import IO
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from ..cells.batch import Batch
from ..cells.rule import plain
from .names import match_column

PARQUET, ARROW_FILE, ARROW_STREAM = b"PAR1\x15", b"ARROW1\0", b"\xff\xff\xff\xff"
_ROWS = 1 << 17


def read_columnar(
    file: IO[bytes], opening: bytes, path: str, wanted: Sequence[str]
) -> Iterator[Batch]:
    total = None
    if opening.startswith(PARQUET):
        from pyarrow.parquet import ParquetFile

        parquet = ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        own, total = parquet.schema_arrow.names, parquet.metadata.num_rows
    elif opening.startswith(ARROW_FILE):
        ipc = pa.ipc.open_file(file)
        own, batches = ipc.schema.names, map(ipc.get_batch, range(ipc.num_record_batches))
    else:
        batches = stream = pa.ipc.open_stream(file)
        own = stream.schema.names
    partitions = {name: value for name, value in _partitions(path) if name not in own}
    names = [*own, *partitions]
    fields = {name: names[match_column(name, names)] for name in wanted}
    if total is not None:
        used = list(set(fields.values()) - set(partitions))
        batches = parquet.iter_batches(_ROWS, columns=used, use_threads=False)
    done = 0
    for rows in batches:
        columns = {
            name: pa.repeat(partitions[f], len(rows)) if f in partitions else plain(rows[f])
            for name, f in fields.items()
        }
        lines = np.arange(len(rows)) + done + 1
        done += len(rows)
        yield Batch(columns, lines, unit="row", share=done / total if total else None)


def _partitions(path: str) -> Iterator[tuple[str, pa.Scalar]]:
    """Folders such as site=007, as Hive and Spark write them. The values stay text."""
    for name, sign, value in (folder.partition("=") for folder in PurePath(path).parent.parts):
        if sign:
            text = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            yield unquote(name), pa.scalar(text, pa.string())
