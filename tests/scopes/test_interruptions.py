"""A batch goes in whole or not at all, whatever stops it."""

import os
import signal
import threading
import time

import numpy as np
import pytest

import online_mom as om
from online_mom.checks import expect_alike

SCOPES = {
    "plain": lambda leaf: leaf,
    "decayed": lambda leaf: om.Decayed(leaf, half_life=1e4),
    "size": lambda leaf: om.Rolling(leaf, size=100_000),
    "period": lambda leaf: om.Rolling(leaf, period=100_000),
    "tumbling": lambda leaf: om.Tumbling(leaf, period=5000, keep=10),
    "grouped": om.Grouped,
    "decayed groups": lambda leaf: om.Decayed(om.Grouped(leaf), half_life=1e4),
    "grouped windows": lambda leaf: om.Grouped(om.Rolling(leaf, period=50_000)),
}


def feeder(stream, start, stop):
    rng = np.random.default_rng(start)
    keys = [rng.integers(0, 30, stop - start)] * stream._n_keys
    x, t = rng.gamma(2, size=stop - start), np.arange(start, stop)
    return lambda: stream.update_many(*keys, x, **({"t": t} if stream._timing else {}))


@pytest.fixture
def interrupt():
    """Starts a timer that raises an error, as Ctrl-C does."""

    def start(seconds, error):
        def stop(*_):
            raise error

        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, seconds)

    handler = signal.getsignal(signal.SIGALRM)
    yield start
    signal.signal(signal.SIGALRM, handler)


@pytest.mark.parametrize("scope", SCOPES)
@pytest.mark.parametrize("error", [KeyboardInterrupt, MemoryError])
def test_an_interrupted_batch(scope, error, interrupt):
    before = SCOPES[scope](om.Moments())
    feeder(before, 0, 2000)()
    after = before.clone(include_attributes=True)
    feed = feeder(after, 2000, 300_000)
    started = time.perf_counter()
    feed()
    took, outcomes = time.perf_counter() - started, {om.dumps(before), om.dumps(after)}
    for share in np.linspace(0.02, 1, 12):
        stream = before.clone(include_attributes=True)
        feed = feeder(stream, 2000, 300_000)
        with pytest.raises(error):
            interrupt(share * took, error)
            feed()
            time.sleep(10)
        assert om.dumps(stream) in outcomes
        if stream.n == before.n:
            feed()
        expect_alike(stream, after)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("scope", ["plain", "grouped", "tumbling"])
def test_a_fork_while_another_thread_feeds(scope):
    stream, done = SCOPES[scope](om.Moments()), threading.Event()
    feed = feeder(stream, 0, 40_000)

    def work():
        while not done.is_set():
            feed()

    thread = threading.Thread(target=work)
    thread.start()
    try:
        for _ in range(8):
            time.sleep(0.003)
            if not (child := os.fork()):
                try:
                    signal.signal(signal.SIGALRM, signal.SIG_DFL)
                    signal.alarm(20)
                    feed()
                    os._exit(int(stream.n % 40_000 > 0))
                finally:
                    os._exit(2)
            assert os.waitpid(child, 0)[1] == 0
    finally:
        done.set()
        thread.join()
