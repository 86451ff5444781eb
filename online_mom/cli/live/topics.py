"""MQTT's topic filters."""

import re
from itertools import zip_longest


def plain_filter(subscription: str) -> str:
    """Without the prefix that shares a subscription among clients.

    >>> plain_filter("$share/gateways/meters/+")
    'meters/+'
    """
    return re.sub(r"^\$(share/[^/]+|queue)/", "", subscription)


def overlap(a: str, b: str) -> bool:
    """Whether some topic matches both subscriptions.

    >>> overlap("site/+/power", "site/hall/#"), overlap("site/+", "site/hall/power")
    (True, False)
    """
    a, b = plain_filter(a), plain_filter(b)
    if a.startswith("$") != b.startswith("$"):  # a leading wildcard does not match $SYS
        return False
    for mine, theirs in zip_longest(a.split("/"), b.split("/")):
        if "#" in (mine, theirs):
            return True
        if None in (mine, theirs) or (mine != theirs and "+" not in (mine, theirs)):
            return False
    return True
