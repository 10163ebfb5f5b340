"""One connection to an MQTT broker, in which each publish is acknowledged, denied or given up on."""

import json
import math
import ssl
import threading
import time
from typing import Any

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamwatch.config.sinks import Mqtt
from streamwatch.sinks import failures
from streamwatch.sinks.failures import Refusal, SinkError, explained

CONNECT_SECONDS = 5
LOST = "the connection to the broker is lost"
PASSING = ("Quota exceeded", "Unspecified error", "Packet identifier in use")
PUBLISH_HEADER_BYTES = 10


class OldBroker(SinkError):
    """It does not speak the version of MQTT that was tried."""


class Session:
    def __init__(
        self, settings: Mqtt, tls: ssl.SSLContext | None, version: MQTTProtocolVersion, announce: bool
    ) -> None:
        self._status, self._announced, self._too_large = f"{settings.topic}/status", False, False
        self.lost, answered = threading.Event(), threading.Event()
        self._largest = math.inf
        self._denied: dict[int, ReasonCode] = {}
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=version, reconnect_on_failure=False)
        reasons: list[ReasonCode] = []

        def on_connect(_: Client, __: Any, ___: Any, reason: ReasonCode, properties: Any) -> None:
            self._largest = getattr(properties, "MaximumPacketSize", math.inf)
            reasons.append(reason)
            answered.set()

        def on_disconnect(_: Client, __: Any, ___: Any, reason: ReasonCode, ____: Any) -> None:
            # Mosquitto answers a message over its `message_size_limit` with a code that MQTT does not allow there.
            self._too_large = reason == "Protocol error"
            self.lost.set()
            answered.set()

        client.on_connect, client.on_disconnect, client.on_publish = on_connect, on_disconnect, self._on_publish
        if settings.username is not None:
            client.username_pw_set(settings.username, settings.password)
        if tls:
            client.tls_set_context(tls)
        if announce:
            client.will_set(self._status, "offline", qos=1, retain=True)
        try:
            client.connect(settings.host, settings.port, keepalive=15)
        except ssl.SSLError as error:
            raise explained(error) from None
        except OSError, ValueError:
            raise SinkError("the broker cannot be reached") from None
        client.loop_start()
        answered.wait(CONNECT_SECONDS)
        if not reasons or reasons[0].is_failure:
            # An old broker may also hang up without a word.
            old = reasons[0] == "Unsupported protocol version" if reasons else answered.is_set()
            self.close()
            raise (OldBroker if old else SinkError)(
                f"the broker refuses: {reasons[0]}" if reasons else "the broker does not answer"
            )

    def announce(self, entities: dict[str, dict[str, Any]]) -> None:
        self._client.on_message, self._announced = self._on_status, True
        for topic, entity in entities.items():
            self._client.publish(topic, json.dumps(entity), retain=True)
        self._client.subscribe(self._status)
        self._client.publish(self._status, "online", retain=True)

    def publish(self, topic: str, data: str | bytes, deadline: float) -> None:
        """Nothing about a person is retained: an erasure could not reach it in the broker."""
        too_large = Refusal(f"the broker denies {topic}: it is too large")
        if PUBLISH_HEADER_BYTES + len(topic.encode()) + len(data) > self._largest:
            raise too_large
        receipt = self._client.publish(topic, data, qos=1)
        try:
            while not (receipt.is_published() or self.lost.is_set() or time.monotonic() > deadline):
                receipt.wait_for_publish(0.1)
            published = receipt.is_published()
        except RuntimeError, ValueError:
            published = False
        if not published:
            self.lost.wait(0.1)
            self.lost.set()
            if self._too_large:
                raise too_large
            raise failures.too_slow() if time.monotonic() > deadline else SinkError(LOST)
        if reason := self._denied.pop(receipt.mid, None):
            raise (SinkError if str(reason) in PASSING else Refusal)(f"the broker denies {topic}: {reason}")

    def close(self) -> None:
        self._client.on_message = None
        if self._announced and not self.lost.is_set():
            self._client.publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _on_publish(self, _: Client, __: Any, number: int, reason: ReasonCode, ___: Any) -> None:
        if reason.is_failure:
            self._denied[number] = reason

    def _on_status(self, client: Client, _: Any, status: MQTTMessage) -> None:
        # Another matcher has left, or the broker has only now given up on an earlier connection of this one.
        if status.payload == b"offline":
            client.publish(self._status, "online", retain=True)
