"""What accumulators, estimators and scopes all do alike: clone, merge, copy, pickle and show."""

import copy
import math
from collections.abc import Callable, Collection, Iterable
from itertools import chain
from types import FunctionType
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

from online_mom._kernels import FOREVER, IGNORES_TIME, Batch, State, Stream, own_methods
from online_mom.display import html_table, shown
from online_mom.errors import BadCall, Error, NoFit, UnknownKey
from online_mom.inference.estimate import Estimate
from online_mom.persistence.descriptions import check_descriptions
from online_mom.persistence.pickling import public, reduced, users_attributes, users_slots
from online_mom.reports.fits import flat_figures
from online_mom.reports.table import Columns, row_by_row
from online_mom.settings import inherited_settings, is_users, noting_forwarded, parameters_of

_Base = Stream if TYPE_CHECKING else object


class Contract(_Base):  # type: ignore[valid-type, misc]
    """Goes after a compiled stream among a class's bases, and before any of river's.

    As in river, each argument of `__init__` is kept in an attribute of the same name. All data
    lives in `_state`; the instance's own attributes are settings, which its copies share.
    """

    __slots__ = ()

    # A scope's compiled half has its own values of these five.
    _n_keys: int = 0
    _timing: int = IGNORES_TIME
    _erasing: int = FOREVER
    _max_jump: int = FOREVER
    _zoned: bool = False

    _of_register: bool = False  # whether a `Rate` gave this, so that its events are stretches
    _takes_records: ClassVar[bool] = False  # whether x is a dict, and not a number
    _ordered: ClassVar[bool] = False  # whether the events' order decides the fit itself
    _stepwise: ClassVar[tuple[str, ...]] = ()  # the parameters that move in steps
    _users_slots: ClassVar[tuple[str, ...]] = ()
    _inherited: ClassVar[dict[str, bool]] = {}  # the settings that a user's **kwargs can reach
    # By method, the signature and the docstring to show where the arguments depend on a template.
    _documented: ClassVar[dict[str, tuple[str, str]]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        own_methods(cls)
        if is_users(cls):
            cls._users_slots = tuple(users_slots(cls))
            cls._inherited = inherited_settings(cls)
            if cls._inherited and not hasattr(cls.__init__, "notes_forwarded"):
                cls.__init__ = noting_forwarded(cls.__init__)  # type: ignore[method-assign]
        for name, (signature, text) in vars(cls).get("_documented", {}).items():
            if isinstance(method := getattr(cls, name), FunctionType):
                setattr(cls, name, _redescribed(method, signature, text))

    def _batch(self, x: Any, y: Any, w: Any) -> Batch:
        """The arguments of `update_many` as columns for the state, their values not yet checked."""
        raise NotImplementedError

    def _setting(self, name: str) -> Any:
        return getattr(self, name)

    def _settings(self) -> dict[str, Any]:
        """The arguments that would make this again."""
        names = (*parameters_of(type(self).__init__), *(self._forwarded or ()))
        return {name: self._setting(name) for name in names}

    def _description(self) -> dict[str, Any]:
        """Plain values that say what this is. They are saved, and must agree for a merge."""
        settings = self._settings()
        for name, ours in self._inherited.items():
            if not ours:  # so it may be no plain value
                settings.pop(name, None)
            elif name not in settings:
                settings[name] = self._setting(name)
        description = {"type": type(self).__name__, **settings, **self._state.form}
        return description | {"custom": True} if is_users(type(self)) else description

    def _reformed(self, description: dict[str, Any]) -> Self:
        """An empty clone whose state has the described form, which a view's may not share."""
        return self._emptied()

    def _emptied(self, new_params: dict[str, Any] | None = None) -> Self:
        """As `clone`, but with whatever attributes the user has set."""
        other = self.clone(new_params)
        kept = {k: v for k, v in users_attributes(self).items() if k not in (new_params or ())}
        other.__setstate__(copy.deepcopy(kept) if kept else {})
        return other

    def _check_agrees(self, other: "Contract") -> None:
        check_descriptions(self._description(), other._description())

    def _snapshot(self) -> State:
        with self._state as state:
            return state.copy()

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """The same settings and no data, as in river."""
        settings = self._settings()
        for name, value in _by_name(new_params or {}).items():
            if name not in (*settings, *self._inherited, *self._ranges()):
                raise BadCall(f"{type(self).__name__} has no setting {name!r}")
            # river spells a nested estimator by its parameters, perhaps after its class.
            if isinstance(settings.get(name), Contract) and isinstance(value, tuple | dict):
                value = settings[name].clone(value[1] if isinstance(value, tuple) else value)
            settings[name] = value
        fresh = type(self)(**settings)
        if include_attributes:
            check_descriptions(fresh._state.form, self._state.form)
            return fresh._around(self._snapshot())
        return fresh if new_params else fresh._around(self._state.blank())

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change settings that are no part of the sums, as in river."""
        if fixed := _by_name(new_attrs).keys() - getattr(self, "_mutable_attributes", set()):
            raise BadCall(f"{type(self).__name__} cannot change {[*fixed]}: use clone")
        self.__setstate__(new_attrs)

    def __iadd__(self, other: Self) -> Self:
        if not isinstance(other, Contract):
            return NotImplemented
        self._check_agrees(other)
        theirs = other._snapshot()  # so that no two locks are ever held at once
        self._state.all_or_nothing(self._state.append, theirs)
        return self

    def __add__(self, other: Self) -> Self:
        if not isinstance(other, Contract):
            return NotImplemented
        self._check_agrees(other)
        total = self._snapshot()
        with other._state as theirs:
            total.append(theirs)
        return self._around(total)

    def __radd__(self, other: int) -> Self:
        return self.__copy__() if isinstance(other, int) and other == 0 else NotImplemented

    def __copy__(self) -> Self:
        return self._around(self._snapshot())

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        if id(self._state) not in memo:  # views that are copied together stay linked
            memo[id(self._state)] = self._snapshot()
        other = self._around(memo[id(self._state)])
        other.__setstate__(copy.deepcopy(_attributes(self), memo))
        return other

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)

    def _pickled_class(self) -> Any:
        return type(self) if is_users(type(self)) else public(type(self).__name__)

    # What scopes, tables and engines ask of any stream. These answers are for one that is no scope.

    @property
    def _leaf(self) -> Any:
        """The accumulator or estimator within any scopes."""
        return self

    def _nesting(self) -> list[Any]:
        """The scopes, from the outermost in."""
        return []

    def _rows(self, state: Any) -> tuple[list[tuple[str, list[Any]]], list[Any]]:
        """The title and keys of each keyed scope, and for each row a leaf's state or a remark."""
        return [], [state]

    def _blocks(self) -> list[tuple[Any, "Contract"]]:
        """Each key's events as one accumulator or estimator, all as of the same time."""
        raise Error(f"blocks come from a Tumbling or a Grouped, not from a {type(self).__name__}")

    def _check_shardable(self, timed: bool) -> None:
        """Raise if parts of a frame cannot be fed apart and then merged."""

    def _tabulate(self, states: list[State]) -> Columns:
        """The fits of many states like this one's."""
        return row_by_row(self, states)

    def _column_names(self, features: list[Any]) -> tuple[Iterable[Any], dict[str, type]]:
        """The parameters that a fit to these columns can have, and the type of each figure."""
        return (), {}

    def _figures_of(self, estimate: Estimate) -> dict[str, Any]:
        return flat_figures(estimate)

    def _has_error(self, name: Any) -> bool:
        """Whether the sums are of an order that gives this parameter a standard error."""
        return True

    def _estimate(self) -> Estimate:
        return self.estimate()  # type: ignore[attr-defined]

    def _probes(self) -> dict[Any, Callable[[], Any]]:
        """Readings that take arguments, for `check_estimator` to compare."""
        return {}

    def _plain(self) -> "Contract":
        """The accumulator or estimator of everything that a scope holds."""
        return self

    def _values(self) -> dict[Any, float]:
        """The numbers that stand for this in a table, a jackknife or a `repr`."""
        return self.params  # type: ignore[attr-defined]

    def _read(self, reading: Any) -> float:
        """A parameter or a statistic by name, or a function of this. NaN while there is no fit."""
        try:
            return reading(self) if callable(reading) else self._plain()._named(reading)
        except NoFit:
            return math.nan

    def _read_present(self, present: "Contract", reading: Any) -> float:
        """A reading of what a window or a decay holds now, or of this itself."""
        return present._read(reading)

    def _has_statistic(self, name: Any) -> bool:
        return isinstance(name, str) and hasattr(type(self), name)

    def _named(self, name: Any) -> float:
        if self._has_statistic(name):
            return getattr(self, name)
        self._check_reading(name)
        if name in (values := self._values()):
            return values[name]
        if name not in chain(*self._column_names([])):
            return math.nan
        estimate = self._estimate()
        return (estimate.params | self._figures_of(estimate)).get(name, math.nan)

    def _reading_names(self) -> Collection[Any] | None:
        """The parameters and figures that there can be, or None while more may yet turn up."""
        return [*chain(*self._column_names([]))]

    def _check_reading(self, name: Any) -> None:
        known = self._reading_names()
        if not (known is None or self._has_statistic(name) or name in known):
            raise UnknownKey(f"{type(self).__name__} has no reading {name!r}: it has {list(known)}")

    def _ranges(self) -> dict[Any, tuple[float, float]]:
        """The (low, high) of those values that are bounded."""
        return {}

    def _readings(self) -> dict[Any, Any]:
        return self._values()

    def _facts(self) -> tuple[str, dict[str, Any]]:
        defaults = parameters_of(type(self).__init__)
        chosen = [
            f"{k}={v!r}"
            for k, v in self._settings().items()
            if v is not defaults.get(k) and v != defaults.get(k)
        ]
        facts: dict[str, Any] = {"n": self.n}
        if self.n_missing:
            facts["n_missing"] = self.n_missing
        try:
            facts |= self._readings() if self.n else {}
        except (Error, ArithmeticError) as error:
            facts["status"] = str(error)
        return f"{type(self).__name__}({', '.join(chosen)})", facts

    def __repr__(self) -> str:
        title, facts = self._facts()
        return f"<{title}: {', '.join(f'{shown(k)}={shown(v)}' for k, v in facts.items())}>"

    def __str__(self) -> str:
        return repr(self)

    def _repr_html_(self) -> str:
        title, facts = self._facts()
        return html_table(title, facts.items())


def _attributes(stream: Any) -> dict[str, Any]:
    return getattr(stream, "__dict__", {}) | users_attributes(stream)


def _by_name(settings: Any) -> dict[str, Any]:
    if not isinstance(settings, dict):
        raise BadCall(f"expected a dict of settings, not {settings!r:.60}")
    return settings


def _redescribed(method: Any, signature: str, text: str) -> Any:
    same: Any = FunctionType(
        method.__code__, method.__globals__, None, method.__defaults__, method.__closure__
    )
    same.__kwdefaults__, same.__doc__ = method.__kwdefaults__, text
    same.__text_signature__ = f"(self, {signature})"
    return same


Part = TypeVar("Part", bound=Contract)


def merge(parts: Iterable[Part]) -> Part:
    """The state of all the parts' events together. No part is changed.

    >>> shards = [om.Moments(), om.Moments()]
    >>> shards[0].update_many([3, 1])
    >>> shards[1].update_many([20, 6, 5])
    >>> om.merge(shards).var
    45.2
    """
    remaining = iter(parts if isinstance(parts, Iterable) else ())
    first = next(remaining, None)
    if not isinstance(first, Contract):
        raise Error("merge needs at least one accumulator, estimator or scope")
    if first._ordered:  # a stretch that comes between two others cannot be added after them
        first, *rest = sorted([first, *remaining], key=lambda own: getattr(own, "_start", 0))
        remaining = iter(rest)
    total = copy.copy(first)
    for part in remaining:
        total += part
    return total
