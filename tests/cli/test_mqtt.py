"""Against a real mosquitto on 127.0.0.1, with its default limits."""

import getpass
import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time

import pytest
from pytest import approx

import online_mom as om
from online_mom.cli.live.broker import Broker
from online_mom.cli.live.topics import overlap

publish = pytest.importorskip("paho.mqtt.publish")


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin")
    return path or pytest.skip(f"{name} is not installed")


class Mosquitto:
    def __init__(self, folder):
        self.folder, self.child = folder, None
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]

    def start(self, *settings):
        lines = [f"user {getpass.getuser()}", f"listener {self.port} 127.0.0.1"]
        lines += ["persistence true", f"persistence_location {self.folder}/"]
        lines += settings or ["allow_anonymous true"]
        (configuration := self.folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        command = [program("mosquitto"), "-c", configuration]
        self.child = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        while self.child.poll() is None:
            with socket.socket() as probe:
                if not probe.connect_ex(("127.0.0.1", self.port)):
                    return
            time.sleep(0.02)
        pytest.fail("mosquitto did not start")

    def stop(self):
        if self.child:
            self.child.terminate()
            self.child.wait()

    def send(self, ids, topic="site/a", retain=False, **connection):
        payloads = [i if isinstance(i, bytes) else json.dumps({"id": i, "x": i}) for i in ids]
        messages = [(topic, payload, 1, retain) for payload in payloads]
        publish.multiple(messages, "127.0.0.1", self.port, **connection)


@pytest.fixture
def broker(tmp_path):
    server = Mosquitto(tmp_path)
    yield server
    server.stop()


@pytest.fixture
def state(tmp_path):
    return tmp_path / "feed.mom"


@pytest.fixture
def watch(start, broker, state):
    def watch(*more, fit="--topic site/+ --x x --model moments"):
        options = f"--mqtt 127.0.0.1:{broker.port} {fit}"
        process = start("watch", options, "--refresh 50ms --checkpoint", state, *more)
        return process.until(lambda: "subscribed" in process.err)

    return watch


def holds_each_once(state, n):
    moments = om.load(state)
    return (moments.n, moments.mean, moments.var) == approx((n, (n - 1) / 2, (n * n - 1) / 12))


def test_kill_in_mid_stream_loses_and_repeats_nothing(broker, watch, state):
    broker.start()
    process = watch("--id id")
    for first in 0, 3000:
        broker.send(range(first, first + 2300))
        process.until_n(first + 2300)  # for an absent client, mosquitto holds only 1,000
        process.child.send_signal(signal.SIGSTOP)  # so that the kill finds messages in flight
        broker.send(range(first + 2300, first + 2600))
        process.child.send_signal(signal.SIGCONT)
        time.sleep(0.005)
        process.end(signal.SIGKILL, status=-9)
        broker.send(range(first + 2600, first + 3000))
        process = watch("--id id").until_n(first + 3000)
    broker.send([0, 6000])
    process.until_n(6001).end(signal.SIGTERM)
    assert holds_each_once(state, 6001)


def test_what_no_checkpoint_holds_is_not_acknowledged(broker, watch, state):
    broker.start()
    process = watch()
    empty = state.read_bytes()
    state.unlink()
    state.mkdir()  # so that the next checkpoint fails
    broker.send(range(50))
    process.end(status=1)
    state.rmdir()
    state.write_bytes(empty)
    watch().until_n(50).end(signal.SIGTERM)
    assert holds_each_once(state, 50)


def test_a_clean_stop_in_a_burst_needs_no_ids(broker, watch, state):
    broker.start()
    process = watch()
    process.child.send_signal(signal.SIGSTOP)
    broker.send(range(5000))  # far more than the 20 in flight and 1,000 queued by default
    process.child.send_signal(signal.SIGCONT)
    process.until(lambda: om.load(state).n).end(signal.SIGTERM)
    process = watch()
    process.until(lambda: om.load(state).n >= 5000)
    broker.send([5000])
    process.until_n(5001).end(signal.SIGTERM)
    assert holds_each_once(state, 5001)


def test_topics_as_keys_with_retained_and_bad_messages_and_a_restart(broker, watch, state):
    broker.start()
    broker.send([1000], retain=True)
    process = watch("--by topic --id id")
    broker.send([1, b"{", b"\xff", 2], "site/a")
    broker.send([1], "site/b", retain=True)
    process.until(lambda: om.load(state).n == 3)
    broker.stop()
    broker.start()
    broker.send([6], "site/a")
    process.until(lambda: process.err.count("subscribed") == 2 and om.load(state).n == 4)
    assert "lost the session" not in process.err
    broker.stop()
    (broker.folder / "mosquitto.db").unlink()
    broker.start()
    process.until(lambda: process.err.count("subscribed") == 3).end(signal.SIGINT)
    assert "lost the session" in process.err
    assert "message 2: not one JSON object" in process.err and "reconnecting" in process.err
    assert {key: (own.n, own.mean) for key, own in om.load(state).items()} == {
        "site/a": (3, 3),
        "site/b": (1, 1),
    }


def test_tls_is_verified_and_credentials_come_from_the_environment(
    broker, watch, start, tmp_path, monkeypatch
):
    key, certificate, users = tmp_path / "key", tmp_path / "certificate", tmp_path / "users"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    for command in (
        [program("openssl"), *request.split(), "-keyout", key, "-out", certificate],
        [program("mosquitto_passwd"), "-c", "-b", users, "meter", "sesame"],
    ):
        subprocess.run(command, check=True, capture_output=True)
    broker.start(f"certfile {certificate}", f"keyfile {key}", f"password_file {users}")
    monkeypatch.setenv("MQTT_USERNAME", "meter")
    monkeypatch.setenv("MQTT_PASSWORD", "wrong")
    attempt = "watch --topic t --x x --model moments --mqtt"
    for address, cause in (
        (f"mqtts://127.0.0.1:{broker.port}", "certificate verify failed"),
        (f"localhost:{broker.port} --ca-file {certificate}", "Hostname mismatch"),
        (f"127.0.0.1:{broker.port} --ca-file {certificate}", "Not authorized"),
    ):
        assert cause in start(attempt, address).end(status=1).err
    monkeypatch.setenv("MQTT_PASSWORD", "sesame")
    process = watch("--ca-file", certificate)
    login = {"username": "meter", "password": "sesame"}
    broker.send([1, 2], auth=login, tls={"ca_certs": str(certificate)})
    assert "sesame" not in process.until_n(2).end(signal.SIGTERM).err


def test_a_password_is_not_sent_in_the_clear_unasked(monkeypatch):
    """Addresses are only parsed here: nothing is connected to."""
    monkeypatch.setenv("MQTT_PASSWORD", "sesame")
    with pytest.raises(om.Error, match="unencrypted"):
        Broker.parse("broker.invalid:1883")
    with pytest.raises(om.Error, match="MQTT_PASSWORD") as refusal:
        Broker.parse("mqtts://meter:sesame@broker.invalid")
    assert "sesame" not in str(refusal.value)
    assert Broker.parse("broker.invalid:8883").tls and Broker.parse("mqtts://broker.invalid").tls
    assert not Broker.parse("mqtt://broker.invalid").tls and not Broker.parse("[::1]:1883").tls


def test_overlapping_topics_are_refused(run, broker):
    options = f"--mqtt 127.0.0.1:{broker.port} --topic a/# --topic a/b --x x --model moments"
    assert "overlap" in run("watch", options, status=1).err


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("m/+", "$share/g/m/+", True),
        ("$share/g/m/#", "$share/h/m", True),
        ("$share/g/m/+", "$share/g/n/+", False),
        ("#", "$aws/x", False),
        ("+/x", "$share/g/$aws/x", False),
        ("$aws/#", "$aws/x", True),
    ],
)
def test_overlap_follows_the_rules_for_dollar_topics(a, b, expected):
    assert overlap(a, b) == overlap(b, a) == expected


