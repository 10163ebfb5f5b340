"""Posts each message as JSON."""

import asyncio
import base64
import hmac
import json
import os
import socket
import ssl

import httpx

from streamwatch.config.sinks import Webhook
from streamwatch.errors import InputError
from streamwatch.sinks import messages
from streamwatch.sinks.messages import Message, SinkError, status_error, tls_trouble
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
            raise messages.too_slow() from None
        except (httpx.HTTPError, OSError) as error:
            raise SinkError(_cause(error)) from None
        if not httpx.codes.is_success(status):
            raise status_error(status)

    def check(self, message: Message | None = None) -> None:
        if message:
            self.send(message)
            return
        secure = self._url.scheme == "https"
        try:
            address = self._url.host, self._url.port or (443 if secure else 80)
            with socket.create_connection(address, messages.DEADLINE_SECONDS) as connection:
                if secure:
                    self._tls.wrap_socket(connection, server_hostname=self._url.host).close()
        except OSError as error:
            raise SinkError(_cause(error)) from None

    def close(self) -> None:
        pass

    async def _post(self, body: bytes, headers: httpx.Headers) -> int:
        """httpx's own timeouts start again with each byte, and only a coroutine can be given one for the whole."""
        # With a transport of its own it takes no proxy from the environment, which nobody named in the settings.
        async with (
            asyncio.timeout(messages.DEADLINE_SECONDS),
            httpx.AsyncClient(timeout=None, transport=httpx.AsyncHTTPTransport(verify=self._tls)) as client,
            client.stream("POST", self._url, content=body, headers=headers) as response,
        ):
            return response.status_code


def _cause(error: BaseException) -> str:
    """In the system's words. A library's might quote the address, or what the other side sent."""
    if isinstance(error, ssl.SSLError):
        return tls_trouble(error)
    if isinstance(error, OSError) and error.errno:
        return os.strerror(error.errno) if error.errno > 0 else str(error.strerror)
    inner = error.exceptions[0] if isinstance(error, ExceptionGroup) else error.__cause__ or error.__context__
    return _cause(inner) if inner else "it gave no valid answer"
