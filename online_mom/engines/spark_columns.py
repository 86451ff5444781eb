"""Finding a Spark frame's columns by Spark's own rules, without handing it a name to parse."""

import re
from typing import Any

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.types import StructType

from online_mom.errors import InvalidObservation

_PART = re.compile(r"`((?:[^`]|``)*)`|([^.`]+)")
_PATH = re.compile(rf"(?:{_PART.pattern})(?:\.(?:{_PART.pattern}))*")


def named(frame: DataFrame, names: dict[str, Any]) -> tuple[DataFrame, dict[str, Any]]:
    """Each expression among the arguments, such as a `window`, becomes a column and its name."""

    added, used = {}, []

    def name_of(given: Any) -> Any:
        if isinstance(given, list | tuple):
            return [name_of(each) for each in given]
        name = given
        if isinstance(given, Column):
            name, *others = frame.select(given).columns
            if others:
                raise InvalidObservation(f"expected one column, not {[name, *others]}")
            added[name] = given
        used.append(name)
        return name

    plain = {role: name_of(given) for role, given in names.items()}
    for name in added:
        own, *every = folded(frame, [name, *used])
        if every.count(own) > 1:
            raise InvalidObservation(f"two columns would be {name!r}: give the expression an alias")
    return frame.withColumns(added) if added else frame, plain


def folded(frame: DataFrame, names: list[Any]) -> list[str]:
    """The names as Spark compares them, which by default is without regard to case."""
    exact = str(frame.sparkSession.conf.get("spark.sql.caseSensitive")).lower() == "true"
    return [str(name) if exact else str(name).lower() for name in names]


def narrowed(frame: DataFrame, names: list[Any]) -> DataFrame:
    """Only the named columns, as c0, c1 and so on."""
    every = frame.toDF(*(f"all{i}" for i in range(len(frame.columns))))
    return every.select(*(_found(frame, name).alias(f"c{i}") for i, name in enumerate(names)))


def _found(frame: DataFrame, name: Any) -> Column:
    """The column of just this name or, failing that, the field at the end of a dotted path."""
    paths = [[name]]
    if isinstance(name, str) and _PATH.fullmatch(name):
        paths.append([bare or quoted.replace("``", "`") for quoted, bare in _PART.findall(name)])
    for path in paths:
        column: Any = None
        kind: Any = frame.schema
        for part in path:
            wanted, *present = folded(frame, [part, *_field_names(kind)])
            if present.count(wanted) > 1:
                raise InvalidObservation(f"{name!r} is ambiguous among {_field_names(kind)}")
            if wanted not in present:
                break
            place = present.index(wanted)
            column = sql.col(f"all{place}") if column is None else column[kind.names[place]]
            kind = kind[place].dataType
        else:
            return column
    raise InvalidObservation(f"there is no column {name!r}: there are {frame.columns}")


def _field_names(kind: Any) -> list[str]:
    return kind.names if isinstance(kind, StructType) else []