def test_bare_and_nested_readings_from_different_topics(broker, watch, state):
    broker.start()
    fit = "--topic out/temp --topic tele/+ --x out/temp --y ENERGY.Power --by topic --model linear"
    process = watch(fit=fit)
    for temperature in 5, 10, 20:
        broker.send([b"%d.0" % temperature], "out/temp")
        for topic, slope in ("tele/a", -2), ("tele/b", 3):
            payload = json.dumps({"ENERGY": {"Power": 100 + slope * temperature}})
            broker.send([payload.encode()], topic)
    process.until(lambda: om.load(state).n == 6).end(signal.SIGTERM)
    slopes = {key: own.params["out/temp"] for key, own in om.load(state).items()}
    assert slopes == approx({"tele/a": -2, "tele/b": 3})


def test_a_broker_that_grants_only_qos_0_cannot_keep_the_promise(broker, start, state):
    broker.start("allow_anonymous true", "max_qos 0")
    options = f"watch --mqtt 127.0.0.1:{broker.port} --topic t --x x --model moments"
    assert "grants only QoS 0" in start(options, "--checkpoint", state).end(status=1).err
    process = start(options)
    process.until(lambda: "subscribed" in process.err).end(signal.SIGTERM)


@pytest.mark.parametrize(
    ("properties", "cause"), [(b"\x11\0\0\0\0", "keeps no session"), (b"", "only QoS 0 for 't'")]
)
def test_terms_that_mosquitto_never_offers_are_refused(start, state, properties, cause):
    """A stand-in broker answers CONNECT with these properties, and SUBSCRIBE with QoS 0."""

    def serve():
        with server.accept()[0] as client:
            client.recv(1000)
            client.sendall(bytes([0x20, 3 + len(properties), 0, 0, len(properties)]) + properties)
            if request := client.recv(1000):
                client.sendall(b"\x90\x04" + request[2:4] + b"\0\0")
                client.recv(1000)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        options = f"--mqtt 127.0.0.1:{server.getsockname()[1]} --topic t --x x --model moments"
        assert cause in start("watch", options, "--checkpoint", state).end(status=1).err


