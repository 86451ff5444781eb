"""The contract that every accumulator, estimator and scope keeps, as checks on simulated events."""

import copy
import math
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from online_mom._kernels import Univariate
from online_mom.accumulators.inputs import raw_columns
from online_mom.contract import Contract, merge
from online_mom.documents import dumps
from online_mom.errors import Error, IncompatibleState, InvalidObservation
from online_mom.scopes.base import Enclosing
from online_mom.scopes.moving import Rolling
from online_mom.scopes.tables import leaves
from online_mom.state import loads

SIZE = 240


def check_estimator(template: Contract, x: Any = None, y: Any = None) -> None:
    """Raise `AssertionError`, naming the rule, unless `template` keeps the library's contract.

    Events are simulated. Pass columns `x` and `y` for a model that would not fit those.

    >>> om.check_estimator(om.Grouped(om.Rolling(om.Gamma(), period=60)))
    """
    events = Events.suited_to(template, x, y)
    for check in _CHECKS:
        try:
            check(template.clone(), events)
        except AssertionError as error:
            rule = check.__name__.strip("_").replace("_", " ")
            raise AssertionError(f"{template!r} breaks the rule '{rule}': {error}") from None


@dataclass
class Events:
    """Columns for `update_many`. One event has a missing value, and weights are unequal."""

    columns: list[Any]
    named: dict[str, np.ndarray]
    x: int  # the place of x among the columns

    @classmethod
    def suited_to(cls, template: Any, x: Any, y: Any) -> "Events":
        rng = np.random.default_rng(0)
        leaf = template._leaf if isinstance(template, Enclosing) else template
        if x is None:
            x, y = _simulated(leaf, rng)
        if isinstance(leaf, Univariate) or getattr(leaf, "_x_is_a_number", False):
            x = first = np.array(x, float)
        else:
            record = {name: np.array(column, float) for name, column in raw_columns(x).items()}
            x, first = record, next(iter(record.values()))
        size = len(first)
        first[size // 3] = math.nan
        keys = [rng.choice(["a", "b"], size) for _ in range(getattr(template, "_n_keys", 0))]
        named = {"w": rng.uniform(0.5, 2, size)}
        if getattr(template, "_timing", 0):
            named["t"] = np.linspace(0, 200, size) + rng.uniform(0, 3, size)
        return cls([*keys, x, *([np.asarray(y)] if template._arity == 2 else [])], named, len(keys))

    def __len__(self) -> int:
        return len(self.named["w"])

    def take(self, rows: Any) -> tuple[list[Any], dict[str, Any]]:
        columns = [
            {name: own[rows] for name, own in column.items()}
            if isinstance(column, dict)
            else column[rows]
            for column in self.columns
        ]
        return columns, {name: column[rows] for name, column in self.named.items()}

    def by_event(
        self, stream: Any, rows: slice = slice(None), then: Callable[[Any], Any] = id
    ) -> Any:
        for i in range(len(self))[rows]:
            columns, named = self.take(i)
            _expect(stream.update(*columns, **named) is None, "update returns something")
            then(stream)
        return stream

    def by_batch(self, stream: Any, rows: Any = slice(None)) -> Any:
        columns, named = self.take(rows)
        stream.update_many(*columns, **named)
        return stream


def _simulated(leaf: Any, rng: np.random.Generator) -> tuple[Any, Any]:
    if isinstance(leaf, Univariate):
        low, high, whole = leaf._bounds
        if high - low < 1e12:
            x = low + (high - low) * rng.beta(2, 3, SIZE)
        else:
            x = max(low, 0) + rng.gamma(2, 3, SIZE)
        return np.round(x) if whole else x, None
    columns = {name: rng.gamma(2, 3, SIZE) for name in getattr(leaf._state, "names", ()) or "ab"}
    return columns, sum(columns.values()) + rng.normal(size=SIZE)


def _expect(condition: Any, problem: str) -> None:
    if not condition:
        raise AssertionError(problem)


def _readings(stream: Any) -> dict[Any, Any]:
    """Every count and value, for each key."""
    parts = {(): stream}
    if isinstance(stream, Enclosing):
        keys, states = leaves(stream, stream._state)
        paths = zip(*keys, strict=True) if keys else [()]
        parts = {path: stream._leaf._around(own) for path, own in zip(paths, states, strict=True)}
    readings: dict[Any, Any] = {"n": stream.n, "n_missing": stream.n_missing}
    for path, part in parts.items():
        try:
            values = part._values()
        except Error as error:
            values = {type(error).__name__: 0.0}
        readings |= {(*path, name): value for name, value in {"n": part.n, **values}.items()}
    return readings


def expect_alike(a: Any, b: Any) -> None:
    first, second = _readings(a), _readings(b)
    for name in first | second:
        p, q = first.get(name, math.inf), second.get(name, math.inf)
        close = math.isclose(p, q, rel_tol=1e-8, abs_tol=1e-10) or (math.isnan(p) and math.isnan(q))
        _expect(close, f"{name!r} is {p} one way and {q} the other")


def _a_batch_equals_its_events(empty: Any, events: Events) -> None:
    whole = events.by_event(empty.clone())
    _expect(whole.n > 0, "no event was used")
    expect_alike(events.by_batch(empty.clone()), whole)
    for rows in slice(0), slice(5), slice(5, 150), slice(150, None):
        events.by_batch(empty, rows)
    expect_alike(empty, whole)


def _shards_merge_to_the_whole(empty: Any, events: Events) -> None:
    shards = [
        events.by_batch(empty.clone(), rows)
        for rows in np.split(np.arange(len(events)), [1, 1, 90])
    ]
    saved = [dumps(shard) for shard in shards]
    expect_alike(empty + shards[-1], shards[-1])
    scopes = empty._nesting() if isinstance(empty, Enclosing) else ()
    if any(isinstance(scope, Rolling) and scope.size for scope in scopes):
        try:
            shards[-1] + shards[-1]
        except IncompatibleState:
            return
        _expect(False, "windows counted in events were merged")
    whole = events.by_batch(empty.clone())
    for total in (
        sum(shards),
        merge(shards[::-1]),
        (shards[3] + shards[0]) + (shards[2] + shards[1]),
    ):
        expect_alike(total, whole)
        events.by_batch(total)
    _expect([dumps(shard) for shard in shards] == saved, "merging changed or aliased a shard")


def _a_restored_stream_goes_on_exactly(empty: Any, events: Events) -> None:
    stream = events.by_batch(empty.clone(), slice(100))
    twins = [copy.deepcopy(stream), loads(dumps(stream), like=empty)]
    if "custom" not in str(empty._description()):
        twins += [loads(dumps(stream)), pickle.loads(pickle.dumps(stream))]
    expected = events.by_event(stream, slice(100, None))
    for twin in twins:
        _expect(type(twin) is type(stream), f"it came back as a {type(twin).__name__}")
        _expect(
            dumps(events.by_event(twin, slice(100, None))) == dumps(expected), "the bits differ"
        )
        expect_alike(twin, expected)
    _expect(dumps(stream.clone()) == dumps(empty), "a clone is not empty")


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
    _expect(dumps(stream) == before, "the state changed")


def _expect_refusal(feed: Callable[..., None], columns: list[Any], named: dict[str, Any]) -> None:
    try:
        feed(*columns, **named)
    except InvalidObservation:
        return
    _expect(False, f"{feed.__name__} took a bad value, weight or length")


def _reading_changes_nothing(empty: Any, events: Events) -> None:
    def read(stream: Any) -> None:
        _readings(stream)
        _expect(repr(stream) and stream._repr_html_(), "it shows as nothing")

    rows = slice(0, None, max(1, len(events) // 30))
    read(empty)
    watched, left = events.by_event(empty.clone(), rows, read), events.by_event(empty, rows)
    _expect(dumps(watched) == dumps(left), "the state differs")
    expect_alike(watched, left)


_CHECKS = (
    _a_batch_equals_its_events,
    _shards_merge_to_the_whole,
    _a_restored_stream_goes_on_exactly,
    _bad_input_changes_nothing,
    _reading_changes_nothing,
)
