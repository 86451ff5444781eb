import math
from types import SimpleNamespace

import pytest

from online_mom.cli.cells import Options
from online_mom.cli.reading import Reader, text


@pytest.fixture
def read(tmp_path):
    """Save the content, read it, and return each column as a list with None for missing."""

    def read(
        content, numbers=("x",), keys=(), times=(), where=(), name="data.csv", clock=None, **options
    ):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        roles = {"numbers": numbers, "keys": keys, "times": times, "clock": clock}
        reader = Reader([path], **roles, where=where, options=Options(**options))
        chunks = list(reader)
        columns = {n: [v for c in chunks for v in c.numbers[n].tolist()] for n in numbers}
        columns = {n: [None if math.isnan(v) else v for v in vs] for n, vs in columns.items()}
        columns |= {n: [v for c in chunks for v in c.keys[n].to_pylist()] for n in keys}
        columns |= {n: [v for c in chunks for v in c.times[n].values.tolist()] for n in times}
        lines = [line for chunk in chunks for line in chunk.lines.tolist()]
        return SimpleNamespace(**columns, lines=lines, tally=reader.tally, chunks=chunks)

    return read


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(text, "BLOCK", 64)
