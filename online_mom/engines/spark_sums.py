"""Having Spark add up the powers of one variable itself, so that no event reaches Python.

Every query here names only columns of our own, so no text of the user's is in any of them.
"""

import json
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as sql
from pyspark.sql import types as kinds

from online_mom._kernels import PIECE
from online_mom.accumulators.feeding import OfNumbers
from online_mom.engines.local import Recipe
from online_mom.engines.piece_plans import ROW_BITS, Extent, Plan, first_plan
from online_mom.engines.piece_sums import Pieces, states_of
from online_mom.engines.spark_keys import as_keys
from online_mom.scopes.key_columns import key_column
from online_mom.scopes.keyed import Grouped
from online_mom.settings import overridden

FEW_ROWS = 1 << 17  # which are quicker to bring to the driver
FIRST_ROWS = 1 << 14  # from which the pivots are guessed
PASSES = 2
MOST_PIECES = 1 << 22  # that the driver is to hold
ROWS_PER_PIECE = 16  # with fewer, Python is the quicker

_FLOATS = kinds.DoubleType, kinds.FloatType
_NUMBERS = kinds.NumericType, kinds.BooleanType
_MICROSECONDS = {
    kinds.TimestampType: "unix_micros({})",
    kinds.TimestampNTZType: "timestampdiff(MICROSECOND, TIMESTAMP_NTZ '1970-01-01 00:00:00', {})",
}
# From 1900 to 2100, which lies within what a state takes. Python judges all other times.
_EARLIEST, _LATEST = -2_208_988_800, 4_102_444_800
_HEAVIEST = "1e30D"  # likewise for weights
_EXACT = 2**53 - 1.0  # beyond this, a double may not hold an integer


