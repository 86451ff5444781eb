"""Per-event work, written as users write it: a method call in a loop."""

import numpy as np

EVENTS = 10_000
VALUES = np.random.default_rng(0).gamma(2.0, 90.0, EVENTS).tolist()


def loop(statement, events=VALUES, each="x", **names):
    """A job that runs `statement` for each event. Each has code of its own for CPython to adapt."""
    source = f"def job(events, {', '.join(names)}):\n  for {each} in events:\n    {statement}"
    space = {}
    exec(source, space)
    return lambda: space["job"](events, *names.values())
