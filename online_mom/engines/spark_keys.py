"""Keys that are equal, or differ, just where Spark's `groupBy` would say so."""

import math
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import (
    ArrayType,
    DataType,
    StringType,
    StructField,
    StructType,
    TimestampType,
)

from online_mom.errors import Error

# A `Grouped` takes NaN for None. This stands in for it, as no key of a column of floats is text.
_NAN = "NaN"


def with_one_spelling(events: DataFrame, keys: dict[str, Any]) -> DataFrame:
    """Keys that a collation makes equal all become the least of them, as plain text.

    `keys` has the user's name for each key column.
    """
    result = events
    for column, name in keys.items():
        kind = events.schema[column].dataType
        plain = _without_collations(kind)
        if plain == kind:
            continue
        if events.isStreaming:
            raise Error(
                f"Spark cannot keep a stream's state by a collated key: cast {name!r} to plain "
                "text, for example in lower case"
            )
        spellings = events.groupBy(sql.col(column).alias("collated")).agg(
            sql.min(sql.col(column).cast(plain)).alias("spelling")
        )
        # A broadcast join keeps the order of the rows.
        result = result.join(
            sql.broadcast(spellings), sql.col(column) == sql.col("collated"), "left"
        )
        result = result.withColumn(column, sql.col("spelling")).select(*events.columns)
    return result


def _without_collations(kind: DataType) -> DataType:
    if kind.typeName() in ("map", "variant"):
        raise Error(f"a {kind.typeName()} cannot be a key: take its parts, or cast it to text")
    if isinstance(kind, StructType):
        return StructType(
            [
                StructField(f.name, _without_collations(f.dataType), f.nullable, f.metadata)
                for f in kind
            ]
        )
    if isinstance(kind, ArrayType):
        return ArrayType(_without_collations(kind.elementType), kind.containsNull)
    return StringType() if isinstance(kind, StringType) else kind


def as_keys(column: Any, keep_nan: bool = False) -> Any:
    """An Arrow column as `Grouped` takes it. Structs and arrays become tuples."""
    if pa.types.is_struct(column.type) and not column.null_count:
        return {i: as_keys(field, keep_nan) for i, field in enumerate(column.flatten())}
    has_nan = keep_nan and pa.types.is_floating(column.type) and pc.any(pc.is_nan(column)).as_py()
    if has_nan or pa.types.is_nested(column.type):
        return [_as_key(value, keep_nan) for value in column.to_pylist()]
    return column


def _as_key(value: Any, keep_nan: bool) -> Any:
    if isinstance(value, dict | list):
        parts = value.values() if isinstance(value, dict) else value
        return tuple(_as_key(part, keep_nan) for part in parts)
    return _NAN if keep_nan and isinstance(value, float) and math.isnan(value) else value


def arrow_type(kind: DataType) -> pa.DataType:
    """Spark's own function takes the zone of a timestamp differently in each release."""
    if isinstance(kind, StructType):
        return pa.struct([pa.field(f.name, arrow_type(f.dataType), f.nullable) for f in kind])
    if isinstance(kind, ArrayType):
        return pa.list_(pa.field("element", arrow_type(kind.elementType), kind.containsNull))
    return pa.timestamp("us", "UTC") if isinstance(kind, TimestampType) else to_arrow_type(kind)


def from_keys(keys: list[Any], kind: pa.DataType) -> pa.Array:
    """The column that `as_keys` made these of."""
    return pa.array([_from_key(key, kind) for key in keys], kind)


def _from_key(key: Any, kind: pa.DataType) -> Any:
    if isinstance(key, tuple) and pa.types.is_struct(kind):
        return tuple(_from_key(part, field.type) for part, field in zip(key, kind, strict=True))
    if isinstance(key, tuple):
        return [_from_key(part, kind.value_type) for part in key]
    return math.nan if key == _NAN and pa.types.is_floating(kind) else key