def test_a_refused_reconnection_shows_its_reason_once(broker, watch):
    broker.start()
    process = watch()
    broker.stop()
    broker.start("allow_anonymous false")
    process.until(lambda: "Not authorized" in process.err)
    broker.stop()
    broker.start()
    process.until(lambda: process.err.count("subscribed") == 2).end(signal.SIGTERM)
    assert process.err.count("Not authorized") == 1


def test_a_chosen_client_id_starts_clean_and_then_lasts(broker, watch, start, state):
    broker.start()
    watch("--client-id gate", fit="--topic old --x x --model moments").end(signal.SIGTERM)
    state.unlink()
    broker.send([100], "old")
    watch("--client-id gate").end(signal.SIGTERM)
    broker.stop()
    broker.start()
    broker.send([100], "old")
    broker.send([0, 1])
    watch().until_n(2).end(signal.SIGTERM)
    assert holds_each_once(state, 2)
    options = f"--mqtt 127.0.0.1:{broker.port} --topic site/+ --x x --model moments --client-id b"
    assert "'gate'" in start("watch", options, "--checkpoint", state).end(status=1).err


def test_a_client_certificate(broker, watch, start, tmp_path, monkeypatch):
    key, locked, pem = tmp_path / "key", tmp_path / "locked", tmp_path / "certificate"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    for command in (
        [*request.split(), "-keyout", key, "-out", pem],
        ["pkey", "-in", key, "-aes128", "-passout", "pass:sesame", "-out", locked],
    ):
        subprocess.run([program("openssl"), *command], check=True, capture_output=True)
    files = f"cafile {pem}", f"certfile {pem}", f"keyfile {key}"
    broker.start(*files, "require_certificate true", "use_identity_as_username true")
    attempt = f"watch --topic t --x x --model moments --mqtt 127.0.0.1:{broker.port} --ca-file"
    ours = f"--cert-file {pem} --key-file {locked}"
    for given, cause in ("", "cannot connect"), (ours, "set MQTT_KEY_PASSWORD"):
        assert cause in start(attempt, pem, given).end(status=1).err
    monkeypatch.setenv("MQTT_KEY_PASSWORD", "sesame")
    process = watch("--ca-file", pem, ours)
    broker.send([1, 2], tls={"ca_certs": str(pem), "certfile": str(pem), "keyfile": str(key)})
    process.until_n(2).end(signal.SIGTERM)
