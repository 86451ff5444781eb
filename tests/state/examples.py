"""A small state of every type, fed the same simulated events each time."""

import online_mom as om
from online_mom.checks import Events
from tests.catalogue import LEAVES, SCOPES


def examples():
    """By name: an empty template, and its events."""
    found = {name: (template, events) for name, (template, *events) in LEAVES.items()}
    for leaf in "Gamma", "LinearRegression robust", "BestFit", "Patience", "ChangePoint":
        template, events = found[leaf]
        for name, scope in SCOPES.items():
            found[f"{name} of {leaf}"] = scope(template), events
    for outer, inner in ("grouped", "tumbling"), ("period", "grouped"), ("grouped", "decayed"):
        found[f"{outer} of {inner}"] = SCOPES[outer](SCOPES[inner](om.Moments())), []
    return {
        name.replace(" ", "-"): (template, Events.suited_to(template, *(*events, None, None)[:2]))
        for name, (template, events) in found.items()
    }
