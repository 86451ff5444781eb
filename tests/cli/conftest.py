import json
import runpy
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "online_mom"]


@pytest.fixture
def examples():
    return ROOT / "examples"


def words(arguments):
    """Text is split at spaces. A path or a list is taken as it is."""
    lists = [
        a.split() if isinstance(a, str) else a if isinstance(a, list) else [a] for a in arguments
    ]
    return [str(word) for each in lists for word in each]


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """`python -m online_mom` in an empty folder, but within this process, which saves a second."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["online-mom", *words(arguments)])
        with pytest.raises(SystemExit) as end:
            runpy.run_module("online_mom", run_name="__main__")
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out, parse_constant=fail))

    return run


def fail(constant):
    pytest.fail(f"{constant} is not JSON")


class Process:
    """`python -m online_mom` on its own, with its output in files."""

    def __init__(self, arguments, stem, **streams):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            streams = {"stdin": subprocess.PIPE, "stdout": out, "stderr": err} | streams
            self.child = subprocess.Popen([*COMMAND, *words(arguments)], cwd=ROOT, **streams)

    @property
    def err(self):
        return self._err.read_text()

    @property
    def records(self):
        return [json.loads(line) for line in self._out.read_text().split("\n")[:-1]]

    def send(self, data):
        self.child.stdin.write(data.encode() if isinstance(data, str) else data)
        self.child.stdin.flush()
        return self

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline and self.child.poll() is None, self.err
            time.sleep(0.01)
        return self

    def until_n(self, n):
        return self.until(lambda: self.records and self.records[-1]["n"] == n)

    def end(self, signal=None, status=0):
        """By a signal, or else by the end of the input."""
        if signal:
            self.child.send_signal(signal)
        elif self.child.stdin:
            self.child.stdin.close()
        assert self.child.wait(30) == status, self.err
        assert "Traceback" not in self.err
        return self


@pytest.fixture
def start(tmp_path):
    started = []

    def start(*arguments, **streams):
        started.append(Process(arguments, tmp_path / f"process{len(started)}", **streams))
        return started[-1]

    yield start
    for process in started:
        with process.child:
            process.child.kill()


@pytest.fixture
def terminal(start, monkeypatch):
    """Runs the command with its output on a terminal, and returns all that it wrote there."""
    pty = pytest.importorskip("pty", reason="there are no pseudo-terminals here")
    monkeypatch.setenv("TERM", "xterm")

    def terminal(*arguments, typed="", then=b""):
        """`typed` goes to standard input, which ends once `then` has been shown."""
        ours, theirs = pty.openpty()
        with open(theirs, "wb") as screen:
            process = start(*arguments, stdout=screen, stderr=screen).send(typed)
        shown = b""
        with open(ours, "rb", buffering=0) as screen, suppress(OSError):  # as Linux ends it
            while piece := screen.read(1 << 16):
                shown += piece
                if then in shown:
                    process.child.stdin.close()
        process.end()
        return shown.decode()

    return terminal
