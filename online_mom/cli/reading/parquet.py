"""Parquet: only the wanted columns are read."""

from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from .batch import Batch
from .names import match_column

_ROWS = 1 << 17


def read_parquet(file: IO[bytes], wanted: Sequence[str]) -> Iterator[Batch]:
    parquet = pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
    names = parquet.schema_arrow.names
    fields = {name: names[match_column(name, names)] for name in wanted}
    done = 0
    for rows in parquet.iter_batches(_ROWS, columns=list(set(fields.values())), use_threads=False):
        columns = {name: _plain(rows[field]) for name, field in fields.items()}
        lines = np.arange(len(rows)) + done + 1
        done += len(rows)
        yield Batch(columns, lines, unit="row", share=done / parquet.metadata.num_rows)


def _plain(cells: pa.Array) -> pa.Array:
    """One type of text, and times to the microsecond, as Python holds them."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if cells.type in (pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary()):
        return cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    if pa.types.is_duration(cells.type):
        return cells.cast(pa.duration("us"), safe=False)
    return cells
