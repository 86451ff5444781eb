import json

import pytest

import online_mom as om
from online_mom.cli.cells import Options
from online_mom.cli.job import Job
from online_mom.cli.live.checkpoint import Checkpoint
from online_mom.cli.live.decoding import Decoder
from online_mom.cli.live.deliveries import Delivery
from online_mom.cli.live.resuming import resumed
from online_mom.cli.live.tracker import Intake, Tracker

ARRIVAL = 1.79e9


class Run:
    """One run of `watch` within this process, without its loop and its display."""

    def __init__(self, template=None, path=None, alarm=None, x=("x",), **job):
        job = Job(x=x, **job)
        empty = job.grouped(om.Moments() if template is None else template.clone())
        self.said, self.alarms = [], []
        self.decoder = Decoder(job, Options(), self.said.append)
        self.tracker = resumed(path, job, empty, alarm)[0] if path else Tracker(job, empty, alarm)
        self.checkpoint = path and Checkpoint(path, self.tracker, None)
        if path:
            self.checkpoint.secure()

    def send(self, messages, topics=None):
        texts = [each if isinstance(each, str) else json.dumps(each) for each in messages]
        events = self.decoder.events(Delivery(texts, topics=topics))
        intake = Intake(events, self.decoder.kind, ARRIVAL)
        self.alarms += self.tracker.take(intake, self.decoder.reject)
        if self.checkpoint:
            self.checkpoint.note(intake)
            self.checkpoint.secure()
        return self

    def publish(self, *messages):
        topics, payloads = zip(*messages, strict=True)
        return self.send(payloads, [*topics])

    def end(self):
        self.tracker.finish(self.decoder.reject)
        if self.checkpoint:
            self.checkpoint.write_whole()
        return self

    @property
    def view(self):
        return self.tracker.view(ARRIVAL)

    @property
    def state(self):
        return self.view.state


@pytest.fixture(scope="session")
def watch():
    return Run


@pytest.fixture
def path(tmp_path):
    return str(tmp_path / "feed.mom")
