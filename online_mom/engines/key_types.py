"""The types of a local frame's keys: kept in its estimates, and steady from chunk to chunk."""

from collections import defaultdict
from typing import Any

from online_mom.accumulators.inputs import EXACT, dtype_of
from online_mom.accumulators.named_columns import raw_columns
from online_mom.errors import Error, InvalidObservation
from online_mom.indexes import has
from online_mom.scopes.key_columns import key_column


class Drift:
    """pandas guesses the types of each chunk anew, so one key may be 1 here and "1" there."""

    def __init__(self, names: list[Any]) -> None:
        self._dtypes: dict[Any, set[str]] = {name: set() for name in names}
        self._kinds: dict[Any, set[str]] = defaultdict(set)

    def check(self, chunk: Any) -> None:
        columns = raw_columns(chunk) if self._dtypes else {}
        for name, known in self._dtypes.items():
            dtype = str(dtype_of(columns.get(name))).lower()
            if dtype == "none" or (dtype in known and not dtype.startswith("float")):
                continue
            own, kinds = {*map(_kind_of, key_column(columns[name])[1])} - {""}, self._kinds[name]
            known.update([dtype] * bool(own))
            is_split = bool(own and kinds) and ("text" in own) != ("text" in kinds)
            kinds |= own
            if is_split or {"integer", "rounded"} <= kinds:
                raise InvalidObservation(
                    f"the keys in {name!r} have changed their type, which would split a key in "
                    "two: fix the type, as with dtype= in pandas.read_csv"
                )


def _kind_of(key: Any) -> str:
    if isinstance(key, float):
        return "rounded" if abs(key) >= EXACT else "float"
    return "text" if isinstance(key, str) else "integer" if isinstance(key, int) else ""


def arrow_types(frame: Any, library: str, names: list[Any]) -> dict[Any, Any]:
    """Of those among these columns whose type the frame states."""
    import pyarrow as pa

    if library == "polars":
        import polars

        schema = frame.collect_schema()
        foreign = "Object", "Int128", "UInt128"  # to Arrow
        kept = {name: schema[name] for name in names if str(schema[name]) not in foreign}
        schema = polars.DataFrame(schema=kept).to_arrow().schema
    elif library == "pandas" and has(frame, "iloc"):
        empty = frame.iloc[:0]
        return {name: pa.array(empty[name]).type for name in names}
    elif library == "duckdb":
        schema = pa.table(frame.limit(0)).schema
    elif library == "pyarrow":
        places = "projected_schema", "schema_arrow", "schema", "physical_schema"
        schema = next(getattr(frame, place) for place in places if has(frame, place))
    else:
        return {}
    return {field.name: field.type for field in schema if field.name in names}


def key_array(name: Any, keys: list[Any], kind: Any) -> Any:
    """Of this Arrow type if it is known, and if the plain keys can have it."""
    import pyarrow as pa

    for each in kind, None, pa.uint64():
        try:
            if each is not None and pa.types.is_dictionary(each):
                return pa.array(keys, each.value_type).dictionary_encode().cast(each)
            return pa.array(keys, each)
        except (pa.ArrowException, OverflowError, TypeError):
            continue
    types = sorted({type(key).__name__ for key in keys if key is not None})
    raise Error(f"the keys in {name!r} do not make a column of one type: they are {types}")
