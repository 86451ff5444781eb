"""From format 1 to format 2. docs/state-format.md describes both.

A user's subclass is saved under its own name, so data are told apart by shape, and not by type.
"""

import math
from datetime import datetime, timedelta
from fractions import Fraction
from typing import Any

import numpy as np

from online_mom.persistence.descriptions import NESTED

_BEST_FIT = ("x", "log", "reciprocal", "zero", "negative", "tiny")
_SCOPE = ("kind", "now", "n_late", "n_untimed", "names")
_DRIFT = ("n", "n_missing", "n_drifts", "alarmed", "marks", "counts", "evidence")


def to_format_2(description: dict[str, Any], data: Any, *annex: Any) -> tuple[Any, ...]:
    levels = [description]
    for level in levels:
        levels += [level[name] for name in NESTED if isinstance(level.get(name), dict)]
    data = _state(data, levels[-1])
    for level in levels:
        if level.get("variables") == _BEST_FIT:
            del level["variables"], level["terms"]
        period = level.get("period") if "keep" in level else None
        if period and not (
            period if isinstance(period, timedelta) else timedelta(seconds=period)
        ) % timedelta(weeks=1):
            level["origin"] = datetime(1970, 1, 1)  # weeks began on Thursday
    # Only models of named variables read this. A user's subclass cannot be told from its name.
    levels[-1]["absent"] = 0
    return description, data, *(_named(("job", "ids", "session"), each) for each in annex)


def _named(names: tuple[str, ...], values: Any) -> dict[str, Any]:
    return dict(zip(names, values, strict=True))


def _state(data: Any, leaf: dict[str, Any]) -> dict[str, Any]:
    match data:
        case bytes():
            return {"rows": data}
        case (names, _, _) if names == _BEST_FIT == leaf.get("variables"):
            return _best_fits([data])
        case (_, _, _):
            return _patiences([data]) if _is_patience(leaf) else _named_sums(*data)
        case (*clock, contents) if len(clock) == len(_SCOPE):
            return _named(_SCOPE, clock) | _contents(contents, leaf)
    return _named(_DRIFT, data)


def _named_sums(names: Any, row: Any, squared: Any) -> dict[str, Any]:
    return {"names": names, "rows": row} | ({"squared": {"rows": squared}} if squared else {})


def _is_patience(leaf: dict[str, Any]) -> bool:
    return leaf.get("variables") == ("wait", "abandoned") and "conditions" not in leaf


def _patiences(states: Any) -> dict[str, Any]:
    """The sums do not show which hang-ups never queued, so none is counted apart."""
    return {
        "calls": tuple(_named_sums(*state) for state in states),
        "never_queued": {"rows": np.zeros(len(states), _row_type(1, 3)).tobytes()},
    }


def _contents(contents: Any, leaf: dict[str, Any]) -> dict[str, Any]:
    match contents:
        case (int(ticks), origin, fraction, inner):
            decay = {"ticks": ticks, "origin": origin, "fraction": fraction}
            return decay | {"inner": _state(inner, leaf)}
        case (keys, states, int() | None as advanced, *earliest):
            keyed = {"keys": keys, "states": _states(states, leaf), "advanced": advanced}
            return keyed | {"earliest": earliest[0]} if earliest else keyed
    return {"runs": tuple(_run(run, leaf) for run in contents)}


def _states(states: Any, leaf: dict[str, Any]) -> Any:
    if isinstance(states, bytes):
        return {"rows": states}
    if states and leaf.get("variables") == _BEST_FIT == states[0][0]:
        return _best_fits(states)
    if states and _is_patience(leaf) and len(states[0]) == 3:  # and not scopes of it
        return _patiences(states)
    return tuple(_state(state, leaf) for state in states)


def _run(run: Any, leaf: dict[str, Any]) -> Any:
    """Windows now hold events as they came, without what an estimator works out from them."""
    numbers, spellings, extras = run
    if leaf.get("variables") == _BEST_FIT:
        rows = [numbers[32 * i : 32 * i + 24] + event[2][:8] for i, event in enumerate(extras)]
        return b"".join(rows), (None,), tuple((keys, 0, b"") for keys, _, _ in extras)
    if "order" not in leaf:  # a change-point model, whose innermost key was its bin
        extras = tuple((keys[1:], *rest) for keys, *rest in extras)
    return numbers, spellings, extras


def _row_type(width: int, terms: int) -> np.dtype:
    variable = [(name, "<f8") for name in ("pivot", "low", "high", "floor")] + [("rest", "<u8")]
    counts = [("n", "<i8"), ("n_missing", "<i8"), ("squared_weight", "<f8", 2)]
    return np.dtype([*counts, ("variables", variable, width), ("sums", "<f8", (terms, 2))])


