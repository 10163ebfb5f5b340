"""Posts each message as JSON."""

import base64
import hmac
import json
import socket

import httpx

from streamwatch.config.sinks import Webhook
from streamwatch.errors import InputError
from streamwatch.sinks.messages import Message, SinkError

TIMEOUT_SECONDS = 5


class WebhookSink:
    def __init__(self, settings: Webhook) -> None:
        self.name, self.attach_picture = settings.name, settings.attach_picture
        self._key = settings.signing_key().encode()
        try:
            self._url = httpx.URL(settings.url)
        except httpx.InvalidURL:
            raise InputError(f"webhook {self.name}: url is not valid") from None
        # A proxy from the environment would be a host that nobody named in the settings.
        self._client = httpx.Client(timeout=TIMEOUT_SECONDS, transport=httpx.HTTPTransport())

    def start(self) -> None:
        pass

    def send(self, message: Message) -> None:
        picture = {"picture": base64.b64encode(message.picture).decode()} if message.picture else {}
        body = json.dumps(message.fields | picture).encode()
        headers = {"Content-Type": "application/json", "User-Agent": "streamwatch"}
        if self._key:
            headers["X-Streamwatch-Signature"] = "sha256=" + hmac.new(self._key, body, "sha256").hexdigest()
        try:
            with self._client.stream("POST", self._url, content=body, headers=headers) as response:
                if not response.is_success:
                    raise SinkError(f"it answered with status {response.status_code}")
        except httpx.HTTPError as error:
            raise SinkError(str(error) or type(error).__name__) from None

    def check(self) -> None:
        port = self._url.port or (443 if self._url.scheme == "https" else 80)
        try:
            socket.create_connection((self._url.host, port), TIMEOUT_SECONDS).close()
        except OSError as error:
            raise SinkError(str(error)) from None

    def close(self) -> None:
        self._client.close()
