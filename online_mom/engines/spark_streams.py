"""Carrying each key's state from one micro-batch to the next, in Spark's checkpoint."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from operator import itemgetter
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame

from online_mom.engines.estimate_rows import Rows
from online_mom.engines.shards import merged
from online_mom.engines.spark_columns import folded
from online_mom.errors import IncompatibleState
from online_mom.persistence.descriptions import check_descriptions, with_defaults
from online_mom.persistence.envelope import as_saved
from online_mom.persistence.saving import dumps, dumps_with, parse

REVISION = "revision"
# Every task sends an empty shard to this place, which is no key's. So each micro-batch checks the
# checkpoint, even if a changed query has none of the old keys.
ROLL_CALL = b""
SHARDS = "place binary, state binary, origin long"


def carried(shards: Any, rows: Rows) -> DataFrame:
    """The new state, and its revision, of each key that has had events."""
    roles = {role: folded(shards, names) for role, names in rows.recipe.roles.items()}
    if rows.recipe.empty._leaf._takes_records and "x" in roles:
        roles["x"] = sorted(map(str, rows.recipe.x))  # the sums know features by these very names
    if shards.sparkSession.version.startswith("3."):
        shards = shards.repartition("place").mapInArrow(partial(_one_each, rows.empty), SHARDS)
    # pandas, which Spark's keyed state needs, sees only bytes: it could change a key's type.
    # Spark refuses a checkpoint whose schema differs, so all that is kept is within `state`.
    return shards.groupBy("place").applyInPandasWithState(
        partial(_carry, rows.empty, rows.recipe.empty, as_saved(roles)),
        f"state binary, {REVISION} long",
        "state binary",
        rows.output_mode,
        "NoTimeout",
    )


def _one_each(like: Any, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Merge each key's shards. With a recent pyarrow, Spark 3 fails on a key that has several."""
    shards = (shard for batch in batches for shard in batch.to_pylist())
    places = defaultdict(list)
    for shard in sorted(shards, key=itemgetter("origin")):
        places[shard["place"]].append(shard["state"])
    states = [b"" if at == ROLL_CALL else dumps(merged(own, like)) for at, own in places.items()]
    if states:
        table = pa.table({"place": list(places), "state": states, "origin": [0] * len(states)})
        yield from table.to_batches()


def _carry(
    like: Any, template: Any, roles: Any, key: Any, shards: Iterable[pd.DataFrame], kept: Any
) -> Iterator[pd.DataFrame]:
    """Add a key's new shards to its checkpointed state, which Spark commits with the offsets."""
    new = pd.concat(list(shards)).sort_values("origin")["state"]
    old = list(kept.get) if kept.exists else []
    document = parse(old[0]) if old else None
    notes = (document and document.annex) or {"columns": roles, REVISION: 0}  # 0.1.0 kept none
    _check_columns(notes["columns"], roles)
    notes[REVISION] += 1
    if key[0] == ROLL_CALL:
        if document:
            saved = with_defaults(document.description, template)
            check_descriptions(as_saved(template._description()), saved)
        kept.update((dumps_with(template, notes),))
        return
    total = merged([*old, *new], like)
    kept.update((dumps_with(total, notes),))
    yield pd.DataFrame({"state": [dumps(total)], REVISION: [notes[REVISION]]})


def _check_columns(saved: dict[str, Any], roles: dict[str, Any]) -> None:
    for role in {**saved, **roles}:
        before, now = list(saved.get(role, ())), list(roles.get(role, ()))
        if before != now:
            raise IncompatibleState(
                f"the checkpoint was made with {role}={before}, and this query has {role}={now}: "
                "give the same columns, or start a new checkpoint"
            )