def _best_fits(states: Any) -> dict[str, Any]:
    """One row held six variables, with 0 for those that a value lacked. Now each has its own."""
    parts: dict[str, list[bytes]] = {
        name: [] for name in ("x", "positive", "log", "product", "reciprocal", "small")
    }
    for _, saved, saved_squared in states:
        (row,), (squared,) = (
            np.frombuffer(b, _row_type(6, 15)) for b in (saved, saved_squared or saved)
        )
        x = np.zeros((), _row_type(1, 5))
        x[()] = *row.item()[:3], row["variables"][:1], row["sums"][:5]
        zero, negative, tiny = (np.array([_raw(row, v)[1], _raw(squared, v)[1]]) for v in (3, 4, 5))
        whole = np.array([_raw(row, 3)[0], _raw(squared, 3)[0]])
        parts["x"].append(x.tobytes())
        logs = np.frombuffer(_narrowed(row, [1], *(whole - zero - negative)), _row_type(1, 3))[0]
        for name, own in _of_positives(x, logs).items():
            parts[name].append(own)
        parts["reciprocal"].append(_narrowed(row, [2], *(whole - zero - negative - tiny)))
        parts["small"].append(_narrowed(row, [3, 4, 5], *(zero + negative + tiny)))
    return {name: {"rows": b"".join(rows)} for name, rows in parts.items()} | {
        "bins": (None,) * len(states)
    }


def _of_positives(x: Any, logs: Any) -> dict[str, bytes]:
    """The sums that format 1 lacked only serve errors, and are set to leave the model's own."""
    weight, log = sum(map(Fraction, logs["sums"][0])), logs["variables"][0]
    if not weight:
        return {
            name: _like(logs, log, 0, [0] * size)
            for name, size in (("positive", 5), ("log", 5), ("product", 3))
        }
    (variable,), log_var = x["variables"].copy(), sum(map(Fraction, logs["sums"][2])) / weight
    sums, pivot = [sum(map(Fraction, pair)) for pair in x["sums"]], Fraction(variable["pivot"])
    # The zeros are taken out.
    sums = [total - (sums[0] - weight) * (-pivot) ** k for k, total in enumerate(sums)]
    mean, var = pivot + sums[1] / weight, sums[2] / weight - (sums[1] / weight) ** 2
    variable["low"] = max(variable["low"], 0)
    if (
        mean <= 0 or var < 0
    ):  # negative values were taken for zeros, and leave no trace of the others
        mean = pivot = Fraction(math.exp(log["pivot"]))
        sums, var = [weight, 0, 0, 0, 0], Fraction(0)
    product = float(mean) * log["pivot"] + math.sqrt(var * log_var)
    first = sum(map(Fraction, logs["sums"][1]))
    return {
        "positive": _like(logs, variable, pivot, sums),
        "log": _like(
            logs, log, log["pivot"], [weight, first, weight * log_var, 0, 3 * weight * log_var**2]
        ),
        "product": _like(logs, (product, product, product, 0, 0), product, [weight, 0, 0]),
    }


def _like(row: Any, variable: Any, pivot: Any, sums: list[Any]) -> bytes:
    """A row of one variable, with the counts of another."""
    new = np.zeros((), _row_type(1, len(sums)))
    new[()] = *row.item()[:3], [variable], [_pair(Fraction(total)) for total in sums]
    new["variables"]["pivot"] = pivot
    return new.tobytes()


def _raw(row: Any, v: int) -> tuple[Any, ...]:
    """The sums of the powers 0 to 2 of a variable other than x, about 0."""
    weight, first, second = (sum(map(Fraction, row["sums"][i])) for i in (0, 3 + 2 * v, 4 + 2 * v))
    pivot = Fraction(row["variables"][v]["pivot"])
    return weight, first + pivot * weight, second + pivot * (2 * first + pivot * weight)


def _narrowed(row: Any, variables: list[int], weight: Fraction, squared_weight: Fraction) -> bytes:
    """The row of these variables for only so much of the weight. For the rest, they were 0."""
    new, whole = np.zeros((), _row_type(len(variables), 1 + 2 * len(variables))), _raw(row, 3)[0]
    if weight > whole / 10**28:
        new["n"] = max(1, round(int(row["n"]) * weight / whole))
        new["variables"] = row["variables"][variables]
        sums: list[Any] = [weight]
        for place, v in enumerate(variables):
            _, first, second = _raw(row, v)
            pivot = Fraction(float(first / weight))
            new["variables"]["pivot"][place] = pivot
            sums += [first - pivot * weight, max(second - pivot * (2 * first - pivot * weight), 0)]
        new["squared_weight"], *pairs = [_pair(value) for value in (squared_weight, *sums)]
        new["sums"] = pairs
    new["n_missing"] = row["n"] + row["n_missing"] - new["n"]
    return new.tobytes()


def _pair(value: Fraction) -> tuple[float, float]:
    return float(value), float(value - Fraction(float(value)))
