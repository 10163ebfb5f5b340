"""Publishes each message to an MQTT broker, and describes itself to Home Assistant."""

import json
import re
import threading
from typing import Any, get_args

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from streamwatch.config.sinks import Mqtt
from streamwatch.sinks.messages import Message, SinkError
from streamwatch.verdict import State

TIMEOUT_SECONDS = 5


class MqttSink:
    def __init__(self, settings: Mqtt, node: str) -> None:
        self.name, self.attach_picture = settings.name, settings.attach_picture
        self._settings, self._node, self._password = settings, node, settings.secret()
        self._client: Client | None = None
        self._status = f"{settings.topic}/status"

    def start(self) -> None:
        """Connect, announce, and keep reconnecting in the background."""
        self._client, _ = self._connect(announce=True)

    def send(self, message: Message) -> None:
        # Nothing about a person is retained: an erasure could not reach it in the broker.
        if message.picture:
            self._publish(f"{self._settings.topic}/picture", message.picture)
        self._publish(f"{self._settings.topic}/{message.fields['type']}", json.dumps(message.fields))

    def check(self) -> None:
        client, answered = self._connect(announce=False)
        answered.wait(TIMEOUT_SECONDS)
        connected = client.is_connected()
        client.disconnect()
        client.loop_stop()
        if not connected:
            raise SinkError(client.user_data_get())

    def close(self) -> None:
        if self._client:
            self._client.on_message = None
            if self._client.is_connected():
                self._client.publish(self._status, "offline", retain=True)
            self._client.disconnect()
            self._client.loop_stop()

    def _publish(self, topic: str, payload: str | bytes) -> None:
        # Publishing while offline would pile up retries in the client. The outbox is the only queue.
        if self._client is None or not self._client.is_connected():
            raise SinkError(self._client.user_data_get() if self._client else "not started")
        try:
            receipt = self._client.publish(topic, payload, qos=1)
            receipt.wait_for_publish(TIMEOUT_SECONDS)
            if not receipt.is_published():
                raise SinkError("the broker does not acknowledge")
        except (RuntimeError, ValueError) as error:
            raise SinkError(str(error)) from None

    def _connect(self, announce: bool) -> tuple[Client, threading.Event]:
        settings, answered = self._settings, threading.Event()
        unreachable = "the broker cannot be reached"

        def on_connect(client: Client, _: Any, __: Any, reason: ReasonCode, ___: Any) -> None:
            client.user_data_set(f"the broker refuses: {reason}" if reason.is_failure else unreachable)
            if announce and not reason.is_failure:
                for topic, entity in self._entities().items() if settings.home_assistant else ():
                    client.publish(topic, json.dumps(entity), retain=True)
                client.subscribe(self._status)
                client.publish(self._status, "online", retain=True)
            answered.set()

        def on_status(client: Client, _: Any, status: MQTTMessage) -> None:
            # Another matcher has left, or the broker has only now given up on an earlier connection of this one.
            if status.payload == b"offline":
                client.publish(self._status, "online", retain=True)

        client = Client(CallbackAPIVersion.VERSION2, userdata=unreachable)
        client.on_connect, client.on_connect_fail = on_connect, lambda *_: answered.set()
        client.on_message = on_status
        if settings.username is not None:
            client.username_pw_set(settings.username, self._password)
        if settings.tls:
            client.tls_set()
        if announce:
            client.will_set(self._status, "offline", qos=1, retain=True)
        client.max_queued_messages_set(4)
        client.reconnect_delay_set(1, 4)
        client.connect_async(settings.host, settings.port, keepalive=15)
        client.loop_start()
        return client, answered

    def _entities(self) -> dict[str, dict[str, Any]]:
        topic, device = self._settings.topic, re.sub(r"[^A-Za-z0-9_-]", "_", f"streamwatch_{self._node}")
        shared = {
            "availability_topic": self._status,
            "device": {"identifiers": [device], "name": f"streamwatch {self._node}"},
        }
        entities = {
            f"homeassistant/event/{device}/alert/config": {
                "name": "Alert",
                "unique_id": f"{device}_alert",
                "state_topic": f"{topic}/alert",
                "event_types": get_args(State),
                "value_template": "{{ dict(value_json, event_type=value_json.state) | tojson }}",
            }
        }
        if self.attach_picture:
            picture = {"name": "Last alert", "unique_id": f"{device}_picture", "image_topic": f"{topic}/picture"}
            entities[f"homeassistant/image/{device}/picture/config"] = {**picture, "content_type": "image/jpeg"}
        return {where: entity | shared for where, entity in entities.items()}
