"""The rules that every accumulator, estimator and scope keeps."""

import copy
import math
import pickle
from collections.abc import Callable
from typing import Any

import numpy as np

from online_mom.checks.comparison import expect, expect_alike, readings_of
from online_mom.checks.simulation import Events, is_ordered, takes_time
from online_mom.contract import Contract, merge
from online_mom.errors import IncompatibleState, InvalidObservation
from online_mom.persistence.saving import dumps, loads
from online_mom.scopes.moving import Rolling


def check_estimator(template: Contract, x: Any = None, y: Any = None) -> None:
    """Raise `AssertionError`, naming the rule, unless `template` keeps the library's contract.

    Events are simulated. Pass columns `x` and `y` for a model that would not fit those.

    >>> om.check_estimator(om.Grouped(om.Rolling(om.Gamma(), period=60)))
    """
    events = Events.suited_to(template, x, y)
    if template._leaf._ordered or not takes_time(template):
        template = _independent(template)  # or errors would follow the cuts between shards
    for check in _CHECKS:
        try:
            check(template.clone(), events)
        except AssertionError as error:
            rule = check.__name__.strip("_").replace("_", " ")
            raise AssertionError(f"{template!r} breaks the rule '{rule}': {error}") from None


def _independent(template: Any) -> Any:
    if template is not template._leaf:
        return template.clone({"template": _independent(template.template)})
    return (
        template.clone({"independent": True}) if "independent" in template._settings() else template
    )


def _a_batch_equals_its_events(empty: Any, events: Events) -> None:
    whole = events.by_event(empty.clone())
    expect(whole.n > 0, "no event was used")
    at_once = events.by_batch(empty.clone())
    for rows in slice(0), slice(5), slice(5, 150), slice(150, None):
        events.by_batch(empty, rows)
    expect_alike(whole, at_once, empty)


def _shards_merge_to_the_whole(empty: Any, events: Events) -> None:
    shards = [
        events.by_batch(empty.clone(), rows)
        for rows in np.split(np.arange(len(events)), [1, 1, 90])
    ]
    saved = [dumps(shard) for shard in shards]
    expect_alike(empty + shards[-1], shards[-1])
    if any(isinstance(scope, Rolling) and scope.size for scope in empty._nesting()):
        try:
            shards[-1] + shards[-1]
        except IncompatibleState:
            return
        expect(False, "windows counted in events were merged")
    whole = events.by_batch(empty.clone())
    first = 2 * is_ordered(empty)  # then only consecutive shards can be merged
    totals = (
        sum(shards),
        merge(shards[::-1]),
        (shards[3] + shards[first]) + (shards[2 - first] + shards[1]),
    )
    expect_alike(whole, *totals)
    for total in totals:
        events.by_batch(total)
    expect([dumps(shard) for shard in shards] == saved, "merging changed or aliased a shard")


def _a_restored_stream_goes_on_exactly(empty: Any, events: Events) -> None:
    stream = events.by_batch(empty.clone(), slice(100))
    copies = [copy.deepcopy(stream), loads(dumps(stream), like=empty)]
    if "custom" not in str(empty._description()):
        copies += [loads(dumps(stream)), pickle.loads(pickle.dumps(stream))]
    expected = events.by_event(stream, slice(100, None))
    for other in copies:
        expect(type(other) is type(stream), f"it came back as a {type(other).__name__}")
        expect(
            dumps(events.by_event(other, slice(100, None))) == dumps(expected), "the bits differ"
        )
    expect_alike(expected, *copies)
    expect(dumps(stream.clone()) == dumps(empty), "a clone is not empty")


def _bad_input_changes_nothing(empty: Any, events: Events) -> None:
    stream = events.by_batch(empty, slice(20))
    before = dumps(stream)
    for bad in math.inf, "7", 1e300:
        for rows, feed in (slice(20, None), stream.update_many), (-1, stream.update):
            columns, named = events.take(rows)
            x = columns[events.x]
            spoil = (lambda own: bad) if rows == -1 else (lambda own: [*own[:-1], bad])  # noqa: B023
            spoilt = {k: spoil(own) for k, own in x.items()} if isinstance(x, dict) else spoil(x)
            _expect_refusal(feed, [*columns[: events.x], spoilt, *columns[events.x + 1 :]], named)
            _expect_refusal(feed, columns, named | {"w": -named["w"]})
    columns, named = events.take(slice(20, None))
    _expect_refusal(stream.update_many, columns, named | {"w": named["w"][1:]})
    expect(dumps(stream) == before, "the state changed")


def _expect_refusal(feed: Callable[..., None], columns: list[Any], named: dict[str, Any]) -> None:
    try:
        feed(*columns, **named)
    except InvalidObservation:
        return
    expect(False, f"{feed.__name__} took a bad value, weight or length")


def _reading_changes_nothing(empty: Any, events: Events) -> None:
    def read(stream: Any) -> None:
        readings_of(stream)
        expect(repr(stream) and stream._repr_html_(), "it shows as nothing")

    rows = np.arange(0, len(events), max(1, len(events) // 30))
    watched, left = empty.clone(), events.by_event(empty, rows)
    for stretch in np.split(rows, [0, 1, 2, 3, 5, 8, 13, 21]):  # a young state changes most
        read(events.by_event(watched, stretch))
    expect(dumps(watched) == dumps(left), "the state differs")
    expect_alike(watched, left)


_CHECKS = (
    _a_batch_equals_its_events,
    _shards_merge_to_the_whole,
    _a_restored_stream_goes_on_exactly,
    _bad_input_changes_nothing,
    _reading_changes_nothing,
)
