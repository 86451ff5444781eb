"""The three ways into a state, which must all give one answer."""

import numpy as np

import online_mom as om


def by_event(template, x, w=None):
    stream = template.clone()
    for i, value in enumerate(x):
        stream.update(value, 1.0 if w is None else w[i])
    return stream


def by_batch(template, x, w=None):
    stream = template.clone()
    stream.update_many(x, w)
    return stream


def by_merge(template, x, w=None):
    """Shards of unequal size, one of them empty, merged out of order."""
    edges = [0, 1, 1, len(x) // 7 + 1, len(x) - 1, len(x)]
    spans = [slice(a, b) for a, b in zip(edges, np.maximum.accumulate(edges)[1:], strict=False)]
    shards = [by_batch(template, x[span], None if w is None else w[span]) for span in spans]
    return om.merge(shards[i] for i in (4, 1, 0, 3, 2))


WAYS = [by_event, by_batch, by_merge]
