"""A subscription that acknowledges only when told to. It runs on the caller's thread."""

import secrets
import time
from collections.abc import Callable, Sequence
from itertools import combinations, zip_longest
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from online_mom.errors import Error

from ..reading import Delivery
from ..reading.text import LONGEST
from .broker import Broker
from .feed import Feed

_IN_FLIGHT = 65_535  # the protocol's most; without asking, mosquitto allows 20
_WEEK, _HOUR = 604_800, 3600
_LARGEST_DELIVERY = 1000
_PAUSE = 0.005  # seconds of silence that end a delivery
_MANY, _LONG = 10, 1.0  # messages, or seconds, beyond which an acknowledgement should not wait
_REPLY, _RETRY = 10.0, 1.0  # seconds


class Subscription(Feed):
    """If `lasting`, the broker keeps the session, and queues for it, after this has ended."""

    def __init__(self, broker: Broker, topics: Sequence[str], lasting: bool) -> None:
        for a, b in combinations(topics, 2):
            if _overlap(a, b):
                raise Error(f"the topics {a!r} and {b!r} overlap, so messages would count twice")
        self._broker, self._topics, self._lasting = broker, topics, lasting
        self._delivery = Delivery(topics=[])
        self._arrived: list[int] = []  # the numbers of the messages in that delivery
        self._unacknowledged: list[int] = []  # and of those in earlier ones
        self._since = self._next_try = 0.0
        self._connected = self._subscribed = False
        self._reply: Any = None

    def open(self, session: str | None, say: Callable[[str], None]) -> str:
        self._say, self._resuming = say, session is not None
        session = session or f"onlinemom{secrets.token_hex(7)}"
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2, session, protocol=paho.MQTTv5, manual_ack=True
        )
        client.on_connect = client.on_subscribe = client.on_unsubscribe = self._on_reply
        client.on_message = self._on_message
        if self._broker.username:
            client.username_pw_set(self._broker.username, self._broker.password)
        if self._broker.tls:
            client.tls_set_context(self._broker.tls)
        try:
            self._connect()
        except OSError as error:
            raise Error(f"cannot connect to {self._broker}: {error}") from None
        return session

    def _connect(self) -> None:
        terms = Properties(PacketTypes.CONNECT)
        terms.SessionExpiryInterval = _WEEK if self._lasting else _HOUR
        terms.ReceiveMaximum = _IN_FLIGHT
        self._unacknowledged.clear()  # their numbers mean nothing on a new connection
        host, port = self._broker.host, self._broker.port
        self._client.connect(host, port, clean_start=False, properties=terms)
        flags, verdict = self._await_reply()
        if verdict.is_failure:
            raise ConnectionRefusedError(str(verdict))
        if self._resuming and not flags.session_present:
            self._say(f"{self._broker} has lost the session, and with it any messages for it")
        self._connected, self._resuming, self._subscribed = True, True, False

    def _subscribe(self) -> None:
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        try:
            self._client.subscribe([(topic, options) for topic in self._topics])
        except ValueError as error:
            raise Error(f"--topic: {error}") from None
        for topic, verdict in zip(self._topics, self._await_reply()[1], strict=False):
            if verdict.is_failure:
                raise Error(f"{self._broker} refuses the topic {topic!r}: {verdict}")
        self._subscribed = True
        self._say(f"subscribed to {', '.join(self._topics)} at {self._broker}")

    def _on_reply(self, _client: Any, _data: Any, subject: Any, verdict: Any, _terms: Any) -> None:
        self._reply = subject, verdict

    def _await_reply(self) -> Any:
        self._reply, deadline = None, time.monotonic() + _REPLY
        while self._reply is None:
            if (self._client.loop(0.1) or time.monotonic() > deadline) and self._reply is None:
                raise ConnectionError(
                    "no answer in MQTT 5: is the port right, and TLS as it needs?"
                )
        return self._reply

    def _on_message(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        if message.qos:
            self._arrived.append(message.mid)
        if message.retain:  # the broker's copy of an old message
            return
        assert self._delivery.topics is not None
        self._delivery.topics.append(message.topic)
        if len(message.payload) > LONGEST:
            self._delivery.refuse(f"longer than {LONGEST >> 20} MB")
        else:
            self._delivery.add(message.payload, "utf-8")

    def take(self, patience: float) -> Delivery:
        try:
            if not self._connected:
                time.sleep(patience)
                if time.monotonic() > self._next_try:
                    self._next_try = time.monotonic() + _RETRY
                    self._connect()
            elif not self._subscribed:
                self._subscribe()
            else:
                self._listen(patience)
        except OSError as error:
            self._lost(error)
        delivery, self._delivery = self._delivery, Delivery(topics=[])
        self._since = self._since if self._unacknowledged else time.monotonic()
        self._unacknowledged += self._arrived
        self._arrived.clear()
        count, age = len(self._unacknowledged), time.monotonic() - self._since
        self.waiting = self._connected and count > 0 and (count >= _MANY or age > _LONG)
        return delivery

    def _listen(self, patience: float) -> None:
        texts, deadline = self._delivery.texts, time.monotonic() + patience
        while len(texts) < _LARGEST_DELIVERY and time.monotonic() < deadline:
            count = len(texts)
            if code := self._client.loop(_PAUSE if count else patience):
                raise ConnectionError(paho.error_string(code))
            if count and len(texts) == count:
                return

    def _lost(self, error: OSError) -> None:
        if self._connected:
            self._say(f"reconnecting to {self._broker}: {error}")
        self._connected = False

    def acknowledge(self) -> None:
        for number in self._unacknowledged if self._connected else ():
            self._client.ack(number, 1)
        self._unacknowledged.clear()
        self.waiting = False

    def stop(self) -> None:
        self.ended = True

    def close(self) -> None:
        if not self._connected:
            return
        # Closing on unread messages resets the connection, which can lose the last
        # acknowledgements. An answer to a later request shows that the broker has read them.
        self._client.unsubscribe(f"$none/{secrets.token_hex(7)}")
        try:
            self._await_reply()
        except OSError as error:
            self._say(f"{self._broker} may send the last messages again: {error}")
        farewell = Properties(PacketTypes.DISCONNECT)
        farewell.SessionExpiryInterval = _WEEK if self._lasting else 0
        self._client.disconnect(properties=farewell)


def _overlap(a: str, b: str) -> bool:
    """Whether some topic matches both filters.

    >>> _overlap("site/+/power", "site/hall/#"), _overlap("site/+", "site/hall/power")
    (True, False)
    """
    for mine, theirs in zip_longest(a.split("/"), b.split("/")):
        if "#" in (mine, theirs):
            return True
        if None in (mine, theirs) or (mine != theirs and "+" not in (mine, theirs)):
            return False
    return True