def pushed_down(events: DataFrame, recipe: Recipe) -> tuple[Any, DataFrame | None]:
    """The result for the keys that Spark could sum, and the events of the others, or None for each.

    Python is left whatever is in doubt, and so it is Python that names a bad value.
    """
    if not _can_push(events, recipe):
        return None, events
    feed = _feed_of(events, recipe)
    extent = _extent_of(feed, recipe)
    if extent is None:
        return None, events
    if extent.rows <= FEW_ROWS:
        columns = _collected(events).columns if extent.rows else [[]] * len(recipe.columns)
        frame = dict(zip(recipe.columns, columns, strict=True))
        return recipe.reduce(frame, as_keys if extent.rows else None), None

    first = feed.select("hash", "x", "w").take(FIRST_ROWS)
    hashes, x, w = zip(*first, strict=True)
    total, most = recipe.empty._emptied(), min(MOST_PIECES, extent.rows // ROWS_PER_PIECE)
    with np.errstate(all="ignore"):
        plan = first_plan(extent, np.array(hashes), np.array(x, float), np.array(w, float))
        for _ in range(PASSES):
            if plan.pieces > most:
                break
            table = _collected(_sums(feed, recipe, plan).limit(most + 1))
            if not 0 < len(table) <= most or _is_in_doubt(table, *_bounds(events, recipe)[:2]):
                break
            plan = _add_sound_keys(total, table, recipe, plan)
            if not plan.own:
                return total, None
    if plan.usual:
        return None, events
    left = feed.join(_broadcast(feed, plan), "hash", "left_semi")
    return total, left.select(*events.columns)


def _can_push(events: DataFrame, recipe: Recipe) -> bool:
    """Whether the template is the power sums of x alone, perhaps by key, and SQL can read x."""
    leaf, scopes = recipe.empty._leaf, recipe.empty._nesting()
    if type(recipe) is not Recipe or [type(scope) for scope in scopes] not in ([], [Grouped]):
        return False
    if not isinstance(leaf, OfNumbers) or leaf._state.power_sums() is not leaf._state:
        return False
    numbers = [_column(events, recipe, name)[1] for name in (recipe.x, *recipe.roles["w"])]
    if overridden(type(leaf), "update_many") or not all(isinstance(n, _NUMBERS) for n in numbers):
        return False
    return recipe.t is None or _nanoseconds(*_column(events, recipe, recipe.t)) is not None


def _column(events: DataFrame, recipe: Recipe, name: Any) -> tuple[str, Any]:
    field = events.schema[recipe.columns.index(name)]
    return field.name, field.dataType


def _nanoseconds(column: str, kind: Any) -> str | None:
    """SQL for a time, which is null if that is missing or wild."""
    if type(kind) in _MICROSECONDS:
        count, unit = _MICROSECONDS[type(kind)].format(column), 10**3
    elif isinstance(kind, kinds.DateType):
        count, unit = f"unix_date({column})", 86_400 * 10**9
    elif isinstance(kind, kinds.NumericType):
        count, unit = f"double({column})", 10**9
    else:
        return None
    exact = f"bigint({count}) * {unit}L"
    if isinstance(kind, kinds.NumericType):
        exact += f" + bigint(rint(({count} - bigint({count})) * 1e9D))"
    low, high = (end * 10**9 // unit for end in (_EARLIEST, _LATEST))
    return f"IF({count} BETWEEN {low}L AND {high}L, {exact}, NULL)"


def _bounds(events: DataFrame, recipe: Recipe) -> tuple[float, float, bool]:
    """The least and the greatest value that are beyond doubt, and whether they must be whole."""
    low, high, whole = recipe.empty._leaf._bounds
    if isinstance(_column(events, recipe, recipe.x)[1], kinds.LongType):
        return max(low, -_EXACT), min(high, _EXACT), whole
    return low, high, whole


def _is_in_doubt(table: pa.Table, low: float, high: float) -> bool:
    outside = (table["low"].to_numpy() < low) | (table["high"].to_numpy() > high)
    return bool(outside.any() or table["doubt"].to_numpy().any())


def _feed_of(events: DataFrame, recipe: Recipe) -> DataFrame:
    """The events with their id, keys k0, k1..., hash, x, w and t, and whether any is in doubt."""
    keys = []
    for name in recipe.roles["by"]:
        column, kind = _column(events, recipe, name)
        keys.append(f"nanvl({column}, NULL)" if isinstance(kind, _FLOATS) else column)
    x, x_kind = _column(events, recipe, recipe.x)
    value = f"nanvl(double({x}), NULL)"
    low, high, whole = _bounds(events, recipe)
    doubts = ["false"]
    if whole and not isinstance(x_kind, kinds.IntegralType):
        doubts.append(f"{value} != rint({value})")
    weight, time = "1D", "0L"
    if recipe.w is not None:
        w, w_kind = _column(events, recipe, recipe.w)
        weight = f"double({w})"
        heaviest = f"{_EXACT}D" if isinstance(w_kind, kinds.LongType) else _HEAVIEST
        doubts += [f"{w} IS NULL", f"{weight} NOT BETWEEN 0D AND {heaviest}"]
        # The extremes of a piece show any other value that is out of bounds.
        doubts.append(f"{weight} = 0D AND {value} NOT BETWEEN {low!r}D AND {high!r}D")
    if recipe.t is not None:
        time = str(_nanoseconds(*_column(events, recipe, recipe.t)))
        doubts.append(f"{time} IS NULL")
    return events.selectExpr(
        "*",
        "monotonically_increasing_id() AS id",
        *(f"{key} AS k{i}" for i, key in enumerate(keys)),
        f"xxhash64({', '.join(keys) or 0}) AS hash",
        f"{value} AS x",
        f"{weight} AS w",
        f"{time} AS t",
        f"coalesce({' OR '.join(doubts)}, false) AS doubt",
    )


def _extent_of(feed: DataFrame, recipe: Recipe) -> Extent | None:
    """None if some times are in doubt. Without times, this reads no column."""
    times = ["count(t)", "max(t) - min(t)"] if recipe.t is not None else ["count(1)", "NULL"]
    [(rows, last, timed, duration)] = feed.selectExpr("count(1)", "max(id)", *times).collect()
    partitions = ((last or 0) >> ROW_BITS) + 1
    return Extent(rows, partitions, bool(recipe.by), duration) if timed == rows else None


def _broadcast(feed: DataFrame, plan: Plan) -> DataFrame:
    """The plan's own cuts as a table. One literal is the quickest way to the JVM."""
    rows = json.dumps([{"hash": key, **cut._asdict()} for key, cut in plan.own.items()])
    kind = "array<struct<hash: long, pivot: double, row_shift: int, time_shift: int>>"
    one_row = feed.sparkSession.range(0, 1, 1, 1)
    return sql.broadcast(one_row.select(sql.inline(sql.from_json(sql.lit(rows), kind))))


def _planned(feed: DataFrame, plan: Plan) -> DataFrame:
    """The feed with the cut of each event's key."""
    if plan.usual is None:
        return feed.join(_broadcast(feed, plan), "hash")
    if plan.own:
        feed = feed.join(_broadcast(feed, plan), "hash", "left")
    columns = {}
    for name, usual in plan.usual._asdict().items():
        # A constant shift lets the processor look up a row's piece and its pivot at once.
        varies = any(getattr(cut, name) != usual for cut in plan.own.values())
        columns[name] = sql.coalesce(name, sql.lit(usual)) if varies else sql.lit(usual)
    return feed.withColumns(columns)


def _top_power(recipe: Recipe) -> int:
    """It is even, because only an even power shows how many digits are left."""
    order = recipe.empty._leaf._state.layout.order
    return order + order % 2


def _sums(feed: DataFrame, recipe: Recipe, plan: Plan) -> DataFrame:
    """A row for each piece of each key."""
    keys = [f"k{i}" for i in range(len(recipe.roles["by"]))]
    weighted, timed = recipe.w is not None, recipe.t is not None
    used = "IF(w > 0, x, NULL)" if weighted else "x"
    terms = _planned(feed, plan).selectExpr(
        *keys,
        *("id", "x", "w", "doubt"),
        f"{used} AS used",
        f"IF({used} IS NULL, 0D, w) AS weight",
        f"IF({used} IS NULL, NULL, t) AS t",
        f"coalesce({used} - pivot, 0D) AS d",
        "shiftright(id, row_shift) AS run",
        "shiftright(t, time_shift) AS cell",
    )
    powers = {
        k: " * ".join(["weight"] * weighted + ["d"] * k) for k in range(_top_power(recipe) + 1)
    }
    columns = {
        "n": "count(used)",
        "n_missing": "count(1) - count(x)",
        "squared_weight": "sum(weight * weight)" if weighted else "count(used)",
        "low": "min(used)",
        "high": "max(used)",
        **{f"sum_{k}": f"sum({term})" if term else "count(used)" for k, term in powers.items()},
        "first_id": "min(id)",
        "last_id": "max(id)",
        **({"first_time": "min(t)", "last_time": "max(t)"} if timed else {}),
        "doubt": "max(doubt)" if weighted or timed or recipe.empty._leaf._bounds[2] else "false",
        "hash": f"xxhash64({', '.join(keys) or 0})",
    }
    return terms.groupBy(*keys, "run", *["cell"] * timed).agg(
        *(sql.expr(f"{text} AS {name}") for name, text in columns.items())
    )


def _collected(frame: Any) -> pa.Table:
    if hasattr(frame, "toArrow"):
        return frame.toArrow()
    batches = frame._collect_as_arrow()  # Spark 3.5 has no public way
    return pa.Table.from_batches(batches) if batches else pa.table({})


def _add_sound_keys(total: Any, table: pa.Table, recipe: Recipe, plan: Plan) -> Plan:
    """Add to `total` each key whose sums will do, and return a plan for the others."""

    def stacked(*names: str) -> np.ndarray:
        return np.column_stack([table[name].fill_null(0).to_numpy() for name in names])

    codes, labels = np.zeros(len(table), np.int64), [None]
    if recipe.by:
        columns = {name: table[f"k{i}"] for i, name in enumerate(recipe.roles["by"])}
        codes, labels = key_column(*recipe.keys_in(columns, as_keys))  # type: ignore[assignment]
    sums = (f"sum_{k}" for k in range(_top_power(recipe) + 1))
    pieces = Pieces(
        codes,
        table["hash"].to_numpy(),
        stacked(*PIECE, *sums),
        stacked("first_id", "last_id"),
        None if recipe.t is None else stacked("first_time", "last_time"),
    )
    states, again = states_of(pieces, recipe.empty._leaf._state, plan)
    for code, state in states:
        if recipe.by:
            total._state.pool(labels[code], state, True)
        else:
            total._state.append(state)
    return again
