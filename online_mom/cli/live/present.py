"""The feed's present, by which quiet keys age, when the keys' clocks do not all agree.

A quiet key and a key on a slower clock are both behind. Only the second was behind when it spoke.
"""

import math
from collections.abc import Iterable
from typing import Any

from .feed_events import DAY, Event, Key

_MOST_CLOCKS = 20  # that can be passed over for being ahead
_ALONE = 10  # events in a row, after which the other keys are taken to be quiet


class Present:
    """Clocks that differ by up to `slack` seconds agree."""

    def __init__(self, slack: float) -> None:
        self._slack = slack
        self._times: dict[Key, float] = {}  # of each key's last event
        self._fronts: dict[Key, float] = {}  # the greatest of those when that event came
        self._leader: Key = ()
        self._speaker: Key = ()
        self._run = 0  # events in a row from the speaker

    def hear(self, events: Iterable[Event]) -> None:
        times = self._times
        for event in events:
            key, time = event.key, event.time
            if time != time:
                continue
            front, times[key] = times.get(self._leader, -math.inf), time
            if time >= front:
                self._leader = key
            elif key == self._leader:
                self._leader = max(times, key=times.__getitem__)
            self._fronts[key] = times[self._leader]
            self._speaker, self._run = key, self._run + 1 if key == self._speaker else 1

    def of(self, latest: dict[Key, float]) -> tuple[float, dict[Key, float]]:
        """The present, and that of each key that runs behind it. `latest` is not empty."""
        lags = {key: self._fronts.get(key, time) - time for key, time in latest.items()}
        ranked = sorted(latest, key=latest.__getitem__, reverse=True)
        for _ in range(_MOST_CLOCKS):
            now, lead = latest[ranked[0]], lags[ranked[0]]
            rest = [key for key in ranked if latest[key] < now - self._slack]
            # A key's word against those ahead lasts for as long as it was behind them.
            lagging = {key: lags[key] - lead for key in rest if lags[key] - lead > self._slack}
            against = sum(now - latest[key] <= 2 * lag for key, lag in lagging.items())
            count = len(ranked) - len(rest)
            is_upheld = lead > self._slack or (self._speaker == ranked[0] and self._run >= _ALONE)
            is_sudden = rest and count == 1 and now - latest[rest[0]] > DAY and not is_upheld
            if against < count and not is_sudden:
                break
            ranked = rest
        return now, {key: max(now - lag, latest[key]) for key, lag in lagging.items()}

    def dump(self) -> dict[str, Any]:
        keys = [(key, time, self._fronts[key]) for key, time in self._times.items()]
        return {"keys": keys, "speaker": self._speaker, "run": self._run}

    def restore(self, saved: dict[str, Any]) -> None:
        self._times = {key: time for key, time, _ in saved["keys"]}
        self._fronts = {key: front for key, _, front in saved["keys"]}
        self._leader = max(self._times, key=self._times.__getitem__, default=())
        self._speaker, self._run = saved["speaker"], saved["run"]
