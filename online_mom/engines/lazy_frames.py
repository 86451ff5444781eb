"""Frames on this machine, which are read a chunk at a time unless they are in memory."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from functools import lru_cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from online_mom.accumulators.inputs import dtype_of
from online_mom.engines.key_types import Drift, arrow_types, key_array
from online_mom.engines.local import Recipe
from online_mom.errors import Error, InvalidObservation, InvalidState
from online_mom.indexes import has

if TYPE_CHECKING:
    from online_mom.engines.estimate_rows import Rows

CHUNK_ROWS = 1 << 21
CHUNK_BYTES = 1 << 26
_LIBRARIES = ("duckdb", "narwhals", "pandas", "polars", "pyarrow")
_ACCEPTED = (
    "a data frame, a dict of columns, a list of records, a polars LazyFrame, a DuckDB relation, "
    "an Arrow dataset or reader, an iterable of frames, or a Dask or Spark frame"
)


def aggregate(frame: Any, recipe: Recipe) -> Any:
    if _library(frame) == "narwhals" and has(frame, "collect"):
        frame = frame.to_native()
    if reader := _reader_of(frame):
        with closing(reader(frame, recipe)) as chunks:
            return _fed_while_reading(recipe, chunks)
    if _is_frame(frame):
        return recipe.feed(_only_stream(recipe), frame)
    if not _has_items(frame):
        raise InvalidObservation(f"expected {_ACCEPTED}, not {_named(frame)}")
    items = iter(frame)
    first = next(items, None)
    if first is None:
        return _only_stream(recipe)
    if not _is_chunk(first, recipe):
        return recipe.feed(_only_stream(recipe), [first, *items])
    # These are fed in turn, because a generator may fill the same arrays again.
    stream, drift = _only_stream(recipe), Drift(recipe.roles["by"])
    for number, chunk in enumerate(chain([first], items)):
        try:
            if not (isinstance(chunk, Mapping) or _is_chunk(chunk, recipe)):
                raise InvalidObservation(f"expected a frame like the first, not {_named(chunk)}")
            for part in reader(chunk, recipe) if (reader := _reader_of(chunk)) else [chunk]:
                recipe.feed(stream, part)
                drift.check(part)
        except (InvalidObservation, InvalidState) as error:
            raise type(error)(f"in chunk {number}, {error}") from None
    return stream


def estimates(frame: Any, rows: "Rows") -> Any:
    """A frame of polars or pandas for those, and an Arrow table for anything else."""
    import pyarrow as pa

    from online_mom.engines.estimate_rows import START

    recipe, library = rows.recipe, _library(frame)
    keys, table = rows.of_groups(rows.flattened(aggregate(frame, recipe)))
    by = recipe.roles["by"]
    types = arrow_types(frame, library, by + recipe.roles["t"]) if _has_schema(frame) else {}
    starts = types.get(recipe.t)
    if rows.has_intervals and starts is not None and starts != pa.null():
        types[START] = rows.start_type(starts)
    for i, (name, column) in enumerate(keys.items()):
        table = table.add_column(i, str(name), key_array(name, column, types.get(name)))
    if library == "polars":
        import polars

        schema = frame.collect_schema()
        lost = [name for name in by if schema[name] == polars.Enum or schema[name].is_integer()]
        return polars.DataFrame(table).cast({name: schema[name] for name in lost})
    return table.to_pandas(integer_object_nulls=True) if library == "pandas" else table


def _only_stream(recipe: Recipe) -> Any:
    """With no other shard beside it, it may share the recipe's settings, which saves a clone."""
    return recipe.empty._around(recipe.empty._state.blank())


def _has_schema(frame: Any) -> bool:
    return bool(_reader_of(frame)) or has(frame, "columns")


def _library(frame: Any) -> str:
    kind: type = type(frame)
    return _library_of(kind)


@lru_cache(256)
def _library_of(kind: type) -> str:
    """The package that a class comes from, or the class that it extends."""
    packages = [cls.__module__.partition(".")[0].lstrip("_") for cls in kind.__mro__]
    return next((name for name in packages if name in _LIBRARIES), packages[0])


def _named(value: Any) -> str:
    plain = _library(value) == "builtins"
    return f"{value!r:.60}" if plain else f"a {type(value).__name__} of {_library(value)}"


def _is_frame(value: Any) -> bool:
    """Whether this is in memory, and has columns."""
    if isinstance(value, np.ndarray):
        return True
    if has(value, "execute") or has(value, "collect") or _is_one_column(value):
        return False
    return hasattr(value, "columns") or hasattr(value, "items")


def _is_one_column(value: Any) -> bool:
    """A column of structs or of objects may hold whole records."""
    dtype = None if has(value, "columns") else dtype_of(value)
    return dtype is not None and not str(dtype).lower().startswith(("struct", "object"))


