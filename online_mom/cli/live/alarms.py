"""`--alarm`: each key's unusual events and drifts."""

import contextlib
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import online_mom as om

from ..job import Job
from .feed_events import Event, Key, goes_by_time

_HOUR = 3600


class Alarm(NamedTuple):
    event: Event
    value: float  # that was judged: x, y or a counter's rate
    score: float | None  # of an unusual event
    change: str | None  # of a drift


@dataclass
class _Guard:
    scorer: Any
    drift: Any
    register: tuple[float, float] = (math.nan, math.nan)  # a counter's last reading and its time


class Alarms:
    """Judges each event by a model of its key's earlier ones, which forgets as the state does."""

    def __init__(self, job: Job, state: Any, level: float) -> None:
        self._job, self._level = job, level
        model = state._leaf.clone()
        if not (job.y or isinstance(model, om.Family)) or isinstance(model, om.BestFit):
            model = om.LocalMoments()  # no law was chosen, so ranks judge
        for scope in state._nesting():
            if isinstance(scope, om.Rolling | om.Decayed):
                model = scope.clone({"template": model})
        self._scorer, self._timed = om.TailScorer(model), goes_by_time(model)
        self._false_alarm_every = min(max(round(10 / (1 - level)), 10_000), 10**15)
        self._guards: dict[Key, _Guard] = {}

    def raised_by(self, events: Iterable[Event]) -> Iterator[Alarm]:
        for event in events:
            if event.key not in self._guards:
                drift = om.MomentDrift(self._false_alarm_every)
                self._guards[event.key] = _Guard(self._scorer.clone(), drift)
            with contextlib.suppress(om.InvalidObservation):  # such as a rate that is too large
                yield from self._judge(event, self._guards[event.key])

    def _judge(self, event: Event, guard: _Guard) -> Iterator[Alarm]:
        job = self._job
        features = dict(zip(job.x, event.values, strict=False)) if job.y else {}
        value = event.values[len(features)]
        if job.readings == "counter":
            value = self._rate(guard, value, event.time)
        weight = event.values[-1] if job.w else 1.0
        if not weight > 0 or any(map(math.isnan, [value, *features.values()])):
            return
        if (score := guard.scorer.score_one(features, value)) >= self._level:
            yield Alarm(event, value, score, None)
        error = value - guard.scorer.model.predict_one(features) if job.y else value
        guard.drift.update(error)
        if guard.drift.drift_detected:
            yield Alarm(event, value, None, guard.drift.change)
            guard.scorer = self._scorer.clone()  # or the new level would go on being unusual
        timing = {"t": event.time} if self._timed else {}
        guard.scorer.learn_one(features, value, w=weight, **timing)

    def _rate(self, guard: _Guard, reading: float, time: float) -> float:
        """NaN for the steps into and out of a fall, which may be a reset or a glitch."""
        before, since = guard.register
        if time <= since:
            return math.nan
        guard.register = math.nan if reading < before else reading, time
        if reading < before or time - since > float(self._job.max_gap or math.inf):
            return math.nan
        return (reading - before) / (time - since) * _HOUR

    def dump(self) -> dict[str, Any]:
        guards = [
            (key, om.dumps(own.scorer), om.dumps(own.drift), own.register)
            for key, own in self._guards.items()
        ]
        return {"level": self._level, "guards": guards}

    def restore(self, saved: dict[str, Any]) -> None:
        for key, scorer, drift, register in saved["guards"]:
            detector = om.loads(drift)
            if detector.false_alarm_every != self._false_alarm_every:
                detector = om.MomentDrift(self._false_alarm_every)
            self._guards[key] = _Guard(om.loads(scorer, like=self._scorer), detector, register)
