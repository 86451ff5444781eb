import errno
import os
import pickle
import subprocess
import sys
import time
import zlib
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import online_mom as om

PARIS = ZoneInfo("Europe/Paris")


def sealed(body, version=1):
    """The envelope, as docs/state-format.md describes it."""
    head = b"\x89MOM" + bytes([version]) + body
    return head + zlib.crc32(head).to_bytes(4, "little")


def sample():
    m = om.Moments()
    m.update_many([3, 1, 20, 6, 5])
    return m


def test_another_program_can_read_it():
    saved = om.dumps(sample())
    assert len(saved) < 250 and sealed(saved[5:-4], 2) == saved
    description, data = msgpack.unpackb(saved[5:-4])
    row = data["rows"]
    assert description == {
        "type": "Moments",
        "order": 4,
        "weights": "relative",
        "independent": False,
    }
    words = np.frombuffer(row, "<f8")
    pivot, (weight, first, second) = words[4], words[9:15].reshape(3, 2).sum(axis=1)
    assert np.frombuffer(row, "<i8")[0] == 5 and pivot + first / weight == pytest.approx(7)
    assert second / weight - (first / weight) ** 2 == pytest.approx(45.2)


scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.integers(2**64, 2**90),
    st.floats(allow_nan=False),
    st.binary(),
    st.text(st.characters()),
    st.dates(),
    st.times(),
    st.timedeltas(),
    st.decimals(allow_nan=False),
    st.datetimes(
        datetime(1900, 1, 1), datetime(2100, 1, 1), timezones=st.sampled_from([None, UTC, PARIS])
    ),
)


@given(st.lists(scalars | st.tuples(scalars, st.tuples(scalars)), max_size=6))
def test_keys_keep_their_types(keys):
    q = om.Grouped(om.Moments(1))
    q.update_many(keys, range(len(keys)))
    twin = om.loads(om.dumps(q))
    assert repr(twin.keys()) == repr(q.keys()) and om.dumps(twin) == om.dumps(q)


def test_a_repeated_hour_makes_two_keys():
    keys = [datetime(2024, 10, 27, 2, 30, tzinfo=PARIS, fold=fold) for fold in (0, 1)]
    q = om.Grouped(om.Moments())
    q.update_many(keys, [1, 2])
    assert [om.loads(om.dumps(q))[key].mean for key in keys] == [1, 2]


def test_times_keep_their_kind():
    for t in 90.0, datetime(2024, 1, 1), datetime(2024, 1, 1, tzinfo=UTC):
        b = om.Tumbling(om.Moments(), period=timedelta(seconds=30))
        b.update(1, t=t)
        assert om.loads(om.dumps(b)).keys() == pickle.loads(pickle.dumps(b)).keys() == [t]


def test_a_half_life_keeps_its_need_for_times():
    d = om.loads(om.dumps(om.Decayed(om.Moments(), half_life=timedelta(minutes=1))))
    with pytest.raises(om.InvalidObservation, match="t="):
        d.update(1)


class Mine(om.Moments):
    pass


def test_user_code_needs_a_matching_template():
    q = om.Grouped(Mine(2))
    q.update("a", 1)
    with pytest.raises(om.InvalidState, match="like="):
        om.loads(om.dumps(q))
    like = q.clone()
    assert type(om.loads(om.dumps(q), like=like)["a"]) is Mine and like.n == 0
    assert pickle.loads(pickle.dumps(q))["a"].mean == 1
    for other in om.Grouped(Mine(4)), om.Grouped(om.Moments(2)), Mine(2):
        with pytest.raises(om.IncompatibleState):
            om.loads(om.dumps(q), like=other)


def test_every_truncation_and_bit_flip_is_noticed():
    saved = om.dumps(sample())
    for i in range(len(saved)):
        with pytest.raises(om.InvalidState, match="truncated"):
            om.loads(saved[:i])
        with pytest.raises(om.InvalidState):
            om.loads(saved[:i] + bytes([saved[i] ^ 16]) + saved[i + 1 :])


def described(**description):
    return sealed(msgpack.packb([description, b""]))


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pickle.dumps([1, 2, 3]), "not saved state"),
        (sealed(b"\x90" * 9, version=3), "upgrade"),
        (sealed(b"\xdd\xff\xff\xff\xff"), "size"),
        (sealed(b"\xdd\x00\x01\x00\x00" * 900 + b"\0" * 70_000), "size"),
        (sealed(b"\x91" * 100_000 + b"\0"), "nested"),
        (described(type="os.system"), "does not have"),
        (described(type="save"), "does not have"),
        (described(type="Moments", order=10**9, weights="relative"), "order"),
        (described(type="Moments", order=4, weights="relative"), "length"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_their_cause(data, cause):
    with pytest.raises(om.InvalidState, match=cause):
        om.loads(data)


def test_a_full_disk_leaves_the_old_state(tmp_path, monkeypatch):
    path = tmp_path / "state.mom"
    om.save(sample(), path)

    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        om.save(om.Moments(), path)
    assert om.load(path).n == 5 and os.listdir(tmp_path) == ["state.mom"]


def test_saving_keeps_links_and_permissions(tmp_path):
    path, link = tmp_path / "state.mom", tmp_path / "link"
    om.save(om.Moments(), path)
    path.chmod(0o600)
    link.symlink_to(path)
    om.save(sample(), link)
    assert link.is_symlink() and path.stat().st_mode & 0o777 == 0o600 and om.load(path).n == 5


@pytest.mark.parametrize("delay", [0.003, 0.011, 0.037])
def test_killed_while_saving(tmp_path, delay):
    code = """if True:
        import sys, numpy as np, online_mom as om
        q = om.Grouped(om.Moments())
        while True:
            q.update_many(np.arange(20_000), np.ones(20_000))
            om.save(q, sys.argv[1])
            print(flush=True)"""
    with subprocess.Popen(
        [sys.executable, "-c", code, tmp_path / "s"], stdout=subprocess.PIPE
    ) as saver:
        saver.stdout.readline()
        time.sleep(delay)
        saver.kill()
    q = om.load(tmp_path / "s")
    assert len(q) == 20_000 and q[0].n == q[19_999].n > 0
