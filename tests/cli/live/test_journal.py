import os
import stat
import sys
from pathlib import Path

import pytest

import online_mom as om
from online_mom.cli.live import checkpoint
from online_mom.cli.saved import Saved


def lines(start, stop):
    return [{"i": i, "x": i} for i in range(start, stop)]


@pytest.fixture
def crashed(watch, path):
    """The journal of a run that had secured 2,030 events, the last 30 in three records."""
    run = watch(id="i", path=path).send(lines(0, 2000))
    for start in 2000, 2010, 2020:
        run.send(lines(start, start + 10))
    return Path(f"{path}.journal")


def test_a_crash_loses_nothing_that_was_secured(watch, path, crashed, run):
    assert run("show --json", path).json()[0]["n"] == 2030
    state = watch(id="i", path=path).send(lines(0, 2040)).end().state
    assert (state.n, state.mean, om.load(path).n) == (2040, 1019.5, 2040)
    assert not crashed.exists()


@pytest.mark.parametrize("tail", [b"", bytes(200)])
def test_an_unfinished_record_is_ignored(path, crashed, tail):
    crashed.write_bytes(crashed.read_bytes()[:-20] + tail)
    assert Saved.read(path).state.n == 2020


def test_a_damaged_or_missing_journal_is_refused(watch, path, crashed):
    data = bytearray(crashed.read_bytes())
    data[-600] ^= 1
    crashed.write_bytes(data)
    with pytest.raises(om.InvalidState, match="journal is corrupted"):
        watch(id="i", path=path)
    crashed.unlink()
    with pytest.raises(om.Error, match="journal, which is missing"):
        watch(id="i", path=path)


def test_the_journal_of_another_checkpoint_is_passed_over(watch, path, crashed):
    old = crashed.read_bytes()
    os.remove(path)
    watch(id="i", path=path).send(lines(0, 5)).end()
    crashed.write_bytes(old)
    assert Saved.read(path).state.n == 5


def test_a_file_in_the_journals_place_is_left_alone(run, path):
    Path(f"{path}.journal").write_text("Dear diary")
    assert "not a journal" in run("watch --x x --model moments --checkpoint", path, status=1).err


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_the_journal_is_as_private_as_the_checkpoint(watch, path):
    Path(path).touch(0o600)
    watch(id="i", path=path).send(lines(0, 2000))
    assert stat.S_IMODE(os.stat(f"{path}.journal").st_mode) == 0o600


@pytest.mark.parametrize("job", [{"id": "i"}, {"template": om.Rolling(om.Moments(), size=20_000)}])
def test_what_is_written_follows_the_feed_and_not_the_state(watch, path, monkeypatch, job):
    """A minute at 27 messages a second, on a clock of the test's own."""
    run = watch(path=path, **job).send(lines(0, 20_000))
    journal, written, clock = Path(f"{path}.journal"), [], [0.0]
    before, write = journal.stat().st_size, checkpoint.write_atomically
    monkeypatch.setattr(checkpoint, "time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    monkeypatch.setattr(
        checkpoint,
        "write_atomically",
        lambda data, to: (written.append(len(data)), write(data, to)),
    )
    monkeypatch.setattr(os, "fsync", lambda _: None)
    for start in range(20_000, 21_620, 10):
        clock[0] += 10 / 27
        run.send(lines(start, start + 10))
    assert (sum(written) + journal.stat().st_size - before) / 60 < 40_000
    assert Saved.read(path).state._values() == run.state._values()
