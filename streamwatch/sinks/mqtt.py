"""Publishes each message to an MQTT broker.

It speaks MQTT 5, in which a broker says so when it denies a publish. Under 3.1.1 it acknowledges one all the same.
"""

import json
import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from paho.mqtt.enums import MQTTProtocolVersion

from streamwatch.config.sinks import Mqtt
from streamwatch.sinks import failures
from streamwatch.sinks.failures import Refusal, SinkError
from streamwatch.sinks.home_assistant import discovery
from streamwatch.sinks.messages import Message
from streamwatch.sinks.mqtt_session import CONNECT_SECONDS, LOST, OldBroker, Session
from streamwatch.tls import client_context

log = logging.getLogger(__name__)
RECONNECT_SECONDS = 1


class MqttSink:
    def __init__(self, settings: Mqtt, node: str) -> None:
        self.name, self.attach_picture = settings.name, settings.attach_picture
        self._settings, self._node = settings.with_secret_read(), node
        self._tls = client_context(settings.trust) if settings.tls else None
        self._session: Session | None = None
        self._trouble = "the broker has not answered yet"
        self._tried, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._stay_connected, name=f"broker {self.name}", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def send(self, message: Message) -> None:
        self._tried.wait(CONNECT_SECONDS)
        self._publish_parts(message, self._publish)

    def check(self, message: Message | None = None) -> None:
        def publish(topic: str, data: str | bytes, deadline: float) -> None:
            with closing(self._connect(announce=False)) as session:
                session.publish(topic, data, deadline)

        if message:
            self._publish_parts(message, publish)
        else:
            self._connect(announce=False).close()

    def close(self) -> None:
        self._closing.set()
        if self._thread.is_alive():
            self._thread.join(CONNECT_SECONDS)

    def _publish_parts(self, message: Message, publish: Callable[[str, str | bytes, float], None]) -> None:
        """The pictures go first, to be there when the alert sets something off. One that is denied does not stop it."""
        deadline, refusal = time.monotonic() + failures.DEADLINE_SECONDS, None
        parts = {"scene": message.scene, "picture": message.picture, message.fields["type"]: json.dumps(message.fields)}
        for part, data in parts.items():
            try:
                if data:
                    publish(f"{self._settings.topic}/{part}", data, deadline)
            except Refusal as error:
                refusal = error
        if refusal:
            raise refusal

    def _publish(self, topic: str, data: str | bytes, deadline: float) -> None:
        # Publishing while offline would pile up retries in the client. The outbox is the only queue.
        if (session := self._session) is None:
            raise SinkError(self._trouble)
        try:
            session.publish(topic, data, deadline)
        except Refusal:
            while session.lost.is_set() and self._session in (None, session) and time.monotonic() < deadline:
                time.sleep(0.05)
            raise

    def _stay_connected(self) -> None:
        while not self._closing.is_set():
            try:
                with closing(self._connect(announce=True)) as session:
                    session.announce(discovery(self._settings, self._node) if self._settings.home_assistant else {})
                    self._session, self._trouble = session, LOST
                    self._tried.set()
                    while not self._closing.is_set() and not session.lost.wait(0.1):
                        pass
            except SinkError as error:
                self._trouble = str(error)
            self._session = None
            self._tried.set()
            self._closing.wait(RECONNECT_SECONDS)

    def _connect(self, announce: bool) -> Session:
        with suppress(OldBroker):
            return Session(self._settings, self._tls, MQTTProtocolVersion.MQTTv5, announce)
        session = Session(self._settings, self._tls, MQTTProtocolVersion.MQTTv311, announce)
        log.warning("Sink %s: its broker has no MQTT 5, and so cannot say when it denies a publish", self.name)
        return session
