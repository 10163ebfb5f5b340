"""Opens the sinks that the settings name, and is the log's own."""

import json
import logging

from streamwatch.config import Config
from streamwatch.config.sinks import LOG_SINK
from streamwatch.sinks.messages import Message, Sink
from streamwatch.sinks.mqtt import MqttSink
from streamwatch.sinks.notify import NotifySink
from streamwatch.sinks.webhook import WebhookSink

log = logging.getLogger(__name__)


class LogSink:
    name, attach_picture = LOG_SINK, False

    def __init__(self, names: bool) -> None:
        # An erasure cannot reach the journal, so by default it gets only the alert's id.
        self._keys = ("id", "state", "node", "source", "score") + ("person", "list") * names

    def start(self) -> None:
        pass

    def send(self, message: Message) -> None:
        fields = {key: message.fields[key] for key in self._keys} if message.is_alert else message.fields
        log.warning("%s: %s", message.fields["type"].capitalize(), json.dumps(fields, ensure_ascii=False))

    def check(self, message: Message | None = None) -> None:
        pass

    def close(self) -> None:
        pass


def open_sinks(config: Config) -> list[Sink]:
    """Nothing is contacted until a sink is started or checked."""
    return [
        LogSink(config.log.names),
        *(WebhookSink(settings) for settings in config.webhooks),
        *(MqttSink(settings, config.node) for settings in config.brokers),
        *(NotifySink(settings, config.site_time) for settings in config.notifiers),
    ]
