"""A description says what a stream is, in plain values. It is saved, and must agree for a merge."""

from datetime import timedelta
from inspect import Parameter
from pkgutil import resolve_name
from typing import Any

import online_mom
from online_mom._kernels import Stream
from online_mom.errors import IncompatibleState, InvalidState
from online_mom.persistence.envelope import as_saved
from online_mom.settings import parameters_of

NESTED = ("template", "model")  # the settings that are streams themselves
_FREE = ("seed", "absent", "percentiles")  # settings that do not change what the sums mean
_MAX_DEPTH = 6
_APPLICATIONS = {
    "Calls": "callcenter",
    "Patience": "callcenter",
    "ChangePoint": "energy",
    "Baseline": "energy",
}


def check_descriptions(mine: dict[str, Any], theirs: dict[str, Any]) -> None:
    for name in {**mine, **theirs}:
        a, b = (
            value.total_seconds() if isinstance(value, timedelta) else value
            for value in (mine.get(name), theirs.get(name))
        )
        if isinstance(a, dict) and isinstance(b, dict):
            check_descriptions(a, b)
        elif a != b and name not in _FREE:
            raise IncompatibleState(f"{name} differs: {a!r:.200} and {b!r:.200}")


def with_defaults(saved: dict[str, Any], like: Any) -> dict[str, Any]:
    """A setting that is newer than a saved description takes its default there."""
    own, defaults = like._description(), parameters_of(type(like).__init__)
    added = {
        name: as_saved(defaults[name])
        for name in own.keys() - saved.keys()
        if defaults.get(name, Parameter.empty) is not Parameter.empty
    }
    # A state without `independent` has no blocks, and suits either. The others went unrecorded.
    added |= {
        n: own[n] for n in own.keys() - saved.keys() if n in ("independent", *like._inherited)
    }
    nested = [name for name in NESTED if all(isinstance(d.get(name), dict) for d in (own, saved))]
    return (
        saved | added | {name: with_defaults(saved[name], getattr(like, name)) for name in nested}
    )


def public_path(name: str) -> str:
    """Where users import one of the library's names from, as `resolve_name` spells it."""
    return ".".join(filter(None, ["online_mom", _APPLICATIONS.get(name)])) + f":{name}"


def _built_in(name: Any) -> Any:
    known = isinstance(name, str) and (name in _APPLICATIONS or name in dir(online_mom))
    cls = resolve_name(public_path(name)) if known else None
    if not (isinstance(cls, type) and issubclass(cls, Stream)):
        raise InvalidState(f"saved state holds a {name!r:.60}, which this release does not have")
    return cls


def template_of(description: dict[str, Any], depth: int = 0) -> Any:
    """An empty stream, made only by the library's own constructors."""
    if depth > _MAX_DEPTH:
        raise InvalidState("saved state is nested too deeply")
    name = description.get("type")
    if description.get("custom"):
        raise InvalidState(f"this {name!r:.60} is defined by user code: pass like=, an empty one")
    cls = _built_in(name)
    settings = {key: description[key] for key in parameters_of(cls.__init__) if key in description}
    for key in NESTED:
        if isinstance(settings.get(key), dict):
            settings[key] = template_of(settings[key], depth + 1)
    try:
        return cls(**settings)
    except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError) as error:
        raise InvalidState(f"saved state has impossible settings: {error}") from None
