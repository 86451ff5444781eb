"""A subscription that acknowledges only when told to. It runs on the caller's thread."""

import secrets
import time
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

from paho.mqtt import client as paho
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.subscribeoptions import SubscribeOptions

from online_mom.errors import Error

from ..reading.text import LONGEST
from .broker import Broker
from .deliveries import Delivery
from .feed import Feed
from .topics import overlap

_IN_FLIGHT = 65_535  # the protocol's most; without asking, mosquitto allows 20
_WEEK, _HOUR = 604_800, 3600
_LARGEST_DELIVERY = 1000
_PAUSE = 0.005  # seconds of silence that end a delivery
_MANY, _LONG = 10, 1.0  # messages, or seconds, beyond which an acknowledgement should not wait
_REPLY, _RETRY = 10.0, 1.0  # seconds


class Subscription(Feed):
    """If `lasting`, the broker keeps the session, and queues for it, after this has ended."""

    def __init__(
        self, broker: Broker, topics: Sequence[str], lasting: bool, client_id: str | None
    ) -> None:
        for a, b in combinations(topics, 2):
            if overlap(a, b):
                raise Error(f"the topics {a!r} and {b!r} overlap, so messages would count twice")
        self._broker, self._topics, self._lasting = broker, topics, lasting
        self._client_id = client_id
        self._delivery = Delivery(topics=[])
        self._arrived: list[int] = []  # the numbers of the messages in that delivery
        self._unacknowledged: list[int] = []  # and of those in earlier ones
        self._since = self._next_try = 0.0
        self._connected = self._subscribed = False
        self._reply: Any = None
        self._farewell = ""  # why the broker or the socket ended this connection
        self._said: set[str] = set()  # of the troubles since the last connection
        self._met_qos_0 = False

    def open(self, session: str | None, say: Callable[[str], None]) -> str:
        self._say, self._resuming = say, session is not None
        if session and self._client_id not in (None, session):
            raise Error(
                f"the broker queues this checkpoint's messages for the client id {session!r}: "
                "leave out --client-id, or name a new checkpoint"
            )
        session = session or self._client_id or f"onlinemom{secrets.token_hex(7)}"
        self._client = client = paho.Client(
            CallbackAPIVersion.VERSION2, session, protocol=paho.MQTTv5, manual_ack=True
        )
        client.on_connect = client.on_subscribe = client.on_unsubscribe = self._on_reply
        client.on_message, client.on_disconnect = self._on_message, self._on_disconnect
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
        self._unacknowledged.clear()  # their numbers mean nothing on a new connection
        flags, granted = self._greet(clean_start=False)
        if flags.session_present and not self._resuming:
            # A new feed must not inherit an old session's subscriptions under the same id. And
            # mosquitto does not save a session that began clean, hence the third connection.
            self._greet(clean_start=True)
            flags, granted = self._greet(clean_start=False)
            self._delivery, self._arrived = Delivery(topics=[]), []
        if self._lasting:
            self._check_terms(granted)
        if self._resuming and not flags.session_present:
            self._say(f"{self._broker} has lost the session, and with it any messages for it")
        self._connected, self._resuming, self._subscribed = True, True, False
        self._said.clear()

    def _greet(self, clean_start: bool) -> tuple[Any, Properties]:
        terms = Properties(PacketTypes.CONNECT)
        terms.SessionExpiryInterval = _WEEK if self._lasting else _HOUR
        terms.ReceiveMaximum = _IN_FLIGHT
        self._farewell, self._client.on_log = "", self._on_log
        host, port = self._broker.host, self._broker.port
        self._client.connect(host, port, clean_start=clean_start, properties=terms)
        flags, verdict, granted = self._await_reply()
        self._client.on_log = None  # which would slow every message
        if verdict.is_failure:
            raise ConnectionRefusedError(str(verdict))
        return flags, granted

    def _check_terms(self, granted: Properties) -> None:
        """A broker names only those terms in which it departs from what was asked."""
        expiry = getattr(granted, "SessionExpiryInterval", _WEEK)
        if not expiry:
            raise self._unsafe("keeps no session after a connection ends")
        if getattr(granted, "MaximumQoS", 1) == 0:
            raise self._unsafe("grants only QoS 0")
        if expiry < _WEEK:
            self._say(f"{self._broker} keeps messages for an outage of only {expiry:,} seconds")

    def _unsafe(self, fault: str) -> Error:
        return Error(
            f"{self._broker} {fault}, so messages would be lost while watch is away: "
            "change the broker's settings, or leave out --checkpoint"
        )

    def _subscribe(self) -> None:
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_DO_NOT_SEND)
        try:
            self._client.subscribe([(topic, options) for topic in self._topics])
        except ValueError as error:
            raise Error(f"--topic: {error}") from None
        for topic, verdict in zip(self._topics, self._await_reply()[1], strict=False):
            if verdict.is_failure:
                raise Error(f"{self._broker} refuses the topic {topic!r}: {verdict}")
            if self._lasting and verdict.value == 0:
                raise self._unsafe(f"grants only QoS 0 for {topic!r}")
        self._subscribed = True
        self._say(f"subscribed to {', '.join(self._topics)} at {self._broker}")

    def _on_reply(self, _client: Any, _data: Any, subject: Any, verdict: Any, terms: Any) -> None:
        self._reply = subject, verdict, terms

    def _on_disconnect(self, _client: Any, _data: Any, flags: Any, reason: Any, _: Any) -> None:
        if flags.is_disconnect_packet_from_server:
            self._farewell = f"the broker ended the connection: {reason}"

    def _on_log(self, _client: Any, _data: Any, level: int, text: str) -> None:
        """Only here does paho tell of a TLS alert, such as one for a missing certificate."""
        if level == paho.MQTT_LOG_ERR:
            self._farewell = text

    def _await_reply(self) -> Any:
        self._reply, deadline = None, time.monotonic() + _REPLY
        while self._reply is None:
            if (self._client.loop(0.1) or time.monotonic() > deadline) and self._reply is None:
                doubt = "no answer in MQTT 5: is the port right, and TLS as it needs?"
                raise ConnectionError(f"{doubt} ({self._farewell})" if self._farewell else doubt)
        return self._reply

    def _on_message(self, _client: Any, _data: Any, message: paho.MQTTMessage) -> None:
        if message.qos:
            self._arrived.append(message.mid)
        elif self._lasting and not self._met_qos_0:
            self._met_qos_0 = True
            self._say(f"{message.topic!r} is published at QoS 0, which is lost while watch is away")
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
            if (code := self._client.loop(_PAUSE if count else patience)) or self._farewell:
                raise ConnectionError(self._farewell or paho.error_string(code))
            if count and len(texts) == count:
                return

    def _lost(self, error: OSError) -> None:
        if str(error) not in self._said:
            self._said.add(str(error))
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
