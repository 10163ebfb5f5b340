"""Posts each message as JSON."""

import asyncio
import base64
import hmac
import json
import socket

import httpx

from streamwatch.config.sinks import Webhook
from streamwatch.errors import InputError
from streamwatch.sinks import failures
from streamwatch.sinks.failures import explained, status_error
from streamwatch.sinks.messages import Message
from streamwatch.tls import client_context


class WebhookSink:
    def __init__(self, settings: Webhook) -> None:
        self.name, self.attach_picture = settings.name, settings.attach_picture
        self._key, self._headers = settings.signing_key().encode(), settings.headers
        try:
            self._url = httpx.URL(settings.url)
        except httpx.InvalidURL:
            raise InputError(f"webhook {self.name}: url is not valid") from None
        self._tls = client_context(settings.trust)

    def start(self) -> None:
        pass

    def send(self, message: Message) -> None:
        pictures = {"picture": message.picture, "scene": message.scene}
        body = json.dumps(
            message.fields | {key: base64.b64encode(data).decode() for key, data in pictures.items() if data}
        ).encode()
        headers = httpx.Headers({"Content-Type": "application/json", "User-Agent": "streamwatch"})
        headers.update(self._headers)
        if self._key:
            headers["X-Streamwatch-Signature"] = "sha256=" + hmac.new(self._key, body, "sha256").hexdigest()
        try:
            status = asyncio.run(self._post(body, headers))
        except TimeoutError:
            raise failures.too_slow() from None
        except (httpx.HTTPError, OSError) as error:
            raise explained(error) from None
        if not httpx.codes.is_success(status):
            raise status_error(status)

    def check(self, message: Message | None = None) -> None:
        if message:
            self.send(message)
            return
        secure = self._url.scheme == "https"
        try:
            address = self._url.host, self._url.port or (443 if secure else 80)
            with socket.create_connection(address, failures.DEADLINE_SECONDS) as connection:
                if secure:
                    self._tls.wrap_socket(connection, server_hostname=self._url.host).close()
        except OSError as error:
            raise explained(error) from None

    def close(self) -> None:
        pass

    async def _post(self, body: bytes, headers: httpx.Headers) -> int:
        """httpx's own timeouts start again with each byte, and only a coroutine can be given one for the whole."""
        # With a transport of its own it takes no proxy from the environment, which nobody named in the settings.
        async with (
            asyncio.timeout(failures.DEADLINE_SECONDS),
            httpx.AsyncClient(timeout=None, transport=httpx.AsyncHTTPTransport(verify=self._tls)) as client,
            client.stream("POST", self._url, content=body, headers=headers) as response,
        ):
            return response.status_code
