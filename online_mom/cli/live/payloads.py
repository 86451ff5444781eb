"""What devices send, rewritten as the flat JSON objects that a reader takes."""

import json
import re
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from ..cells import Comparison
from ..job import Job
from ..reading.names import positions
from .deliveries import TOPIC
from .topics import plain_filter

BARE = "value"  # the field of a payload that is not an object
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
_LISTED, _LONGEST_PATH = 1000, 100  # nested fields that nobody asked for serve only in messages
_FIRST_LINES = 100
_encode = json.JSONEncoder(sort_keys=True).encode  # one text for one content


class Payloads:
    """Names a nested field by its path, and a bare value after the option that stands for it.

    >>> Payloads(Job(x=("ENERGY.Power",))).flat('{"ENERGY": {"Power": 45}}', None)
    '{"ENERGY": {}, "ENERGY.Power": 45}'
    >>> Payloads(Job(x=("out/temp",), y="kw", topics=("#",))).flat("21.5", "out/temp")
    '{"out/temp": "21.5", "value": "21.5"}'
    """

    def __init__(self, job: Job) -> None:
        wanted = job.wanted
        self._numbers: list[str] = wanted["numbers"]
        others = [*wanted["keys"], *wanted["times"], *filter(None, [job.clock])]
        self._names = [*self._numbers, *others, *(Comparison.parse(t).column for t in job.where)]
        self._rewrites_objects = bool(job.id) or any("." in n for n in self._names)
        self._levels = [name for name in self._names if re.fullmatch(rf"{TOPIC}\.\d+", name)]
        # Under home/+, a bare value may be a temperature or a humidity, so it needs its name.
        mixed = TOPIC not in job.by and any(each.endswith(("+", "#")) for each in job.topics)
        names_topic = any("/" in name for name in self._numbers) or any(
            _names_topic(self._numbers[0], plain_filter(each)) for each in job.topics
        )
        self._takes_any_bare = len(self._numbers) == 1 and not (mixed or names_topic)
        self._lines = 0
        self._is_bare = False  # whether a pipe began with a bare number

    def note_opening(self, line: str, decimal: str | None) -> None:
        """A line of a pipe that has shown neither an object nor a header yet."""
        # Unless the user says otherwise, 1,5 is two cells of a table whose header is yet to come.
        self._is_bare = bool(_NUMBER.fullmatch(line.strip().replace(decimal or ".", ".")))

    def rewritten(self, texts: list[str], topics: Sequence[str] | None) -> list[str]:
        if topics is not None or self._is_bare:
            return [*map(self.flat, texts, topics or repeat(None))]
        # The first lines always, so that a wrong name is answered with the paths that there are.
        end = len(texts) if self._rewrites_objects else max(_FIRST_LINES - self._lines, 0)
        self._lines += len(texts)
        flat = [self.flat(text, None) if text.lstrip()[:1] == "{" else text for text in texts[:end]]
        return flat + texts[end:]

    def flat(self, text: str, topic: str | None) -> str:
        """A text that cannot be rewritten stays as it is, for the reader to report."""
        payload: Any = text.strip()
        if not payload:
            return text
        fields: dict[str, Any] = {}
        try:
            payload = json.loads(payload) if payload[0] in '{["' else payload
            if isinstance(payload, list):
                return text
            self._flatten(payload if isinstance(payload, dict) else {BARE: payload}, "", fields)
        except (ValueError, RecursionError):
            return text
        if isinstance(payload, dict):
            # Beside objects that hold the field, a bare value is something else, such as a status.
            if self._takes_any_bare and positions(self._numbers[0], [*fields]):
                self._takes_any_bare = False
        else:
            for name in self._numbers:
                if self._takes_any_bare or (topic and _names_topic(name, topic)):
                    fields[name] = payload
        if topic:
            self._add_from_topic(topic, fields)
        return _encode(fields)

    def _flatten(self, record: dict[str, Any] | list[Any], path: str, flat: dict[str, Any]) -> None:
        for step, value in record.items() if isinstance(record, dict) else enumerate(record):
            name = f"{path}{step}"
            nested = isinstance(value, dict | list)
            if not path or name not in flat:  # a field that is spelled with a dot comes first
                flat[name] = type(value)() if nested else value
            if nested and (
                (len(flat) < _LISTED and len(name) < _LONGEST_PATH)
                or any(f"{name}.".casefold() in each.casefold() for each in self._names)
            ):
                self._flatten(value, f"{name}.", flat)

    def _add_from_topic(self, topic: str, fields: dict[str, Any]) -> None:
        for name in self._names:
            source, _, field = name.rpartition(":")
            if source and _names_topic(source, topic) and (at := positions(field, [*fields])):
                fields[name] = [*fields.values()][at[0]]
        levels = topic.split("/")
        for name in self._levels:
            place = int(name.partition(".")[2])
            fields[name] = levels[place] if place < len(levels) else None


def _names_topic(name: str, topic: str) -> bool:
    """Whether the name is the topic, or its last levels."""
    return f"/{topic}".endswith(f"/{name}")