def _has_items(value: Any) -> bool:
    """Whether this may be an iterable of rows or of frames."""
    is_grouping = has(value, "agg")
    return isinstance(value, Iterable) and not (
        isinstance(value, str | bytes) or is_grouping or _is_one_column(value)
    )


def _is_chunk(item: Any, recipe: Recipe) -> bool:
    """Whether an item of an iterable is a frame, and not a single row."""
    if isinstance(item, np.ndarray):
        return item.ndim == 2 or bool(item.dtype.names)
    if isinstance(item, Mapping):
        values = item.get(recipe.columns[0])
        return isinstance(values, list | tuple | range) or (
            has(values, "__array__") and has(values, "__len__") and getattr(values, "ndim", 1) > 0
        )
    return _has_schema(item)


def _reader_of(frame: Any) -> Callable[[Any, Recipe], Any] | None:
    """The generator of a lazy frame's chunks, which have only the columns that are read."""
    library = _library(frame)
    if library == "polars":
        return _of_polars if has(frame, "collect_schema") and has(frame, "collect") else None
    if library == "duckdb":
        return _of_duckdb if has(frame, "project") else None
    if library == "pyarrow" and any(
        has(frame, name) for name in ("scanner", "to_reader", "iter_batches", "read_next_batch")
    ):
        return None if has(frame, "columns") else _of_arrow
    return None


def _places(recipe: Recipe, present: list[Any]) -> list[int]:
    """Columns are chosen by position, because each engine would parse some names."""
    recipe.check_columns(present)
    for name in recipe.columns:
        if present.count(name) > 1:
            raise InvalidObservation(f"two columns have the name {name!r}")
    return [present.index(name) for name in recipe.columns]


def _of_polars(frame: Any, recipe: Recipe) -> Iterator[Any]:
    import polars

    narrow = frame.select(polars.nth(_places(recipe, frame.collect_schema().names())))
    if not has(narrow, "collect_batches"):
        raise Error(f"polars {polars.__version__} cannot stream a LazyFrame: upgrade, or collect()")
    yield from narrow.collect_batches(chunk_size=CHUNK_ROWS, maintain_order=True)


def _of_duckdb(relation: Any, recipe: Recipe) -> Iterator[Any]:
    places = _places(recipe, relation.columns)
    narrow = relation.project(", ".join(f"#{place + 1}" for place in places))
    read = narrow.to_arrow_reader if has(narrow, "to_arrow_reader") else narrow.fetch_arrow_reader
    with read(1 << 17) as batches:
        yield from joined(batches, recipe.columns)


def _of_arrow(source: Any, recipe: Recipe) -> Iterator[Any]:
    names = recipe.columns
    if has(source, "iter_batches"):  # a Parquet file
        _places(recipe, source.schema_arrow.names)
        batches = source.iter_batches(columns=names)
    elif has(source, "scanner"):  # a dataset, or a fragment of one
        import pyarrow.compute as pc

        _places(recipe, (source.schema if has(source, "schema") else source.physical_schema).names)
        columns = {name: pc.field(name) for name in names}
        # With threads of its own, Arrow reads on however far behind we are, and memory grows.
        batches = source.to_batches(
            columns=columns, use_threads=False, batch_readahead=4, fragment_readahead=1
        )
    else:
        batches = source.to_reader() if has(source, "to_reader") else source
        _places(recipe, batches.schema.names)
    yield from joined((batch.select(names) for batch in batches), names)


def joined(batches: Iterable[Any], names: list[Any]) -> Iterator[dict[Any, Any]]:
    """Arrow's batches may be small. Longer chunks of them have their keys coded less often."""
    import pyarrow as pa

    held, rows, size = [], 0, 0
    for batch in chain(batches, [None]):
        if batch is not None:
            held.append(batch)
            rows, size = rows + len(batch), size + batch.nbytes
        if rows and (batch is None or rows >= CHUNK_ROWS or size >= CHUNK_BYTES):
            yield dict(zip(names, pa.Table.from_batches(held).columns, strict=True))
            held, rows, size = [], 0, 0


def _fed_while_reading(recipe: Recipe, chunks: Iterator[Any]) -> Any:
    """One chunk is added in another thread while this one waits for the next."""
    from concurrent.futures import ThreadPoolExecutor

    stream, start, adding = _only_stream(recipe), 0, None
    with ThreadPoolExecutor(1) as thread:
        for chunk in chunks:
            if adding:
                adding.result()
            adding = thread.submit(_feed_from, start, recipe, stream, chunk)
            start += len(next(iter(chunk.values())) if isinstance(chunk, dict) else chunk)
        if adding:
            adding.result()
    return stream


def _feed_from(start: int, recipe: Recipe, stream: Any, chunk: Any) -> None:
    """A bad value is named by its position in the whole frame, where the chunk has this start."""
    try:
        recipe.feed(stream, chunk)
    except (InvalidObservation, InvalidState) as error:
        moved = re.sub(r"(?<=at position )\d+", lambda at: str(start + int(at[0])), str(error))
        raise type(error)(moved) from None
